"""What an exception becomes in the C++ worker."""

import traceback
from pathlib import Path

from .._backend import UnsupportedError
from .._layouts import WrongShapeError

_OUR_FOLDER = Path(__file__).resolve().parent.parent
#: In characters. A compiler's message can hold a whole program.
_LONGEST_TEXT = 8000


class RefusalError(Exception):
    """A plug-in cannot be used. The message is one line."""


def headline(error: BaseException) -> str:
    message = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _with_traceback(error: BaseException) -> str:
    """The headline, then the traceback from the first frame that is not ours."""
    frames = error.__traceback__
    while frames and frames.tb_next and _is_ours(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    lines = "".join(traceback.format_exception(type(error), error, frames))
    return f"{headline(error)}\n{lines.rstrip()}"


def _is_ours(file: str) -> bool:
    return Path(file).is_relative_to(_OUR_FOLDER)


def is_out_of_memory(error: BaseException) -> bool:
    # PyTorch has no class for it on the CPU.
    return (
        isinstance(error, MemoryError)
        or type(error).__name__ == "OutOfMemoryError"
        or (isinstance(error, RuntimeError) and "can't allocate memory" in str(error))
    )


def failure(error: BaseException) -> dict[str, str]:
    kinds = {UnsupportedError: "unsupported", WrongShapeError: "malformed", RefusalError: "input"}
    kind = next((name for known, name in kinds.items() if isinstance(error, known)), None)
    text = str(error) if kind else _with_traceback(error)
    return {
        "raised": kind or ("memory" if is_out_of_memory(error) else "error"),
        # A file's name may hold bytes that are not UTF-8.
        "text": text[:_LONGEST_TEXT].encode(errors="replace").decode(),
    }
