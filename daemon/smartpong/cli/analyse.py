"""Commands that turn runs into answers and files."""

import io
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smartpong.cli import completion
from smartpong.cli.common import Best, RunsArgument, StepOption, Trust, new_app, print_table, say
from smartpong.core.errors import SmartPongError, needs_extra
from smartpong.core.files import whole_file
from smartpong.core.home import Home
from smartpong.core.status import Status

if TYPE_CHECKING:
    from smartpong.analysis.comparison import Comparison
    from smartpong.store.archive import Archive

REPORT_KINDS = (".pdf", ".svg", ".png", ".html", ".csv", ".md")

app = new_app()


@app.command()
def report(
    runs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN...]", help="Runs, names or groups. By default, all runs.", autocompletion=completion.runs
        ),
    ] = None,
    target: Annotated[float | None, typer.Option(help="The score to time. By default, 90% of the best gain.")] = None,
    outs: Annotated[
        list[Path] | None,
        typer.Option(
            "--out", metavar="FILE", help="Also write plots as .pdf, .svg or .png, tables as .csv or .md, or .html."
        ),
    ] = None,
) -> None:
    """Compare finished runs: the mean over seeds, and the steps and seconds to a score."""
    from smartpong.analysis import tables
    from smartpong.analysis.comparison import compare
    from smartpong.store.archive import Archive

    for out in outs or []:
        if out.suffix.lower() not in REPORT_KINDS:
            raise SmartPongError(f"--out writes {', '.join(REPORT_KINDS)}, not {out.name}.")
    if target is not None and not math.isfinite(target):
        raise SmartPongError("--target must be a finite number.")
    archive = Archive(Home())
    chosen = archive.select(runs) if runs else list(archive.runs.values())
    finished = [run for run in chosen if run.status == Status.FINISHED]
    if not finished:
        raise SmartPongError("None of those runs has finished. `smartpong ls` shows how far they are.")
    if left_out := len(chosen) - len(finished):
        say(f"Left out, since they have not finished: {left_out} of {len(chosen)} runs.")
    comparisons = compare(archive, finished, target)
    for comparison in comparisons:
        print(comparison.caption)
        header, *rows = tables.cells(comparison)
        print_table(header, rows)
        print()
    for out in outs or []:
        with whole_file(out) as staged:
            _write_report(archive, comparisons, staged)


def _write_report(archive: "Archive", comparisons: "list[Comparison]", out: Path) -> None:
    from smartpong.analysis import tables

    kind = out.suffix.lower()
    if kind == ".csv":
        tables.write_csv(comparisons, out)
    elif kind == ".md":
        out.write_text(tables.markdown(comparisons), encoding="utf-8")
    else:
        with needs_extra("reports"):
            from smartpong.analysis import page
        if kind == ".html":
            out.write_text(page.html(archive, comparisons), encoding="utf-8")
        else:
            page.save_plots(archive, comparisons, out, kind.removeprefix("."))


@app.command()
def export(
    runs: RunsArgument,
    destination: Annotated[
        str,
        typer.Argument(
            metavar="OUT", help="A replay as .gif, curves as .csv, a policy as .pt2, or a folder for TensorBoard."
        ),
    ],
    step: StepOption = None,
    best: Best = False,
    trust: Trust = False,
) -> None:
    """Write a run's replay or policy, or several runs' curves, for other tools."""
    from smartpong.access.trained import load_trained, running_code_of
    from smartpong.analysis import exports
    from smartpong.store import checkpoints, naming
    from smartpong.store.archive import Archive

    archive = Archive(Home())
    chosen = archive.select(runs)
    found = chosen[0]
    out = Path(destination)
    kind = "" if out.is_dir() or destination.endswith("/") else out.suffix.lower()
    if kind and not out.parent.is_dir():
        raise SmartPongError(f"There is no folder {out.parent}.")
    if kind in (".gif", ".pt2") and len(chosen) > 1:
        raise naming.too_many(" ".join(runs), chosen)
    if not any(run.step for run in chosen):
        raise SmartPongError(f"Run {found.run_id} has not trained yet, so there is nothing to export.")
    if kind not in (".gif", ".csv", ".pt2", ""):
        raise SmartPongError(f"export writes .gif, .csv, .pt2 or a folder for TensorBoard, not {out.name}.")
    if kind in (".csv", "") and (best or step is not None):
        raise SmartPongError("Curves cover the whole run. --step and --best are for a replay or a policy.")
    with needs_extra("reports"):
        if kind == ".gif":
            chosen_step = checkpoints.choose(archive.home, found.run_id, step, best=best)
            with whole_file(out) as staged:
                exports.write_gif(archive, found, staged, chosen_step)
        elif kind == ".pt2":
            unused = found.settings.game.classes
            config, checkpoint = load_trained(archive, found, step, best, trust=trust, unused=unused)
            from smartpong.inference.export import export as export_policy
            from smartpong.inference.export_hint import what_it_takes

            policy = io.BytesIO()
            with running_code_of(found, archive.home):
                export_policy(config, checkpoint.state, policy)
            with whole_file(out) as staged:
                staged.write_bytes(policy.getvalue())
            say(f"It takes one observation of {what_it_takes(config.game)}.")
        elif kind == ".csv":
            with whole_file(out) as staged:
                exports.write_csv(archive, chosen, staged)
        else:
            for run in chosen:
                exports.write_events(archive, run, out)
    print(out)
