"""The exceptions that the command turns into exit status 2."""


class InputError(Exception):
    """Something the user can put right. The message is one line that names it."""


class ProgramError(InputError):
    """The jagbench program, which reads the runs, is missing or did not work."""
