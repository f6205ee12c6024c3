"""The states of a run."""

from enum import StrEnum


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    STOPPED = "stopped"
    FAILED = "failed"
    INTERRUPTED = "interrupted"  # its daemon went away; the next one resumes it


ACTIVE = (Status.QUEUED, Status.RUNNING, Status.INTERRUPTED)
