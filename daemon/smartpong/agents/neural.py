"""The base of the learners that have a network."""

from abc import abstractmethod

from torch import Tensor

from smartpong.agents.parts.layered_network import LayeredNetwork
from smartpong.agents.parts.module_network import ModuleNetwork
from smartpong.agents.parts.network import Network
from smartpong.agents.parts.optimizer import Optimizer
from smartpong.config.agents.neural import NeuralConfig
from smartpong.core.agent import Agent, Metrics, Rollout, Setup
from smartpong.core.user_code import is_reference

# Scales of an output's first weights.
LOGIT_SCALE = 0.01  # a new policy is close to uniform
Q_SCALE = 0.1
VALUE_SCALE = 1.0


class NeuralAgent(Agent):
    """Builds `network` and `optimizer` from the config, checkpoints them, and compiles `act`."""

    config: NeuralConfig
    untraced = ("sampler", "last_uniform", "previous")  # their sizes would tie compiled code to one number of envs

    def __init__(self, config: NeuralConfig, setup: Setup) -> None:
        self.config = config
        self.live = setup.live
        scales = self.output_scales(len(setup.game.action_names))
        self.network: Network
        if is_reference(config.network):
            self.network = ModuleNetwork(config, setup, len(scales))
        else:
            self.network = LayeredNetwork(config, setup, scales)
        if setup.game.masked:
            self.network.masked_actions = len(setup.game.action_names)
        self.optimizer = Optimizer(config.optimizer, self.network, setup.live, setup.device)
        self.act = setup.compile(self.act, batch_axis=0, per_env=True)  # type: ignore[method-assign]

    @abstractmethod
    def output_scales(self, actions: int) -> list[float]:
        """An entry for each output of the network: the scale of its first weights."""

    def diagnose(self, rollout: Rollout) -> Metrics:
        return self.network.diagnose(rollout.observation.flatten(0, 1))

    def state(self) -> dict[str, Tensor]:
        return self.network.state("network") | self.optimizer.state()
