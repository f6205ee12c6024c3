"""Sarsa(lambda) and Peng's Q(lambda) with a network, in their forward view.

With `off_policy`, layer norm and minibatches this is PQN (Gallici et al., 2024).
"""

from torch import Tensor

from smartpong.agents.choice import explore, pick, sample
from smartpong.agents.minibatch import MinibatchAgent
from smartpong.agents.neural import Batch
from smartpong.agents.returns import explained_variance, mean_of
from smartpong.config.agents.value import TDLambdaConfig
from smartpong.core.agent import Decision, Metrics


class TDLambda(MinibatchAgent[TDLambdaConfig]):
    def head(self, actions: int) -> list[float]:
        return [0.1] * actions

    def act(self, observation: Tensor, chance: Tensor) -> Decision:
        q = self.network(self.weights, observation)
        action = sample(explore(q, self.config.exploration, self.live), chance)
        # The one difference between the two: whose value the step before bootstraps from.
        return Decision(action, q, q.amax(0) if self.config.off_policy else pick(q, action))

    def loss(self, weights: Tensor, batch: Batch) -> tuple[Tensor, Metrics]:
        share = batch["share"]
        q = pick(self.network(weights, batch["observation"]), batch["action"])
        loss = mean_of((q - batch["returns"]).square(), share)
        return loss, {
            "value_loss": loss,
            "mean_q": mean_of(q, share),
            "explained_variance": explained_variance(q, batch["returns"], share),
        }
