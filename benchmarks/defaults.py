"""PPO and DQN with nothing but a game's id, beside Stable-Baselines3's defaults. Needs `pip install -e '.[bench]'`."""

import itertools
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import gymnasium
import stable_baselines3
import torch
from minigrid.wrappers import ImgObsWrapper
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

import smartpong as library
from benchmarks.common import CORES, print_table, scratch_home, smartpong, timed
from benchmarks.scores import FIRST_SEED, finished, queue, start_daemon

TUNED_ON = ("CartPole-v1", "Acrobot-v1", "LunarLander-v3", "FrozenLake-v1", "Taxi-v4", "MiniGrid-Empty-8x8-v0")
HELD_OUT = ("Blackjack-v1", "MiniGrid-DoorKey-5x5-v0")
PEER_STEPS = 100_000
EPISODES = {"FrozenLake-v1": 1000, "Blackjack-v1": 10_000}  # where a game is short and much of it is luck


def _peers_env(game: str) -> gymnasium.Env[Any, Any]:
    """It takes no tuple, and no MiniGrid mission."""
    env = gymnasium.make(game)
    if game.startswith("MiniGrid"):
        return gymnasium.wrappers.FlattenObservation(ImgObsWrapper(env))
    if isinstance(env.observation_space, gymnasium.spaces.Tuple):
        return gymnasium.wrappers.FlattenObservation(env)
    return env


def peer(case: tuple[str, str]) -> tuple[float, float]:
    """Its score, and its training time on one core."""
    game, agent = case
    torch.set_num_threads(1)
    model = getattr(stable_baselines3, agent.upper())("MlpPolicy", _peers_env(game), seed=FIRST_SEED, device="cpu")
    seconds = timed(lambda: model.learn(PEER_STEPS))
    envs = VecMonitor(DummyVecEnv([lambda: _peers_env(game)] * 20))
    envs.seed(1)
    return evaluate_policy(model, envs, EPISODES.get(game, 100))[0], seconds


def _step_after(run: dict[str, Any], seconds: float) -> int:
    """Of its last checkpoint within this much training."""
    rows = library.load("metrics", run["run_id"], columns=["step", "seconds"]).to_pylist()
    reached = max(row["step"] for row in rows if row["seconds"] <= seconds)
    return max(step for step in run["checkpoints"] if step <= reached)


def defaults() -> None:
    cases = list(itertools.product((*TUNED_ON, *HELD_OUT), ("ppo", "dqn")))
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        peers = list(pool.map(peer, cases))

    def score(run: dict[str, Any], game: str, step: int) -> str:
        result = smartpong("eval", run["run_id"], "--step", step, "--seed", 1, "--episodes", EPISODES.get(game, 100))
        return f"{result['score']:.3g}"

    def rows() -> Iterator[tuple[str, ...]]:
        runs = finished([queue(agent, [FIRST_SEED], f"game={game}")[0] for game, agent in cases])
        for (game, agent), (theirs, seconds), run in zip(cases, peers, runs, strict=True):
            at_end = score(run, game, run["step"])
            step = _step_after(run, seconds / 2)
            at_half = at_end if step == run["step"] else score(run, game, step)
            ours = f"**{at_half}**", at_end, f"{run['seconds']:.1f} s"
            yield game, agent.upper(), f"{theirs:.3g}", f"{seconds:.1f} s", *ours

    with scratch_home():
        start_daemon()
        header = "Game", "Learner", "Its score", "Its time", "SmartPong in half that time", "At its end", "Time"
        print_table(header, rows())
