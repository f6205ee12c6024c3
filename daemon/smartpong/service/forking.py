"""A new run from another's checkpoint."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

from smartpong.config.edits import Folders, changed, fixed_keys, named_game
from smartpong.config.run import MAX_NAME, RunConfig
from smartpong.config.timeline import Timeline
from smartpong.core import trust
from smartpong.core.errors import SmartPongError
from smartpong.core.status import Status
from smartpong.protocol.answers import Forked
from smartpong.protocol.requests import Fork
from smartpong.service.placement import Placement, with_dataset
from smartpong.service.registry import RunRegistry, new_run
from smartpong.store import checkpoints, run_code
from smartpong.store.runs import Event, Run, as_edits, edit_events, standing_edits


class ForkPlan(NamedTuple):
    config: RunConfig
    edits: dict[str, Any]  # the overrides that are edits at its first step
    code_folder: Path
    warning: str


def _code_folder(parent: Run, events: list[Event], request: Fork) -> Path:
    """The parent's, unless the fork keeps none of its modules."""
    run_code.trust_named_game(parent, named_game(request.overrides), Path(request.folder))
    if request.trust:
        run_code.grant_trust(parent, events, Path(request.folder))
    kept = set(parent.settings.references)
    if named_game(request.overrides):
        kept.discard(parent.game)
    return run_code.trusted_folder(parent, "add --trust") if kept else Path(request.folder)


def plan(parent: Run, events: list[Event], request: Fork) -> ForkPlan:
    old = parent.settings
    folders = Folders(files=Path(request.folder), code=_code_folder(parent, events, request))
    wanted, values = changed(old, request.overrides, folders)
    if wanted.agent.id != old.agent.id or wanted.agent.layout(wanted.game) != old.agent.layout(old.game):
        raise SmartPongError(
            "A fork keeps its parent's weights, so its learner, network, observation and actions must stay as they "
            "are. Start a new run with `smartpong train`."
        )
    # By the new config, which is of another game, or of a user's file that has gained a parameter.
    fixed = {key: values.pop(key) for key in fixed_keys(wanted, values) if key != "steps"}
    what = " ".join(f"{key}={value}" for key, value in request.overrides.items()) or "fork"
    name = "".join(filter(str.isprintable, f"{parent.name} {what}"))[:MAX_NAME]
    config = with_dataset(changed(old, {"name": name} | fixed, folders)[0], folders.files)
    recorded = run_code.recorded_files(parent, events)
    warning = run_code.change_warning(path for path, text in config.code.items() if text != recorded.get(path, text))
    return ForkPlan(config, values, folders.code, warning)


def _middle_step(registry: RunRegistry, run: Run) -> int | None:
    return min(checkpoints.paths(registry.home, run.run_id), key=lambda step: abs(step - run.step / 2), default=None)


def fork(registry: RunRegistry, placement: Placement, parent: Run, plan: ForkPlan, request: Fork) -> Forked:
    """Queues it."""
    config, values = plan.config, dict(plan.edits)
    placement.check(config, parent.gpus)
    step = request.step
    if step is None and parent.status == Status.FINISHED:
        step = _middle_step(registry, parent)
    checkpoint = checkpoints.fetch(registry.home, parent.run_id, step, buffers=True)
    step = checkpoint.progress.step

    live = Timeline(config).segments
    events = []
    for edit in standing_edits(registry.events(parent)):
        if (edit.key == "steps" and edit.step < step) or (edit.key in live and edit.step <= step):
            events.append(edit)
    if "steps" not in values and step >= Timeline(config, as_edits(events)).steps:
        values["steps"] = step + config.steps
    if values.get("steps", step + 1) <= step:
        raise SmartPongError(f"The fork starts at step {step:,}, so steps must be more than that.")
    events += [*edit_events(step, step, values), Event(step=step, kind="fork", value=parent.run_id, made_at=step)]

    if (config.game.rules, config.dataset) != (parent.settings.game.rules, parent.settings.dataset):
        checkpoint.state = {name: array for name, array in checkpoint.state.items() if name.startswith("agent.")}
        checkpoint.buffers = {}
    checkpoint.progress = dataclasses.replace(
        checkpoint.progress, milestones=[step], scores=[], truncated=0, keep_last_only=False
    )
    trust.remember(config.user_modules, plan.code_folder)
    run = new_run(
        config,
        request={"gpus": parent.gpus, "folder": str(plan.code_folder)},
        on_gpu=bool(placement.choices(config, parent.gpus)),
        steps=Timeline(config, as_edits(events)).steps,
        parent=parent.run_id,
        fork_step=step,
        step=step,
        seconds=checkpoint.progress.seconds,
    )
    checkpoints.save(registry.home, run.run_id, checkpoint)
    registry.record(run, *events)
    registry.add(run)
    return Forked(run=run.run_id, step=run.step, steps=run.steps, restarted="steps" in values, warning=plan.warning)
