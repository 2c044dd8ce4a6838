"""The errors that end a command with a message and no traceback."""


class BadInput(Exception):
    """The user's arguments or files are at fault."""


class Unavailable(Exception):
    """A tool or target is missing. The message holds the remedy."""
