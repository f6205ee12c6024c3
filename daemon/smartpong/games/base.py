"""What all games share: building one, and keeping its episodes' accounts."""

from abc import abstractmethod
from pkgutil import resolve_name
from typing import Generic, NamedTuple, TypeVar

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
    """Each env's running totals, and whether its episode has just ended."""

    def __init__(self, envs: int, device: torch.device) -> None:
        self.totals = {name: torch.zeros(envs, device=device) for name in ("reward", "score", "length")}
        self.ended = torch.zeros(envs, device=device)

    def book(self, outcome: Outcome, observation: Tensor, view: Tensor) -> Step:
        """Enters a step. Where it only reset the env, its outcome counts for nothing."""
        valid = self.ended == 0
        gain, reward = (torch.where(valid, value.float(), 0) for value in (outcome.gain, outcome.reward))
        changes = {"reward": gain, "score": outcome.points, "length": 1}
        totals = {name: torch.where(valid, total + changes[name], 0) for name, total in self.totals.items()}
        ended = valid & (outcome.over | outcome.cut)
        for name, total in self.totals.items():
            total.copy_(totals[name])
        self.ended.copy_(ended.float())
        ledger = Ledger(gain=gain, **totals, truncated=(ended & ~outcome.over).float())
        stop = outcome.stop | outcome.over | ~valid
        return Step(observation, reward, stop.float(), ended.float(), valid.float(), ledger, view)

    def state(self) -> dict[str, Tensor]:
        return {f"episode.{name}": tensor for name, tensor in (self.totals | {"ended": self.ended}).items()}


class TensorGame(Game, Generic[C, S]):
    """A game whose rules are branch-free torch, so one source serves every device.

    Its state, S, is a named tuple of tensors that each have the envs last.
    """

    on_device = True

    def __init__(self, config: C, seed: int, device: torch.device, compiler: Compiler) -> None:
        self.config = config
        self.envs = config.envs
        noise = torch.rand(self.draws, self.envs, generator=torch.Generator().manual_seed(mix(seed, "start")))
        first = self.start(noise.to(device))
        self.values = first._make(value.contiguous().clone() for value in first)
        self.accounts = Accounts(self.envs, device)
        self.compiler = compiler
        compiler.vary_last_axis(*self.state().values())  # so training and evaluation share one compiled step
        self._step = compiler(self._step)  # type: ignore[method-assign]

    @abstractmethod
    def start(self, noise: Tensor) -> S:
        """New episodes."""

    @abstractmethod
    def advance(self, values: S, action: Tensor, noise: Tensor) -> tuple[S, Outcome]:
        """The rules."""

    @abstractmethod
    def look(self, values: S) -> Tensor:
        """The observation: (envs, ...)."""

    @abstractmethod
    def view(self, values: S) -> Tensor:
        """What `scene` needs of env 0, as a row of numbers."""

    def observe(self) -> Tensor:
        return self.look(self.values)

    def step(self, action: Tensor, noise: Tensor) -> Step:
        self.compiler.vary_last_axis(action, noise)
        return self._step(action, noise)

    def _step(self, action: Tensor, noise: Tensor) -> Step:
        view = self.view(self.values)
        values, outcome = self.advance(self.values, action, noise)
        pairs = zip(self.start(noise), values, strict=True)
        values = type(values)(*(torch.where(self.accounts.ended > 0, first, later) for first, later in pairs))
        step = self.accounts.book(outcome, self.look(values), view)
        for old, new in zip(self.values, values, strict=True):
            old.copy_(new)
        return step

    def state(self) -> dict[str, Tensor]:
        return self.values._asdict() | self.accounts.state()
