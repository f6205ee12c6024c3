"""`python -m smartpong.worker FD`: trains the runs that the supervisor sends over the socket FD, one at a time."""

import gc
import os
import signal
import socket
import sys

from smartpong.worker.link import Link

NICENESS = 5  # so that a dashboard stays quick on a full machine


def main() -> None:
    os.nice(NICENESS)
    link = Link(socket.socket(fileno=int(sys.argv[1])))
    # Slurm and systemd signal every process of the job.
    signal.signal(signal.SIGTERM, lambda *_: link.halted.set())
    # After the link is up, so that the supervisor gets answers while torch loads.
    from smartpong.worker.job import perform

    gc.freeze()
    while True:
        perform(link.jobs.get(), link)


main()
