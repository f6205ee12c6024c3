"""Building a game, and the base of those that are written in torch."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, NamedTuple

import torch
from torch import Tensor

from smartpong.config.declared_models import own_config
from smartpong.config.games import GameConfig
from smartpong.core.errors import SmartPongError
from smartpong.core.game import Game, TimeStep
from smartpong.core.scene import Scene
from smartpong.core.user_code import import_class
from smartpong.games.episodes import EpisodeTracker, Outcome
from smartpong.games.seen import as_rgb
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.live import live_tensors
from smartpong.tensors.noise import mix


def make_game(config: GameConfig, seed: int, device: torch.device, compiler: Compiler) -> Game:
    if not config.declaration:
        return resolve_name(config.implementation)(config, seed, device, compiler)
    kind = import_class(config.id, TensorGame)
    game = kind(own_config(config, kind), seed, device, compiler)
    shape = tuple(game.features(game.observe()[:1]).shape[1:])
    if shape != config.shape:
        raise SmartPongError(f"{config.id} now gives observations of shape {shape}, and this run's are {config.shape}.")
    return game


class TensorGame[S: NamedTuple](Game):
    """A game whose rules are branch-free torch, so one source serves every device.

    Its state, S, is a named tuple of tensors that each have the envs last.
    """

    config: GameConfig
    uniforms_per_step = 1
    opponent_move: int | None = None  # -1 is up and 1 down: a person's, in place of the built-in opponent's
    shows_its_input = False  # in replays, if that is a picture
    same_bits_compiled = False  # if so, it plays uncompiled until its code is ready
    untraced: tuple[str, ...] = ("envs", "compiler")  # attributes that the rules do not read

    def __init__(self, config: GameConfig, seed: int, device: torch.device, compiler: Compiler) -> None:
        self.envs = config.envs
        self.compiler = compiler
        self.live = live_tensors(config, device)
        self.config = config.model_copy(update=self.live)  # so a live parameter follows edits there too
        generator = torch.Generator().manual_seed(mix(seed, "start"))
        first: Any = self.reset(torch.rand(self.uniforms_per_step, self.envs, generator=generator).to(device))
        self.current: S = first._make(value.contiguous().clone() for value in first)
        self.tracker = EpisodeTracker(self.observation(self.current), config.stack)
        # Such a picture is stored in a few numbers, which then follow a step's render state.
        has_picture = self.shows_its_input and not config.declaration and len(config.shape) == 3
        self.seen_shape = tuple(self.observe().shape[1:]) if has_picture else None
        # One compiled step then serves training, evaluation and any other number of envs.
        compiler.mark_dynamic(-1, *self.current)
        compiler.mark_dynamic(0, *self.tracker.state().values())
        self._step = compiler(self._step, batch_axis=-1, per_env=True, same_bits=self.same_bits_compiled)  # type: ignore[method-assign]

    @abstractmethod
    def reset(self, noise: Tensor) -> S:
        """The first state of new episodes."""

    @abstractmethod
    def transition(self, state: S, action: Tensor, noise: Tensor) -> tuple[S, Outcome]:
        """The rules."""

    @abstractmethod
    def observation(self, state: S) -> Tensor:
        """What the agent sees, or one frame of it: (envs, ...)."""

    def render_state(self, state: S) -> Tensor:
        """What `scene` needs of env 0, as a row of numbers. By default its whole state."""
        return torch.cat([value[..., 0].flatten().float() for value in state])

    def waits_for_serve(self) -> bool:
        """Whether env 0's ball is still out of play after the next step."""
        return False

    def observe(self) -> Tensor:
        return self.tracker.observation(self.observation(self.current))

    def step(self, action: Tensor, noise: Tensor) -> TimeStep:
        self.compiler.mark_dynamic(-1, action, noise)
        return self._step(action, noise)

    def _step(self, action: Tensor, noise: Tensor) -> TimeStep:
        render_state = self.render_state(self.current)
        if self.seen_shape:
            render_state = torch.cat([render_state.float(), self.observe()[0].flatten().float()])
        stepped, outcome = self.transition(self.current, action, noise)
        values = []
        for first, later in zip(self.reset(noise), stepped, strict=True):
            values.append(torch.where(self.tracker.done > 0, first, later))
        kind: Any = type(stepped)
        state = kind(*values)
        step = self.tracker.update(outcome, self.observation(state), render_state)
        for old, new in zip(self.current, state, strict=True):
            old.copy_(new)
        return step

    def replay_scenes(self, render_states: Sequence[Sequence[float]]) -> list[Scene | None]:
        if not (self.seen_shape and render_states):
            return super().replay_scenes(render_states)
        size = math.prod(self.seen_shape)
        scenes = super().replay_scenes([row[:-size] for row in render_states])
        stored = torch.tensor([row[-size:] for row in render_states]).view(-1, *self.seen_shape)
        pictures = as_rgb(self.features(stored), self.config)
        return [scene and scene.with_seen(picture) for scene, picture in zip(scenes, pictures, strict=True)]

    def state(self) -> dict[str, Tensor]:
        return self.current._asdict() | self.tracker.state()


def as_rows(columns: list[Tensor]) -> Tensor:
    """From a list of (envs,) values to an (envs, values) observation."""
    return torch.stack([column.float() for column in columns]).T.contiguous()
