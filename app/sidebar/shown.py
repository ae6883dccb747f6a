"""What members were shown lately, so that a thread which they keep ignoring can fade."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats, Ints, Keys, grown, kernel

SIDEBARS_KEPT = 200_000
SIDEBARS_PER_MEMBER = 20
THREADS_KEPT = 10
"""Of each sidebar."""
FREE_SHOWINGS = 3
FADE = 0.6


class ShownLog(NamedTuple):
    """The site's latest sidebars in a ring, by their number. Each links to its member's previous one."""

    threads: NDArray[np.int32]
    previous: Ints
    latest: Ints
    """By member."""
    newest: int


class Shown(NamedTuple):
    """Sidebars in order of their number, each with its threads filled up with zeros."""

    numbers: Ints
    members: Ints
    threads: NDArray[np.int32]


def new_log() -> ShownLog:
    threads = np.zeros((SIDEBARS_KEPT, THREADS_KEPT), np.int32)
    return ShownLog(threads, np.zeros(SIDEBARS_KEPT, np.int64), np.zeros(1, np.int64), 0)


def extend_log(log: ShownLog, shown: Shown) -> ShownLog:
    numbers, members, threads = shown
    log = log._replace(latest=grown(log.latest, members.max() + 1), newest=int(numbers[-1]))
    _link(log, numbers, members)
    log.threads[numbers % SIDEBARS_KEPT] = threads
    return log


@kernel
def fade(log: ShownLog, member: int, opened: Keys, threads: Keys, chances: Floats) -> None:
    """Lower the chance of each thread that was shown often, unless the member has opened it."""
    showings = np.zeros(len(threads), np.int32)
    number = log.latest[member] if member < len(log.latest) else 0
    for _ in range(SIDEBARS_PER_MEMBER):
        if number <= max(log.newest - SIDEBARS_KEPT, 0):
            break
        for key in log.threads[number % SIDEBARS_KEPT]:
            for index in range(len(threads) if key else 0):
                showings[index] += threads[index] == key
        number = log.previous[number % SIDEBARS_KEPT]
    for index in range(len(threads)):
        if showings[index] > FREE_SHOWINGS and threads[index] not in opened:
            chances[index] *= FADE ** (showings[index] - FREE_SHOWINGS)


@kernel
def _link(log: ShownLog, numbers: Ints, members: Ints) -> None:
    for index, number in enumerate(numbers):
        log.previous[number % SIDEBARS_KEPT] = log.latest[members[index]]
        log.latest[members[index]] = number
