"""What a key may do."""

from enum import StrEnum


class Role(StrEnum):
    ADMIN = "admin"
    FORUM = "forum"
    ADVERTISER = "advertiser"
