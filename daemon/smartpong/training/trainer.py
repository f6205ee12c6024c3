"""A run's training: its game, its learner and their loop."""

import functools
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from smartpong.config.run import RunConfig
from smartpong.core.agent import Agent
from smartpong.games.base import make_game
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import Device
from smartpong.tensors.graphs import undoing
from smartpong.tensors.noise import Noise, mix
from smartpong.training.assembly import Arrays, checkpoint_misfit, make_agent, make_live, prefixed, restore, to_arrays
from smartpong.training.loops import Iteration, Loop, OverlappedLoop
from smartpong.training.metrics import MetricsBuffer, Report
from smartpong.training.offline import DatasetGame

DIAGNOSE_EVERY = 16  # iterations


class Snapshot(NamedTuple):
    state: dict[str, np.ndarray]
    buffers: dict[str, np.ndarray]  # recent experience, which only the latest checkpoints keep


class Trainer:
    """Its results depend on the config, the live values and the device, and never on timing."""

    def __init__(self, config: RunConfig, device: Device, step: int = 0, dataset: Arrays | None = None) -> None:
        overlaps = config.overlaps(on_gpu=device.asynchronous)
        # The number decides the order of sums, and so the bits of a run. One is for a built-in game, even where it
        # cannot overlap: splitting a small network's products in two is slower than not.
        is_spare = config.threads > 1 and config.on_device and not (config.has_own_tensor_code or device.asynchronous)
        torch.set_num_threads(config.threads - 1 if is_spare else config.threads)
        self.config = config
        self.device = device
        self.step = step
        self.episodes = 0
        self.compiler = Compiler(config.compile, device, config.has_own_tensor_code)
        self.dtype = device.hidden_dtype(config.precision)
        self.noise = Noise(config.seed, device.torch_device, seeds_torch=bool(config.references))

        # An emulator cannot be restored, so each resume gives it new games.
        game_seed = mix(config.seed, 0 if config.on_device else step)
        self.game = make_game(config.game, game_seed, device.torch_device, self.compiler)
        if dataset:
            self.game = DatasetGame(dataset, self.game, mix(config.seed), device.torch_device)
        self.metrics = MetricsBuffer(self.game, config, device)

        self.agent_live = make_live(config, device.torch_device)
        self.live = prefixed("agent", self.agent_live) | prefixed("game", self.game.live)
        self.values: dict[str, float] = {}  # that the live tensors hold
        self.agent = self._make_agent(self.noise, acts_only=False)
        self.loop: Loop
        if overlaps:
            actor = self._make_agent(Noise(0, device.torch_device), acts_only=True)
            self.loop = OverlappedLoop(config, self.game, actor, self.agent, self.noise, device)
        else:
            self.loop = Loop(config, self.game, self.agent, self.agent, self.noise, device)

        self.advance: Callable[[], Iteration] = self.loop.iterate
        if config.on_device:
            self.advance = device.graph(self.loop.iterate, self.changing_state(), self.buffers())
        else:
            self.loop.graph_the_agent()

    def _make_agent(self, noise: Noise, acts_only: bool) -> Agent:
        return make_agent(
            self.config,
            self.game.observe(),
            self.game.features,
            live=self.agent_live,
            compiler=self.compiler,
            dtype=self.dtype,
            noise=noise,
            acts_only=acts_only,
            sparse_features=self.game.sparse_features,
        )

    def warm_up(self, request_more_code: Callable[[], None] = lambda: None) -> None:
        """Compiles and captures the graphs by playing an iteration, then undoes it. A checkpoint is loaded after.

        What `request_more_code` asks for is built in the same batch, and not waited for.
        """
        if not (self.compiler.enabled or self.device.asynchronous or isinstance(self.loop, OverlappedLoop)):
            return
        with self.compiler.rehearsal(), undoing(self.changing_state(), self.buffers()):
            self.noise.redraw(-1)
            self.advance()
            self.game.restart()
            request_more_code()
        self.loop.observation.copy_(self.game.observe())

    def iterate(self, values: Mapping[str, float]) -> None:
        """Plays and learns one rollout with these live values. On a GPU it returns before the work is done."""
        for key, value in values.items():
            if key in self.live and value != self.values.get(key):
                self.live[key].fill_(value)
        self.values = dict(values)
        self.noise.redraw(self.step)
        self.latest = self.advance()
        self.metrics.add(self.step, self.device.keep(self.latest.record))
        self.step += self.config.batch

    def report(self) -> Report:
        """Waits for the device, and returns what has happened since the last report."""
        stride = DIAGNOSE_EVERY * self.config.batch
        steps_to_next_diagnosis = -self.metrics.first_step % stride
        diagnosis = {}
        if self.metrics.first_step + steps_to_next_diagnosis < self.step:
            diagnosis = self.agent.diagnose(self.latest.rollout)
        report = self.metrics.flush(self.episodes, diagnosis)
        self.episodes += len(report.episodes["episode"])
        report.metrics.update(self.game.take_metrics() | self.values)
        return report

    def changing_state(self) -> list[Tensor]:
        """What an iteration changes in place, besides `buffers`."""
        tensors = list(self.agent.state().values())
        if self.config.on_device:
            tensors += [*self.game.state().values(), self.loop.observation]
        return tensors

    def buffers(self) -> list[Tensor]:
        return list(self.agent.buffer_state().values())

    def _game_state(self) -> dict[str, Tensor]:
        if not self.config.on_device:
            return {}
        own = {"observation": self.loop.observation, "tally": self.metrics.estimate_sums}
        return prefixed("game", self.game.state() | own)

    @functools.cached_property
    def runtime_info(self) -> dict[str, Any]:
        """What decides a run's bits besides its config and edits."""
        return {
            "device": self.device.name,
            "precision": str(self.dtype).removeprefix("torch."),
            "compiled": self.compiler.enabled,
            "torch": str(torch.__version__),
            "SmartPong": version("smartpong"),
        }

    def snapshot(self) -> Snapshot:
        state = prefixed("agent", self.agent.state()) | self._game_state()
        buffers = prefixed("bulk", self.agent.buffer_state()) | self.loop.pending()
        return Snapshot(to_arrays(state), to_arrays(buffers))

    def load(self, arrays: Arrays) -> list[str]:
        """Restores a snapshot, and names what it could not."""
        if not restore(prefixed("agent", self.agent.state()), arrays):
            raise checkpoint_misfit(self.config)
        lost = []
        has_games = self.config.on_device and restore(self._game_state(), arrays)
        has_buffers = restore(prefixed("bulk", self.agent.buffer_state()), arrays)
        has_pending = not has_games or self.loop.restore_pending(arrays)
        if not (has_buffers and has_pending):
            lost.append("recent experience")
        if not (has_games and has_pending):
            self.agent.on_env_reset()
        if not has_games:
            lost.append("the games in progress")
        return lost
