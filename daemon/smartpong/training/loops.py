"""How an iteration's two halves, collect and update, are joined."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch
from torch import Tensor

from smartpong.core.agent import Agent, Decision, Metrics, Rollout
from smartpong.core.game import Game, Step
from smartpong.tensors.devices import Device
from smartpong.tensors.noise import Noise
from smartpong.training.window import Record, film, record


class Iteration(NamedTuple):
    rollout: Rollout
    record: Record


class Loop:
    """Collects a rollout, then learns from it."""

    def __init__(self, game: Game, actor: Agent, learner: Agent, noise: Noise, steps: int, device: Device) -> None:
        self.game, self.actor, self.learner, self.device = game, actor, learner, device
        self.chances = noise.uniform(steps, game.envs).unbind()
        self.draws = noise.uniform(steps, game.draws, game.envs).unbind()
        self.observation = game.observe().clone()  # (envs, ...): what the next step starts from
        self.act: Callable[[Tensor, Tensor], Decision] = actor.act
        self.update: Callable[[Rollout], Metrics] = learner.update

    def graph_the_agent(self) -> None:
        """For a game on the CPU, which no graph can hold: acting and the update become a graph each."""
        device, learner = self.device, self.learner
        act = device.graph(self.actor.act)
        self.act = lambda observation, chance: device.keep(act(observation, chance))
        self.update = device.graph(learner.update, list(learner.state().values()), list(learner.bulk().values()))

    def collect(self) -> tuple[Rollout, list[Step]]:
        observations, decisions, steps = [self.observation], [], []
        for chance, draw in zip(self.chances, self.draws, strict=True):
            decision = self.act(observations[-1], chance)
            decisions.append(decision._replace(action=self.game.allow(decision.action)))
            steps.append(self.game.step(decisions[-1].action, draw))
            observations.append(steps[-1].observation)

        def stacked(items: Sequence[object], *names: str) -> dict[str, Tensor]:
            fields = {name: torch.stack([getattr(item, name) for item in items]) for name in names}
            return {name: tensor.to(self.device.torch_device) for name, tensor in fields.items()}

        fields = stacked(decisions, "action", "outputs", "value") | stacked(steps, "reward", "stop", "ended", "valid")
        rollout = Rollout(observation=torch.stack(observations[:-1]), final=observations[-1], **fields)
        self.observation.copy_(rollout.final)
        return rollout, steps

    def collect_and_update(self) -> tuple[Rollout, list[Step], Metrics]:
        rollout, steps = self.collect()
        return rollout, steps, self.update(rollout)

    def iterate(self) -> Iteration:
        rollout, steps, metrics = self.collect_and_update()
        footage = film(torch.stack([step.view for step in steps]), rollout.action, rollout.outputs)
        return Iteration(rollout, record(steps, footage, metrics))

    def close(self) -> None:
        self.game.close()


class OverlappedLoop(Loop):
    """Learns from the last rollout on a thread, while a copy of the agent, one update behind, plays the next."""

    pool: ThreadPoolExecutor | None = None
    previous: Rollout | None = None

    def collect_and_update(self) -> tuple[Rollout, list[Step], Metrics]:
        if self.pool is None:  # the warm-up: compiling and capturing need the process to themselves
            self.pool = ThreadPoolExecutor(1, "learner", torch.set_num_threads, (torch.get_num_threads(),))
            self.stream = self.device.side_stream()
            return super().collect_and_update()
        for copy, original in zip(self.actor.state().values(), self.learner.state().values(), strict=True):
            copy.copy_(original)
        self.stream.wait_for_caller()
        learning = self.pool.submit(self._learn, self.previous)
        self.previous, steps = self.collect()
        return self.previous, steps, learning.result()

    def _learn(self, rollout: Rollout | None) -> Metrics:
        with self.stream.running():
            return self.update(rollout) if rollout else {}

    def close(self) -> None:
        super().close()
        if self.pool:
            self.pool.shutdown()
