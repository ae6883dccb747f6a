"""The forum as it is now, who may see what, and the rankers."""
