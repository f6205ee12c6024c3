"""`smartpong.load("curves")`: a row for each point of each run's curves, with the run's settings beside it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from smartpong.analysis.comparison import edits_text
from smartpong.config.params import run_parameters
from smartpong.config.text import as_text
from smartpong.store.archive import Archive
from smartpong.store.reading import read_table
from smartpong.store.runs import Run

POINTS = pa.schema({"kind": pa.string(), "step": pa.int64(), "seconds": pa.float64(), "score": pa.float64()})


def _points(archive: Archive, run: Run) -> pa.Table:
    metrics = read_table(archive.home, "metrics", [run.run_id])
    training = metrics.filter(pc.equal(metrics["name"], "estimate"))
    points = [
        ("training", *point) for point in zip(training["step"].to_pylist(), training["value"].to_pylist(), strict=True)
    ]
    points += [("evaluation", step, score) for step, score in archive.evaluation_curve(run)]
    if (score := archive.emulator_score(run)) is not None:
        points.append(("emulator", run.step, score))
    if not points or not len(metrics):
        return POINTS.empty_table()
    kinds, steps, scores = zip(*points, strict=True)
    seconds = np.interp(steps, metrics["step"].to_numpy(), metrics["seconds"].to_numpy())
    return pa.table([kinds, steps, seconds, scores], schema=POINTS)


def _settings(archive: Archive, run: Run) -> dict[str, Any]:
    config = run.settings
    labels = {"run_id": run.run_id, "name": run.name, "seed": run.seed, "game": run.game, "agent": run.agent}
    labels |= {"steps": run.steps, "parent": run.parent or "", "edits": edits_text(archive, run)}
    parameters = run_parameters(type(config.game), type(config.agent))
    return labels | {one.key: config.get(one.key) for one in parameters if one.key not in labels}


def _column(values: list[Any]) -> pa.Array:
    """Numbers or flags if all runs have such, and otherwise text as it can be typed."""
    kinds = {type(value) for value in values if value is not None}
    if kinds <= {int, float} or kinds in ({bool}, {str}):
        return pa.array(values)
    return pa.array([None if value is None else as_text(value) for value in values], pa.string())


def curves(archive: Archive, runs: Sequence[Run]) -> pa.Table:
    points = [_points(archive, run) for run in runs]
    table = pa.concat_tables([POINTS.empty_table(), *points])
    run_of_row = pa.array(np.repeat(np.arange(len(runs)), [len(one) for one in points]), pa.int64())
    settings = [_settings(archive, run) for run in runs]
    keys = dict.fromkeys(["run_id", "name", "seed", *(key for own in settings for key in own)])
    columns = {key: _column([own.get(key) for own in settings]).take(run_of_row) for key in keys}
    first = {key: columns.pop(key) for key in ("run_id", "name", "seed")}
    return pa.table(first | dict(zip(table.column_names, table.columns, strict=True)) | columns)
