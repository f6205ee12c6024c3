"""Commands that list what there is to train."""

import shutil
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from smartpong.cli import completion
from smartpong.cli.common import new_app, print_table

app = new_app()


@app.command()
def presets(
    name: Annotated[
        str | None,
        typer.Argument(help="Print this preset's TOML, to copy and edit.", autocompletion=completion.presets),
    ] = None,
) -> None:
    """List the built-in configs."""
    from smartpong.config import sources
    from smartpong.core.errors import unknown

    known = sources.presets()
    if name is None:
        print_table(("PRESET", "WHAT IT IS"), sources.preset_summaries().items())
    elif name.lower() in known:
        print(known[name.lower()].read_text(), end="")
    else:
        raise unknown("preset", name, known, listed_by="smartpong presets")


@app.command()
def params(
    name: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A game, an agent, your own module:Class, or `run`.")
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the whole reference page.")] = False,
) -> None:
    """Explain parameters: range, typical range, default, and whether they are live."""
    from smartpong.config import reference

    if markdown:
        print(reference.markdown(), end="")
        return
    chapter = reference.chapter(name or "run", Path.cwd())
    width = min(120, shutil.get_terminal_size().columns)
    print(f"{chapter.title}: {chapter.summary}\n")
    for one in chapter.parameters:
        facts = (
            one.range and f"in {one.range}",
            one.typical and f"typically {one.typical}",
            "live" if one.live else "",
        )
        notes = "; ".join(filter(None, facts))
        print(f"{one.key} = {one.default or '...'}" + (f"   ({notes})" if notes else ""))
        print(textwrap.fill(one.help, width, initial_indent="    ", subsequent_indent="    "))
    if name is None:
        print("\nFor the parameters of a game or an agent, `smartpong params ID`:\n")
        print_table((), ((other.name, other.summary) for other in reference.chapters()[1:]))
