"""The tables' schemas. They never change within a format version, since readers differ on added columns."""

import pyarrow as pa

FORMAT_VERSION = 1

TEXT, WHOLE, REAL, TIME = pa.string(), pa.int64(), pa.float64(), pa.timestamp("us", tz="UTC")


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema({"run_id": TEXT} | columns)


SCHEMAS: dict[str, pa.Schema] = {
    "runs": _schema(
        name=TEXT,
        game=TEXT,
        agent=TEXT,
        seed=WHOLE,
        status=TEXT,
        step=WHOLE,
        steps=WHOLE,
        seconds=REAL,
        device=TEXT,
        score=REAL,
        config=TEXT,
        group=TEXT,
        parent=TEXT,
        fork_step=WHOLE,
        error=TEXT,
        created_at=TIME,
        request=TEXT,
        smartpong_version=TEXT,
        torch_version=TEXT,
        python_version=TEXT,
    ),
    "episodes": _schema(
        episode=WHOLE, step=WHOLE, seconds=REAL, reward=REAL, score=REAL, length=WHOLE, truncated=pa.bool_()
    ),
    "metrics": _schema(step=WHOLE, seconds=REAL, name=TEXT, value=REAL),
    "events": _schema(step=WHOLE, time=TIME, kind=TEXT, key=TEXT, value=TEXT, made_at=WHOLE),
    "evals": _schema(eval_id=TEXT, step=WHOLE, game=TEXT, seed=WHOLE, reward=REAL, score=REAL, length=WHOLE),
    "checkpoints": _schema(
        step=WHOLE, name=TEXT, dtype=TEXT, shape=pa.list_(WHOLE), chunk=WHOLE, data=pa.large_binary()
    ),
    "replays": _schema(step=WHOLE, frame=WHOLE, scene=TEXT, action=WHOLE, outputs=pa.list_(REAL)),
}
WORKER_TABLES = ("episodes", "metrics", "evals", "replays")  # with checkpoints: what a commit writes
