"""Gives queued runs to workers, and keeps each run's row true to what its worker does."""

import asyncio
import json
import logging
import os
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from smartpong.config.registry import runs_user_code
from smartpong.core.errors import DiskError, SmartPongError
from smartpong.core.status import ACTIVE, Status
from smartpong.protocol.wire import Message
from smartpong.service.books import Books
from smartpong.service.placement import Placement
from smartpong.service.workers import Seat, Worker
from smartpong.store import checkpoints
from smartpong.store.archive import Activity
from smartpong.store.runs import Run, as_edits

SPARE_SECONDS = 60
STALL_SECONDS = float(os.environ.get("SMARTPONG_STALL_SECONDS", 120))
MAX_CRASHES = 4  # in a row, with no new checkpoint between them
NOTHING_TO_LOSE = ("starting", "compiling")

log = logging.getLogger("smartpong")


def unnamed(run: Run, command: str) -> SmartPongError:
    return SmartPongError(
        "Its game is Python code, which is imported only when you name it. If you trust it, go to its folder and "
        f"run `smartpong {command} {run.run_id} game.id={run.settings.game.id}`."
    )


@dataclass
class Assignment:
    run: Run
    worker: Worker
    seat: Seat
    activity: Activity
    committed: dict[str, Any]  # the row's step, seconds and score at its last checkpoint
    wanted: Status = Status.QUEUED  # what the run becomes if it halts
    stalled: bool = False
    over: asyncio.Event = field(default_factory=asyncio.Event)


class Supervisor:
    def __init__(self, books: Books, placement: Placement) -> None:
        self.books, self.placement = books, placement
        self.assignments: dict[str, Assignment] = {}
        self.spares: list[Worker] = []
        self.crashes: Counter[str] = Counter()
        # Games that are Python code, by id, with the folder in which a user of this daemon has named each.
        self.named: set[tuple[str, str]] = set()
        self.without_graphs: set[str] = set()  # the runs whose CUDA graph has failed
        self.feeders: dict[str, Callable[[], None]] = {}  # each may queue more runs, and is called before scheduling
        self.accepting = False
        self.idle = asyncio.Event()  # set whenever nothing runs or waits

    def open(self) -> None:
        self.accepting = True
        for run in self.books.runs.values():
            if run.status == Status.INTERRUPTED:
                self._store(run, status=Status.QUEUED)
        self.schedule()

    async def close(self) -> None:
        """Checkpoints every run and ends every worker."""
        self.accepting = False
        workers = [assignment.worker for assignment in self.assignments.values()]
        await self.halt([one.run for one in self.assignments.values()], Status.INTERRUPTED)
        for worker in (workers := [*workers, *self.spares]):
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
            self._fill_seats()
            if len(self.assignments) == running or not self.feeders:
                break

    def _fill_seats(self) -> None:
        queued = [run for run in self.books.runs.values() if run.status == Status.QUEUED]
        waiting = ((run, self._is_paced(run)) for run in queued if self._can_start(run))
        for run, seat in self.placement.admit(waiting, map(self._seat, self.assignments.values()) if queued else ()):
            self._start(run, seat)
        if any(run.status in ACTIVE for run in self.books.runs.values()):
            self.idle.clear()
        else:
            self.idle.set()

    def _seat(self, one: Assignment) -> Seat:
        """As it is now: a pace may have been lifted, and once the run trains its memory shows as used."""
        share = self.placement.share(one.run.settings, self._is_paced(one.run))
        return one.seat._replace(share=share, allocated=one.activity.phase not in NOTHING_TO_LOSE)

    def dismiss(self, run: Run) -> None:
        """Stops a run, without waiting for it."""
        if assignment := self.assignments.get(run.run_id):
            assignment.wanted = Status.STOPPED
            assignment.worker.send("halt")
        elif run.status in ACTIVE:
            self._store(run, status=Status.STOPPED)

    def _can_start(self, run: Run) -> bool:
        try:
            game_id = run.settings.game.id
        except SmartPongError as error:
            self._store(run, status=Status.FAILED, error=str(error))
            return False
        if lost := self.books.take_damaged_events(run):
            reason = f"{lost} is damaged and set aside, so an edit may be lost. Check `smartpong show`, then resume."
            self._store(run, "pause", status=Status.PAUSED, error=reason)
        elif runs_user_code(game_id) and (game_id, run.folder) not in self.named:
            self._store(run, "pause", status=Status.PAUSED, error=str(unnamed(run, "resume")))
        return run.status == Status.QUEUED

    def _is_paced(self, run: Run) -> bool:
        return bool(self.books.timeline(run).at(run.step)["pace"])

    def _start(self, run: Run, seat: Seat) -> None:
        worker = next((spare for spare in reversed(self.spares) if spare.fits(seat)), None)
        if worker:
            self.spares.remove(worker)
        worker = worker or self.placement.hire(seat, self._hear, self.books.home, self.spares)
        worker.heard = time.monotonic()
        activity = self.books.activity[run.run_id] = Activity(worker.pid)
        step = max(checkpoints.paths(self.books.home, run.run_id), default=0)
        committed = {"step": step, "seconds": run.seconds, "score": run.score}
        self.assignments[run.run_id] = Assignment(run, worker, seat, activity, committed)
        self._store(run, status=Status.RUNNING, error=None, device=f"cuda:{seat.gpu.number}" if seat.gpu else "cpu")
        log.info("%s (%s) starts at step %d on %s", run.run_id, run.name, step, run.device)
        job = {"run_id": run.run_id, "home": self.books.home.path, "config": json.loads(run.config), "step": step}
        worker.send(
            "run",
            **job,
            folder=run.folder,
            fork_step=run.fork_step,
            trial=bool(run.trial["sweep"]),
            edits=as_edits(self.books.events(run)),
            device="cuda" if seat.gpu else "cpu",
            graphs=run.run_id not in self.without_graphs,
            cores=seat.threads,
        )
        if run.settings.wants_gpu and (warning := self.placement.warning(run.gpus)):
            self._on_note(self.assignments[run.run_id], warning)

    async def halt(self, runs: Iterable[Run], status: Status) -> None:
        """Takes those that are running from their workers, at a checkpoint. They may finish or fail first."""
        assignments = [self.assignments[run.run_id] for run in runs if run.run_id in self.assignments]
        for assignment in assignments:
            if assignment.wanted == Status.QUEUED or status != Status.INTERRUPTED:
                assignment.wanted = status
            assignment.worker.send("halt")
            if assignment.activity.phase in NOTHING_TO_LOSE:
                assignment.worker.kill()
        for assignment in assignments:
            await assignment.over.wait()

    def patrol(self) -> None:
        """Ends workers that hang, and spare ones that nobody has needed."""
        for worker in list(self.spares):
            if time.monotonic() - worker.heard > SPARE_SECONDS:
                self.spares.remove(worker)
                worker.kill()
        for assignment in self.assignments.values():
            if assignment.worker.stalled_for() > STALL_SECONDS:
                assignment.stalled = True
                assignment.worker.kill()
        self.placement.survey()
        if self.feeders or not self.idle.is_set():
            self.schedule()  # other programs may have freed a GPU, and sweeps prune

    def _store(self, run: Run, event: str | None = None, **changes: Any) -> None:
        """Records what has happened whether or not the disk takes it."""
        self.books.assume(run, **changes)
        try:
            if event:
                self.books.note(run, event, run.error)
            self.books.update(run)
        except DiskError as error:
            log.error("%s: %s", run.run_id, error)

    def _hear(self, worker: Worker, message: Message) -> None:
        op = message.pop("op")
        assignment = next((one for one in self.assignments.values() if one.worker is worker), None)
        if assignment:
            getattr(self, f"_on_{op}")(assignment, **message)
        elif op == "exited" and worker in self.spares:
            self.spares.remove(worker)

    def _on_progress(self, assignment: Assignment, step: int, seconds: float, rows: list[Any], **fields: Any) -> None:
        activity = assignment.activity
        vars(activity).update(fields, pid=assignment.worker.pid)
        activity.tail.extend(rows)
        activity.estimate = next((row[2]["estimate"] for row in rows[::-1] if "estimate" in row[2]), activity.estimate)
        self.books.assume(assignment.run, step=step, seconds=seconds)

    def _on_committed(self, assignment: Assignment, **committed: Any) -> None:
        if committed["step"] > assignment.committed["step"]:
            self.crashes.pop(assignment.run.run_id, None)
        assignment.committed = committed
        assignment.activity.tail = [row for row in assignment.activity.tail if row[0] > committed["step"]]
        self._store(assignment.run, score=committed["score"])

    def _on_note(self, assignment: Assignment, text: str) -> None:
        log.warning("%s: %s", assignment.run.run_id, text)
        try:
            self.books.note(assignment.run, "note", text)
        except DiskError as error:
            log.error("%s: %s", assignment.run.run_id, error)

    def _on_gpu_unusable(self, assignment: Assignment, reason: str) -> None:
        """From a cluster's node that cannot use the GPU that it was given."""
        self._store(assignment.run, device="cpu")
        self._on_note(assignment, f"It trains on the CPU, since {reason}")

    def _on_ended(self, assignment: Assignment, outcome: str, error: str | None) -> None:
        # A CUDA error spoils the whole process, and a user's module would stay imported as it was.
        clean = outcome not in ("failed", "blocked", "graph_failed") and not runs_user_code(assignment.run.game)
        if clean and assignment.activity.phase not in NOTHING_TO_LOSE:
            self.spares.append(assignment.worker)
        else:
            assignment.worker.kill()
        if outcome == "graph_failed":
            self.without_graphs.add(assignment.run.run_id)
        status, event = {
            "finished": (Status.FINISHED, "finish"),
            "halted": (assignment.wanted, None),
            "graph_failed": (assignment.wanted, None),  # queued again, unless it was being halted
            "diverged": (Status.PAUSED, "rollback"),
            "blocked": (Status.PAUSED, "pause"),
            "failed": (Status.FAILED, "failure"),
        }[outcome]
        self._release(assignment, status, event, error)

    def _on_exited(self, assignment: Assignment, code: int) -> None:
        run = assignment.run
        assignment.committed["step"] = max(checkpoints.paths(self.books.home, run.run_id), default=0)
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
        del self.assignments[run.run_id], self.books.activity[run.run_id]
        self._store(run, event, status=status, error=error, **assignment.committed)
        log.info("%s (%s) is %s at step %d. %s", run.run_id, run.name, status, run.step, error or "")
        assignment.over.set()
        self.schedule()
