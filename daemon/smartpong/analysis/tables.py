"""A comparison as a table: for a terminal, as Markdown or as CSV."""

import csv
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

from smartpong.analysis.comparison import Comparison, Entry
from smartpong.core import stats
from smartpong.core.numbers import compact, duration

CSV_COLUMNS = (
    *("game", "config", "seeds", "score", "score_low", "score_high", "truncated"),
    *("emulator_score", "emulator_low", "emulator_high", "target", "seeds_reached", "steps_to_it", "seconds_to_it"),
)


def _mean_cells(scores: Sequence[float] | None) -> list[str]:
    if scores is None:
        return ["-", "-"]
    interval = stats.mean_interval(scores)
    return [f"{statistics.fmean(scores):.2f}", f"{interval[0]:.2f} to {interval[1]:.2f}" if interval else "-"]


def _time_cells(entry: Entry) -> list[str]:
    if entry.time_to_target is None:
        return ["-", "-", "-"]
    seeds, steps, seconds = entry.time_to_target
    reached = f"{seeds} of {len(entry.runs)}"
    if steps is None or seconds is None:
        return [reached, "-", "-"]
    return [reached, compact(steps), duration(seconds)]


def cells(comparison: Comparison) -> list[list[str]]:
    """The header, then a row for each entry. A column that no entry needs is left out."""
    has_cut_games = any(entry.truncated for entry in comparison.entries)
    has_emulator = any(entry.emulator_scores for entry in comparison.entries)
    header = ["Config", "Seeds", "Score", "95% interval"]
    if has_cut_games:
        header.append("Cut by time")
    if has_emulator:
        header += ["Real emulator", "95% interval"]
    rows = [[*header, "Reached", "Steps to it", "Time to it"]]
    for entry in comparison.entries:
        row = [entry.label, str(len(entry.runs)), *_mean_cells(entry.scores)]
        if has_cut_games:
            row.append(f"{100 * entry.truncated:.3g}%")
        if has_emulator:
            row += _mean_cells(entry.emulator_scores)
        rows.append(row + _time_cells(entry))
    return rows


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", text)


def markdown(comparisons: Sequence[Comparison]) -> str:
    lines = []
    for comparison in comparisons:
        header, *rows = ["| " + " | ".join(map(_escape_markdown, row)) + " |" for row in cells(comparison)]
        lines += [_escape_markdown(comparison.caption), "", header, "|---" * len(cells(comparison)[0]) + "|", *rows, ""]
    return "\n".join(lines)


def _csv_text(text: str) -> str:
    """A spreadsheet would take these first characters for a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def _csv_mean(scores: Sequence[float] | None) -> tuple[float | None, ...]:
    if scores is None:
        return None, None, None
    return statistics.fmean(scores), *(stats.mean_interval(scores) or (None, None))


def write_csv(comparisons: Sequence[Comparison], out: Path) -> None:
    """With the numbers in full, each in a column of its own."""
    with out.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(CSV_COLUMNS)
        for comparison in comparisons:
            for entry in comparison.entries:
                labels = _csv_text(comparison.game), _csv_text(entry.label), len(entry.runs)
                scores = *_csv_mean(entry.scores), entry.truncated, *_csv_mean(entry.emulator_scores)
                writer.writerow([*labels, *scores, comparison.target, *(entry.time_to_target or (None,) * 3)])
