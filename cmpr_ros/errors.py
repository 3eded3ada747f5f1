"""The errors that users are meant to read."""


class InputError(Exception):
    """Bad or missing input. The message is one line that names the cause and the remedy."""


class NoPosesError(InputError):
    """A recording has no poses at all, which some commands can do without."""
