"""Stable-Baselines3, set up as its own zoo does for Atari. Needs `pip install -e '.[bench]'`."""

import time
from typing import Any

import ale_py
import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecFrameStack
from torch import nn

from smartpong.config.run import RunConfig
from smartpong.games.pong_pixels import count_foreground

SECONDS = 20

gymnasium.register_envs(ale_py)
ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def speed(model: Any, steps: int) -> float:
    """Steps a second, over whole iterations of `steps`, after one to warm up."""
    model.learn(steps)
    first, began = model.num_timesteps, time.perf_counter()
    while time.perf_counter() - began < SECONDS:
        model.learn(steps, reset_num_timesteps=False)
    return (model.num_timesteps - first) / (time.perf_counter() - began)


def ppo_on_ram() -> float:
    envs = make_vec_env("ALE/Pong-v5", 8, env_kwargs={"obs_type": "ram"})
    return speed(PPO("MlpPolicy", envs, n_steps=128, batch_size=256, n_epochs=4, device="cpu"), 8 * 128)


def ppo_like(config: Any) -> float:
    """With the picture, network, batch and epochs of `config`, a pixel run on the emulator."""
    assert isinstance(config, RunConfig)
    game, agent = config.game, config.agent
    *shapes, (width,) = agent.shapes(game)

    class Trunk(BaseFeaturesExtractor):
        def __init__(self, space: gymnasium.Space[Any]) -> None:
            super().__init__(space, width)
            self.layers = nn.Sequential()
            for layer, (outputs, inputs, *kernel) in enumerate(shapes):
                dense = nn.Sequential(nn.Flatten(), nn.Linear(inputs, outputs))
                self.layers.append(nn.Conv2d(inputs, outputs, kernel, agent.conv[layer][2]) if kernel else dense)
                self.layers.append(nn.ReLU())

        def forward(self, observation: torch.Tensor) -> torch.Tensor:
            return self.layers(observation)

    def court(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
        space = gymnasium.spaces.Box(0, 255, (game.size, game.size, 1), "uint8")
        return gymnasium.wrappers.TransformObservation(
            env, lambda screen: count_foreground(torch.from_numpy(screen)[None], game.size)[0, ..., None].numpy(), space
        )

    envs = make_vec_env(game.id, game.envs, env_kwargs={"obs_type": "grayscale"}, wrapper_class=court)
    batches = {"n_steps": agent.rollout, "batch_size": config.batch // agent.minibatches, "n_epochs": agent.epochs}
    policy = {"features_extractor_class": Trunk, "net_arch": []}
    return speed(PPO("CnnPolicy", VecFrameStack(envs, game.frames), policy_kwargs=policy, **batches), config.batch)
