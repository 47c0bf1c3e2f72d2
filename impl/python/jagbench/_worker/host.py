"""Loads the C++ worker into this interpreter, and answers its calls."""

import ctypes
import json
import os
from collections.abc import Callable
from typing import Any

from .failures import failure
from .requests import Requests

_ASK = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p)
_RUN = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p)

#: The library keeps only their addresses.
_callbacks: list[Any] = []


def serve(module: str, *plugins: str) -> None:
    """Hands the process to the worker's loop."""
    # PyTorch's profiler, which counts memory, would otherwise log each start and stop.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    # The plug-ins first, so that the module finds their framework's OpenMP runtime already loaded.
    # With two in one process, every parallel region is many times slower.
    requests = Requests(plugins)
    library = load(module)
    connect(library, requests)
    library.jagbench_serve()


def load(module: str) -> ctypes.CDLL:
    """The library of harness/worker/python_host.cpp."""
    library = ctypes.CDLL(module)
    pointer, text = ctypes.c_void_p, ctypes.c_char_p
    signatures: list[tuple[Any, Any, list[Any]]] = [
        (library.jagbench_connect, None, [_ASK, _RUN]),
        (library.jagbench_reply, None, [pointer, text]),
        (library.jagbench_serve, None, []),
        (library.jagbench_open, pointer, []),
        (library.jagbench_respond, text, [pointer, text]),
        (library.jagbench_close, None, [pointer]),
    ]
    for function, result, arguments in signatures:
        function.restype, function.argtypes = result, arguments
    return library


def connect(
    library: ctypes.CDLL,
    requests: Requests,
    report: Callable[[BaseException], dict[str, str]] = failure,
) -> None:
    """From now on, `requests` answers the library's calls, and `report` describes its errors."""
    timed = requests.timed
    # With an option, json.dumps would make an encoder for each of a check's thousands of answers.
    encode = json.JSONEncoder(allow_nan=False).encode

    def ask(request: bytes, reply: int) -> None:
        try:
            answer = encode(requests.answer(json.loads(request.decode())))
        except BaseException as error:  # Even sys.exit: nothing can unwind through C++.
            answer = json.dumps(report(error))
        library.jagbench_reply(reply, answer.encode())

    def run(number: int, reply: int) -> None:
        try:
            timed[number]()
        except BaseException as error:
            library.jagbench_reply(reply, json.dumps(report(error)).encode())

    callbacks = _ASK(ask), _RUN(run)
    library.jagbench_connect(*callbacks)
    _callbacks[:] = callbacks
