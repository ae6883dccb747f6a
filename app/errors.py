"""The error that is meant for people."""


class UserError(Exception):
    """A failure that the user can mend. Its message names the cause and the remedy."""
