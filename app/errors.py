"""The error that is meant for people."""


class UserError(Exception):
    """A failure that the user can mend. Its message names the cause and the remedy."""


class MissingError(UserError):
    """What was named does not exist."""


class BusyError(UserError):
    """It may work later."""


class ConflictError(UserError):
    """Something else must end first."""


class CancelledError(UserError):
    """Stops work that is no longer wanted."""
