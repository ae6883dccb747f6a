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
        """Make room, until the next call, for one more item in a row for each time that `rows` names it."""
        lists, (keys, counts) = self.view, np.unique(rows, return_counts=True)
        needed = lists.spans["length"][keys] + counts
        is_full = needed > lists.spans["room"][keys]
        moving, room = keys[is_full], _with_spare(needed[is_full])
        if self._used + room.sum() > len(lists.items):
            # Pack every row into a new array, and so win back the places that rows have left.
            lengths = lists.spans["length"].astype(np.int64)
            lengths[keys] = needed
            moving, room, self._used = np.arange(len(lengths), dtype=keys.dtype), _with_spare(lengths), 0
            self.view = lists._replace(items=np.zeros(room.sum() * 3 // 2, lists.items.dtype))
        _move(lists, moving, room, self.view.items, self._used)
        self._used += int(room.sum())


def _with_spare(lengths: Ints) -> Ints:
    return lengths + lengths // 4


@long_kernel
def _move(lists: Ragged, rows: Keys, room: Ints, items: Records, start: int) -> None:
    for index in range(len(rows)):
        span = lists.spans[rows[index]]
        for offset in range(span.length):
            items[start + offset] = lists.items[span.start + offset]
        span.start, span.room = start, room[index]
        start += room[index]
