"""Greedy play of a game in torch. Each env plays one episode, since the first to finish would be the worst."""

from collections.abc import Callable
from typing import NamedTuple, Self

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
from smartpong.tensors.noise import Noise, mix
from smartpong.training.assembly import Arrays, load_agent
from smartpong.training.loops import noise_by_step
from smartpong.training.replays import pack_frames, unpack_frames
from smartpong.training.scores import score_by_points

CHUNK = 32  # steps between checks of which games have ended
REPLAY_STEPS = 3200
POINT_STEPS = 512  # of each env, in an evaluation by points


class Evaluation(NamedTuple):
    episodes: dict[str, np.ndarray]  # reward, score, length, truncated
    frames: list[Frame]  # of the first game
    steps: int  # played, by all envs together
    by_points: bool = False  # then it has one episode, which stands for the mean

    @classmethod
    def of_totals(cls, totals: np.ndarray, frames: list[Frame], steps: int) -> Self:
        """`totals` is (4, episodes)."""
        reward, score, length, truncated = totals
        episodes = {"reward": reward, "score": score, "length": length.astype(np.int64), "truncated": truncated > 0}
        return cls(episodes, frames, steps)


def joined(parts: list[Evaluation]) -> Evaluation:
    episodes = {name: np.concatenate([part.episodes[name] for part in parts]) for name in parts[0].episodes}
    return Evaluation(episodes, parts[0].frames, sum(part.steps for part in parts))


class Evaluator:
    """An agent's first episode in each env, played a chunk of steps at a time, and on a GPU as a CUDA graph."""

    def __init__(
        self, game: Game, act: Callable[[Tensor, Tensor], Decision], noise: Noise, device: torch.device
    ) -> None:
        self.game = game
        self.act = act
        self.observation = game.observe().clone()
        self.noise = noise_by_step(noise, game, CHUNK)
        self.finished = torch.zeros(game.envs, dtype=torch.bool, device=device)
        self.totals = torch.zeros(4, game.envs, dtype=torch.float64, device=device)  # as in `Evaluation.episodes`
        self.points = torch.zeros(2, dtype=torch.float64, device=device)  # won and lost, in later episodes too

    def state(self) -> list[Tensor]:
        return [*self.game.state().values(), self.observation, self.finished, self.totals, self.points]

    def play(self) -> Tensor:
        """Returns the packed frames."""
        observation = self.observation
        rows = []
        for agent_noise, game_noise in self.noise:
            decision = self.act(observation, agent_noise)
            step = self.game.step(decision.action, game_noise)
            observation = step.observation
            totals = step.info.reward, step.info.score, step.info.length, step.info.truncated
            rows.append((step.render_state, *decision, step.info.score_delta, step.done, *totals))
        render_states, action, outputs, value, score_delta, done, *so_far = map(torch.stack, zip(*rows, strict=True))
        first_end = (done > 0) & (done.cumsum(0) == 1) & ~self.finished
        self.totals += torch.where(first_end, torch.stack(so_far), 0).sum(1)
        self.points += torch.stack([score_delta.clamp(min=0).sum(), -score_delta.clamp(max=0).sum()])
        self.finished |= first_end.any(0)
        self.observation.copy_(observation)
        return pack_frames(render_states, Decision(action, outputs, value))


class _Play(NamedTuple):
    evaluator: Evaluator
    noise: Noise
    chunk: Callable[[], Tensor]


def _prepare(config: RunConfig, arrays: Arrays, seed: int, compiler: Compiler) -> _Play:
    device = compiler.device
    game = make_game(config.game, mix(seed, "evaluation"), device.torch_device, compiler)
    agent = load_agent(config, game.observe(), game.features, arrays, game.sparse_features)
    noise = Noise(mix(seed, "evaluation"), device.torch_device, seeds_torch=bool(config.references))
    act_greedy = compiler(agent.act_greedy, batch_axis=0, per_env=True)

    def act(observation: Tensor, uniform: Tensor) -> Decision:
        compiler.mark_dynamic(0, observation, uniform)  # one compiled function then serves any number of games
        return act_greedy(observation, uniform)

    evaluator = Evaluator(game, act, noise, device.torch_device)
    return _Play(evaluator, noise, device.graph(evaluator.play, [*evaluator.state(), *agent.state().values()]))


def request_code(config: RunConfig, arrays: Arrays) -> None:
    """Asks for the library that evaluations on a CPU act with, so that it is ready for the first."""
    compiler = Compiler(True)
    with compiler.requesting():
        evaluator = _prepare(config, arrays, 0, compiler).evaluator
        evaluator.act(evaluator.observation, evaluator.noise[0][0])


def evaluate(
    config: RunConfig,
    arrays: Arrays,
    game_config: GameConfig,
    seed: int,
    compiler: Compiler,
    abandon: Callable[[int], bool] = lambda steps: False,
    with_frames: bool = True,
) -> Evaluation | None:
    """Plays `game_config.envs` episodes with a checkpoint's agent. Returns None if `abandon` came true first."""
    evaluator, noise, play_chunk = _prepare(config.model_copy(update={"game": game_config}), arrays, seed, compiler)
    game = evaluator.game
    packed = []
    rows = 0
    while not evaluator.finished.all():
        if abandon(rows * game.envs):
            return None
        noise.redraw(rows)
        chunk = play_chunk()
        if with_frames and rows < REPLAY_STEPS:
            packed.append(chunk.to("cpu", copy=True))
        rows += CHUNK
    totals = evaluator.totals.cpu().numpy()
    first_game = torch.cat(packed)[: int(totals[2, 0])].tolist() if packed else []
    frames = unpack_frames(first_game, 0, game, len(game_config.action_names))
    return Evaluation.of_totals(totals, frames, rows * game.envs)


def evaluate_by_points(
    config: RunConfig, arrays: Arrays, seed: int, compiler: Compiler, abandon: Callable[[int], bool]
) -> Evaluation | None:
    """The score that the points of a few steps imply. It costs the same however long the rallies are."""
    steps = POINT_STEPS * config.game.envs
    if abandon(steps):
        return None
    evaluator, noise, play_chunk = _prepare(config, arrays, seed, compiler)
    for rows in range(0, POINT_STEPS, CHUNK):
        noise.redraw(rows)
        play_chunk()
    won, lost = evaluator.points.tolist()
    score, truncated = score_by_points(won, lost, steps, config.game)
    row = {"reward": score, "score": score, "length": steps, "truncated": truncated}
    return Evaluation({name: np.array([value]) for name, value in row.items()}, [], steps, by_points=True)
