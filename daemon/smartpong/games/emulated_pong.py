"""ALE/Pong-v5 on the real emulator, read from its RAM into the replica's terms."""

from collections.abc import Sequence

import ale_py
import gymnasium
import numpy as np
import torch
from torch import Tensor

from smartpong.config.games import EmulatedPongConfig
from smartpong.core.game import Game, Step
from smartpong.core.scene import Scene
from smartpong.games import pong_view
from smartpong.games.base import Accounts
from smartpong.games.pong_rules import Court
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.noise import mix

ADDRESSES = {"timer": 11, "opponent_score": 13, "player_score": 14, "x": 49, "y": 54, "opponent": 50, "player": 51}
SIGNED_ADDRESSES = {"vx": 58, "vy": 56}

gymnasium.register_envs(ale_py)
ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def read_court(ram: np.ndarray, device: torch.device) -> Court:
    """The values that RAM, (envs, 128), holds. The others are 0."""
    values = np.zeros((len(Court._fields), len(ram)), np.int32)
    for addresses, source in ((ADDRESSES, ram), (SIGNED_ADDRESSES, ram.view(np.int8))):
        values[[Court._fields.index(name) for name in addresses]] = source[:, list(addresses.values())].T
    return Court(*torch.from_numpy(values).to(device))


class EmulatedPong(Game):
    on_device = False
    draws = 0

    def __init__(self, config: EmulatedPongConfig, seed: int, device: torch.device, compiler: Compiler) -> None:
        self.config, self.envs, self.device = config, config.envs, device
        self.consoles = [
            gymnasium.make(
                config.id, obs_type="ram", frameskip=config.frameskip, repeat_action_probability=config.sticky
            ).unwrapped
            for _ in range(config.envs)
        ]
        self.ram = np.stack([console.reset(seed=mix(seed, env))[0] for env, console in enumerate(self.consoles)])
        self.court = read_court(self.ram, device)
        self.accounts = Accounts(config.envs, device)
        self.playing = list(range(config.envs))

    def observe(self) -> Tensor:
        return pong_view.state_observation(self.court)

    def step(self, action: Tensor, noise: Tensor) -> Step:
        before, reset = self.court, self.accounts.ended > 0
        chosen = pong_view.console_action(action, self.config)
        buttons, resets = chosen.tolist(), reset.tolist()
        for env in self.playing:
            console = self.consoles[env]
            self.ram[env] = console.reset()[0] if resets[env] else console.step(buttons[env])[0]
        court = read_court(self.ram, self.device)
        history = {
            "frame": before.frame + self.config.frameskip,
            "chosen": chosen,
            "moved": court.player - before.player,
        }
        self.court = court._replace(**{name: torch.where(reset, 0, value) for name, value in history.items()})
        outcome = pong_view.judge_step(before, self.court, self.config)
        return self.accounts.book(outcome, self.observe(), pong_view.view(before))

    def retire(self, finished: Tensor) -> None:
        self.playing = (~finished).nonzero()[:, 0].tolist()

    def scene(self, view: Sequence[float]) -> Scene:
        return pong_view.scene(view)

    def estimate(self, gains: float, losses: float, episodes: int) -> float | None:
        return pong_view.implied_score(gains, losses)
