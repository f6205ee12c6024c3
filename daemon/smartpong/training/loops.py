"""How an iteration's two halves, collect and update, are joined."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch
from torch import Tensor

from smartpong.config.run import RunConfig
from smartpong.core.agent import PIECE, Agent, Decision, Metrics, Rollout
from smartpong.core.game import Game, TimeStep
from smartpong.tensors.devices import Device
from smartpong.tensors.graphs import clone
from smartpong.tensors.noise import Noise
from smartpong.training.assembly import Arrays, prefixed, restore
from smartpong.training.metrics import Record, record
from smartpong.training.replays import pack_frames

ONLY_FOR_LEARNING = ("optimizer.mean", "optimizer.square", "target", "gradient_sum")  # of the built-in learners


class Iteration(NamedTuple):
    rollout: Rollout
    record: Record


def noise_by_step(noise: Noise, game: Game, steps: int) -> list[tuple[Tensor, Tensor]]:
    """For each step, the agent's random numbers and the game's."""
    for_agent = noise.uniform(steps, game.envs)
    for_game = noise.uniform(steps, game.uniforms_per_step, game.envs)
    return list(zip(for_agent.unbind(), for_game.unbind(), strict=True))


class Loop:
    """Collects a rollout, then learns from it."""

    def __init__(
        self, config: RunConfig, game: Game, actor: Agent, learner: Agent, noise: Noise, device: Device
    ) -> None:
        self.config = config
        self.game = game
        self.actor = actor
        self.learner = learner
        self.device = device
        self.noise = noise_by_step(noise, game, config.agent.rollout)
        self.observation = game.observe().clone()  # (envs, ...): what the next step starts from
        self.act: Callable[[Tensor, Tensor], Decision] = actor.act
        self.before_step: Callable[[], None] = lambda: None  # it may raise, which drops the rollout
        self.update: Callable[[Rollout], Metrics] = learner.update

    def graph_the_agent(self) -> None:
        """For a game on the CPU, which no graph can hold: acting and the update become a graph each."""
        state = list(self.learner.state().values())
        buffers = list(self.learner.buffer_state().values())
        act = self.device.graph(self.actor.act, list(self.actor.state().values()))
        keep = self.device.keep  # a closure over `self` would be a cycle, and keep the graphs alive
        self.act = lambda observation, uniform: keep(act(observation, uniform))
        self.update = self.device.graph(self.learner.update, state, buffers)

    def collect(self) -> tuple[Rollout, list[TimeStep]]:
        observations = [self.observation]
        decisions = []
        steps = []
        for agent_noise, game_noise in self.noise:
            self.before_step()
            decision = self.act(observations[-1], agent_noise)
            decision = decision._replace(action=self.game.played_action(decision.action))
            step = self.game.step(decision.action, game_noise)
            decisions.append(decision)
            steps.append(step)
            observations.append(step.observation)

        def stack(tensors: list[Tensor]) -> Tensor:
            return torch.stack(tensors).to(self.device.torch_device)

        rollout = Rollout(
            observation=torch.stack(observations[:-1]),
            action=stack([decision.action for decision in decisions]),
            outputs=stack([decision.outputs for decision in decisions]),
            value=stack([decision.value for decision in decisions]),
            reward=stack([step.reward for step in steps]),
            terminal=stack([step.terminal for step in steps]),
            done=stack([step.done for step in steps]),
            valid=stack([step.valid for step in steps]),
            last_observation=observations[-1],
        )
        self.observation.copy_(rollout.last_observation)
        return rollout, steps

    def collect_and_update(self) -> tuple[Rollout, list[TimeStep], Metrics]:
        rollout, steps = self.collect()
        return rollout, steps, self.update(rollout)

    def iterate(self) -> Iteration:
        rollout, steps, metrics = self.collect_and_update()
        decisions = Decision(rollout.action, rollout.outputs, rollout.value)
        frames = pack_frames(torch.stack([step.render_state for step in steps]), decisions)
        return Iteration(rollout, record(self.config.game, steps, frames, metrics))

    def pending(self) -> dict[str, Tensor]:
        """For a checkpoint: what was played and is not yet learned from."""
        return {}

    def restore_pending(self, arrays: Arrays) -> bool:
        """Returns whether nothing is lost."""
        return not any(name.startswith("pending.") for name in arrays)

    def close(self) -> None:
        self.game.close()


class OverlappedLoop(Loop):
    """Learns from the last rollout on a thread, while a copy of the agent, one update behind, plays the next."""

    pool: ThreadPoolExecutor | None = None
    previous: Rollout | None = None

    def _warm_up(self) -> tuple[Rollout, list[TimeStep], Metrics]:
        """On one thread, since compiling and capturing need the process to themselves."""
        self.pool = ThreadPoolExecutor(1, "learner", torch.set_num_threads, (torch.get_num_threads(),))
        self.stream = self.device.side_stream()
        learned = self.learner.state()
        self.copies = []
        for name, tensor in self.actor.state().items():
            if self.config.agent.declaration or name.partition(PIECE)[0] not in ONLY_FOR_LEARNING:
                self.copies.append((tensor, learned[name]))
        self.example, steps, metrics = super().collect_and_update()
        return self.example, steps, metrics

    def collect_and_update(self) -> tuple[Rollout, list[TimeStep], Metrics]:
        if self.pool is None:
            return self._warm_up()
        for copy, original in self.copies:
            copy.copy_(original)
        self.stream.wait_for_caller()
        learning = self.pool.submit(self._learn, self.previous)
        try:
            self.previous, steps = self.collect()
        finally:
            metrics = learning.result()
        return self.previous, steps, metrics

    def _learn(self, rollout: Rollout | None) -> Metrics:
        with self.stream.running():
            return self.update(rollout) if rollout else {}

    def pending(self) -> dict[str, Tensor]:
        """An emulator cannot be restored, so nothing would follow from its last rollout."""
        return prefixed("pending", self.previous._asdict()) if self.previous and self.config.on_device else {}

    def restore_pending(self, arrays: Arrays) -> bool:
        rollout = clone(self.example)
        self.previous = rollout if restore(prefixed("pending", rollout._asdict()), arrays) else None
        return self.previous is not None

    def close(self) -> None:
        super().close()
        if self.pool:
            self.pool.shutdown()
