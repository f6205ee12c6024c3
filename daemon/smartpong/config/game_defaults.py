"""The defaults of a run on a Gymnasium game. A learner's own suit thousands of envs of Pong's replica."""

from typing import Any

from smartpong.config.agents import AgentConfig, neural, policy, value
from smartpong.config.files import PRESETS, read_toml
from smartpong.config.games import GameConfig
from smartpong.config.games.external import GymnasiumConfig
from smartpong.config.registry import find_agent
from smartpong.config.run import Table, build_game, section
from smartpong.core.numbers import parse_count

STEPS = 200_000
VALUE_LEARNER_STEPS = 300_000
DENSE_DQN_STEPS = 120_000
ENVS = 32
COMPILED_STEPS = 2_000_000  # a shorter run would wait longer for the compiler than it gains
SMALLEST_CNN_SIDE = 20  # of the default `conv`
MEMORY_BYTES = 2e9

# A learner gets those of each class that it derives from, and a later one wins.
AGENT_DEFAULTS: dict[type[AgentConfig], dict[str, Any]] = {
    AgentConfig: {"gamma": 0.99},
    value.ExplorationConfig: {"epsilon": {"start": 1, "end": 0.02, "fraction": 0.15}},
    neural.NeuralConfig: {"lr": {"start": 2e-3, "end": 0}, "normalize_observations": True},
    # With ReLUs, a policy can settle on the critic's first errors before it has met a reward.
    policy.ReinforceConfig: {"activation": "tanh", "entropy": {"start": 0.01, "end": 0}},
    policy.A2CConfig: {
        "activation": "tanh",
        "normalize_rewards": True,
        "value_weight": 0.5,
        "entropy": {"start": 0.01, "end": 0},
    },
    policy.PPOConfig: {
        "rollout": 32,
        "minibatches": 4,
        "epochs": 4,
        "lr": {"start": 3e-3, "end": 0},
        "entropy": {"start": 0.03, "end": 0},
    },
    value.TDLambdaConfig: {"rollout": 8, "minibatches": 2},
    value.DQNConfig: {
        "hidden": [128, 128],
        "rollout": 2,
        "batch": 256,
        "updates": 1,
        "warmup": 2000,
        "memory": 300_000,
        "target_every": 25,
    },
    value.QTableConfig: {"rollout": 1},
}
# Uncompiled, a gradient step costs as much as hundreds of a game's, and Muon needs the fewest.
DENSE_DQN: Table = {
    "optimizer": "muon",
    "lr": {"start": 5e-3, "end": 0},
    "target_every": 8,
    "loss": "huber",  # in a squared error, a few large rewards, such as a crash's, drown the others
}
PONG_SCALING: Table = {"input_scale": 8}  # its picture is nearly all zeros
ATARI_SCALING: Table = {"normalize_observations": True, "input_scale": 0.3}  # which takes out another game's scenery
ATARI_PRESETS = {("ppo", True): "atari-ppo", ("dqn", True): "atari-dqn", ("dqn", False): "atari-dqn-ram"}


def _takes_cnn(game: GameConfig, agent: Table) -> bool:
    is_image = len(game.shape) == 3 and min(game.shape[1:]) >= SMALLEST_CNN_SIDE
    return is_image and str(agent.get("network", "")).lower() != "mlp"


def _is_dense_dqn(game: GameConfig, agent: Table) -> bool:
    return issubclass(find_agent(agent)[1], value.DQNConfig) and not _takes_cnn(game, agent)


def _default_steps(game: GameConfig, agent: Table) -> int:
    if _is_dense_dqn(game, agent):
        return DENSE_DQN_STEPS
    return VALUE_LEARNER_STEPS if find_agent(agent)[1].outputs == "Q" else STEPS


def _agent_defaults(game: GameConfig, agent: Table) -> dict[str, Any]:
    model = find_agent(agent)[1]
    defaults: dict[str, Any] = {}
    for base, values in AGENT_DEFAULTS.items():
        if issubclass(model, base):
            defaults |= values
    if _is_dense_dqn(game, agent):
        defaults |= DENSE_DQN
    if _takes_cnn(game, agent):
        is_scaled = bool(game.stack) or (isinstance(game, GymnasiumConfig) and game.facts.is_bytes)
        defaults |= {"network": "cnn", "hidden": [256], "activation": "relu", "lr": {"start": 1e-3, "end": 0}}
        defaults["normalize_observations"] = not is_scaled
    if "memory" in defaults:
        defaults["memory"] = min(defaults["memory"], int(MEMORY_BYTES / game.stored_bytes))
    declared = agent.get("declaration") or {}
    own = {*declared.get("defaults", ()), *declared.get("parameters", ())}  # a user's class keeps these
    return {key: defaults[key] for key in defaults if key in model.model_fields and key not in own}


def _preset_defaults(name: str, game: GameConfig, agent: Table) -> Table:
    preset = read_toml(PRESETS / f"{name}.toml")
    shown = ("envs", "size", "frames") if game.stack else ("envs",)
    game_values = {key: preset["game"][key] for key in shown if key in preset["game"]}
    scaling: Table = {}
    if not {"input_scale", "normalize_observations"} & agent.keys():
        if not isinstance(game, GymnasiumConfig):
            scaling = PONG_SCALING if game.stack else {}
        elif str(agent.get("network", "mlp")).lower() == "mlp":
            scaling = ATARI_SCALING
    return {"steps": preset["steps"], "game": game_values, "agent": preset["agent"] | scaling}


def with_defaults(table: Table) -> Table:
    """`table` must have its game's facts. Its own values stay."""
    game = build_game(section(table, "game"))
    if game.on_device:
        return table
    agent = section(table, "agent")
    preset = ATARI_PRESETS.get((find_agent(agent)[0], bool(game.stack)))
    if preset and game.background_threads:
        defaults = _preset_defaults(preset, game, agent)
    else:
        steps = _default_steps(game, agent)
        defaults = {"steps": steps, "game": {"envs": ENVS}, "agent": _agent_defaults(game, agent)}
        if len(game.shape) == 1:  # converting a small network's weights to bfloat16 takes longer than it saves
            defaults["precision"] = "float32"
        try:
            defaults["compile"] = parse_count(table.get("steps", steps)) >= COMPILED_STEPS
        except ValueError:
            return table  # `build` names the fault
    return defaults | table | {name: defaults[name] | section(table, name) for name in ("game", "agent")}
