"""The one exception for mistakes that a user can mend."""


class PixlmError(Exception):
    """Names the cause and the remedy. The command line prints it with no traceback."""
