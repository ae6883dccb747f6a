"""The forum as it is now: every thread with a post in the last year, whole."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from app.arrays import Flags, Floats, Keys, Records, grown
from app.sidebar.directory import TEXT, Directory
from app.sidebar.ledger import Ledger
from app.sidebar.model import Model
from app.sidebar.shown import new_log
from app.sidebar.terms import hash_terms


class Forum(NamedTuple):
    key: int
    id: str
    public: bool
    groups: frozenset[str]


class Marks(NamedTuple):
    """The threads that a member has read or dismissed, and the time that a post must pass to bring each back."""

    threads: Keys
    until: Floats


def id_order(ids: pl.Expr) -> pl.Expr:
    """Text that sorts as ids do: numbers by their value, the rest by their characters."""
    return pl.when(ids.str.contains(r"^[0-9]+$")).then(ids.str.zfill(24)).otherwise(ids)


class ForumState:
    def __init__(self) -> None:
        self.model = Model()
        self.now = 0.0
        """Forum time, in seconds."""
        self.real_now = 0.0
        """Only for reasons, which must be true when they are read."""
        self.ledger = Ledger()
        self.shown = new_log()
        self.marks: dict[int, Marks] = {}
        self.members, self.threads = Directory(), Directory()
        self.titles: Records = np.zeros(1, TEXT)
        self.urls: Records = np.zeros(1, TEXT)
        self.opted_out: set[int] = set()
        self.next_member = 1
        """The lowest key above every member's that the state holds."""
        self.set_forums([])

    def set_forums(self, forums: Iterable[Forum]) -> None:
        self.forums = {forum.key: forum for forum in forums}
        self.forum_keys = {forum.id: key for key, forum in self.forums.items()}
        self.is_public: Flags = np.zeros(max(self.forums, default=0) + 1, np.bool_)
        self.group_forums: dict[str, list[int]] = {}
        for key, forum in self.forums.items():
            self.is_public[key] = forum.public
            for group in forum.groups:
                self.group_forums.setdefault(group, []).append(key)

    def set_members(self, members: pl.DataFrame) -> None:
        """Takes `key`, `id` (null once erased), `is_person` and `personalise`."""
        keys = members["key"].to_numpy()
        self.members.update(keys, members["id"].to_list())
        self.next_member = max(self.next_member, int(keys.max(initial=0)) + 1)
        self.opted_out.difference_update(keys.tolist())
        self.opted_out.update(keys[~members["personalise"].to_numpy()].tolist())
        self.ledger.set_members(keys, members["is_person"].to_numpy())

    def set_threads(self, threads: pl.DataFrame) -> None:
        """Takes `key`, `id`, `forum`, `title`, `url` and `is_open`."""
        keys = threads["key"].to_numpy()
        self.threads.update(keys, threads["id"].to_list())
        self.titles, self.urls = (grown(texts, keys.max(initial=0) + 1) for texts in (self.titles, self.urls))
        self.titles[keys], self.urls[keys] = threads["title"].to_list(), threads["url"].to_list()
        self.ledger.set_threads(
            keys,
            threads["forum"].to_numpy(),
            hash_terms(threads["title"]),
            threads["is_open"].to_numpy(),
            threads.select(id_order(pl.col("id")).cast(pl.Binary)).to_series().to_list(),
        )

    def set_marks(self, members: Iterable[int], marks: pl.DataFrame) -> None:
        """Give these members exactly these marks. Takes `member`, `thread` and `until`."""
        for member in members:
            self.marks.pop(member, None)
        marks = marks.sort("member")
        threads, until = marks["thread"].to_numpy().astype(np.int32), marks["until"].to_numpy().copy()
        end = 0
        for count, member in marks["member"].rle().struct.unnest().iter_rows():
            start, end = end, end + count
            self.marks[member] = Marks(threads[start:end], until[start:end])
