"""What a user's learner, tensor game or network declares, and what a short trial shows of it."""

import math
from typing import Any

import gymnasium
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from smartpong.agents.parts.module_network import build_module
from smartpong.config.declaration import AgentFacts, Declaration, GameFacts, NetworkFacts
from smartpong.config.declared_models import declare, own_model
from smartpong.config.run import validate
from smartpong.core.agent import Agent
from smartpong.core.errors import SmartPongError
from smartpong.core.user_code import import_class, import_module
from smartpong.games.base import TensorGame
from smartpong.probes.answering import answer_with
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import CPU

TRIAL_ENVS = 37  # unlike any other side of a tensor, so that a misplaced axis shows


def network_facts(reference: str, shape: tuple[int, ...], outputs: int) -> NetworkFacts:
    module = build_module(reference, shape, outputs, any_width=True)  # only the learner knows how many it needs
    sizes = []

    def count(layer: nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor):
            sizes.append(output.numel())

    for layer in module.modules():
        if not list(layer.children()):
            layer.register_forward_hook(count)
    with FlopCounterMode(display=False) as flops:
        module(torch.zeros(2, *shape))
    weights = sum(parameter.numel() for parameter in module.parameters())
    return NetworkFacts(weights=weights, units=sum(sizes) // 2, multiply_adds=flops.get_total_flops() // 4)


def agent_facts(declaration: Declaration, kind: type) -> AgentFacts:
    config = validate(own_model(declaration, kind), {}, "agent.")
    return AgentFacts(**{name: getattr(config, name) for name in AgentFacts.model_fields})


def _check_envs(reference: str, what: str, tensor: Tensor, axis: int) -> None:
    if not tensor.dim() or tensor.shape[axis] != TRIAL_ENVS:
        raise SmartPongError(
            f"In {reference} with {TRIAL_ENVS} envs, {what} has shape {tuple(tensor.shape)}. "
            f"It must have the envs {'first' if axis == 0 else 'last'}."
        )


def _check_step(reference: str, game: TensorGame[Any]) -> None:
    noise = torch.rand(game.uniforms_per_step, TRIAL_ENVS)
    action = torch.zeros(TRIAL_ENVS, dtype=torch.int64)
    state, outcome = game.transition(game.current, action, noise)
    for name, first, later in zip(state._fields, game.current, state, strict=True):
        _check_envs(reference, f"the state's {name}", first, axis=-1)
        if (first.dtype, first.shape) != (later.dtype, later.shape):
            raise SmartPongError(
                f"In {reference}, the state's {name} is {first.dtype} {tuple(first.shape)} after `reset`, and "
                f"{later.dtype} {tuple(later.shape)} after `transition`. They must be the same."
            )
    for name, value in outcome._asdict().items():
        is_flag = name in ("terminated", "truncated", "terminal")
        if value is None:
            continue
        if not isinstance(value, Tensor) or value.shape != (TRIAL_ENVS,) or (is_flag and value.dtype != torch.bool):
            kind = "booleans" if is_flag else "numbers"
            raise SmartPongError(f"In {reference}, the outcome's {name} must be a tensor of {kind}, of shape (envs,).")
    game.replay_scenes([game.step(action, noise).render_state.tolist()])


def game_facts(declaration: Declaration, kind: Any, values: dict[str, Any]) -> GameFacts:
    reference = declaration.reference
    config = validate(own_model(declaration, kind), values | {"envs": TRIAL_ENVS}, "game.")
    try:
        action_names = config.action_names
    except NotImplementedError:
        raise SmartPongError(f"{reference} needs a `config:` class that has `action_names`.") from None
    game = kind(config, 0, CPU.torch_device, Compiler(False))
    observation = game.observe()
    _check_envs(reference, "the observation", observation, axis=0)
    _check_step(reference, game)
    return GameFacts(
        action_names=action_names,
        shape=game.features(observation).shape[1:],
        stored_bytes=math.prod(observation.shape[1:]) * observation.element_size() // max(1, config.stack),
        difficulty=config.difficulty or tuple(declaration.parameters),
        **{name: getattr(config, name) for name in ("stack", "axes", "steps_per_second", "horizon", "levels")},
    )


def probe(reference: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """With a `shape` and `outputs`, the `facts` of a network. Otherwise the `declaration` of a learner, or of a game
    with these `values`. That is None for a Gymnasium id.
    """
    if "shape" in arguments:
        return {"facts": network_facts(reference, tuple(arguments["shape"]), arguments["outputs"]).model_dump()}
    module_name, _, name = reference.partition(":")
    found = getattr(import_module(module_name), name, None)
    is_tensor_game = isinstance(found, type) and issubclass(found, TensorGame)
    if not is_tensor_game and name.lower() in {spec.name.lower() for spec in gymnasium.registry.values()}:
        return {"declaration": None}

    kind = import_class(reference, object)
    facts: AgentFacts | GameFacts
    if issubclass(kind, Agent):
        declaration = declare(reference, "agent", kind)
        facts = agent_facts(declaration, kind)
    elif issubclass(kind, TensorGame):
        declaration = declare(reference, "game", kind)
        facts = game_facts(declaration, kind, arguments.get("values", {}))
    elif issubclass(kind, nn.Module):
        raise SmartPongError(f"{reference} is a network, which has no parameters. Name it as network={reference}.")
    elif issubclass(kind, gymnasium.Env):
        raise SmartPongError(f"{reference} is a Gymnasium env. Register it, and name it as {module_name}:ID.")
    else:
        raise SmartPongError(f"{reference} is neither an Agent nor a TensorGame from smartpong.extend.")
    if missing := sorted(kind.__abstractmethods__):
        raise SmartPongError(f"{reference} needs the methods {', '.join(missing)}.")
    return {"declaration": declaration.model_copy(update={"facts": facts}).model_dump(mode="json")}


if __name__ == "__main__":
    answer_with(probe)
