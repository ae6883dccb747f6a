"""A process beside each API process, for work that would hold the interpreter lock and so delay sidebars."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import TypeVar, TypeVarTuple

from app.errors import BusyError

MOST_WAITING = 16

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


class Annex:
    """It starts on first use, and does one thing at a time."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        self._waiting = 0

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        if self._waiting >= MOST_WAITING:
            raise BusyError("Many large requests are waiting. Try again shortly.")
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _settle_in)
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, function, *arguments)
        except BrokenExecutor as error:
            self._pool = None
            raise BusyError("The process that was working on this has died. Try again.") from error
        finally:
            self._waiting -= 1


def _settle_in() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then closes us.
    if hasattr(os, "nice"):
        os.nice(5)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
