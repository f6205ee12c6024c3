"""A comparison as a figure, or as one HTML page that needs nothing else."""

import io
import statistics
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from smartpong.analysis import tables
from smartpong.analysis.comparison import Comparison, Entry
from smartpong.core import stats
from smartpong.core.numbers import compact
from smartpong.protocol.requests import GetHistory
from smartpong.store.archive import EVALUATION, Archive

PLOTTED = 20
POINTS = 150
WIDTH = 10  # inches
STYLE = """body { font: 15px system-ui, sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }
td, th { padding: .2em .8em; text-align: right; border-bottom: 1px solid #ddd } table { border-collapse: collapse }
td:first-child, th:first-child { text-align: left } svg { max-width: 100%; height: auto }"""
SETTINGS: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # TrueType: publishers refuse the default, Type 3
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
}


def _plot_curve(axes: Axes, curves: list[list[list[float]]], colour: Any, marker: str) -> None:
    """The mean over seeds and their range, over the steps that all have."""
    if not curves:
        return
    first = max(xs[0] for xs, _ in curves)
    last = min(xs[-1] for xs, _ in curves)
    x = np.unique(np.concatenate([xs for xs, _ in curves]))
    x = x[(x >= first) & (x <= last)]
    band = stats.band(x, curves)
    axes.plot(x, band.mean, color=colour, marker=marker, markersize=3, linewidth=1.3)
    axes.fill_between(x, band.low, band.high, color=colour, alpha=0.15, linewidth=0)


def _plot_final(axes: Axes, scores: Sequence[float], place: int, colour: Any) -> None:
    axes.plot(scores, [place] * len(scores), "o", color=colour, alpha=0.5, markersize=5, markeredgewidth=0)
    axes.plot(statistics.fmean(scores), place, "|", color=colour, markersize=12, markeredgewidth=2)
    if interval := stats.mean_interval(scores):
        axes.plot(interval, [place] * 2, color=colour, linewidth=1.3)


def _curves(archive: Archive, entry: Entry) -> dict[str, list[list[list[float]]]]:
    curves: dict[str, list[list[list[float]]]] = {EVALUATION: [], "estimate": []}
    for run in entry.runs:
        for name, curve in archive.history(GetHistory(run.run_id, list(curves), POINTS))["means"].items():
            curves[name].append(curve)
    return curves


def _draw(archive: Archive, comparison: Comparison, figure: FigureBase) -> None:
    """Both curves beside the final scores, whose labels serve as the legend."""
    evaluation, training, finals = figure.subplots(1, 3, width_ratios=(4, 4, 3))
    training.sharey(evaluation)
    entries = comparison.entries[:PLOTTED]
    on_emulator = all(entry.emulator_scores for entry in entries)
    colours = [matplotlib.colormaps["tab20"]((2 * place + place // 10) % 20) for place in range(len(entries))]
    for place, (entry, colour) in enumerate(zip(entries, colours, strict=True)):
        curves = _curves(archive, entry)
        _plot_curve(evaluation, curves[EVALUATION], colour, marker="o")
        _plot_curve(training, curves["estimate"], colour, marker="")
        _plot_final(finals, (on_emulator and entry.emulator_scores) or entry.scores, place, colour)

    for axes, title in ((evaluation, "Greedy evaluation"), (training, "Training play")):
        if comparison.baseline is not None:
            axes.axhline(comparison.baseline, color="grey", linestyle=":", linewidth=1)
        axes.set(xlabel="steps (line: mean of seeds, band: range)", title=f"{title}\n{comparison.game}")
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(lambda value, _: compact(value))
        axes.locator_params(axis="x", nbins=5)
        axes.spines.right.set_visible(False)
    evaluation.set_ylabel("score")
    place_of_scores = (
        f"{entries[0].runs[0].settings.game.evaluation_id} (real emulator)" if on_emulator else comparison.game
    )
    finals.set(title=f"Final score\n{place_of_scores}", xlabel="seeds, mean and 95% interval")
    finals.set_ylim(len(entries) - 0.5, -0.5)
    finals.yaxis.tick_right()
    finals.spines.left.set_visible(False)
    finals.set_yticks(range(len(entries)), [f"{entry.label[:50]} (n={len(entry.runs)})" for entry in entries])
    for label, colour in zip(finals.get_yticklabels(), colours, strict=True):
        label.set_color(colour)


def save_plots(archive: Archive, comparisons: Sequence[Comparison], out: Path | io.StringIO, kind: str) -> None:
    longest = max(len(entry.label[:50]) for comparison in comparisons for entry in comparison.entries)
    with matplotlib.rc_context(SETTINGS):
        figure = Figure(figsize=(WIDTH + 0.07 * longest, 3.3 * len(comparisons)), layout="constrained")
        for comparison, part in zip(comparisons, figure.subfigures(len(comparisons), squeeze=False).flat, strict=True):
            _draw(archive, comparison, part)
        figure.savefig(out, format=kind, dpi=100)


def html(archive: Archive, comparisons: Sequence[Comparison]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = []
    for comparison in comparisons:
        picture = io.StringIO()
        save_plots(archive, [comparison], picture, "svg")
        header, *rows = tables.cells(comparison)
        table = "\n".join([line(header, "th"), *(line(row, "td") for row in rows)])
        svg = picture.getvalue()[picture.getvalue().index("<svg") :]
        body.append(f"<p>{escape(comparison.caption)}</p>\n{svg}\n<table>\n{table}\n</table>")
    head = f'<!doctype html>\n<meta charset="utf-8">\n<title>SmartPong report</title>\n<style>{STYLE}</style>'
    return "\n".join([head, "<h1>SmartPong report</h1>", *body, ""])
