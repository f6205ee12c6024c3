"""A run's training: its game, its learner and their loop."""

import functools
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from torch import Tensor

from smartpong.config.run import RunConfig
from smartpong.core.errors import SmartPongError
from smartpong.games.base import make_game
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import Device
from smartpong.tensors.graphs import undoing
from smartpong.tensors.noise import Noise, mix
from smartpong.training.assembly import Arrays, make_agent, make_live, prefixed, restore, to_arrays
from smartpong.training.loops import Iteration, Loop, OverlappedLoop
from smartpong.training.recording import Playback
from smartpong.training.window import Report, Window

DIAGNOSE_EVERY = 16  # iterations


class Trainer:
    """Its results depend on the config, the live values and the device, and never on timing."""

    def __init__(self, config: RunConfig, device: Device, step: int = 0, dataset: Arrays | None = None) -> None:
        torch.set_num_threads(config.threads)  # it decides the order of sums, and so the bits of a run
        self.config, self.device, self.on_device = config, device, config.on_device
        self.step, self.episodes = step, 0
        self.compiler, self.dtype = Compiler(config.compile, device), device.hidden_dtype(config.precision)
        torch_device = device.torch_device
        # An emulator cannot be restored, so each resume gives it new games.
        self.game = make_game(config.game, mix(config.seed, 0 if self.on_device else step), torch_device, self.compiler)
        if dataset:
            self.game = Playback(dataset, self.game, mix(config.seed), torch_device)
        self.noise, self.live = Noise(config.seed, torch_device), make_live(config, torch_device)
        self.values: dict[str, float] = {}
        self.window = Window(self.game, config, device)

        parts = (self.game.observe(), self.game.features, self.live, self.compiler, self.dtype)
        self.agent = actor = make_agent(config, *parts, self.noise)
        if config.cores > config.threads:
            actor = make_agent(config.for_acting(), *parts, Noise(0, torch_device))
        loop = Loop if actor is self.agent else OverlappedLoop
        self.loop = loop(self.game, actor, self.agent, self.noise, config.agent.rollout, device)
        self.advance: Callable[[], Iteration] = self.loop.iterate
        if self.on_device:
            self.advance = device.graph(self.loop.iterate, self._changing_state(), list(self.agent.bulk().values()))
        else:
            self.loop.graph_the_agent()

    def warm_up(self) -> None:
        """Compiles and captures the graphs by playing an iteration, then undoes it. A checkpoint is loaded after."""
        with undoing(self._changing_state(), list(self.agent.bulk().values())):
            self.noise.redraw(-1)
            self.advance()
            self.game.restart()
        self.loop.observation.copy_(self.game.observe())

    def iterate(self, values: Mapping[str, float]) -> None:
        """Plays and learns one rollout with these live values. On a GPU it returns before the work is done."""
        for key, tensor in self.live.items():
            if values[key] != self.values.get(key):
                tensor.fill_(values[key])
        self.values = dict(values)
        self.noise.redraw(self.step)
        self.latest = self.advance()
        self.window.add(self.step, self.device.keep(self.latest.record))
        self.step += self.config.batch

    def report(self) -> Report:
        """Waits for the device, and returns what has happened since the last report."""
        stride = DIAGNOSE_EVERY * self.config.batch
        due = -self.window.first_step % stride < self.step - self.window.first_step
        report = self.window.close(self.episodes, self.agent.diagnose(self.latest.rollout) if due else {})
        self.episodes += len(report.episodes["episode"])
        report.metrics.update(self.values)
        return report

    def _changing_state(self) -> list[Tensor]:
        """What an iteration changes in place, besides the agent's bulk."""
        play = [*self.game.state().values(), self.loop.observation] if self.on_device else []
        return [*self.agent.state().values(), *play]

    def _play_state(self) -> dict[str, Tensor]:
        tensors = self.game.state() | {"observation": self.loop.observation, "tally": self.window.tally}
        return prefixed("game", tensors) if self.on_device else {}

    @functools.cached_property
    def recipe(self) -> dict[str, Any]:
        """What decides a run's bits besides its config and edits."""
        return {
            "device": self.device.name,
            "precision": str(self.dtype).removeprefix("torch."),
            "compiled": self.compiler.enabled,
            "torch": str(torch.__version__),
            "SmartPong": version("smartpong"),
        }

    def snapshot(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Copies of the state, and of the bulk that only the latest checkpoints keep."""
        state = prefixed("agent", self.agent.state()) | self._play_state()
        return to_arrays(state), to_arrays(prefixed("bulk", self.agent.bulk()))

    def load(self, arrays: Arrays) -> list[str]:
        """Restores a snapshot, and names what it could not."""
        if not restore(prefixed("agent", self.agent.state()), arrays):
            raise SmartPongError("The checkpoint was made for another network or table than this config's.")
        lost = [] if restore(prefixed("bulk", self.agent.bulk()), arrays) else ["recent experience"]
        if not (self.on_device and restore(self._play_state(), arrays)):
            self.agent.cut()
            lost.append("the games in progress")
        return lost
