"""Gives queued runs to workers, and keeps each run's row true to what its worker does."""

import asyncio
import logging
import os
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from smartpong.core.errors import DiskError, SmartPongError
from smartpong.core.status import ACTIVE, Status
from smartpong.protocol import worker_messages as messages
from smartpong.service.callers import Callers
from smartpong.service.placement import Placement
from smartpong.service.registry import RunRegistry
from smartpong.service.workers import Allocation, Worker
from smartpong.store import checkpoints, run_code
from smartpong.store.archive import Activity
from smartpong.store.runs import Event, Run, as_edits

SPARE_SECONDS = 60
STALL_SECONDS = float(os.environ.get("SMARTPONG_STALL_SECONDS", 120))
# For a step of a Gymnasium game. After it, a run shows as stalled, and one that is halting is killed.
HALT_SECONDS = float(os.environ.get("SMARTPONG_HALT_SECONDS", min(15, STALL_SECONDS)))
MAX_CRASHES = 4  # in a row, with no new checkpoint between them
BEFORE_TRAINING = ("starting", "compiling")

log = logging.getLogger("smartpong")


@dataclass
class Assignment:
    run: Run
    worker: Worker
    allocation: Allocation
    activity: Activity
    committed: messages.Committed  # the row at its last checkpoint
    wanted: Status = Status.QUEUED  # what the run becomes if it halts
    stalled: bool = False
    progressed_at: float = field(default_factory=time.monotonic)
    halted_at: float | None = None  # when it was first asked to halt
    over: asyncio.Event = field(default_factory=asyncio.Event)

    def halt(self) -> None:
        self.halted_at = self.halted_at or time.monotonic()
        self.worker.send(messages.Halt())

    @property
    def patience(self) -> float:
        """The seconds that it may be silent, or take to halt. An iteration in torch cannot be left midway."""
        is_quick = not self.run.settings.on_device and self.activity.phase != "saving"
        return HALT_SECONDS if is_quick else STALL_SECONDS


class Supervisor:
    def __init__(self, registry: RunRegistry, placement: Placement) -> None:
        self.registry = registry
        self.placement = placement
        self.assignments: dict[str, Assignment] = {}
        self.spares: list[Worker] = []
        self.callers = Callers()
        self.crashes: Counter[str] = Counter()
        self.code_folders: dict[str, Path] = {}  # of the runs that can start
        self.without_graphs: set[str] = set()  # the runs whose CUDA graph has failed
        self.feeders: dict[str, Callable[[], None]] = {}  # each may queue more runs, and is called before scheduling
        self.accepting = False
        self.idle = asyncio.Event()  # set whenever nothing runs or waits

    def open(self) -> None:
        self.accepting = True
        for run in self.registry.runs.values():
            if run.status == Status.INTERRUPTED:
                self._store(run, status=Status.QUEUED)
        self.schedule()

    async def close(self) -> None:
        """Checkpoints every run and ends every worker."""
        self.accepting = False
        workers = [assignment.worker for assignment in self.assignments.values()]
        await self.halt([one.run for one in self.assignments.values()], Status.INTERRUPTED)
        workers += self.spares
        for worker in workers:
            worker.kill()
        await asyncio.gather(*(worker.task for worker in workers))

    def schedule(self) -> None:
        """Feeders queue a run at a time, so this goes round until no more start."""
        while self.accepting:
            running = len(self.assignments)
            for name, feed in list(self.feeders.items()):
                try:
                    feed()
                except DiskError as error:
                    log.error("%s", error)
                except Exception:  # one sweep's fault must not end everyone's training
                    log.exception("Sweep %s makes no more trials until the daemon restarts", name)
                    self.feeders.pop(name, None)
            self._start_queued()
            if len(self.assignments) == running or not self.feeders:
                break

    def _start_queued(self) -> None:
        queued = [run for run in self.registry.runs.values() if run.status == Status.QUEUED]
        waiting = ((run, self._is_paced(run)) for run in queued if self._can_start(run))
        if queued:
            taken = [self._allocation(assignment) for assignment in self.assignments.values()]
            for run, allocation in self.placement.admit(waiting, taken):
                self._start(run, allocation)
        if any(run.status in ACTIVE for run in self.registry.runs.values()):
            self.idle.clear()
        else:
            self.idle.set()

    def _allocation(self, one: Assignment) -> Allocation:
        """As it is now: a pace may have been lifted, and once the run trains its memory shows as used."""
        gpu_time = self.placement.gpu_time(one.run.settings, self._is_paced(one.run))
        return one.allocation._replace(gpu_time=gpu_time, allocated=one.activity.phase not in BEFORE_TRAINING)

    def dismiss(self, run: Run) -> None:
        """Stops a run, without waiting for it."""
        if assignment := self.assignments.get(run.run_id):
            assignment.wanted = Status.STOPPED
            assignment.halt()
        elif run.status in ACTIVE:
            self._store(run, status=Status.STOPPED)

    def _can_start(self, run: Run) -> bool:
        try:
            run.settings  # noqa: B018
        except SmartPongError as error:
            self._store(run, status=Status.FAILED, error=str(error))
            return False
        try:
            if lost := self.registry.take_damaged_events(run):
                raise SmartPongError(
                    f"{lost} is damaged and set aside, so an edit may be lost. Check `smartpong show`, then resume."
                )
            self.code_folders[run.run_id] = run_code.trusted_folder(run, f"run `smartpong resume {run.run_id} --trust`")
        except SmartPongError as error:
            self._store(run, "pause", status=Status.PAUSED, error=str(error))
            return False
        return True

    def _is_paced(self, run: Run) -> bool:
        return bool(self.registry.timeline(run).at(run.step)["pace"])

    def _worker_for(self, run: Run, allocation: Allocation) -> Worker:
        """A user's code gets a new one, in the environment that it was queued in."""
        variables = self.callers.variables(run.run_id, run.group) if run.settings.references else None
        for spare in reversed(self.spares):
            if spare.fits(allocation) and not variables:
                self.spares.remove(spare)
                return spare
        return self.placement.spawn(allocation, self._on_message, self.registry.home, self.spares, variables)

    def _start(self, run: Run, allocation: Allocation) -> None:
        worker = self._worker_for(run, allocation)
        worker.heard = time.monotonic()
        activity = self.registry.activity[run.run_id] = Activity(worker.pid, phase="starting", pace=0)
        step = max(checkpoints.paths(self.registry.home, run.run_id), default=0)
        committed = messages.Committed(step, run.seconds, run.score, run.truncated)
        self.assignments[run.run_id] = Assignment(run, worker, allocation, activity, committed)
        self._store(
            run, status=Status.RUNNING, error=None, device=f"cuda:{allocation.gpu.number}" if allocation.gpu else "cpu"
        )
        log.info("%s (%s) starts at step %d on %s", run.run_id, run.name, step, run.device)
        code_folder = self.code_folders.pop(run.run_id)
        job = messages.Job(
            run_id=run.run_id,
            home=str(self.registry.home.path),
            config=run.table(),
            step=step,
            code_folder=str(code_folder),
            fork_step=run.fork_step,
            is_trial=bool(run.sweep),
            edits=as_edits(self.registry.events(run)),
            on_gpu=bool(allocation.gpu),
            graphs=run.run_id not in self.without_graphs,
            cores=allocation.threads,
        )
        worker.send(job)
        self._record_changed_files(run, code_folder)
        if run.settings.references and not run.settings.on_device and not self.callers.has(run):
            self._note(run, "Its game has the daemon's environment variables, since the caller's are not stored.")
        if run.settings.wants_gpu and (warning := self.placement.warning(run.gpus)):
            self._note(run, warning)

    def _record_changed_files(self, run: Run, code_folder: Path) -> None:
        changed = run_code.changed_files(run, self.registry.events(run), code_folder)
        if not changed:
            return
        self._note(run, run_code.change_warning(changed))
        events = [
            Event(step=run.step, kind="code", key=path, value=changed[path], made_at=run.step) for path in changed
        ]
        try:
            self.registry.record(run, *events)
        except DiskError as error:
            log.error("%s: %s", run.run_id, error)

    async def halt(self, runs: Iterable[Run], status: Status) -> None:
        """Takes those that are running from their workers, at a checkpoint. They may finish or fail first."""
        assignments = [self.assignments[run.run_id] for run in runs if run.run_id in self.assignments]
        for assignment in assignments:
            if assignment.wanted == Status.QUEUED or status != Status.INTERRUPTED:
                assignment.wanted = status
            assignment.halt()
            if assignment.activity.phase in BEFORE_TRAINING:
                assignment.worker.kill()
        for assignment in assignments:
            await assignment.over.wait()

    def check_workers(self) -> None:
        """Ends workers that hang, and spare ones that nobody has needed."""
        for worker in list(self.spares):
            if time.monotonic() - worker.heard > SPARE_SECONDS:
                self.spares.remove(worker)
                worker.kill()
        for assignment in self.assignments.values():
            self._check_progress(assignment)
        self.placement.refresh()
        if self.feeders or not self.idle.is_set():
            self.schedule()  # other programs may have freed a GPU, and sweeps prune

    def _check_progress(self, assignment: Assignment) -> None:
        now = time.monotonic()
        activity = assignment.activity
        if assignment.halted_at and now - assignment.halted_at > assignment.patience:
            assignment.halted_at = None
            self._note(
                assignment.run, f"It did not halt in {assignment.patience:g} s, and is back at its last checkpoint."
            )
            assignment.worker.kill_with_children()
        elif assignment.worker.stalled_for() > STALL_SECONDS:
            assignment.stalled = True
            assignment.worker.kill()
        if activity.is_playing and now - assignment.progressed_at > assignment.patience:
            activity.enter("stalled", since=assignment.progressed_at)
            activity.steps_per_s = None
            self.registry.touch(assignment.run.run_id)

    def _store(self, run: Run, event: str | None = None, **changes: Any) -> None:
        """Records what has happened whether or not the disk takes it."""
        self.registry.assume(run, **changes)
        try:
            if event:
                self.registry.note(run, event, run.error)
            self.registry.update(run)
        except DiskError as error:
            log.error("%s: %s", run.run_id, error)

    def _note(self, run: Run, text: str) -> None:
        log.warning("%s: %s", run.run_id, text)
        try:
            self.registry.note(run, "note", text)
        except DiskError as error:
            log.error("%s: %s", run.run_id, error)

    def assignment_of(self, worker: Worker) -> Assignment | None:
        return next((assignment for assignment in self.assignments.values() if assignment.worker is worker), None)

    def _on_message(self, worker: Worker, message: messages.FromWorker) -> None:
        assignment = self.assignment_of(worker)
        if assignment is None:
            if isinstance(message, messages.Exited) and worker in self.spares:
                self.spares.remove(worker)
            return
        match message:
            case messages.Progressed():
                self._on_progress(assignment, message)
            case messages.Committed():
                self._on_committed(assignment, message)
            case messages.Note():
                self._note(assignment.run, message.text)
            case messages.GpuUnusable():
                self._store(assignment.run, device="cpu")
                self._note(assignment.run, f"It trains on the CPU, since {message.reason}")
            case messages.Ended():
                self._on_ended(assignment, message.ending, message.error)
            case messages.Exited():
                self._on_exited(assignment, message.code)

    def _on_progress(self, assignment: Assignment, message: messages.Progressed) -> None:
        activity = assignment.activity
        assignment.progressed_at = time.monotonic()
        activity.pid = assignment.worker.pid
        activity.enter(message.phase)
        activity.pace = message.pace
        activity.steps_per_s = message.steps_per_s
        activity.tail.extend(message.rows)
        for _, _, metrics in message.rows:
            activity.estimate = metrics.get("estimate", activity.estimate)
        self.registry.assume(assignment.run, step=message.step, seconds=message.seconds)

    def _on_committed(self, assignment: Assignment, committed: messages.Committed) -> None:
        if committed.step > assignment.committed.step:
            self.crashes.pop(assignment.run.run_id, None)
        has_new_score = len(committed.scores) > len(assignment.committed.scores)
        assignment.committed = committed
        assignment.activity.tail = [row for row in assignment.activity.tail if row[0] > committed.step]
        self._store(
            assignment.run, score=committed.score, request=assignment.run.request_with(truncated=committed.truncated)
        )
        if has_new_score and assignment.run.sweep:
            self.schedule()  # its sweep may prune it

    def _on_ended(self, assignment: Assignment, ending: messages.Ending, error: str | None) -> None:
        # A CUDA error spoils the whole process, and a user's module would stay imported as it was.
        clean = ending not in ("failed", "blocked", "graph_failed") and not assignment.run.settings.references
        if clean and assignment.activity.phase not in BEFORE_TRAINING:
            self.spares.append(assignment.worker)
        else:
            assignment.worker.kill()
        if ending == "graph_failed":
            self.without_graphs.add(assignment.run.run_id)
        status, event = {
            "finished": (Status.FINISHED, "finish"),
            "halted": (assignment.wanted, None),
            "graph_failed": (assignment.wanted, None),  # queued again, unless it was being halted
            "diverged": (Status.PAUSED, "rollback"),
            "blocked": (Status.PAUSED, "pause"),
            "failed": (Status.FAILED, "failure"),
        }[ending]
        self._release(assignment, status, event, error)

    def _on_exited(self, assignment: Assignment, code: int) -> None:
        run = assignment.run
        assignment.committed.step = max(checkpoints.paths(self.registry.home, run.run_id), default=0)
        if assignment.wanted != Status.QUEUED:
            self._release(assignment, assignment.wanted, None, None)
            return
        if assignment.stalled:
            cause = f"hung for {STALL_SECONDS:g} s"
        elif code == -signal.SIGKILL:
            cause = "was killed, perhaps for lack of memory (then lower game.envs or agent.memory)"
        else:
            cause = f"died of {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
        self.crashes[run.run_id] += 1
        if self.crashes[run.run_id] < MAX_CRASHES:
            self._release(assignment, Status.QUEUED, "crash", f"Its worker {cause}.")
        else:
            del self.crashes[run.run_id]
            error = f"Its worker {cause}, {MAX_CRASHES} times in a row. See `smartpong-daemon logs {run.run_id}`."
            self._release(assignment, Status.FAILED, "failure", error)

    def _release(self, assignment: Assignment, status: Status, event: str | None, error: str | None) -> None:
        run = assignment.run
        committed = assignment.committed
        del self.assignments[run.run_id]
        del self.registry.activity[run.run_id]
        self._store(
            run,
            event,
            status=status,
            error=error,
            step=committed.step,
            seconds=committed.seconds,
            score=committed.score,
        )
        log.info("%s (%s) is %s at step %d. %s", run.run_id, run.name, status, run.step, error or "")
        assignment.over.set()
        self.schedule()
