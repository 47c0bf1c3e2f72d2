"""The one exception that the command turns into exit status 2."""


class InputError(Exception):
    """Something the user can put right. The message is one line that names it."""
