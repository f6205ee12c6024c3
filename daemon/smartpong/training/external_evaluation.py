"""Greedy play of a Gymnasium game, on a few copies that each play one episode after another."""

import math
from collections.abc import Callable

import numpy as np
import torch

from smartpong.config.games import GameConfig
from smartpong.config.run import RunConfig
from smartpong.core.agent import Decision
from smartpong.games.base import make_game
from smartpong.games.external.base import ExternalGame
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import CPU
from smartpong.tensors.noise import Noise, mix
from smartpong.training.assembly import Arrays, load_agent
from smartpong.training.evaluation import REPLAY_STEPS, Evaluation
from smartpong.training.replays import pack_frames, unpack_frames

MAX_COPIES = 32


class ExternalEvaluator:
    """Every episode that it starts is played to its end, since those that end first are not typical.

    It keeps its copies open between evaluations, and never has more than `game.envs`.
    """

    def __init__(self, config: RunConfig, game: GameConfig, device: torch.device = CPU.torch_device) -> None:
        self.config = config.model_copy(update={"game": game})
        self.device = device
        self.game: ExternalGame | None = None

    def _start(self, episodes: int, seed: int) -> ExternalGame:
        rounds = math.ceil(episodes / min(self.config.game.envs, MAX_COPIES))
        envs = math.ceil(episodes / rounds)
        if self.game and self.game.envs == envs:
            self.game.seed = seed
            self.game.restart()
            return self.game
        self.close()
        game = make_game(self.config.game.with_envs(envs), seed, self.device, Compiler(False))
        assert isinstance(game, ExternalGame)
        self.game = game
        return game

    def play(
        self,
        arrays: Arrays,
        episodes: int,
        seed: int,
        *,
        with_frames: bool,
        abandon: Callable[[int], bool] = lambda steps: False,
        on_progress: Callable[[float], None] = lambda episodes: None,
    ) -> Evaluation | None:
        """Returns None if `abandon`, which is given the steps played so far, came true first.

        `on_progress` is told the episodes played so far, with those of a game for points counted in part.
        """
        game = self._start(episodes, mix(seed, "evaluation"))
        game.evaluating = True
        game.rendering = with_frames
        observation = game.observe()
        agent = load_agent(self.config.model_copy(update={"game": game.config}), observation, game.features, arrays)
        noise = Noise(mix(seed, "evaluation"), self.device, seeds_torch=bool(self.config.references))
        for_agent, for_exploring, for_action = noise.uniform(3, game.envs)
        actions = len(game.config.action_names)

        totals = np.zeros((4, episodes))  # as in `Evaluation.episodes`
        playing = list(range(game.envs))  # the episode of each env
        started = game.envs
        finished = torch.zeros(game.envs, dtype=torch.bool)
        points = np.zeros((2, game.envs))  # won and lost in those episodes
        packed = []
        steps = 0
        while not finished.all():
            if abandon(steps):
                return None
            noise.redraw(game.steps)
            decision = agent.act_greedy(observation, for_agent)
            action = decision.action
            if epsilon := game.config.evaluation_epsilon:
                action = torch.where(for_exploring < epsilon, (for_action * actions).long(), action)
            decision = decision._replace(action=game.played_action(action))
            step = game.step(decision.action, for_agent)
            observation = step.observation
            steps += game.envs - int(finished.sum())
            if game.rendering:
                packed.append(
                    pack_frames(step.render_state[None], Decision(*(field[None] for field in decision))).cpu()
                )
                game.rendering = len(packed) < REPLAY_STEPS and not step.done[0]
            score_delta = step.info.score_delta.numpy() * ~finished.numpy()
            points += score_delta > 0, score_delta < 0
            for env in ((step.done > 0) & ~finished).nonzero()[:, 0].tolist():
                columns = step.info.reward, step.info.score, step.info.length, step.info.truncated
                totals[:, playing[env]] = [float(column[env]) for column in columns]
                points[:, env] = 0
                playing[env] = started
                started += 1
                if started > episodes:
                    finished[env] = True
                    game.skip_finished(finished)
            to_win = game.config.points_to_win
            on_progress(started - game.envs + (points.max(0).sum() / to_win if to_win else 0))

        frames = unpack_frames(torch.cat(packed).tolist(), 0, game, actions) if packed else []
        return Evaluation.of_totals(totals, frames, steps)

    def close(self) -> None:
        if self.game:
            self.game.close()
        self.game = None
