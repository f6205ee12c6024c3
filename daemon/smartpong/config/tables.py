"""Configs as plain tables: looking up what they name, and moving them to another game or learner."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from smartpong.config.game_defaults import with_defaults
from smartpong.config.games import GameConfig
from smartpong.config.games.external import GymnasiumConfig
from smartpong.config.games.facts import as_picture
from smartpong.config.games.pong import EmulatedPongConfig, PongConfig
from smartpong.config.params import parameters
from smartpong.config.probes import probe_class
from smartpong.config.registry import find_game, find_model, names_a_class, with_declaration
from smartpong.config.run import RunConfig, Table, build_game, section, validate
from smartpong.core.errors import SmartPongError
from smartpong.core.user_code import SourceFiles, is_reference

SAME_IN_ALL_GAMES = ("envs", "observation", "frames", "frameskip", "sticky")
LOOKED_UP = {"facts", "drawing", "declaration", "network_facts"}  # the keys of `game` and `agent` that nobody writes


def complete_game(table: Table, folder: Path) -> Table:
    """Looks up what a game needs, such as a map file, unless that may run a user's code."""
    values = section(table, "game")
    game_id, model = find_game(values)
    if is_reference(game_id) or values.get("wrappers"):
        return table
    return table | {"game": model.complete(values | {"id": game_id}, folder)}


def _complete_users_game(values: Table, folder: Path) -> tuple[Table, SourceFiles]:
    values = with_declaration("game", values, folder)
    game_id, model = find_game(values)
    values = model.complete(values | {"id": game_id}, folder)
    if not values.get("declaration"):
        return values, GymnasiumConfig.probe(values, folder)["code"]
    # Its observation and actions may depend on its parameters.
    chosen = validate(model, values, "game.").model_dump(mode="json")
    defaults = validate(model, {}, "game.").model_dump(mode="json")
    fixed = [parameter.key for parameter in parameters(model) if not parameter.live and parameter.key != "envs"]
    own = {key: chosen[key] for key in fixed if chosen[key] != defaults[key]}
    answer = probe_class(game_id, folder, values=own) if own else probe_class(game_id, folder)
    return values | {"declaration": answer["declaration"]}, answer["code"]


def complete_code(table: Table, folder: Path) -> Table:
    """Looks up a user's game, learner and network, and records their files. This runs the user's code."""
    game = section(table, "game")
    agent = {key: value for key, value in section(table, "agent").items() if key != "network_facts"}
    code: SourceFiles = {}
    if is_reference(str(game.get("id"))) or (game.get("wrappers") and find_game(game)[1] is GymnasiumConfig):
        game, code = _complete_users_game(game, folder)
    if names_a_class("agent", agent.get("id")):
        agent = with_declaration("agent", agent, folder)
        code = code | probe_class(agent["id"], folder)["code"]
    network_field = find_model("agent", agent).model_fields.get("network")
    network = str(agent.get("network", network_field.default)).strip() if network_field else ""
    if network.lower() == "cnn" and "facts" in game:
        game = game | {"facts": as_picture(game["facts"])}
    if is_reference(network):
        built = build_game(game)
        answer = probe_class(network, folder, shape=built.shape, outputs=len(built.action_names))
        agent["network_facts"] = answer["facts"]
        code = code | answer["code"]
    return table | {"game": game, "agent": agent, "code": code}


def complete(table: Table, folder: Path) -> Table:
    """For a config that the user has just named. A stored one never looks anything up."""
    completed = complete_code(complete_game(table, folder), folder)
    defaulted = with_defaults(completed)
    # A default can change the picture's size, and with it the size of a user's network.
    return complete_code(defaulted, folder) if "network_facts" in defaulted["agent"] else defaulted


def carried(name: str, values: Table, new: Table) -> Table:
    """What is left of a `game` or `agent` table under the id of `new`: the keys that mean the same there, and fit."""
    try:
        old_model = find_model(name, values)
        new_model = find_model(name, new)
    except SmartPongError:
        return values  # `build` names the fault
    if "id" not in values or values["id"] == new["id"] or old_model is new_model:
        return values

    def fits(key: str) -> bool:
        field = new_model.model_fields.get(key)
        if field is None or key not in old_model.model_fields or key == "declaration":
            return False
        try:
            TypeAdapter(field.rebuild_annotation()).validate_python(values[key])
        except ValidationError:
            return False
        # One declaration means one meaning: Snake's size is not Pong's.
        if key == "eval_epsilon" and values[key] == old_model.model_fields[key].default:
            return False  # Pong has another than the other Atari games
        return key in SAME_IN_ALL_GAMES or field.metadata == old_model.model_fields[key].metadata

    return {key: values[key] for key in values if fits(key)}


def moved(table: Table, given: str, folder: Path | None) -> Table:
    """A stored table on another game, with the rules that the run has set. A user's game is looked for in `folder`."""
    if given.lower() == table["game"]["id"].lower():
        return table
    new: dict[str, Any] = {"id": given}
    if folder:
        new = with_declaration("game", new, folder)
    game_id, model = find_game(new)
    old = build_game(table["game"])
    kept = {key: value for key, value in carried("game", table["game"], new).items() if key not in model.own_keys}
    for key in ("frameskip", "sticky"):
        if key not in old.unusual_settings():  # so the new id's own applies
            kept.pop(key, None)
    if isinstance(old, EmulatedPongConfig) and issubclass(model, PongConfig):
        kept |= old.replica_rules()
    if isinstance(old, PongConfig) and issubclass(model, EmulatedPongConfig) and not old.sticky:
        kept["noop_max"] = 0  # as on the replica
    return table | {"game": kept | new | {"id": game_id}}


def written(config: RunConfig) -> Table:
    """As a user would write it: without defaults, or what is looked up when a run is queued."""
    left_out: Any = {"dataset_id": True, "code": True, "game": LOOKED_UP, "agent": LOOKED_UP}
    table = config.model_dump(mode="json", exclude_defaults=True, exclude=left_out)
    if not config.game.on_device:  # these have other defaults there
        whole = config.model_dump(mode="json", exclude=left_out)
        table |= {key: whole[key] for key in ("steps", "compile", "precision", "agent")}
        table["game"] |= {key: whole["game"][key] for key in ("envs", "size", "frames")}
    return table | {name: {"id": getattr(config, name).id} | table[name] for name in ("game", "agent")}


def evaluation_game(config: RunConfig, game_id: str, folder: Path) -> GameConfig:
    """That game, seen and played as the run's own was. A user's game that is not the run's is in `folder`."""
    values = moved(config.table(), game_id, folder)["game"]
    if values["id"] != config.game.id:
        values = complete_code(complete_game({"game": values}, folder), folder)["game"]
    game = build_game(values | {"envs": 1})
    if config.agent.layout(game) != config.agent.layout(config.game):
        raise SmartPongError(f"An agent of {config.game.id} cannot play {game.id}: it sees or acts in another way.")
    return game
