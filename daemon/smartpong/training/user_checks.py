"""Tries a user's code uncompiled, where errors are plain, and looks for state that a checkpoint would lose."""

import inspect
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from smartpong.agents.parts.normalization import NormalizedAgent
from smartpong.config.run import RunConfig
from smartpong.config.timeline import Timeline
from smartpong.core.agent import Agent, Decision
from smartpong.core.errors import SmartPongError
from smartpong.games.base import TensorGame
from smartpong.tensors.devices import Device
from smartpong.training.assembly import Arrays
from smartpong.training.trainer import Trainer

MAX_DEPTH = 8
ITERATIONS = 2

Value = Tensor | int | float


def _values(path: str, item: object, depth: int = 0) -> Iterator[tuple[str, Value]]:
    """The tensors and numbers that can be reached from `item`. A name that starts with _ is scratch space."""
    children: Mapping[Any, object] = {}
    if isinstance(item, Tensor | int | float):
        yield path, item
    elif isinstance(item, nn.Module):
        children = vars(item) | dict(item.named_children()) | dict(item.named_parameters(recurse=False))
    elif isinstance(item, Mapping):
        children = {key if isinstance(key, str) else place: item[key] for place, key in enumerate(item)}
    elif isinstance(item, list | tuple):
        children = dict(enumerate(item))
    elif hasattr(item, "__dict__") and not (inspect.isroutine(item) or isinstance(item, type | ModuleType)):
        children = vars(item)
    if depth < MAX_DEPTH:
        for name, child in children.items():
            if not str(name).startswith("_"):
                yield from _values(f"{path}.{name}", child, depth + 1)


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _learner(trainer: Trainer) -> Agent:
    return trainer.agent.learner if isinstance(trainer.agent, NormalizedAgent) else trainer.agent


def _owned_values(trainer: Trainer) -> dict[str, Value]:
    values = dict(_values(type(_learner(trainer)).__name__, vars(_learner(trainer))))
    if isinstance(trainer.game, TensorGame):
        values |= _values(f"{type(trainer.game).__name__}", vars(trainer.game))
    return values


def _lost_state(path: str, how: str) -> SmartPongError:
    return SmartPongError(
        f"{path} {how}, so a checkpoint or a CUDA graph would lose it. Make it a tensor in __init__, change it in "
        "place, as with copy_ or add_, and return it from state(). If it is scratch space, start its name with _."
    )


def _check_interface(trainer: Trainer) -> None:
    """So that a slip shows where it was made."""
    name = type(_learner(trainer)).__name__
    envs = trainer.game.envs
    observation = trainer.game.observe()
    decision = _learner(trainer).act(observation, torch.zeros(envs, device=observation.device))
    if not isinstance(decision, Decision):
        raise SmartPongError(f"{name}.act must return a Decision.")
    shapes = {"action": (envs,), "outputs": (len(trainer.config.game.action_names), envs), "value": (envs,)}
    for field, shape in shapes.items():
        found = getattr(getattr(decision, field), "shape", ())
        if found != shape:
            raise SmartPongError(
                f"{name}.act gave {field} of shape {tuple(found)}. For {envs} envs it must be {shape}."
            )


def check_user_code(config: RunConfig, device: Device, dataset: Arrays | None) -> None:
    """`device` must have no graphs."""
    trainer = Trainer(config.model_copy(update={"compile": False}), device, dataset=dataset)
    for name, tensor in trainer.agent.buffer_state().items():
        if tensor.any():
            raise SmartPongError(f"{name} in buffer_state() must start as zeros, which mean empty. Put it in state().")
    given = [*trainer.noise.uniforms, *trainer.noise.permutations, *trainer.live.values()]
    kept = {_address(tensor) for tensor in (*trainer.changing_state(), *trainer.buffers(), *given)}
    before = _owned_values(trainer)
    copies = {
        path: value.clone()
        for path, value in before.items()
        if isinstance(value, Tensor) and _address(value) not in kept
    }
    try:
        _check_interface(trainer)
        for _ in range(ITERATIONS):
            trainer.iterate(Timeline(config).at(trainer.step))
    finally:
        trainer.loop.close()

    for path, value in _owned_values(trainer).items():
        old = before.get(path)
        if not isinstance(value, Tensor):
            if value != old:
                raise _lost_state(path, "is a Python number that changes in training")
        elif not isinstance(old, Tensor) or _address(old) != _address(value):
            raise _lost_state(path, "is assigned anew in training")
        elif path in copies and not torch.allclose(copies[path], value, rtol=0, atol=0, equal_nan=True):
            raise _lost_state(path, "changes in training and is not in state()")
