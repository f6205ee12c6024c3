"""The score that a stretch of play implies, before its games have ended."""

import math

import torch
from torch import Tensor

from smartpong.config.games import GameConfig


def implied_score(won: float, lost: float, points_to_win: int) -> float | None:
    """The mean final score of games in which points are won at this rate."""
    if not won + lost:
        return None
    win_rate = won / (won + lost)
    mean = 0.0
    for losers_points in range(points_to_win):
        orders = math.comb(points_to_win - 1 + losers_points, losers_points)
        chance_to_win = orders * win_rate**points_to_win * (1 - win_rate) ** losers_points
        chance_to_lose = orders * (1 - win_rate) ** points_to_win * win_rate**losers_points
        mean += (points_to_win - losers_points) * (chance_to_win - chance_to_lose)
    return mean


def score_by_points(won: float, lost: float, steps: int, game: GameConfig) -> tuple[float, bool]:
    """From the points of `steps` steps. Also whether, at that rate, the time limit cuts a game."""
    games_length = game.step_limit / steps
    if max(won, lost) * games_length < game.points_to_win:
        return (won - lost) * games_length, True
    return implied_score(won, lost, game.points_to_win) or 0.0, False


def count_scores(game: GameConfig, score_delta: Tensor, score: Tensor, done: Tensor) -> Tensor:
    """Sums for `estimate`: the points won and lost, or else the ended episodes' scores and 0; then the episodes."""
    episodes = done.sum()
    if game.points_to_win:
        return torch.stack([score_delta.clamp(min=0).sum(), -score_delta.clamp(max=0).sum(), episodes])
    total = (score * done).sum()
    return torch.stack([total, torch.zeros_like(total), episodes.to(total.dtype)])


def estimate(game: GameConfig, counts: list[float]) -> float | None:
    """What the points imply or, in a game that is not played for points, the mean score of the ended episodes."""
    won, lost, episodes = counts
    if game.points_to_win:
        return implied_score(won, lost, game.points_to_win)
    return (won - lost) / episodes if episodes > 1e-200 else None
