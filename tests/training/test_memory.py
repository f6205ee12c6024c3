"""The memory that a run is admitted with, against what its tensors take."""

import math
import weakref
from pathlib import Path

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from smartpong.config import sources
from smartpong.config.timeline import Timeline
from smartpong.games.pong import pixels
from smartpong.service.placement import CONTEXT_BYTES
from smartpong.tensors.devices import CPU, Cuda
from smartpong.training.trainer import Trainer
from tests.fake_gpu.cuda import tensors_in


class Peak(TorchDispatchMode):
    """The most bytes that new tensors have held at once."""

    def __init__(self):
        super().__init__()
        self.live, self.most = weakref.WeakKeyDictionary(), 0

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        result = operation(*arguments, **keywords or {})
        if not operation.is_view and not operation._schema.is_mutable:
            for tensor in tensors_in(result):
                self.live[tensor.untyped_storage()] = tensor.untyped_storage().nbytes()
            self.most = max(self.most, sum(self.live.values()))
        return result


def gpu_config(preset):
    (config,) = sources.resolve_all(sources.read(preset, Path()), {"compile": False}, Path(), has_gpu=True)
    return config


def peak_bytes(config):
    """Of an uncompiled iteration in float32, which takes the most. Fake tensors have sizes, and cost nothing."""
    trainer = Trainer(config.model_copy(update={"precision": "float32"}), CPU)
    held = [*trainer.agent.state().values(), *trainer.agent.buffer_state().values(), *trainer.noise.uniforms]
    with FakeTensorMode(allow_non_fake_inputs=True), Peak() as peak:
        trainer.loop.iterate()
    return peak.most + sum(tensor.nbytes for tensor in held)


@pytest.mark.parametrize(
    "preset",
    [
        *(f"pong-{name}" for name in ("ppo", "dqn", "qtable", "reinforce")),
        *(f"pong-{name}-pixels" for name in ("ppo", "dqn", "reinforce")),
        "snake-ppo-pixels",
    ],
)
def test_the_estimate_is_near_the_peak(preset, monkeypatch):
    monkeypatch.setattr(pixels, "LitBlocks", lambda *_: None)  # a GPU draws the whole picture
    config = gpu_config(preset)
    assert 0.9 < config.agent.memory_bytes(config.game) / peak_bytes(config) < 2.2


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a real GPU")
@pytest.mark.parametrize("preset", [name for name in sources.presets() if not name.startswith(("study", "pong-all"))])
def test_every_preset_iterates_on_a_gpu_within_its_admitted_memory(preset):
    config = gpu_config(preset)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_reserved()
    trainer = Trainer(config, Cuda())
    trainer.warm_up()
    for _ in range(2):
        trainer.iterate(Timeline(config).at(0))
    assert all(map(math.isfinite, trainer.report().metrics.values()))
    trainer.loop.close()
    assert torch.cuda.max_memory_reserved() - before < config.agent.memory_bytes(config.game) + CONTEXT_BYTES
