"""A new run from another's checkpoint."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from smartpong.config.edits import changed, fixed_keys
from smartpong.config.run import MAX_NAME, RunConfig
from smartpong.config.timeline import Timeline
from smartpong.core.errors import SmartPongError
from smartpong.core.status import Status
from smartpong.service.books import Books, new_run
from smartpong.service.placement import Placement, with_dataset
from smartpong.store import checkpoints
from smartpong.store.runs import Event, Run, as_edits, edit_events, standing_edits


def _config(parent: Run, overrides: Mapping[str, Any], folder: Path) -> tuple[RunConfig, dict[str, Any]]:
    """The fork's config, and the overrides that are edits at its first step."""
    old = parent.settings
    wanted, values = changed(old, overrides, folder)
    if wanted.agent.id != old.agent.id or wanted.agent.layout(wanted.game) != old.agent.layout(old.game):
        raise SmartPongError(
            "A fork keeps its parent's weights, so its learner, network, observation and actions must stay as they "
            "are. Start a new run with `smartpong train`."
        )
    fixed = {key: values.pop(key) for key in fixed_keys(old, values) if key != "steps"}
    what = " ".join(f"{key}={value}" for key, value in overrides.items()) or "fork"
    name = "".join(filter(str.isprintable, f"{parent.name} {what}"))[:MAX_NAME]
    return changed(old, {"name": name} | fixed, folder)[0], values


def fork(
    books: Books, placement: Placement, parent: Run, overrides: Mapping[str, Any], step: int | None, folder: str
) -> tuple[Run, bool]:
    """Queues the fork. Returns it, and whether its schedules start again."""
    config, values = _config(parent, overrides, Path(folder))
    request = {"gpus": parent.gpus, "folder": folder}
    config = with_dataset(config, Path(folder))
    placement.check(config, parent.gpus)
    if step is None and parent.status == Status.FINISHED:
        step = min(checkpoints.paths(books.home, parent.run_id), key=lambda at: abs(at - parent.step / 2), default=None)
    checkpoint = checkpoints.fetch(books.home, parent.run_id, step, bulk=True)
    step = checkpoint.progress.step

    events = [edit for edit in standing_edits(books.events(parent)) if edit.step <= step]
    events = [edit for edit in events if edit.key != "steps" or edit.step < step]
    if "steps" not in values and step >= Timeline(config, as_edits(events)).steps:
        values["steps"] = step + config.steps
    if values.get("steps", step + 1) <= step:
        raise SmartPongError(f"The fork starts at step {step:,}, so steps must be more than that.")
    events += [*edit_events(step, step, values), Event(step=step, kind="fork", value=parent.run_id, made_at=step)]

    if (config.game.rules, config.dataset) != (parent.settings.game.rules, parent.settings.dataset):
        checkpoint.state = {name: array for name, array in checkpoint.state.items() if name.startswith("agent.")}
        checkpoint.bulk = {}
    checkpoint.progress = dataclasses.replace(checkpoint.progress, marks=[step], scores=[], alone=False)
    lineage = {"parent": parent.run_id, "fork_step": step, "step": step, "seconds": checkpoint.progress.seconds}
    on_gpu = bool(placement.choices(config, parent.gpus))
    run = new_run(config, request, on_gpu, steps=Timeline(config, as_edits(events)).steps, **lineage)
    checkpoints.save(books.home, run.run_id, checkpoint)
    books.record(run, *events)
    books.add(run)
    return run, "steps" in values
