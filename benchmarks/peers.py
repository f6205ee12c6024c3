"""SmartPong in its daemon, beside Stable-Baselines3, JAX and ale-py. Needs `pip install -e '.[bench]'`."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import ale_py
import gymnasium
import numpy as np
import torch
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack
from torch import nn

from benchmarks.common import BIN, CORES, Terminal, command, print_table, scratch_home, seconds_per_call, train
from benchmarks.split import emulator_speed
from smartpong.config.run import RunConfig, build
from smartpong.games.pong.pixels import count_foreground

SECONDS = 6
PLAIN = ("keep=1", "optimizer=adam")  # what Stable-Baselines3 has too

gymnasium.register_envs(ale_py)
ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def rate(work: Callable[[], object], steps: int) -> float:
    """Steps a second, after one call to warm up, with the better of one thread and all."""

    def with_threads(threads: int) -> float:
        torch.set_num_threads(threads)
        return steps / seconds_per_call(work, SECONDS)

    work()
    return max(map(with_threads, (1, CORES)))


def learning_rate(model: Any, steps: int) -> float:
    return rate(lambda: model.learn(steps, reset_num_timesteps=False), steps)


class Replica(VecEnv):
    """The compiled `smartpong/Pong-v0` as one batch, which is the fastest way for Stable-Baselines3 to play it."""

    def __init__(self, envs: int) -> None:
        self.batch = gymnasium.make_vec("smartpong/Pong-v0", envs, compile=True)
        self.batch.reset(seed=0)
        self.batch.step(self.batch.action_space.sample())
        self.batch.game.compiler.wait()
        self.infos: list[dict[str, Any]] = [{} for _ in range(envs)]
        super().__init__(envs, self.batch.single_observation_space, self.batch.single_action_space)

    def reset(self) -> np.ndarray:
        return self.batch.reset(seed=0)[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        observation, reward, over, cut, _ = self.batch.step(self.actions)
        return observation, reward, over | cut, self.infos

    def get_attr(self, *_: object) -> list[None]:
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


def network_of(config: Any) -> dict[str, Any]:
    agent = config.agent
    *shapes, (width,) = agent.weight_shapes(config.game)

    class Trunk(BaseFeaturesExtractor):
        def __init__(self, space: gymnasium.Space[Any]) -> None:
            super().__init__(space, width)
            self.layers = nn.Sequential()
            for layer, (outputs, inputs, *kernel) in enumerate(shapes):
                dense = nn.Sequential(nn.Flatten(), nn.Linear(inputs, outputs))
                self.layers.append(nn.Conv2d(inputs, outputs, kernel, agent.conv[layer][2]) if kernel else dense)
                self.layers.extend([nn.LayerNorm(outputs)] * agent.layer_norm + [nn.ReLU()])

        def forward(self, observation: torch.Tensor) -> torch.Tensor:
            return self.layers(observation)

    return {"features_extractor_class": Trunk, "net_arch": []}


def like(config: Any) -> float:
    """With the game, network and batches of `config`."""
    game, agent, policy = config.game, config.agent, "MlpPolicy" if config.game.on_device else "CnnPolicy"
    envs, options = Replica(game.envs) if game.on_device else screens(config), {"policy_kwargs": network_of(config)}
    if agent.id == "dqn":
        memory = {"buffer_size": agent.memory, "learning_starts": 0, "n_steps": agent.n_step}
        batches = {"batch_size": agent.batch, "train_freq": agent.rollout, "gradient_steps": agent.updates}
        every = agent.target_every * config.batch // agent.updates
        model = DQN(policy, envs, target_update_interval=every, **memory, **batches, **options)
    elif agent.id == "a2c":
        model = A2C(policy, envs, n_steps=agent.rollout, use_rms_prop=False, **options)
    else:
        batches = {"n_steps": agent.rollout, "batch_size": config.batch // agent.minibatches, "n_epochs": agent.epochs}
        model = PPO(policy, envs, **batches, **options)
    return learning_rate(model, config.batch * (8 if game.on_device else 1))


def screens(config: Any) -> VecEnv:
    size = config.game.size

    def court(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
        space = gymnasium.spaces.Box(0, 255, (size, size, 1), "uint8")
        return gymnasium.wrappers.TransformObservation(
            env, lambda screen: count_foreground(torch.from_numpy(screen)[None], size)[0, ..., None].numpy(), space
        )

    envs = make_vec_env(config.game.id, config.game.envs, env_kwargs={"obs_type": "grayscale"}, wrapper_class=court)
    return VecFrameStack(envs, config.game.frames)


def ppo_on_ram(_: RunConfig) -> float:
    """As its own zoo sets it up for Atari."""
    envs = make_vec_env("ALE/Pong-v5", 8, env_kwargs={"obs_type": "ram"})
    return learning_rate(PPO("MlpPolicy", envs, n_steps=128, batch_size=256, n_epochs=4, device="cpu"), 8 * 128)


def jax_ppo(config: Any) -> float:
    """In a process of its own, with the better of bfloat16 and float32."""
    agent = config.agent
    sizes = {"envs": config.game.envs, "rollout": agent.rollout, "minibatches": agent.minibatches}
    speeds = []
    for dtype in ("float32", "bfloat16"):
        settings = sizes | {"hidden": agent.hidden, "dtype": dtype, "seconds": SECONDS}
        speeds.append(float(command("python", "-m", "benchmarks.jax_ppo", json.dumps(settings))))
    return max(speeds)


ATARI = ("atari-ppo", "steps=100k", "eval_episodes=1")
PAIRS = [
    (("pong-ppo",), "Stable-Baselines3's PPO on the emulator's RAM, 8 envs", ppo_on_ram),
    (("pong-ppo", *PLAIN, "threads=2"), "PPO and gymnax's Pong all in JAX, with the same network and batches", jax_ppo),
    (("pong-ppo", *PLAIN), "Stable-Baselines3's PPO on the replica, with the same network and batches", like),
    (("pong-a2c", *PLAIN), "Its A2C, likewise", like),
    (("pong-dqn", "optimizer=adam", "threads=1"), "Its DQN, likewise", like),
    (ATARI, "Its PPO on the emulator, with the same picture, network and batches", like),
    (ATARI, "ale-py's vector env alone, with no learning", lambda _: emulator_speed()),
]


def peers() -> None:
    """A dashboard is attached to the runs on the replica."""

    def rows() -> Iterator[tuple[str, ...]]:
        for words, peer, measure in PAIRS:
            ours, theirs = runs[words]["steps_per_s"], measure(build(runs[words]["config"]))
            name = " ".join(word for word in words if not word.startswith(("steps", "eval")))
            yield f"`{name}`", runs[words]["game_label"], f"{ours:,.0f}", peer, f"{theirs:,.0f}", f"{ours / theirs:.4g}"

    with scratch_home():
        command("smartpong-daemon", "start", "--idle")
        with Terminal(BIN / "smartpong") as dashboard:
            dashboard.seconds_until("No runs yet")
            dashboard.seconds_until("following", "w")
            runs = {words: train(*words) for words, _, _ in PAIRS if words != ATARI}
        runs[ATARI] = train(*ATARI)
    print_table(("SmartPong", "On", "Steps/s", "Peer", "Steps/s", "Ratio"), rows())
