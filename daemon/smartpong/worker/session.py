"""A run in a worker's hands: train, log, evaluate and commit until it ends or is halted."""

import contextlib
import copy
import gc
import math
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import numpy as np

from smartpong.config.run import build
from smartpong.config.timeline import Edit, Timeline
from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.core.scene import LIVE_FRAMES
from smartpong.core.user_code import run_in
from smartpong.protocol.worker_messages import Job
from smartpong.store import datasets
from smartpong.store.checkpoints import Checkpoint, Progress
from smartpong.store.journal import Journal, recover
from smartpong.tensors.compiler import Compiler, missing_tool, triton_failure
from smartpong.tensors.devices import CPU, Cuda
from smartpong.training import evaluation_plan
from smartpong.training.evaluation import Evaluation
from smartpong.training.preview import Preview
from smartpong.training.trainer import Snapshot, Trainer
from smartpong.training.user_checks import check_user_code
from smartpong.worker.link import Link
from smartpong.worker.memory import release_freed
from smartpong.worker.telemetry import Telemetry

LARGE_BYTES = 1 << 20


class Diverged(SmartPongError):
    pass


class Halted(Exception):
    """In the middle of a rollout."""


class Session:
    def __init__(self, home: Home, job: Job, link: Link) -> None:
        self.link = link
        self.is_trial = job.is_trial
        self.config = build(job.config).within(job.cores)
        self.timeline = Timeline(self.config, [Edit(*edit) for edit in job.edits])
        checkpoint = recover(home, job.run_id, self.link.note)
        if job.fork_step and not checkpoint:
            raise SmartPongError("The checkpoint that this fork began with is damaged. Fork its parent again.")
        self.progress = checkpoint.progress if checkpoint else Progress()
        self.telemetry = Telemetry(link, self.progress)
        self.telemetry.committed(self.progress)
        self.telemetry.enter("compiling" if self.config.compile else "starting")
        if self.config.references:
            run_in(job.code_folder)
        elif self.config.compile and self.config.game.on_device and not job.on_gpu:
            link.clip = Preview(self.config, checkpoint.state if checkpoint else {}).clip
        path = self.config.dataset
        dataset = datasets.read(Path(path), self.config.game, self.config.dataset_id) if path else None
        self.device = Cuda(job.graphs) if job.on_gpu else CPU
        if self.config.has_own_tensor_code:
            check_user_code(self.config, Cuda(graphs=False) if job.on_gpu else CPU, dataset)
            gc.collect()  # its learner, whose replay memory the run's own needs the room of
        if self.config.compile and missing_tool() and not checkpoint:
            self.link.note(f"This run is uncompiled, and several times slower. {missing_tool()}")

        def start(compiled: bool) -> Trainer:
            trainer = Trainer(
                self.config.model_copy(update={"compile": compiled}), self.device, self.progress.step, dataset
            )
            trainer.warm_up(lambda: evaluation_plan.request_evaluation_code(trainer))
            return trainer

        self.trainer, self.compiles_evaluations = self._compiled_if_possible("This run is", start, self.config.compile)
        if checkpoint:
            self._restore(checkpoint)
        self.progress.runtime_info = self.trainer.runtime_info
        self.committed_step = self.progress.step if checkpoint else None
        self.journal = Journal(home, job.run_id, self.telemetry.committed)
        self.unlogged_seconds = 0.0
        self.began = time.monotonic() - self.progress.seconds
        self.evaluator = evaluation_plan.make_evaluator(self.config, self.device)
        if not self.config.on_device:
            self.trainer.loop.before_step = self._before_external_step
        link.clip = lambda: self.trainer.metrics.recent_frames.clip(LIVE_FRAMES)

    def _compiled_if_possible[T](self, what: str, work: Callable[[bool], T], compiled: bool) -> tuple[T, bool]:
        """`work(compiled)`, and whether it was compiled. A GPU that Triton cannot serve costs only speed."""
        if compiled and self.device.asynchronous:
            try:
                return work(True), True
            except Exception as error:
                cause = triton_failure(error)
                if not cause or self.link.halted.is_set():  # a signal to the whole job also ends the compiler
                    raise
                traceback.print_exc()
                self.link.note(f"{what} uncompiled, and more slowly, since Triton failed with {cause}.")
            compiled = False
        return work(compiled), compiled

    def _restore(self, checkpoint: Checkpoint) -> None:
        self.trainer.episodes = self.progress.episodes
        lost = self.trainer.load({**checkpoint.state, **checkpoint.buffers})
        reasons = [f"without {part}" for part in lost]
        for key, now in self.trainer.runtime_info.items():
            was = self.progress.runtime_info.get(key, "its own")
            if was != now:
                reasons.append(f"with {key} {now}, not {was}")
        if reasons and self.progress.step:
            self.link.note(f"Goes on {' and '.join(reasons)}, so it will differ from an undisturbed run.")

    def train(self) -> bool:
        """Returns whether the run reached its end."""
        try:
            self.telemetry.enter("training")
            with contextlib.suppress(Halted):
                while not self.link.halted.is_set():
                    if self._milestone_due():
                        self._keep_milestone()
                    elif self.trainer.step >= self.timeline.steps:
                        return True
                    else:
                        self._iterate()
            self.telemetry.enter("saving")
            if self.trainer.step != self.committed_step:
                self._flush_metrics()
                self._commit()
            return False
        finally:
            self.journal.close()
            self.evaluator.close()
            self.trainer.loop.close()

    def _before_external_step(self) -> None:
        """A rollout of a slow game can take minutes, and a resume would not go on with it anyway."""
        if self.link.halted.is_set():
            raise Halted
        self.telemetry.show_life()

    def _iterate(self) -> None:
        began = time.perf_counter()
        self._take_edits(self.trainer.step + self.config.batch)
        values = self.timeline.at(self.trainer.step)
        self.trainer.iterate(values)
        if values["pace"]:
            self.device.synchronize()
        self.unlogged_seconds += time.perf_counter() - began
        if self.trainer.metrics.full:
            self._flush_metrics()
            if self.journal.due(time.monotonic() - self.began) and not self._milestone_due():
                self._commit()
        self.telemetry.advance(self.trainer.step, values["pace"])
        if values["pace"]:
            self._keep_pace(began)

    def _take_edits(self, upto: int) -> None:
        if (edits := self.link.claim(upto)) is not None:
            self.timeline = Timeline(self.config, [Edit(*edit) for edit in edits])

    def _keep_pace(self, began: float) -> None:
        while not self.link.halted.is_set():
            self.link.woken.clear()
            self._take_edits(self.trainer.step)
            pace = self.timeline.at(self.trainer.step)["pace"]
            left = began + self.config.batch / pace - time.perf_counter() if pace else 0
            if left <= 0:
                return
            self.link.woken.wait(min(left, 0.25))
            self.telemetry.advance(self.trainer.step, pace)

    def _flush_metrics(self) -> None:
        if not self.trainer.metrics.records:
            return
        began = time.perf_counter()
        progress = self.progress
        episodes, metrics = self.trainer.report()
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise self._diverged(name)
        steps = progress.step, self.trainer.step
        seconds = self.unlogged_seconds + time.perf_counter() - began
        episodes["seconds"] = np.interp(episodes["step"], steps, (progress.seconds, progress.seconds + seconds))
        progress.step = self.trainer.step
        progress.episodes = self.trainer.episodes
        progress.seconds += seconds
        self.unlogged_seconds = 0.0
        metrics["episodes"] = progress.episodes
        self.journal.add_window(progress.step, progress.seconds, episodes, metrics)
        self.telemetry.add_window(metrics)

    def _diverged(self, what: str) -> Diverged:
        return Diverged(
            f"Training diverged near step {self.trainer.step:,}: {what} is not finite. The run is back at its last "
            "good checkpoint. Lower lr with `smartpong set`, then resume it."
        )

    def _is_kept(self) -> bool:
        """Whether this step's checkpoint is a milestone. A sweep's trial keeps only its last."""
        step = self.trainer.step
        if step >= self.timeline.steps:
            return True
        if self.is_trial:
            return False
        return not step or evaluation_plan.crosses(self.config, step, self.timeline.steps, evaluation_plan.MILESTONES)

    def _is_evaluated(self) -> bool:
        step = self.trainer.step
        if step >= self.timeline.steps:
            return True
        if not evaluation_plan.is_due(self.config, step, self.timeline.steps, self.is_trial):
            return False
        return not evaluation_plan.has_budget(self.config) or self._within_budget(0, step)

    def _within_budget(self, played: int, steps: int) -> bool:
        return self.progress.evaluated_steps + played <= evaluation_plan.budget(self.config, steps)

    def _milestone_due(self) -> bool:
        step = self.trainer.step
        if step in self.progress.milestones or any(step == scored for scored, _ in self.progress.scores[-1:]):
            return False
        return self._is_kept() or self._is_evaluated()

    def _keep_milestone(self) -> None:
        """Commits a checkpoint, with its evaluation and its replay if those are due."""
        self._flush_metrics()
        progress = self.progress
        snapshot = self._snapshot()
        frames = None
        if self._is_evaluated():
            self.telemetry.enter("evaluating")
            result = self._evaluate(snapshot.state)
            self.telemetry.enter("training")
            if result:
                progress.scores.append((progress.step, float(result.episodes["score"].mean())))
                progress.truncated = float(result.episodes["truncated"].mean())
                eval_id = f"{'points' if result.by_points else 'mark'}-{progress.step}"
                self.journal.add_evaluation(
                    eval_id, progress.step, self.config.game.id, evaluation_plan.SEED, result.episodes
                )
                frames = result.frames
            elif self.link.halted.is_set():
                return
        has_ended = progress.step >= self.timeline.steps
        if has_ended or not self.is_trial:
            if frames := frames or self.trainer.metrics.recent_frames.clip():
                self.journal.add_replay(progress.step, frames)
            progress.milestones.append(progress.step)
            progress.keep_last_only = self.is_trial
        self._commit(snapshot._replace(buffers={}) if self.is_trial and has_ended else snapshot)

    def _evaluate(self, state: dict[str, np.ndarray]) -> Evaluation | None:
        """None if the run was halted, or if the evaluation used up the budget of the whole run."""
        config = self.timeline.config_at(self.progress.step)
        steps = self.timeline.steps
        has_ended = self.progress.step >= steps
        played = 0

        def abandon(so_far: int) -> bool:
            nonlocal played
            played = so_far
            self.telemetry.show_life()
            is_bounded = not has_ended and evaluation_plan.has_budget(config)
            return self.link.halted.is_set() or (is_bounded and not self._within_budget(played, steps))

        def play(compiled: bool) -> Evaluation | None:
            compiler = Compiler(compiled, self.device, config.has_own_tensor_code)
            if has_ended:
                return self.evaluator.at_end(config, state, steps, compiler, abandon)
            return self.evaluator.midway(config, state, compiler, abandon)

        result, self.compiles_evaluations = self._compiled_if_possible(
            "Evaluations are", play, self.compiles_evaluations
        )
        if not has_ended and (result or not self.link.halted.is_set()):
            self.progress.evaluated_steps += result.steps if result else played
        return result

    def _snapshot(self) -> Snapshot:
        began = time.perf_counter()
        snapshot = self.trainer.snapshot()
        for name, array in snapshot.state.items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise self._diverged(name)
        self.unlogged_seconds += time.perf_counter() - began
        return snapshot

    def _commit(self, snapshot: Snapshot | None = None) -> None:
        checkpoint = Checkpoint(copy.deepcopy(self.progress), *(snapshot or self._snapshot()))
        began = time.perf_counter()
        self.journal.commit(checkpoint)
        if checkpoint.size > LARGE_BYTES:
            release_freed()
        self.unlogged_seconds += time.perf_counter() - began
        self.committed_step = self.progress.step
