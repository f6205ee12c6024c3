"""Builds a learner for a game, and moves their tensors to and from checkpoints."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from torch import Tensor

from smartpong.agents.parts.normalization import NormalizedAgent, ObservationNormalizer, RewardNormalizer
from smartpong.config.agents import AgentConfig
from smartpong.config.agents.neural import NeuralConfig
from smartpong.config.declared_models import own_config
from smartpong.config.run import RunConfig
from smartpong.core.agent import PIECE, Agent, Setup
from smartpong.core.errors import SmartPongError
from smartpong.core.user_code import import_class
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.live import live_tensors
from smartpong.tensors.noise import Noise, mix
from smartpong.tensors.sparse import SparseRows

Arrays = Mapping[str, np.ndarray]


def _learner(config: RunConfig) -> tuple[Any, AgentConfig]:
    """Its class, and the config that the class is given."""
    if not config.agent.declaration:
        return resolve_name(config.agent.implementation), config.agent
    kind = import_class(config.agent.id, Agent)
    agent_config = own_config(config.agent, kind)
    agent_config.check(config.game)
    return kind, agent_config


def make_live(config: RunConfig, device: torch.device) -> dict[str, Tensor]:
    return live_tensors(_learner(config)[1], device)


def make_agent(
    config: RunConfig,
    observation: Tensor,
    features: Callable[[Tensor], Tensor],
    *,
    live: Mapping[str, Tensor],
    compiler: Compiler,
    dtype: torch.dtype,
    noise: Noise,
    acts_only: bool = False,
    sparse_features: Callable[[Tensor], SparseRows] | None = None,
) -> Agent:
    neural = config.agent if isinstance(config.agent, NeuralConfig) else None
    observations = None
    rewards = None
    if neural and neural.normalize_observations:
        features = observations = ObservationNormalizer(features, config.game, observation.device)
        sparse_features = None
    if neural and neural.normalize_rewards:
        rewards = RewardNormalizer(config.game.envs, observation.device)
    setup = Setup(
        game=config.game,
        observation=observation,
        features=features,
        # The sparse layer changes the order of the flat weights, which a user's learner may store as they are.
        sparse_features=None if config.has_own_tensor_code else sparse_features,
        live=live,
        device=compiler.device,
        noise=noise,
        compile=compiler,
        generator=torch.Generator().manual_seed(mix(config.seed, "weights")),
        dtype=dtype,
        acts_only=acts_only,
    )
    kind, agent_config = _learner(config)
    if agent_config.declaration:  # so that `config.lr`, say, follows edits as `live["lr"]` does
        agent_config = agent_config.model_copy(update=live)
    with torch.random.fork_rng(devices=[]):  # for a user's learner that draws its first weights as torch.nn does
        torch.default_generator.manual_seed(mix(config.seed, "torch"))
        agent = kind(agent_config, setup)
    if observations or rewards:
        return NormalizedAgent(agent, observations, rewards, live["gamma"], config.agent.outputs == "Q")
    return agent


def load_agent(
    config: RunConfig,
    observation: Tensor,
    features: Callable[[Tensor], Tensor],
    arrays: Arrays,
    sparse_features: Callable[[Tensor], SparseRows] | None = None,
) -> Agent:
    """The agent of a checkpoint, uncompiled and in float32, whatever it was trained in."""
    agent = make_agent(
        config,
        observation,
        features,
        live=make_live(config, observation.device),
        compiler=Compiler(False),
        dtype=torch.float32,
        noise=Noise(0, observation.device),
        acts_only=True,
        sparse_features=sparse_features,
    )
    if not restore(prefixed("agent", agent.state()), arrays):
        raise checkpoint_misfit(config)
    return agent


def checkpoint_misfit(config: RunConfig) -> SmartPongError:
    advice = f" Has {' or '.join(config.code)} changed? The run's config has its first text." if config.code else ""
    return SmartPongError(f"The checkpoint was made for another network or table than this config's.{advice}")


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def _by_stored_name(tensors: Mapping[str, Tensor]) -> dict[str, list[Tensor]]:
    pieces: dict[str, list[Tensor]] = {}
    for name, tensor in tensors.items():
        pieces.setdefault(name.partition(PIECE)[0], []).append(tensor.detach())
    return pieces


def _stored_shape(pieces: list[Tensor]) -> tuple[int, ...]:
    return pieces[0].shape if len(pieces) == 1 else (sum(piece.numel() for piece in pieces),)


def to_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    arrays = {}
    for name, pieces in _by_stored_name(tensors).items():
        joined = pieces[0] if len(pieces) == 1 else torch.cat([piece.flatten() for piece in pieces])
        arrays[name] = joined.to("cpu", copy=True, memory_format=torch.contiguous_format).numpy()
    return arrays


def restore(tensors: Mapping[str, Tensor], arrays: Arrays) -> bool:
    """Copies all of `tensors` from `arrays` in place, or none if one is missing or of another shape."""
    stored = _by_stored_name(tensors)
    if not all(name in arrays and arrays[name].shape == _stored_shape(pieces) for name, pieces in stored.items()):
        return False
    for name, pieces in stored.items():
        parts = torch.from_numpy(arrays[name]).flatten().split([piece.numel() for piece in pieces])
        for piece, part in zip(pieces, parts, strict=True):
            piece.copy_(part.view(piece.shape))
    return True
