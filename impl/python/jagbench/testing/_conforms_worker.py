"""Does a worker's job in the caller's process, and leaves that process as it was."""

import contextlib
import ctypes
import functools
import gc
import selectors
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .._frameworks import framework_named
from .._package import explain_loading
from .._recycling import recycle
from .._worker import host
from .._worker.failures import failure
from .._worker.gpu import TorchGpu
from .._worker.plugins import Declarations
from .._worker.precision import forbid_default_shortcuts
from .._worker.requests import Json, Requests

#: The library has one pair of callbacks, so checks take turns.
_TURN = threading.RLock()
_is_serving = False
#: How that request starts. The rest may be a long list of lengths, which is slow to parse.
_LOAD_CASE = b'{"do":"load case"'
#: These make objects for each item, which would set off full collections of a large heap.
_PER_ITEM = ("why unsupported", "start", "load", "inputs", "outputs")


@functools.cache
def _process_gpu() -> TorchGpu:
    """It owns memory that a function may still hold after its check."""
    return TorchGpu()


class _IdleRequests(Requests):
    """Between checks."""

    @functools.cached_property
    def _gpu(self) -> TorchGpu:
        return _process_gpu()


class _CallersRequests(Requests):
    """Arranges to undo each setting that an execution makes."""

    def __init__(
        self,
        plugins: dict[str, Declarations],
        undo: contextlib.ExitStack,
        interruption: Callable[[], BaseException | None],
    ) -> None:
        super().__init__(list(plugins), plugins.__getitem__)
        self._undo, self._interruption = undo, interruption
        self._saved: set[str] = set()

    @functools.cached_property
    def _gpu(self) -> TorchGpu:
        if (torch := sys.modules.get("torch")) and torch.cuda.is_available():
            # As TorchGpu does, but only when it is made.
            self._undo.callback(forbid_default_shortcuts(torch))
        return _process_gpu()

    def answer(self, request: Json) -> object:
        # An interrupted call may have looked like a success, and a case can have many more.
        if (interruption := self._interruption()) and request["do"] != "close":
            raise interruption
        pauses = request["do"] in _PER_ITEM and gc.isenabled()
        try:
            if pauses:
                gc.disable()
            return super().answer(request)
        finally:
            if pauses:
                gc.enable()

    def _on_start(self, request: Json) -> int:
        self._adapt_frameworks()
        return super()._on_start(request)

    def _on_versions(self, request: Json) -> Json:
        return {}

    def _adapt_frameworks(self) -> None:
        # The function itself may be the first to import a framework.
        unsaved = ({"numpy", "torch", "torch._dynamo"} - self._saved) & sys.modules.keys()
        self._saved |= unsaved
        if "numpy" in unsaved:
            numpy = sys.modules["numpy"]
            self._undo.callback(numpy.seterr, **numpy.geterr())
        if "torch" in unsaved:
            torch = sys.modules["torch"]
            self._undo.callback(torch.set_grad_enabled, torch.is_grad_enabled())
            self._undo.callback(torch.set_num_threads, torch.get_num_threads())
            self._stop_idle_threads_spinning()
        if "torch._dynamo" in unsaved:
            # Past these limits a compiled function runs eagerly, and would pass unchecked.
            limits = ("cache_size_limit", "accumulated_cache_size_limit")
            config = sys.modules["torch._dynamo"].config
            self._undo.enter_context(config.patch(dict.fromkeys(limits, sys.maxsize)))

    def _stop_idle_threads_spinning(self) -> None:
        """They would take the oracles' cores: LLVM's and Intel's OpenMP spin for 200 ms.

        GNU's has no such setting, and spins only briefly.
        """
        process = ctypes.CDLL(None)
        if hasattr(process, "kmp_set_blocktime"):
            self._undo.callback(process.kmp_set_blocktime, process.kmp_get_blocktime())
            process.kmp_set_blocktime(0)


class _Connection:
    """What would be one worker process."""

    def __init__(self, library: ctypes.CDLL, descriptor: int) -> None:
        self._library = library
        self.socket = socket.socket(fileno=descriptor)
        self.socket.set_inheritable(False)
        self.socket.setblocking(True)
        self.lines = self.socket.makefile("rb")
        #: After an interruption, another thread may still be answering when this is closed.
        self._lock = threading.Lock()
        self._handle = library.jagbench_open()

    def respond(self, line: bytes) -> None:
        # If the supervisor has gone, its exit status says why.
        with self._lock, contextlib.suppress(ConnectionError):
            if self._handle is not None:
                reply = self._library.jagbench_respond(self._handle, line)
                self.socket.sendall(reply + b"\n", socket.MSG_NOSIGNAL)

    def close(self) -> None:
        with self._lock:
            handle, self._handle = self._handle, None
        self._library.jagbench_close(handle)
        self.lines.close()
        self.socket.close()


class InProcessWorker:
    """The user's code runs on the calling thread, where its modes and breakpoints work."""

    def __init__(self, library: Path, plugin: str, declared: Declarations) -> None:
        # First, for the reason in `host.serve`.
        for kind in declared.backends:
            framework_named(kind.framework)
        try:
            self._library = host.load(str(library))
        except OSError as error:
            raise ImportError(explain_loading(str(error))) from error
        self._plugin, self._declared = plugin, declared
        #: Only the last is kept, since a traceback holds its call's arrays.
        self._raised: tuple[str, Exception] | None = None
        #: What must end the check, such as KeyboardInterrupt or pytest's timeout.
        self._interruption: BaseException | None = None

    def exception_in(self, reason: str) -> Exception | None:
        """The one that a failure's reason quotes, if it was the last."""
        return self._raised[1] if self._raised and reason.endswith(self._raised[0]) else None

    def serve(self, supervisor: socket.socket) -> None:
        """Answers each connection that the supervisor sends, until it has exited."""
        __tracebackhide__ = True
        global _is_serving
        with _TURN, contextlib.ExitStack() as undo:
            if _is_serving:
                raise RuntimeError("assert_conforms cannot be called by the function it checks")
            _is_serving = True
            try:
                # An array that the function has kept may call back whenever it is freed.
                undo.callback(host.connect, self._library, _IdleRequests([]))
                undo.callback(recycle, False)
                undo.enter_context(self._catching_interruptions())
                requests = _CallersRequests(
                    {self._plugin: self._declared}, undo, lambda: self._interruption
                )
                host.connect(self._library, requests, self._note)
                self._answer_all(supervisor)
            finally:
                _is_serving = False

    def _answer_all(self, supervisor: socket.socket) -> None:
        __tracebackhide__ = True
        connections: list[_Connection] = []
        with selectors.DefaultSelector() as ready, ThreadPoolExecutor() as oracles:
            ready.register(supervisor, selectors.EVENT_READ)
            try:
                while self._interruption is None:
                    connection = ready.select()[0][0].data
                    if connection is None:
                        descriptors = socket.recv_fds(supervisor, 1, 1)[1]
                        if not descriptors:
                            return
                        connections.append(opened := _Connection(self._library, descriptors[0]))
                        ready.register(opened.socket, selectors.EVENT_READ, opened)
                    elif not self._answer(connection, oracles.submit):
                        ready.unregister(connection.socket)
                        connections.remove(connection)
                        connection.close()
                raise self._interruption
            finally:
                for connection in connections:
                    connection.close()

    def _answer(self, connection: _Connection, submit: Callable[..., object]) -> bool:
        """False once the supervisor has hung up."""
        try:
            line = connection.lines.readline()
        except ConnectionError:
            return False
        if not line:
            return False
        # A built-in op's oracle calls no Python, so it can work while the function does.
        if not self._declared.ops and line.startswith(_LOAD_CASE):
            submit(connection.respond, line)
        else:
            connection.respond(line)
        return True

    def _note(self, error: BaseException) -> dict[str, str]:
        report = failure(error)
        if not isinstance(error, Exception | SystemExit):
            self._interruption = self._interruption or error
        elif isinstance(error, Exception) and report["raised"] == "error":
            self._raised = report["text"], error
        return report

    @contextlib.contextmanager
    def _catching_interruptions(self) -> Iterator[None]:
        """A signal that arrives in C++ is raised as the next callback starts, before its `try`.

        ctypes would print it and go on.
        """
        previous = sys.unraisablehook

        def hook(unraisable: Any) -> None:
            trace = unraisable.exc_traceback
            if trace is not None and trace.tb_frame.f_globals is vars(host):
                self._interruption = self._interruption or unraisable.exc_value
            else:
                previous(unraisable)

        sys.unraisablehook = hook
        try:
            yield
        finally:
            sys.unraisablehook = previous
