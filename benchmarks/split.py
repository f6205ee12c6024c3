"""Where an iteration's time goes. Each part is timed alone, on a GPU as a CUDA graph of its own."""

from collections.abc import Callable, Iterator, Sequence

import ale_py
import torch

from benchmarks.common import CORES, HAS_GPU, preset, print_table, seconds_per_call
from smartpong.config.run import RunConfig
from smartpong.config.timeline import Timeline
from smartpong.core.numbers import compact
from smartpong.games.base import make_game
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import CPU, Cuda
from smartpong.training.metrics import SHORT_WINDOW, record
from smartpong.training.trainer import DIAGNOSE_EVERY, Trainer

DEVICE = Cuda() if HAS_GPU else CPU
SECONDS = 0.5
EMULATOR_SECONDS = 6
PRESETS = (
    *(f"pong-{agent}" for agent in ("ppo", "a2c", "reinforce", "dqn", "pqn", "qtable", "ppo-pixels", "dqn-pixels")),
    *("classic-dqn", "snake-ppo", "car-dqn", "atari-ppo", "cartpole-ppo"),
)


def seconds_of(work: Callable[[], object], state: Sequence[torch.Tensor] = (), *, graphed: bool = True) -> float:
    """`state` is what the work changes."""
    launch = DEVICE.graph(work, state) if graphed else work

    def call() -> None:
        launch()
        DEVICE.synchronize()

    call()
    return seconds_per_call(call, SECONDS)


def parts(config: RunConfig) -> list[float]:
    """Seconds of the game, acting, learning and logging."""
    trainer, values = Trainer(config, DEVICE), Timeline(config).at(0)
    trainer.warm_up()
    trainer.compiler.wait()
    trainer.iterate(values)
    loop, kept, (rollout, steps) = trainer.loop, trainer.latest.record, trainer.loop.collect()

    def log() -> None:
        """Windows of 4 iterations, with one diagnosis among them. Files are written on another thread."""
        for iteration in range(DIAGNOSE_EVERY):
            trainer.metrics.add(iteration * config.batch, kept)
            trainer.step = (iteration + 1) * config.batch
            if len(trainer.metrics.records) == SHORT_WINDOW:
                trainer.report()

    agent_noise, game_noise = zip(*loop.noise, strict=True)
    moves = list(zip(rollout.action, game_noise, strict=True))
    game_state, agent_state = loop.game.state(), loop.learner.state() | loop.learner.buffer_state()
    times = [
        seconds_of(
            lambda: [loop.game.step(*move) for move in moves], list(game_state.values()), graphed=config.on_device
        ),
        seconds_of(lambda: [loop.actor.act(loop.observation, uniform) for uniform in agent_noise]),
        seconds_of(lambda: loop.learner.update(rollout), list(agent_state.values())),
        seconds_of(lambda: record(config.game, steps, kept.frames, {}), graphed=config.on_device)
        + seconds_of(log, graphed=False) / DIAGNOSE_EVERY,
    ]
    loop.close()
    return times


def split() -> None:
    def rows() -> Iterator[tuple[str, ...]]:
        for name in PRESETS:
            times = parts(config := preset(name))
            shares = (f"{part / sum(times):.0%}" for part in times)
            yield f"`{name}`", f"{1e9 * sum(times) / config.batch:,.0f}", *shares

    print_table(("Preset", "ns a step", "Game", "Acting", "Learning", "Logging"), rows())


def replica_speed(envs: int) -> float:
    """Steps a second of the game alone, with random actions."""
    torch.set_num_threads(1)
    device = DEVICE.torch_device
    compiler = Compiler(True, DEVICE)
    game = make_game(preset("pong-random", envs=envs).game, 0, device, compiler)
    moves = [(torch.randint(6, (envs,), device=device), torch.rand(1, envs, device=device)) for _ in range(16)]
    game.step(*moves[0])
    compiler.wait()
    seconds = seconds_of(lambda: [game.step(*move).reward for move in moves], list(game.state().values()))
    return envs * len(moves) / seconds


def emulator_speed() -> float:
    """Steps a second of ale-py's vector env alone, on all cores."""
    envs = ale_py.AtariVectorEnv("pong", 8 * max(8, CORES), repeat_action_probability=0.25)
    envs.reset(seed=0)
    return envs.num_envs / seconds_per_call(lambda: envs.step(envs.action_space.sample()), EMULATOR_SECONDS)


def replica() -> None:
    rows = ((envs, compact(replica_speed(envs))) for envs in (64, 4096, 65536))
    print_table(("Envs of the replica", "Steps/s"), rows)
