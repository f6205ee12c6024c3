"""Greedy play with a fixed seed. Each env plays one episode, since the first to finish would be the worst."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from smartpong.config.games import GameConfig
from smartpong.config.run import RunConfig
from smartpong.core.agent import Decision
from smartpong.core.game import Game
from smartpong.core.scene import Frame
from smartpong.games.base import make_game
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import CPU
from smartpong.tensors.noise import Noise, mix
from smartpong.training.assembly import Arrays, load_agent
from smartpong.training.loops import noise_by_step
from smartpong.training.replays import pack_frames, unpack_frames

CHUNK = 32  # steps between checks of which games have ended
REPLAY_STEPS = 3200


class Evaluation(NamedTuple):
    episodes: dict[str, np.ndarray]  # reward, score, length
    frames: list[Frame]  # of the first game
    steps: int  # of the longest game


class Evaluator:
    """An agent's first episode in each env, played a chunk of steps at a time, and on a GPU as a CUDA graph."""

    def __init__(
        self, game: Game, act: Callable[[Tensor, Tensor], Decision], noise: Noise, device: torch.device
    ) -> None:
        """`device` is where the game runs."""
        self.game = game
        self.act = act
        self.observation = game.observe().clone()
        self.noise = noise_by_step(noise, game, CHUNK)
        self.finished = torch.zeros(game.envs, dtype=torch.bool, device=device)
        self.totals = torch.zeros(3, game.envs, dtype=torch.float64, device=device)  # reward, score, length

    def state(self) -> list[Tensor]:
        return [*self.game.state().values(), self.observation, self.finished, self.totals]

    def play(self) -> Tensor:
        """Returns the packed frames."""
        observation = self.observation
        rows = []
        for agent_noise, game_noise in self.noise:
            decision = self.act(observation, agent_noise)
            step = self.game.step(decision.action, game_noise)
            observation = step.observation
            totals = step.info.reward, step.info.score, step.info.length
            rows.append((step.render_state, decision.action, decision.outputs, step.done, *totals))
        render_states, action, outputs, done, *so_far = map(torch.stack, zip(*rows, strict=True))
        first_end = (done > 0) & (done.cumsum(0) == 1) & ~self.finished
        self.totals += torch.where(first_end, torch.stack(so_far), 0).sum(1)
        self.finished |= first_end.any(0)
        self.observation.copy_(observation)
        return pack_frames(render_states, action, outputs)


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
    config = config.model_copy(update={"game": game_config})
    game = make_game(game_config, mix(seed, "evaluation"), device.torch_device, compiler)
    agent = load_agent(config, game.observe(), game.features, arrays)
    noise = Noise(mix(seed, "evaluation"), device.torch_device, seeds_torch=bool(config.references))
    if game_config.on_device:
        evaluator = Evaluator(game, compiler(agent.act_greedy), noise, device.torch_device)
        play = device.graph(evaluator.play, [*evaluator.state(), *agent.state().values()])
    else:
        evaluator = Evaluator(game, agent.act_greedy, noise, CPU.torch_device)
        play = evaluator.play
    packed = []
    played = 0
    with contextlib.closing(game):
        while not evaluator.finished.all():
            if abandon():
                return None
            noise.redraw(played)
            chunk = play()
            if played < REPLAY_STEPS:
                packed.append(chunk.to("cpu", copy=True))
            played += CHUNK
            game.skip_finished(evaluator.finished)
        reward, score, length = evaluator.totals.cpu().numpy()
        frames = unpack_frames(torch.cat(packed)[: int(length[0])].tolist(), 0, game, len(game_config.action_names))
    return Evaluation({"reward": reward, "score": score, "length": length.astype(np.int64)}, frames, played)
