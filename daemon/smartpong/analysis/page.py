"""A comparison as one HTML page that needs nothing else, or as a picture."""

import io
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from smartpong.analysis.comparison import HEADER, Comparison
from smartpong.core import stats
from smartpong.core.numbers import compact
from smartpong.protocol.requests import GetHistory
from smartpong.store.archive import Archive

PLOTTED = 20
POINTS = 150
STYLE = """body { font: 15px system-ui, sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }
td, th { padding: .2em .8em; text-align: right; border-bottom: 1px solid #ddd } table { border-collapse: collapse }
td:first-child, th:first-child { text-align: left } svg { max-width: 100%; height: auto }"""
PLAIN_TEXT: Any = {"text.parse_math": False, "svg.fonttype": "none", "font.size": 9}


def _draw(archive: Archive, comparison: Comparison, figure: matplotlib.figure.FigureBase) -> None:
    """Curves, as the mean and range over seeds, beside each seed's final score. The labels serve both."""
    curves, finals = figure.subplots(1, 2, width_ratios=(3, 2))
    entries = comparison.entries[:PLOTTED]
    for place, entry in enumerate(entries):
        colour = matplotlib.colormaps["tab20"]((2 * place + place // 10) % 20)
        histories = (archive.history(GetHistory(run.run_id, ["estimate"], POINTS))["series"] for run in entry.runs)
        if series := [history["estimate"] for history in histories if history]:
            x = np.linspace(max(xs[0] for xs, _ in series), min(xs[-1] for xs, _ in series), POINTS)
            band = stats.band(x, series)
            curves.plot(x, band.mean, color=colour)
            curves.fill_between(x, band.low, band.high, color=colour, alpha=0.15, linewidth=0)
        finals.plot(entry.scores, [place] * len(entry.runs), "o", color=colour)
    if comparison.baseline is not None:
        curves.axhline(comparison.baseline, color="grey", linestyle=":")
    curves.set(xlabel="steps", ylabel="score in training play", title=comparison.game)
    curves.xaxis.set_major_formatter(lambda value, _: compact(value))
    finals.set_yticks(range(len(entries)), [entry.label[:50] for entry in entries])
    finals.set(xlabel="greedy score of each seed", ylim=(len(entries) - 0.5, -0.5))
    finals.yaxis.tick_right()
    finals.grid(axis="y", alpha=0.3)


def save_plots(archive: Archive, comparisons: Sequence[Comparison], out: Path | io.StringIO, kind: str) -> None:
    with matplotlib.rc_context(PLAIN_TEXT):
        figure = Figure(figsize=(11, 3.8 * len(comparisons)), layout="constrained")
        for comparison, part in zip(comparisons, figure.subfigures(len(comparisons), squeeze=False).flat, strict=True):
            _draw(archive, comparison, part)
        figure.savefig(out, format=kind, dpi=90)


def html(archive: Archive, comparisons: Sequence[Comparison]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = []
    for comparison in comparisons:
        save_plots(archive, [comparison], picture := io.StringIO(), "svg")
        rows = "\n".join([line(HEADER, "th"), *(line(row, "td") for row in comparison.rows)])
        svg = picture.getvalue()[picture.getvalue().index("<svg") :]
        body.append(f"<p>{escape(comparison.caption)}</p>\n{svg}\n<table>\n{rows}\n</table>")
    head = f'<!doctype html>\n<meta charset="utf-8">\n<title>SmartPong report</title>\n<style>{STYLE}</style>'
    return "\n".join([head, "<h1>SmartPong report</h1>", *body, ""])
