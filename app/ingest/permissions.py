"""Discourse's permissions, which both its database and its API give."""

from collections.abc import Iterable

from app.store.mirror import EVERYONE, Readers

MAY_REPLY = (1, 2)


def discourse_readers(read_restricted: bool, granted: Iterable[tuple[str, int]]) -> Readers:
    """Those who may reply in a category, from each group's kind of permission. Others could join nothing there."""
    kinds = dict(granted)
    groups = frozenset(group for group, kind in kinds.items() if kind in MAY_REPLY)
    # Sites translate the name of `everyone`. It is one of the groups of any category that is not restricted.
    if not read_restricted and ("everyone" in groups or len(groups) == len(kinds)):
        return EVERYONE
    return Readers(False, groups - {"everyone"})
