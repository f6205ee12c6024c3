"""The loop that all runs share: collect, then update."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from smartpong.config.run import RunConfig
from smartpong.core.agent import Rollout
from smartpong.core.errors import SmartPongError
from smartpong.games.base import make_game
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.graphs import Graph, clone
from smartpong.tensors.hardware import hidden_dtype, make_repeatable
from smartpong.tensors.noise import Noise, mix
from smartpong.training.assembly import Arrays, make_agent, prefixed, restore, to_arrays
from smartpong.training.window import Record, Report, Window, film, record


class Iteration(NamedTuple):
    rollout: Rollout
    record: Record


class Trainer:
    """Its results depend on the config, the live values and the device, and never on timing."""

    def __init__(self, config: RunConfig, device: torch.device, step: int = 0) -> None:
        make_repeatable(config.threads)
        self.config, self.device = config, device
        self.step, self.episodes = step, 0
        self.compiler = Compiler(config.compile)
        self.dtype = hidden_dtype(config.precision, device)
        self.game = make_game(config.game, mix(config.seed, step), device, self.compiler)
        self.noise = Noise(config.seed, device)
        self.action_noise = self.noise.uniform(config.agent.rollout, config.game.envs).unbind()
        self.game_noise = self.noise.uniform(config.agent.rollout, self.game.draws, config.game.envs).unbind()
        self.agent, self.live = make_agent(config, self.game, self.noise, self.compiler, self.dtype)
        self.observation = self.game.observe().clone()  # (envs, ...): what the next step starts from
        self.values: dict[str, float] = {}
        self.window = Window(self.game, config)

        self.act: Callable[..., Any] = self.agent.act
        self.update: Callable[..., dict[str, Tensor]] = self.agent.update
        self.advance: Callable[[], Iteration] = self.collect_and_update
        self.graphed = device.type == "cuda"
        if self.graphed and self.game.on_device:
            self.advance = Graph(self.collect_and_update)
        elif self.graphed:
            act = Graph(self.agent.act)
            self.act, self.update = (lambda *arguments: clone(act(*arguments))), Graph(self.agent.update)

    def collect_and_update(self) -> Iteration:
        observations, decisions, steps = [self.observation], [], []
        for chance, noise in zip(self.action_noise, self.game_noise, strict=True):
            decisions.append(self.act(observations[-1], chance))
            steps.append(self.game.step(decisions[-1].action, noise))
            observations.append(steps[-1].observation)
        rollout = Rollout(
            observation=torch.stack(observations[:-1]),
            **{name: torch.stack([getattr(one, name) for one in decisions]) for name in ("action", "outputs", "value")},
            **{
                name: torch.stack([getattr(one, name) for one in steps])
                for name in ("reward", "stop", "ended", "valid")
            },
            final=observations[-1],
        )
        self.observation.copy_(rollout.final)
        footage = film(torch.stack([step.view for step in steps]), rollout.action, rollout.outputs)
        return Iteration(rollout, record(steps, rollout.ended, footage, self.update(rollout)))

    def warm_up(self) -> None:
        """Compiles and records the graph by playing an iteration, then undoes it."""
        learned = self.agent.state()
        tensors = [*learned.values(), *(self._play_state().values() if self.game.on_device else ())]
        saved = clone(tensors)
        self.noise.redraw(-1)
        self.advance()
        for tensor, value in zip(tensors, saved, strict=True):
            tensor.copy_(value)
        for tensor in self.agent.bulk().values():
            tensor.zero_()

    def iterate(self, values: Mapping[str, float]) -> None:
        """Plays and learns one rollout with these live values. On a GPU it returns before the work is done."""
        for key, tensor in self.live.items():
            if values[key] != self.values.get(key):
                tensor.fill_(values[key])
        self.values = dict(values)
        self.noise.redraw(self.step)
        self.latest = self.advance()
        self.window.add(self.step, clone(self.latest.record) if self.graphed else self.latest.record)
        self.step += self.config.batch

    def wait(self) -> None:
        if self.graphed:
            torch.cuda.synchronize(self.device)

    def report(self) -> Report:
        """Waits for the device, and returns what has happened since the last report."""
        report = self.window.close(self.episodes, self.agent.diagnose(self.latest.rollout))
        self.episodes += len(report.episodes["episode"])
        report.metrics.update(self.values)
        return report

    def _play_state(self) -> dict[str, Tensor]:
        return prefixed("game", self.game.state()) | {"game.observation": self.observation}

    @functools.cached_property
    def recipe(self) -> dict[str, Any]:
        """What decides a run's bits besides its config and edits."""
        gpu = self.device.type == "cuda"
        return {
            "device": torch.cuda.get_device_name(self.device) if gpu else torch.backends.cpu.get_cpu_capability(),
            "precision": str(self.dtype).removeprefix("torch."),
            "compiled": self.compiler.enabled,
            "torch": str(torch.__version__),
        }

    def snapshot(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Copies of the state, and of the bulk that only the latest checkpoints keep."""
        state = prefixed("agent", self.agent.state()) | (self._play_state() if self.game.on_device else {})
        return to_arrays(state), to_arrays(prefixed("bulk", self.agent.bulk()))

    def load(self, arrays: Arrays) -> list[str]:
        """Restores a snapshot, and names what it could not."""
        if not restore(prefixed("agent", self.agent.state()), arrays):
            raise SmartPongError("The checkpoint was made for another network or table than this config's.")
        parts = {
            "the games in progress": self.game.on_device and restore(self._play_state(), arrays),
            "recent experience": restore(prefixed("bulk", self.agent.bulk()), arrays),
        }
        return [name for name, restored in parts.items() if not restored]
