"""Greedy play with a fixed seed. Each env plays one episode, since the first to finish would be the worst."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from smartpong.config.games import GameConfig
from smartpong.config.run import RunConfig
from smartpong.core.agent import Agent
from smartpong.core.errors import SmartPongError
from smartpong.core.scene import Frame
from smartpong.games.base import make_game
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.noise import Noise, mix
from smartpong.training.assembly import Arrays, make_agent, make_live, prefixed, restore
from smartpong.training.window import develop, film

CHUNK = 32  # steps between looks at which games have ended
FILMED_STEPS = 3200
CPU = torch.device("cpu")


class Evaluation(NamedTuple):
    episodes: dict[str, np.ndarray]  # reward, score, length
    frames: list[Frame]  # of the first game
    steps: int  # of the longest game


def load_agent(config: RunConfig, observation: Tensor, features: Callable[[Tensor], Tensor], arrays: Arrays) -> Agent:
    """The agent of a checkpoint, uncompiled and in float32, so that it plays alike on every machine."""
    live, noise = make_live(config, observation.device), Noise(0, observation.device)
    agent = make_agent(config.for_acting(), observation, features, live, Compiler(False), torch.float32, noise)
    if not restore(prefixed("agent", agent.state()), arrays):
        raise SmartPongError(f"This run's agent cannot play {config.game.id}: it sees or acts in another way.")
    return agent


def evaluate(
    config: RunConfig,
    arrays: Arrays,
    game_config: GameConfig,
    seed: int,
    compiler: Compiler,
    device: torch.device = CPU,
    abandon: Callable[[], bool] = lambda: False,
) -> Evaluation | None:
    """Plays `game_config.envs` episodes with a checkpoint's agent. Returns None if `abandon` came true first."""
    game = make_game(game_config, mix(seed, "evaluation"), device, compiler)
    agent = load_agent(config.model_copy(update={"game": game_config}), game.observe(), game.features, arrays)
    noise = Noise(mix(seed, "evaluation"), device)
    chances, draws = noise.uniform(CHUNK, game.envs).unbind(), noise.uniform(CHUNK, game.draws, game.envs).unbind()
    finished = torch.zeros(game.envs, dtype=torch.bool, device=device)
    totals = torch.zeros(3, game.envs, device=device)  # reward, score, length
    observation, footage, played = game.observe(), [], 0
    while not finished.all():
        if abandon():
            game.close()
            return None
        noise.redraw(played)
        for chance, draw in zip(chances, draws, strict=True):
            decision = agent.exploit(observation, chance)
            step = game.step(decision.action, draw)
            totals = torch.where(finished, totals, torch.stack(step.ledger[1:4]))
            observation, finished = step.observation, finished | (step.ended > 0)
            if played < FILMED_STEPS:
                footage.append((step.view, decision.action, decision.outputs[:, :1].clone()))
            played += 1
        game.retire(finished)
    reward, score, length = totals.cpu().double().numpy()
    rows = film(*map(torch.stack, zip(*footage[: int(length[0])], strict=True))).tolist()
    frames = develop(rows, 0, game, len(game_config.action_names))
    game.close()
    return Evaluation({"reward": reward, "score": score, "length": length.astype(np.int64)}, frames, played)
