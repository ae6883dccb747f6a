"""Which arm a member is in."""

from hashlib import blake2b
from typing import NamedTuple


class Split(NamedTuple):
    key: int
    arms: dict[str, float]
    """Each algorithm's share. They add up to 1."""
    salt: str
    """Its own for each experiment, so that one experiment's arms tell nothing of the next one's."""

    def arm_of(self, user: str) -> str:
        place = int.from_bytes(blake2b(user.encode(), digest_size=8, key=self.salt.encode()).digest()) / 2**64
        for arm, share in self.arms.items():
            place -= share
            if place < 0:
                return arm
        return next(reversed(self.arms))
