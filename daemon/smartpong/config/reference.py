"""The parameter reference, made from the declarations."""

from pathlib import Path
from typing import NamedTuple

from smartpong.config.agents import AgentConfig
from smartpong.config.declared_models import declared_model
from smartpong.config.games import GameConfig
from smartpong.config.games.external import GymnasiumConfig
from smartpong.config.params import Parameter, parameters
from smartpong.config.probes import probe_class
from smartpong.config.registry import AGENTS, GAMES, names_a_class
from smartpong.config.run import RunConfig
from smartpong.core.errors import unknown

PREFACE = """# Parameters

`smartpong params --markdown` makes this page. A live parameter can be edited while a run trains, and takes a
[schedule](configs.md#schedules). Presets set other values than these defaults: `smartpong presets NAME` prints one.
So do [Gymnasium games](gymnasium.md#defaults).
"""


class Chapter(NamedTuple):
    name: str
    title: str
    summary: str
    parameters: list[Parameter]


def chapters() -> list[Chapter]:
    found = [Chapter("run", "Run", "The keys at the top of a config.", parameters(RunConfig))]
    for kind, registry in (("game", GAMES | {"gymnasium": GymnasiumConfig}), ("agent", AGENTS)):
        for name, model in registry.items():
            found.append(_chapter(name, kind, model))
    return found


def _chapter(name: str, section: str, model: type[GameConfig] | type[AgentConfig]) -> Chapter:
    return Chapter(name, f"{section.title()} {name}", model.summary, parameters(model, f"{section}."))


def chapter(name: str, folder: Path) -> Chapter:
    """A user's learner or game is looked for in `folder`."""
    if names_a_class("game", name) and (declaration := probe_class(name, folder)["declaration"]):
        return _chapter(name, declaration["section"], declared_model(declaration))
    for one in chapters():
        if one.name.lower() == name.lower():
            return one
    raise unknown("game or agent", name, (one.name for one in chapters()))


def markdown() -> str:
    lines = [PREFACE]
    for one in chapters():
        lines += [f"## {one.title}\n", f"{one.summary}\n", "| Key | Default | Range | Typical | Live | What it does |"]
        lines.append("|---" * 6 + "|")
        for key, default, allowed, typical, live, text, *_ in one.parameters:
            shown = f"`{default}`" if default else ""
            lines.append(f"| `{key}` | {shown} | {allowed} | {typical} | {'yes' if live else ''} | {text} |")
        lines.append("")
    return "\n".join(lines)
