"""Deep Q-learning (Mnih et al., 2015), with double Q-learning, a dueling head and n-step returns as options."""

import torch
from torch import Tensor
from torch.nn import functional

from smartpong.agents.choice import explore, greedy, pick, sample
from smartpong.agents.neural import Batch, NeuralAgent
from smartpong.agents.replay import ReplayMemory
from smartpong.agents.returns import mean_of, shares
from smartpong.config.agents.value import DQNConfig
from smartpong.core.agent import Decision, Metrics, Rollout, Setup


class DQN(NeuralAgent[DQNConfig]):
    def __init__(self, config: DQNConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.target = self.weights.clone()
        self.memory = ReplayMemory(config.memory_rows(setup.game), setup.observation, config.n_step, setup.game.stack)
        self.warmup_rows = max(config.warmup // setup.game.envs, config.n_step)
        self.chances = setup.noise.uniform(config.updates, 2, config.batch)
        self.descend = setup.compile(self._descend)

    def head(self, actions: int) -> list[float]:
        return [0.1] * (actions + self.config.dueling)

    def q(self, weights: Tensor, observation: Tensor) -> Tensor:
        """(actions, batch)"""
        outputs = self.network(weights, observation)
        if not self.config.dueling:
            return outputs
        advantage, value = outputs[:-1], outputs[-1]
        return value + advantage - advantage.mean(0)

    def act(self, observation: Tensor, chance: Tensor) -> Decision:
        q = self.q(self.weights, observation)
        return Decision(sample(explore(q, self.config.exploration, self.live), chance), q, q.amax(0))

    def update(self, rollout: Rollout) -> Metrics:
        self.memory.add(rollout)
        return [self.descend(chance) for chance in self.chances][-1]

    def targets(self, batch: Batch) -> Tensor:
        following = self.q(self.target, batch["following"])
        chooser = self.q(self.weights, batch["following"]) if self.config.double else following
        return batch["reward"] + batch["discount"] * (greedy(chooser) * following).sum(0)

    def loss(self, weights: Tensor, batch: Batch) -> tuple[Tensor, Metrics]:
        every_q = self.q(weights, batch["observation"])
        q = pick(every_q, batch["action"])
        distance = functional.huber_loss if self.config.loss == "huber" else functional.mse_loss
        loss = mean_of(distance(q, batch["target"], reduction="none"), batch["share"])
        # Conservative Q-learning (Kumar et al., 2020): no action should look better than those that were taken.
        optimism = mean_of(every_q.logsumexp(0) - q, batch["share"])
        return loss + self.live["conservative"] * optimism, {"value_loss": loss, "mean_q": mean_of(q, batch["share"])}

    def _descend(self, chance: Tensor) -> Metrics:
        batch = self.memory.sample(chance, self.live["gamma"])
        gradient, metrics = self.gradient(batch | {"target": self.targets(batch), "share": shares(batch["valid"])})
        norm = self.optimizer.step(gradient, due=self.memory.written > self.warmup_rows)
        self.target.copy_(torch.where(self.optimizer.count % self.config.target_every == 0, self.weights, self.target))
        return metrics | {"grad_norm": norm}

    def cut(self) -> None:
        self.memory.cut()

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"target": self.target}

    def bulk(self) -> dict[str, Tensor]:
        return self.memory.state()
