"""What all games share: building one, keeping its episodes' accounts, and stacking its frames."""

from abc import abstractmethod
from pkgutil import resolve_name
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from smartpong.config.games import GameConfig
from smartpong.core.game import Game, Ledger, Step
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.noise import mix

C = TypeVar("C", bound=GameConfig)
S = TypeVar("S", bound=NamedTuple)


def make_game(config: GameConfig, seed: int, device: torch.device, compiler: Compiler) -> Game:
    return resolve_name(config.implementation)(config, seed, device, compiler)


class Outcome(NamedTuple):
    """What the rules say of a step. Each is (envs,)."""

    gain: Tensor  # the game's own reward
    points: Tensor  # added to the score
    reward: Tensor  # what the agent learns from
    stop: Tensor  # returns end here, though the episode may not
    over: Tensor
    cut: Tensor  # by a time limit


class Accounts:
    """Each env's running totals, whether its episode has just ended and, if the game stacks them, its last frames."""

    def __init__(self, first: Tensor, stack: int, dtype: torch.dtype = torch.float32) -> None:
        """`first` is the (envs, ...) frame that the episodes start with."""
        self.totals = {name: first.new_zeros(len(first), dtype=dtype) for name in ("reward", "score", "length")}
        self.ended = torch.zeros(len(first), device=first.device)
        self.frames = torch.stack([torch.zeros_like(first)] * (stack - 1) + [first], 1) if stack else None

    def observation(self, frame: Tensor) -> Tensor:
        return frame if self.frames is None else self.frames.clone()

    def book(self, outcome: Outcome, frame: Tensor, view: Tensor) -> Step:
        """Enters a step. Where it only reset the env, its outcome counts for nothing."""
        valid, observation = self.ended == 0, frame
        if self.frames is not None:
            older = self.frames[:, 1:] * valid.view(-1, *[1] * frame.dim()).to(frame.dtype)
            observation = torch.cat([older, frame[:, None]], 1)
            self.frames.copy_(observation)
        points, reward = (torch.where(valid, value.float(), 0) for value in (outcome.points, outcome.reward))
        changes: dict[str, Tensor | int] = {"reward": outcome.gain, "score": outcome.points, "length": 1}
        totals = {name: torch.where(valid, total + changes[name], 0) for name, total in self.totals.items()}
        ended = valid & (outcome.over | outcome.cut)
        for name, total in self.totals.items():
            total.copy_(totals[name])
        self.ended.copy_(ended.float())
        ledger = Ledger(points=points, **totals, truncated=(ended & ~outcome.over).float())
        stop = outcome.stop | outcome.over | ~valid
        return Step(observation, reward, stop.float(), ended.float(), valid.float(), ledger, view)

    def state(self) -> dict[str, Tensor]:
        tensors = self.totals | {"ended": self.ended} | ({} if self.frames is None else {"frames": self.frames})
        return {f"episode.{name}": tensor for name, tensor in tensors.items()}


class TensorGame(Game, Generic[C, S]):
    """A game whose rules are branch-free torch, so one source serves every device.

    Its state, S, is a named tuple of tensors that each have the envs last.
    """

    def __init__(self, config: C, seed: int, device: torch.device, compiler: Compiler) -> None:
        self.config, self.envs, self.compiler = config, config.envs, compiler
        noise = torch.rand(self.draws, self.envs, generator=torch.Generator().manual_seed(mix(seed, "start")))
        first: Any = self.start(noise.to(device))
        self.values: S = first._make(value.contiguous().clone() for value in first)
        self.accounts = Accounts(self.look(self.values), config.stack)
        # One compiled step then serves training, evaluation and any other number of envs.
        compiler.vary(-1, *self.values)
        compiler.vary(0, *self.accounts.state().values())
        self._step = compiler(self._step)  # type: ignore[method-assign]

    @abstractmethod
    def start(self, noise: Tensor) -> S:
        """New episodes."""

    @abstractmethod
    def advance(self, values: S, action: Tensor, noise: Tensor) -> tuple[S, Outcome]:
        """The rules."""

    @abstractmethod
    def look(self, values: S) -> Tensor:
        """The observation, or one frame of it: (envs, ...)."""

    @abstractmethod
    def view(self, values: S) -> Tensor:
        """What `scene` needs of env 0, as a row of numbers."""

    def observe(self) -> Tensor:
        return self.accounts.observation(self.look(self.values))

    def step(self, action: Tensor, noise: Tensor) -> Step:
        self.compiler.vary(-1, action, noise)
        return self._step(action, noise)

    def _step(self, action: Tensor, noise: Tensor) -> Step:
        view = self.view(self.values)
        values, outcome = self.advance(self.values, action, noise)
        pairs = zip(self.start(noise), values, strict=True)
        values = type(values)(*(torch.where(self.accounts.ended > 0, first, later) for first, later in pairs))  # type: ignore[call-overload]
        step = self.accounts.book(outcome, self.look(values), view)
        for old, new in zip(self.values, values, strict=True):
            old.copy_(new)
        return step

    def state(self) -> dict[str, Tensor]:
        return self.values._asdict() | self.accounts.state()


def as_rows(columns: list[Tensor]) -> Tensor:
    """From a list of (envs,) values to an (envs, values) observation."""
    return torch.stack([column.float() for column in columns]).T.contiguous()
