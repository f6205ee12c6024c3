"""Greedy play with a fixed seed. Each env plays one episode, since the first to finish would be the worst."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from smartpong.config.games import GameConfig
from smartpong.config.run import RunConfig
from smartpong.core.agent import Agent, Decision
from smartpong.core.errors import SmartPongError
from smartpong.core.game import Game
from smartpong.core.scene import Frame
from smartpong.games.base import make_game
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import CPU
from smartpong.tensors.noise import Noise, mix
from smartpong.training.assembly import Arrays, make_agent, make_live, prefixed, restore
from smartpong.training.window import develop, film

CHUNK = 32  # steps between looks at which games have ended
FILMED_STEPS = 3200


class Evaluation(NamedTuple):
    episodes: dict[str, np.ndarray]  # reward, score, length
    frames: list[Frame]  # of the first game
    steps: int  # of the longest game


def load_agent(config: RunConfig, observation: Tensor, features: Callable[[Tensor], Tensor], arrays: Arrays) -> Agent:
    """The agent of a checkpoint, uncompiled and in float32, whatever it was trained in."""
    live, noise = make_live(config, observation.device), Noise(0, observation.device)
    agent = make_agent(config.for_acting(), observation, features, live, Compiler(False), torch.float32, noise)
    if not restore(prefixed("agent", agent.state()), arrays):
        raise SmartPongError(f"This run's agent cannot play {config.game.id}: it sees or acts in another way.")
    return agent


class Contest:
    """An agent's first episode in each env, played a chunk of steps at a time, and on a GPU as a CUDA graph."""

    def __init__(
        self, game: Game, exploit: Callable[[Tensor, Tensor], Decision], noise: Noise, device: torch.device
    ) -> None:
        """`device` is where the game runs."""
        self.game, self.exploit, self.observation = game, exploit, game.observe().clone()
        self.chances = noise.uniform(CHUNK, game.envs).unbind()
        self.draws = noise.uniform(CHUNK, game.draws, game.envs).unbind()
        self.finished = torch.zeros(game.envs, dtype=torch.bool, device=device)
        self.totals = torch.zeros(3, game.envs, dtype=torch.float64, device=device)  # reward, score, length

    def state(self) -> list[Tensor]:
        return [*self.game.state().values(), self.observation, self.finished, self.totals]

    def play(self) -> Tensor:
        """Returns the footage."""
        observation, rows = self.observation, []
        for chance, draw in zip(self.chances, self.draws, strict=True):
            decision = self.exploit(observation, chance)
            step = self.game.step(decision.action, draw)
            observation = step.observation
            rows.append((step.view, decision.action, decision.outputs, step.ended, *step.ledger[1:4]))
        views, action, outputs, ended, *totals = map(torch.stack, zip(*rows, strict=True))
        first_end = (ended > 0) & (ended.cumsum(0) == 1) & ~self.finished
        self.totals += torch.where(first_end, torch.stack(totals), 0).sum(1)
        self.finished |= first_end.any(0)
        self.observation.copy_(observation)
        return film(views, action, outputs)


def evaluate(
    config: RunConfig,
    arrays: Arrays,
    game_config: GameConfig,
    seed: int,
    compiler: Compiler,
    abandon: Callable[[], bool] = lambda: False,
) -> Evaluation | None:
    """Plays `game_config.envs` episodes with a checkpoint's agent. Returns None if `abandon` came true first."""
    device = compiler.device
    game = make_game(game_config, mix(seed, "evaluation"), device.torch_device, compiler)
    agent = load_agent(config.model_copy(update={"game": game_config}), game.observe(), game.features, arrays)
    noise = Noise(mix(seed, "evaluation"), device.torch_device)
    if game_config.on_device:
        contest = Contest(game, compiler(agent.exploit), noise, device.torch_device)
        play = device.graph(contest.play, contest.state())
    else:
        contest = Contest(game, agent.exploit, noise, CPU.torch_device)
        play = contest.play
    footage, played = [], 0
    with contextlib.closing(game):
        while not contest.finished.all():
            if abandon():
                return None
            noise.redraw(played)
            filmed = play()
            if played < FILMED_STEPS:
                footage.append(filmed.to("cpu", copy=True))
            played += CHUNK
            game.retire(contest.finished)
        reward, score, length = contest.totals.cpu().numpy()
        frames = develop(torch.cat(footage)[: int(length[0])].tolist(), 0, game, len(game_config.action_names))
    return Evaluation({"reward": reward, "score": score, "length": length.astype(np.int64)}, frames, played)
