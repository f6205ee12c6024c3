"""A run's curves and replays, in other tools' formats."""

from pathlib import Path

from smartpong.core.errors import SmartPongError
from smartpong.core.scene import Scene
from smartpong.store.archive import Archive
from smartpong.store.reading import read_table
from smartpong.store.runs import Run

GIF_SECONDS = 30
GIF_HEIGHT = 420


def write_csv(archive: Archive, runs: list[Run], out: Path) -> None:
    from pyarrow import csv

    csv.write_csv(read_table(archive.home, "metrics", [run.run_id for run in runs]), out)


def write_events(archive: Archive, run: Run, out: Path) -> None:
    """TensorBoard takes each folder under its log folder for a run."""
    from tensorboardX import SummaryWriter

    for earlier in (out / run.run_id).glob("events.out.tfevents.*"):
        earlier.unlink()
    began = run.created_at.timestamp()
    with SummaryWriter(str(out / run.run_id), max_queue=10_000) as writer:
        times = {}
        for row in read_table(archive.home, "metrics", [run.run_id]).to_pylist():
            times[row["step"]] = began + row["seconds"]
            writer.add_scalar(row["name"].replace(".", "/"), row["value"], row["step"], walltime=times[row["step"]])
        for step, score in archive.evaluation_curve(run):
            writer.add_scalar("eval/score", score, step, walltime=times.get(step, began))


def write_gif(archive: Archive, run: Run, out: Path, step: int | None) -> None:
    from PIL import Image

    from smartpong.games.painting import paint

    replay = archive.replay(run.run_id, step)
    if not replay["frames"]:
        raise SmartPongError(f"Run {run.run_id} has no kept replay.")
    # Browsers slow down frames that last under 20 ms.
    stride = -(-int(replay["speed"]) // 50) or 1
    scenes = [Scene.from_json(frame.scene) for frame in replay["frames"][: int(GIF_SECONDS * replay["speed"]) : stride]]
    size = round(GIF_HEIGHT * scenes[0].aspect), GIF_HEIGHT
    first, *rest = (Image.fromarray(paint(one)).quantize().resize(size, Image.Resampling.NEAREST) for one in scenes)
    first.save(out, "GIF", save_all=True, append_images=rest, duration=1000 * stride / replay["speed"], loop=0)
