"""A user's `torch.nn.Module` as a learner's network."""

import copy

import torch
from torch import Tensor, nn

from smartpong.agents.parts.network import Buffers, Network
from smartpong.config.agents.neural import NeuralConfig
from smartpong.core.agent import Setup
from smartpong.core.errors import SmartPongError
from smartpong.core.user_code import import_class


def build_module(reference: str, shape: tuple[int, ...], outputs: int, any_width: bool = False) -> nn.Module:
    """On the CPU, in eval mode, and after a first call, which gives lazy layers their weights."""
    module = import_class(reference, nn.Module)(shape, outputs).float().eval()
    for part in module.modules():
        for name, value in vars(part).items():
            if isinstance(value, list) and any(isinstance(item, nn.Module) for item in value):
                raise SmartPongError(f"{reference} has layers in the plain list {name}. Use nn.ModuleList.")
    with torch.no_grad():
        result = module(torch.zeros(2, *shape))
    if not isinstance(result, Tensor) or result.shape != (2, result.shape[-1] if any_width else outputs):
        found = f"shape {tuple(result.shape)}" if isinstance(result, Tensor) else f"a {type(result).__name__}"
        raise SmartPongError(
            f"{reference} must map observations of shape {(2, *shape)} to (batch, outputs), here {(2, outputs)}. "
            f"It gave {found}. For a learner with a critic, the last output is the value."
        )
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise SmartPongError(f"{reference} has no parameters to train. Keep layers as attributes or in nn.Sequential.")
    return module


class ModuleNetwork(Network):
    """The module is in train mode in a gradient step, and in eval mode otherwise."""

    def __init__(self, config: NeuralConfig, setup: Setup, outputs: int) -> None:
        self.features = setup.features
        self.input_scale = config.input_scale
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(setup.generator.initial_seed())
            module = build_module(config.network, setup.game.shape, outputs)
        self.in_eval_mode = module
        self.in_train_mode = copy.deepcopy(module).train()

        trained: dict[str, Tensor] = {}
        buffers = dict(module.named_buffers())
        for name, parameter in module.named_parameters():
            if parameter.requires_grad:
                trained[name] = parameter
            else:
                buffers[name] = parameter
        matrices = [name for name, parameter in trained.items() if parameter.dim() > 1]
        self.hidden_matrices = matrices[:-1]
        super().__init__(trained, buffers, setup.observation.device)

    def forward(self, weights: Tensor, buffers: Buffers, observation: Tensor, training: bool) -> Tensor:
        module = self.in_train_mode if training else self.in_eval_mode
        inputs = self.features(observation).float() * self.input_scale
        return torch.func.functional_call(module, self.named(weights) | buffers, (inputs,)).float().T
