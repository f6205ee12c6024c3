"""Deep Q-learning (Mnih et al., 2015), with double Q-learning, a dueling head and n-step returns as options."""

from torch import Tensor
from torch.nn import functional

from smartpong.agents.neural import Q_SCALE, NeuralAgent
from smartpong.agents.parts.actions import explore, greedy, is_legal, pick, sample
from smartpong.agents.parts.network import Forward
from smartpong.agents.parts.replay import ReplayMemory, Transitions
from smartpong.agents.parts.weighted import normalise_weights, weighted_mean
from smartpong.config.agents.value import DQNConfig
from smartpong.core.agent import Decision, Metrics, Rollout, Setup


class DQN(NeuralAgent):
    config: DQNConfig

    def __init__(self, config: DQNConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.target_network = self.network.clone()
        if setup.acts_only:
            return
        self.memory = ReplayMemory(config.memory_rows(setup.game), setup.observation, config.n_step, setup.game.stack)
        self.warmup_rows = self.memory.written.new_tensor(max(config.warmup // setup.game.envs, config.n_step))
        # Drawn anew before each update. They pick each batch's rows and envs.
        self.uniforms = setup.noise.uniform(config.updates, 2, config.batch)
        self.gradient_step = setup.compile(self._gradient_step)

    def output_scales(self, actions: int) -> list[float]:
        return [Q_SCALE] * (actions + 1 if self.config.dueling else actions)

    def q(self, network: Forward, observation: Tensor) -> Tensor:
        """(actions, batch)"""
        outputs = network(observation)
        if not self.config.dueling:
            return outputs
        advantage = outputs[:-1]
        value = outputs[-1]
        legal = is_legal(advantage)
        return value + advantage - (advantage * legal).sum(0) / legal.sum(0).clamp(min=1)

    def act(self, observation: Tensor, uniform: Tensor) -> Decision:
        q = self.q(self.network, observation)
        action = sample(explore(q, self.config.exploration, self.live), uniform)
        return Decision(action=action, outputs=q, value=q.amax(0))

    def update(self, rollout: Rollout) -> Metrics:
        self.memory.add(rollout)
        for uniform in self.uniforms:
            metrics = self.gradient_step(uniform)
        return metrics

    def _gradient_step(self, uniform: Tensor) -> Metrics:
        batch = self.memory.sample(uniform, self.live["gamma"])
        gradient, metrics = self.network.gradient(self.loss, batch, self.td_target(batch))
        grad_norm = self.optimizer.step(gradient, when=self.memory.written > self.warmup_rows)
        self.target_network.copy_from(self.network, when=self.optimizer.count % self.config.target_every == 0)
        return metrics | {"grad_norm": grad_norm}

    def td_target(self, batch: Transitions) -> Tensor:
        """r + gamma * Q_target(s', a'), where a' is best by the target network or, with `double`, by the online one."""
        next_q = self.q(self.target_network, batch.next_observation)
        if self.config.double:
            next_policy = greedy(self.q(self.network, batch.next_observation))
        else:
            next_policy = greedy(next_q)
        # The policy is one-hot. The discount is gamma ** n_step, or 0 after a terminal step.
        return batch.reward + batch.discount * (next_policy * next_q).sum(0)

    def loss(self, network: Forward, batch: Transitions, td_target: Tensor) -> tuple[Tensor, Metrics]:
        weight = normalise_weights(batch.valid)
        every_q = self.q(network, batch.observation)
        q = pick(every_q, batch.action)
        distance = functional.huber_loss if self.config.loss == "huber" else functional.mse_loss
        td_loss = weighted_mean(distance(q, td_target, reduction="none"), weight)
        # Conservative Q-learning (Kumar et al., 2020): no action should look better than those that were taken.
        cql_loss = weighted_mean(every_q.logsumexp(0) - q, weight)
        loss = td_loss + self.live["conservative"] * cql_loss
        return loss, {"value_loss": td_loss, "mean_q": weighted_mean(q, weight)}

    def on_env_reset(self) -> None:
        self.memory.truncate()

    def state(self) -> dict[str, Tensor]:
        target_buffers = {f"target.{name}": tensor for name, tensor in self.target_network.buffers.items()}
        return super().state() | self.network.flat_state("target", self.target_network.weights) | target_buffers

    def buffer_state(self) -> dict[str, Tensor]:
        return self.memory.state()
