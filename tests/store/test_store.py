import json
import weakref

import numpy as np
import pyarrow.parquet as pq
import pytest

from smartpong.core.errors import DiskError, SmartPongError
from smartpong.store import checkpoints, journal, parts
from smartpong.store.checkpoints import Checkpoint, Progress
from smartpong.store.curves import Curves, thin
from smartpong.store.reading import read_table
from tests.helpers import same_arrays

STATE = {"weights": np.arange(24, dtype=np.float32).reshape(2, 3, 4), "count": np.array(7), "none": np.zeros((0, 2))}


def commit(home, steps, milestones=()):
    book = journal.Journal(home, "run", lambda progress: None)
    for step in steps:
        episode = {
            "episode": [step],
            "step": [step],
            "seconds": [0.0],
            "reward": [1.0],
            "score": [1.0],
            "length": [1],
            "truncated": [False],
        }
        book.add_window(step, 0, episode, {"episodes": step, "loss": step / 2})
        book.commit(Checkpoint(Progress(step=step, milestones=list(milestones)), STATE, {"memory": np.full(3, step)}))
    book.close()


def stored_steps(home, table="episodes"):
    return sorted(set(read_table(home, table)["step"].to_pylist()))


@pytest.fixture(autouse=True)
def _created(home):
    home.create()


def test_large_tensors_are_stored_in_chunks(home, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHUNK_BYTES", 40)
    commit(home, [5])
    assert same_arrays(checkpoints.fetch(home, "run").state, STATE)
    assert read_table(home, "checkpoints")["name"].to_pylist().count("weights") == 3


def test_saving_keeps_no_hold_on_the_tensors(home):
    state = {"weights": np.ones(100)}
    held = weakref.ref(state["weights"])
    checkpoints.save(home, "run", Checkpoint(Progress(), state))
    state.clear()
    assert held() is None


def test_the_marks_and_the_latest_two_are_kept_and_only_those_two_hold_bulk(home):
    commit(home, range(1, 8), milestones=[2])
    assert list(checkpoints.paths(home, "run")) == [2, 6, 7]
    assert [bool(checkpoints.load(home, "run", step, buffers=True).buffers) for step in (2, 6, 7)] == [
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda data: b"", lambda data: data[:30] + bytes(200) + data[230:]]
)
def test_a_damaged_checkpoint_is_set_aside_with_the_rows_that_it_covered(home, damage):
    commit(home, [1, 2, 3])
    path, complaints = checkpoints.paths(home, "run")[3], []
    path.write_bytes(damage(path.read_bytes()))
    assert journal.recover(home, "run", complaints.append).progress.step == 2
    assert str(path) in complaints[0] and stored_steps(home) == stored_steps(home, "metrics") == [1, 2]
    assert len(list(home.path.glob("work/run/set-aside/*"))) == 4


@pytest.mark.parametrize("writes", range(4))
def test_a_full_disk_at_any_point_of_a_commit_leaves_the_last_one_whole(home, monkeypatch, writes):
    commit(home, [1])
    real, count = pq.write_table, iter(range(99))

    def failing(table, file, **options):
        if next(count) == writes:
            file.write(b"PAR1 half a file")
            raise OSError(28, "No space left on device")
        real(table, file, **options)

    monkeypatch.setattr(pq, "write_table", failing)
    with pytest.raises(DiskError, match=f"{home.path}.*No space left"):
        commit(home, [2, 3])
    assert all(pq.read_table(path) is not None for path in home.path.rglob("*") if path.is_file())
    assert journal.recover(home, "run", print).progress.step == 1 and stored_steps(home) == [1]


def test_a_damaged_part_costs_only_itself_and_is_named(home):
    commit(home, [1, 2, 3])
    for table in ("episodes", "metrics"):
        parts.numbered(home.folder(table, "run"))[2].write_bytes(b"rubbish")
    with pytest.warns(UserWarning, match="0002.parquet is damaged"):
        assert stored_steps(home) == [1, 3]
    complaints = []
    curves = Curves(home, "run", complaints.append)
    curves.refresh()
    assert curves.points("loss", [])[:, -1].tolist() == [0.5, 1.5] and "0002.parquet" in complaints[0]


def test_a_newer_format_is_refused_by_name(home):
    commit(home, [1])
    path = parts.numbered(home.folder("episodes", "run"))[1]
    pq.write_table(pq.read_table(path).replace_schema_metadata({"smartpong": json.dumps({"format": 2})}), path)
    with pytest.raises(SmartPongError, match="format version 2"):
        read_table(home, "episodes")


def test_a_day_of_training_makes_a_few_hundred_parts(home):
    book, age, commits = journal.Journal(home, "run", print), 0, 0
    start = book.last_commit
    for second in range(86_400):
        book.last_commit = start - (second - age)
        if book.due(second):
            age, commits = second, commits + 1
    assert 400 < commits < 700


def test_thinning_keeps_the_extremes_and_bounds_the_size():
    points = np.column_stack([np.arange(100_000), np.random.default_rng(0).normal(size=100_000)])
    points[[123, 77_777], 1] = 50, -60
    thinned = thin(points, 100)
    assert len(thinned) <= 202 and {0, 123, 77_777, 99_999} <= set(thinned[:, 0]) and (np.diff(thinned[:, 0]) > 0).all()
