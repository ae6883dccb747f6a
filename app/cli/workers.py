"""threadlift worker, and the worker that `serve` keeps beside it."""

import logging.config
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

from typer import Option

RESTART_SECONDS = 3


def worker(with_parent: Annotated[bool, Option(hidden=True)] = False) -> None:
    """Run jobs: relearning, evaluations, simulations and repairs. Start more on any machine that reaches Postgres."""
    if hasattr(os, "nice"):
        os.nice(4)  # Requests come first, but by little: they may be waiting for our lock.
    if with_parent:
        threading.Thread(target=_stop_with_parent, daemon=True).start()

    from app.jobs.worker import run_worker
    from app.service.logs import log_config
    from app.settings import load_settings

    settings = load_settings()
    logging.config.dictConfig(log_config(settings.log_level))
    with suppress(KeyboardInterrupt, SystemExit):
        run_worker(settings)
    # Without waiting for the jobs' threads, which another worker will take over.
    os._exit(0)


@contextmanager
def supervised_worker() -> Iterator[None]:
    """A worker process that is restarted if it dies, and that ends with this one."""
    stopping = threading.Event()
    # The worker reads this pipe, which closes even if we are killed.
    theirs, ours = os.pipe()

    def supervise() -> None:
        while True:
            subprocess.call([sys.executable, "-P", "-m", "app.cli", "worker", "--with-parent"], stdin=theirs)
            if stopping.wait(RESTART_SECONDS):
                return

    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        os.close(ours)
        supervisor.join(10)


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
