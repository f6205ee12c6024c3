"""Play turned into a dataset, and a dataset turned back into rollouts."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from smartpong.config.games import GameConfig
from smartpong.config.run import RunConfig
from smartpong.core.game import Game, Ledger, Step
from smartpong.core.scene import Scene
from smartpong.games.base import make_game
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import CPU
from smartpong.tensors.noise import mix
from smartpong.training.assembly import Arrays
from smartpong.training.evaluation import load_agent
from smartpong.training.window import TALLIES, tally

STEPS_PER_ENV, MAX_ENVS, MAX_HOSTED_ENVS = 2000, 1024, 16


class Tape:
    """Steps as they are played."""

    def __init__(self) -> None:
        self.steps: list[dict[str, Tensor]] = []

    def add(self, observation: Tensor, action: Tensor, step: Step) -> None:
        facts = {name: getattr(step, name) for name in ("reward", "stop", "ended", "valid")}
        self.steps.append({"observation": observation, "action": action, **facts})

    def columns(self) -> dict[str, np.ndarray]:
        """One env's steps after another's. Each env's last becomes the last observation of a cut episode."""
        columns = {name: torch.stack([step[name] for step in self.steps], 1) for name in self.steps[0]}
        columns["ended"][:, -2:], columns["valid"][:, -1] = 1, 0
        return {name: column.flatten(0, 1).numpy() for name, column in columns.items()}


def record_play(
    config: RunConfig,
    arrays: Arrays,
    settings: GameConfig,
    steps: int,
    epsilon: float,
    seed: int,
    done: Callable[[int], None],
) -> tuple[dict[str, np.ndarray], float | None]:
    """A checkpoint's epsilon-greedy play, and the score that it implies."""
    torch.set_num_threads(1)
    envs = min(MAX_ENVS if settings.on_device else MAX_HOSTED_ENVS, -(-steps // STEPS_PER_ENV))
    settings = settings.model_copy(update={"envs": envs})
    game, tape = make_game(settings, mix(seed, "recording"), CPU.torch_device, Compiler(False)), Tape()
    observation, generator, sums = game.observe(), torch.Generator().manual_seed(mix(seed)), torch.zeros(TALLIES)
    agent = load_agent(config.model_copy(update={"game": settings}), observation, game.features, arrays)
    for _ in range(-(-steps // envs)):
        noise = torch.rand(3 + game.draws, envs, generator=generator)
        random = (noise[0] * len(settings.action_names)).long()
        action = torch.where(noise[1] < epsilon, random, agent.exploit(observation, noise[2]).action)
        step = game.step(action, noise[3:])
        tape.add(observation, action, step)
        observation, sums = step.observation, sums + torch.stack(tally(step.ledger.points, step.ended))
        done(envs)
    game.close()
    return tape.columns(), game.estimate(*sums.tolist())


class Playback(Game):
    """A dataset in a game's place. Each env reads on from a place of its own, and the recorded actions are taken."""

    draws = 0

    def __init__(self, columns: Mapping[str, np.ndarray], real: Game, seed: int, device: torch.device) -> None:
        self.envs, self.real, self.rows = real.envs, real, len(columns["action"])
        kinds = {name: None if name in ("observation", "action") else torch.float32 for name in columns}
        self.columns = {name: torch.as_tensor(columns[name], dtype=kinds[name], device=device) for name in columns}
        self.places = (torch.arange(self.envs, device=device) * self.rows // self.envs + seed) % self.rows

    def observe(self) -> Tensor:
        return self.columns["observation"][self.places]

    def allow(self, action: Tensor) -> Tensor:
        return self.columns["action"][self.places]

    def step(self, action: Tensor, noise: Tensor) -> Step:
        reward, stop, ended, valid = (self.columns[name][self.places] for name in ("reward", "stop", "ended", "valid"))
        self.places.copy_((self.places + 1) % self.rows)
        zero = torch.zeros_like(reward)
        return Step(self.observe(), reward, stop, ended, valid, Ledger(*[zero] * 5), zero[:1])

    def features(self, observation: Tensor) -> Tensor:
        return self.real.features(observation)

    def state(self) -> dict[str, Tensor]:
        return {"places": self.places}

    def scene(self, view: Sequence[float]) -> Scene | None:
        return None

    def estimate(self, gains: float, losses: float, episodes: float) -> float | None:
        return None
