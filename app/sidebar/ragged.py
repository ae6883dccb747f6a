"""Many short lists in one array, so that compiled loops can read them and posts can extend them."""

from typing import Any, NamedTuple

import numpy as np

from app.arrays import Ints, Keys, Records, grown, long_kernel

SPAN = np.dtype([("start", np.int64), ("length", np.int32), ("room", np.int32)])


class Ragged(NamedTuple):
    """Row r is `items[start : start + length]` for `spans[r]`."""

    spans: Records
    items: Records


class RaggedLists:
    def __init__(self, item: np.dtype[Any]) -> None:
        self.view = Ragged(np.zeros(1, SPAN), np.zeros(0, item))
        self._used = 0

    def extend_to(self, rows: int) -> None:
        self.view = self.view._replace(spans=grown(self.view.spans, rows))

    def reserve(self, rows: Keys) -> None:
        """Make room for one more item in a row for each time that `rows` names it."""
        distinct, counts = np.unique(rows, return_counts=True)
        spans = self.view.spans[distinct]
        needed = spans["length"] + counts
        full = needed > spans["room"]
        room = np.maximum(needed, 2 * spans["room"])[full]
        start, self._used = self._used, self._used + int(room.sum())
        if self._used > len(self.view.items):
            # Spare room costs nothing until it is written, and saves copying a loaded forum for its first new post.
            self.view = self.view._replace(items=grown(self.view.items, 2 * self._used))
        _move(self.view, distinct[full], room, start)


@long_kernel
def _move(lists: Ragged, rows: Keys, room: Ints, start: int) -> None:
    for index in range(len(rows)):
        span = lists.spans[rows[index]]
        for offset in range(span.length):
            lists.items[start + offset] = lists.items[span.start + offset]
        span.start, span.room = start, room[index]
        start += room[index]
