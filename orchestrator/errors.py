"""The errors that reach a person or an agent as a line or two, with no traceback."""

STOPPED_SHORT = 3  # the exit status of a run that ends with no error, and with its goal not achieved


class SwarmError(Exception):
    """Something went wrong that is not the caller's doing. The message names the cause and the remedy."""

    exit_code = 1


class SetupError(SwarmError):
    """A bad call or configuration."""

    exit_code = 2


class Refusal(Exception):
    """The supervisor's "no" to a request that came through the door, worded for whoever asked."""
