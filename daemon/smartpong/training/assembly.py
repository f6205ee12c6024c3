"""Builds a learner for a game, and moves their tensors to and from checkpoints."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name

import numpy as np
import torch
from torch import Tensor

from smartpong.config.run import RunConfig
from smartpong.config.timeline import Timeline
from smartpong.core.agent import Agent, Setup
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.noise import Noise, mix

Arrays = Mapping[str, np.ndarray]


def make_live(config: RunConfig, device: torch.device) -> dict[str, Tensor]:
    """The learner's live parameters by their dotted key. An edit is a `fill_`, so nothing is compiled again."""
    values = Timeline(config).at(0)
    return {key: torch.tensor(float(values[key]), device=device) for key in values if key.startswith("agent.")}


def make_agent(
    config: RunConfig,
    observation: Tensor,
    features: Callable[[Tensor], Tensor],
    live: Mapping[str, Tensor],
    compiler: Compiler,
    dtype: torch.dtype,
    noise: Noise,
) -> Agent:
    setup = Setup(
        game=config.game,
        observation=observation,
        features=features,
        live={key.removeprefix("agent."): tensor for key, tensor in live.items()},
        device=compiler.device,
        noise=noise,
        compile=compiler,
        generator=torch.Generator().manual_seed(mix(config.seed, "weights")),
        dtype=dtype,
    )
    return resolve_name(config.agent.implementation)(config.agent, setup)


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def to_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.to("cpu", copy=True).numpy() for name, tensor in tensors.items()}


def restore(tensors: Mapping[str, Tensor], arrays: Arrays) -> bool:
    """Copies all of `tensors` from `arrays` in place, or none if one is missing or of another shape."""
    fits = all(name in arrays and arrays[name].shape == tensor.shape for name, tensor in tensors.items())
    if fits:
        for name, tensor in tensors.items():
            tensor.copy_(torch.from_numpy(arrays[name]))
    return fits
