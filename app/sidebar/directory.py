"""The site's ids by key, and the keys by id. Dictionaries of a million ids would take five times the memory."""

import numpy as np

from app.arrays import Ints, Keys, Records, grown, kernel

TEXT = np.dtypes.StringDType(na_object=None)


class Directory:
    def __init__(self) -> None:
        self.ids: Records = np.zeros(1, TEXT)
        self._hashes: Ints = np.zeros(1, np.int64)
        self._slots: Keys = np.zeros(2, np.int32)
        """A key is in the first free slot from its id's hash on. At least half are free."""

    def key_of(self, id_: str) -> int:
        """0 for an unknown id."""
        slots, slot = self._slots, hash(id_)
        while (key := slots.item(slot % len(slots))) and self.ids[key] != id_:
            slot += 1
        return key

    def update(self, keys: Keys, ids: list[str | None]) -> None:
        """A key's id never changes, but to None when its member is erased."""
        self.ids, self._hashes = (grown(array, keys.max(initial=0) + 1) for array in (self.ids, self._hashes))
        self.ids[keys], self._hashes[keys] = ids, np.fromiter(map(hash, ids), np.int64, len(ids))
        if len(self._slots) < 2 * len(self.ids):
            keys = np.concatenate([self._slots[self._slots > 0], keys])
            self._slots = np.zeros(2 * len(self.ids), np.int32)
        _place(self._slots, self._hashes, keys[self._hashes[keys] != hash(None)].astype(np.int32))


@kernel
def _place(slots: Keys, hashes: Ints, keys: Keys) -> None:
    for key in keys:
        slot = hashes[key] % len(slots)
        while slots[slot] and slots[slot] != key:
            slot = (slot + 1) % len(slots)
        slots[slot] = key
