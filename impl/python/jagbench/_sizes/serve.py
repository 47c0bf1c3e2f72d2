"""Answers the harness, as harness/supervisor/sizes/size_file.cpp expects."""

import json
import os
import resource
import signal
import struct
import sys
import warnings
from typing import Any, BinaryIO

from .request import Kind, RefusalError, Request

_PIPE = 3
_PACKAGES = "numpy openpyxl pillow pyarrow soundfile 'tokenizers<1'"


class _WithoutPandas:
    """Arrow imports pandas wherever it is installed, which takes longer than a small file does."""

    def find_spec(self, name: str, *_others: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _send_sizes(request: Request, pipe: BinaryIO) -> dict[str, Any]:
    from .reader import Reader

    reader = Reader(request)
    for sides in (block for block in reader.blocks() if len(block[0])):
        pipe.write(struct.pack("2q", len(sides[0]), len(sides)))
        pipe.writelines(side.astype("int64").tobytes() for side in sides)
    assert reader.choice
    (column, *others), kind, _ = reader.choice
    is_asked = request.asked or request.tokenizer or request.offsets or request.scale
    is_unnamed = column.type is float and not (column.name or others or is_asked)
    return {
        "kind": request.kinds.index(kind),
        "unnamed_column": column.number * is_unnamed,
        "of_texts": bool(request.tokenizer),
    }


def serve(settings: str, source: str, tokenizer: str) -> None:
    given = json.loads(settings)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    warnings.simplefilter("ignore")  # They are about what is harmless here, such as odd EXIF data.
    sys.meta_path.insert(0, _WithoutPandas())
    # A file that does not fit is then refused, and the kernel need not kill anything.
    free_bytes, (soft, hard) = given.pop("free_bytes"), resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (max(free_bytes, 1 << 30), hard))
    kinds = [Kind(*kind) for kind in given.pop("kinds")]
    request = Request(source, kinds, kinds[given.pop("expected")], tokenizer, **given)
    # The harness ends this process once the pipe closes, which would cut a traceback short.
    with os.fdopen(_PIPE, "wb", closefd=False) as pipe:
        try:
            reply = _send_sizes(request, pipe) | {"notes": list(dict.fromkeys(request.notes))}
        except RefusalError as error:
            reply = {"refusal": str(error)}
        except ImportError as error:
            advice = f"{sys.executable} -m pip install {_PACKAGES}"
            reply = {"refusal": f"a package that reads it is missing ({error}); run: {advice}"}
        if sys.stderr.isatty():
            sys.stderr.write(" " * 70 + "\r")  # Over any progress.
        pipe.write(bytes(16) + json.dumps(reply, ensure_ascii=False).encode(errors="replace"))
