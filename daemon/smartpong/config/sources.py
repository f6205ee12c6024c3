"""Where configs come from: presets and TOML files, with overrides laid on top."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from smartpong.config.files import PRESETS, read_toml
from smartpong.config.params import full_key, run_parameters
from smartpong.config.registry import AGENTS, find_agent, find_game, with_declaration
from smartpong.config.run import RunConfig, Table, build, section
from smartpong.config.seeds import parse_seeds
from smartpong.config.tables import carried, complete
from smartpong.core.errors import SmartPongError, unknown

MAX_RUNS = 1000
MAX_DEPTH = 8
SECTIONS = ("game", "agent")


class Plan(NamedTuple):
    """One run as written, for each kind of device that it may land on."""

    source: str
    cpu: Table
    cuda: Table
    needs_gpu: bool = False  # it is listed in [cuda], so a CPU leaves it out


def presets() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in PRESETS.glob("*.toml")))


def preset_summaries() -> dict[str, str]:
    """The comment on each preset's first line."""
    return {name: path.read_text().partition("\n")[0].removeprefix("# ") for name, path in presets().items()}


def overlay(base: Table, top: Table, code_folder: Path | None) -> Table:
    """Only `game` and `agent` merge key by key. A schedule, say, replaces the one below it whole.

    A user's learner or game that `top` names is looked for in `code_folder`, since it decides which keys there are.
    """
    merged = base | top
    for name in SECTIONS:
        below = section(base, name)
        above = section(top, name)
        if "id" in above:
            if code_folder:
                above = with_declaration(name, above, code_folder)
            below = carried(name, below, above)
        merged[name] = below | above
    return merged


def locate(source: str, folder: Path) -> Path:
    known = presets()
    if source.strip().lower() in known:
        return known[source.strip().lower()]
    path = folder / Path(source).expanduser()
    if path.exists():
        return path
    if source.lower().endswith(".toml") or "/" in source:
        near = unknown("file", str(path), map(str, path.parent.glob("*.toml")), listed_by="smartpong presets")
        raise SmartPongError(str(near).replace("lists them", "lists the built-in configs"))
    raise unknown("preset or file", source, [*known, *AGENTS], listed_by="smartpong presets")


def _anchored(table: Table, folder: Path) -> Table:
    """A path in a file is relative to that file."""
    game = table.get("game")
    if isinstance(table.get("dataset"), str) and table["dataset"]:
        table = table | {"dataset": str(folder / Path(table["dataset"]).expanduser())}
    if isinstance(game, dict) and isinstance(game.get("map"), str) and game["map"]:
        return table | {"game": game | {"map": str(folder / Path(game["map"]).expanduser())}}
    return table


def expand(table: Table, source: str, folder: Path, code_folder: Path, depth: int = 0) -> list[Plan]:
    """The runs of a table: what it `extends`, under its own values, under each entry of its `runs`."""
    if "sweep" in table:
        raise SmartPongError(f"{source} is a sweep. Run it with `smartpong sweep {source}`.")
    own = dict(table)
    parent = own.pop("extends", None)
    entries = own.pop("runs", None)
    cuda = own.pop("cuda", {})
    if not isinstance(cuda, dict) or not isinstance(parent, str | None) or not isinstance(entries, list | None):
        raise SmartPongError(f"{source}: cuda must be a table, extends a preset or file, and runs a list.")
    cuda = dict(cuda)
    extras = cuda.pop("runs", [])
    if not isinstance(extras, list) or (extras and not entries):
        raise SmartPongError(f"{source}: cuda.runs must be a list, which adds to the file's own runs.")
    if entries == []:
        raise SmartPongError(f"{source}: runs is empty. List a run, or remove the key.")
    plans = []
    for place, entry in enumerate([*entries, *extras] if entries else [{}]):
        if not isinstance(entry, str | dict):
            raise SmartPongError(f"{source}: each of runs must be a preset, a file or a table.")
        entry = {"extends": entry} if isinstance(entry, str) else dict(entry)
        base = entry.pop("extends", parent)
        entry_cuda = entry.pop("cuda", {})
        if not isinstance(base, str | None) or not isinstance(entry_cuda, dict):
            raise SmartPongError(f"{source}: cuda must be a table, and extends a preset or file.")
        for below in read(base, folder, code_folder, depth + 1) if base else [Plan(source, {}, {})]:
            on_cpu = below.cpu
            for layer in (own, entry):
                on_cpu = overlay(on_cpu, _anchored(layer, folder), code_folder)
            on_gpu = below.cuda
            for layer in (own, cuda, entry, entry_cuda):
                on_gpu = overlay(on_gpu, _anchored(layer, folder), code_folder)
            is_extra = place >= len(entries or [{}])
            plans.append(Plan(source, on_cpu, on_gpu, below.needs_gpu or is_extra))
        if len(plans) > MAX_RUNS:
            raise SmartPongError(f"{source} lists more than the limit of {MAX_RUNS} runs.")
    return plans


def read(source: str | Table, folder: Path, code_folder: Path | None = None, depth: int = 0) -> list[Plan]:
    """The runs of a preset, a learner's id, a file or a table. Paths, and by default modules, are in `folder`."""
    code_folder = code_folder or folder
    if isinstance(source, dict):
        return expand(source, "the config", folder, code_folder, depth)
    if depth > MAX_DEPTH:
        raise SmartPongError(f"{source} extends itself, or lies more than {MAX_DEPTH} configs deep.")
    if source.strip().lower() in AGENTS and not (folder / source).is_file():
        return expand({"agent": source}, source, folder, code_folder, depth)
    path = locate(source, folder)
    table = read_toml(path)
    plans = expand(table, source, path.parent, code_folder, depth)
    if len(plans) > 1 or "name" in table or "runs" in table:
        return plans
    named = {"name": path.stem}
    return [Plan(source, plans[0].cpu | named, plans[0].cuda | named)]


def keys_of(table: Table) -> tuple[list[str], str]:
    """The keys that a table may have, and the command that lists them."""
    _, game = find_game(section(table, "game"))
    agent_id, agent = find_agent(section(table, "agent"))
    keys = ["game.id", "agent.id", *(parameter.key for parameter in run_parameters(game, agent))]
    return keys, f"smartpong params {agent_id}"


def dotted(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`agent="dqn"` as agent.id, and `agent={"lr": 0}` as agent.lr."""
    pairs = {key: value for key, value in overrides.items() if key not in SECTIONS}
    for name in SECTIONS:
        for key, value in section(dict(overrides), name).items():
            if f"{name}.{key}" in pairs:
                raise SmartPongError(f"{name}.{key} is given twice. Keep one.")
            pairs[f"{name}.{key}"] = value
    return pairs


def override(table: Table, overrides: Mapping[str, Any], code_folder: Path | None) -> Table:
    """Lays KEY=VALUE pairs over a table. Ids go first, since they decide which keys there are."""
    pairs = dotted(overrides)
    given_as: dict[str, str] = {}
    for given in sorted(pairs, key=lambda key: not key.endswith(".id")):
        keys, listed_by = keys_of(table)
        key = full_key(given, keys, listed_by=listed_by)
        if key in given_as:
            raise SmartPongError(f"{key} is given twice, as {given_as[key]} and as {given}. Keep one.")
        given_as[key] = given
        name, _, leaf = key.rpartition(".")
        table = overlay(table, {name: {leaf: pairs[given]}} if name else {leaf: pairs[given]}, code_folder)
    return table


def resolve(plan: Plan, overrides: Mapping[str, Any], folder: Path, *, has_gpu: bool) -> RunConfig | None:
    """The file, then its cuda tables if the run lands on a GPU, then the overrides."""
    try:
        # Both, so that a slip in a cuda table shows on a laptop too.
        build(complete(plan.cpu, folder))
        build(complete(plan.cuda, folder))
    except SmartPongError as error:
        raise SmartPongError(f"{plan.source}: {error}") from None
    table = override(plan.cpu, overrides, folder)
    device = str(table.get("device", "auto")).strip().lower()
    if device.startswith("cuda") or (device == "auto" and has_gpu):
        config = build(complete(override(plan.cuda, overrides, folder), folder))
        if config.wants_gpu or plan.needs_gpu:
            return config
    return None if plan.needs_gpu else build(complete(table, folder))


def _names(plan: Plan, ids: Mapping[str, Any], folder: Path) -> set[str]:
    """The plan's keys, each in full and by its last part."""
    try:
        keys = keys_of(override(plan.cpu, ids, folder))[0]
    except SmartPongError:
        return set()  # `resolve` says so, and names the file
    return {*keys, *(key.rpartition(".")[2] for key in keys)}


def resolve_all(plans: list[Plan], overrides: Mapping[str, Any], folder: Path, *, has_gpu: bool) -> list[RunConfig]:
    """An override applies to the runs that have its key. One that no run has is refused."""
    pairs = {"seed" if key.strip().lower() == "seed" else key: value for key, value in dotted(overrides).items()}
    ids = {key: value for key, value in pairs.items() if key.endswith(".id")}
    names = [_names(plan, ids, folder) for plan in plans] if len(plans) > 1 else [set[str]()]
    anywhere = set().union(*names)
    configs = []
    for plan, own_names in zip(plans, names, strict=True):
        own = {key: value for key, value in pairs.items() if key in own_names or key not in anywhere}
        seeds = parse_seeds(own.get("seed", plan.cpu.get("seed", 1)))
        if "seed" not in own and seeds == [plan.cpu.get("seed", 1)]:
            changes = [own]
        else:
            plan = plan._replace(cpu=plan.cpu | {"seed": 1}, cuda=plan.cuda | {"seed": 1})
            changes = [own | {"seed": seed} for seed in seeds]
        for values in changes:
            if config := resolve(plan, values, folder, has_gpu=has_gpu):
                configs.append(config)
        if len(configs) > MAX_RUNS:
            raise SmartPongError(f"That makes more than the limit of {MAX_RUNS} runs.")
    return configs
