"""Advantage actor-critic (Mnih et al., 2016), with generalised advantage estimation (Schulman et al., 2016)."""

from typing import TypeVar

from torch import Tensor

from smartpong.agents.choice import entropy_of, pick, sample
from smartpong.agents.minibatch import MinibatchAgent
from smartpong.agents.neural import POLICY_SCALE, Batch
from smartpong.agents.returns import explained_variance, mean_of, standardise
from smartpong.config.agents.policy import A2CConfig
from smartpong.core.agent import Decision, Metrics

C = TypeVar("C", bound=A2CConfig)


class A2C(MinibatchAgent[C]):
    def head(self, actions: int) -> list[float]:
        return [POLICY_SCALE] * actions + [1.0]  # the actor's logits, then the critic's value

    def act(self, observation: Tensor, chance: Tensor) -> Decision:
        outputs = self.network(self.weights, observation)
        probabilities = outputs[:-1].softmax(0)
        return Decision(sample(probabilities, chance), probabilities, outputs[-1])

    def surprise(self, samples: Batch) -> Tensor:
        """The advantage."""
        return samples["returns"] - samples["value"]

    def objective(self, log_probability: Tensor, ratio: Tensor, advantage: Tensor) -> Tensor:
        """What the actor climbs: make actions likelier by how much better than expected they turned out."""
        return log_probability * advantage

    def loss(self, weights: Tensor, batch: Batch) -> tuple[Tensor, Metrics]:
        share = batch["share"]
        outputs = self.network(weights, batch["observation"])
        log_probabilities, value = outputs[:-1].log_softmax(0), outputs[-1]
        log_probability = pick(log_probabilities, batch["action"])
        log_ratio = log_probability - batch["output"].clamp(min=1e-20).log()
        ratio = log_ratio.exp()

        policy_loss = -mean_of(self.objective(log_probability, ratio, standardise(self.surprise(batch), share)), share)
        value_loss = mean_of((value - batch["returns"]).square(), share)
        entropy = mean_of(entropy_of(log_probabilities), share)
        loss = policy_loss + self.live["value_weight"] * value_loss - self.live["entropy"] * entropy
        return loss, {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "kl": mean_of(ratio - 1 - log_ratio, share),
            "explained_variance": explained_variance(value, batch["returns"], share),
        }
