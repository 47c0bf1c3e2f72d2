"""Answers the harness: one line of JSON for each that it sends.

| Request | With | Reply |
|---|---|---|
| hello | | |
| load model | model, device, dtype, pass, threads, seed | refusal, and what `loading.load` gives |
| check way | way, lengths | status (ok, wrong, unsupported or skipped), reason |
| time way | way, lengths, seconds, read_memory | status, reason, samples_ns, peak_bytes |
| confirm way | way, lengths | status, reason, peak_bytes |
| way code | way | imports, code |
| find leaks | way | verdict, through, difference, reason |
"""

import gc
import json
import os
import signal
import sys
import warnings
from collections.abc import Callable
from typing import Any

from .._backend import UnsupportedError
from .._worker.failures import RefusalError, is_out_of_memory
from .loading import load
from .model import Priors, Request
from .timing import Timer, Timing

_SOCKET = 3
_LONGEST_REASON = 600
_WARM_UP_ITEMS = 2
_NO_FACTS: dict[str, Any] = {
    **dict.fromkeys(("max_length", "tokenizer", "gpu_free_bytes")),
    **dict.fromkeys(("weight_bytes", *Priors._fields), 0),
    "versions": {},
    "ways": [],
    "packings": [],
}

Reply = dict[str, Any]


class Session:
    def answer(self, request: dict[str, Any]) -> Reply:
        verb: Callable[[Any], Reply] = getattr(self, "_" + request["do"].replace(" ", "_"))
        return verb(request.get("with"))

    def _hello(self, _given: object) -> Reply:
        return {}

    def _load_model(self, given: dict[str, Any]) -> Reply:
        train, seed = given["pass"] == "train", given["seed"] % 2**62
        request = Request(
            given["model"], given["device"], given["dtype"], train, given["threads"], seed
        )
        try:
            self._model, facts = load(request)
        except RefusalError as error:
            return _NO_FACTS | {"refusal": _one_line(str(error))}
        from .checking import Checker  # It needs NumPy, which must wait for the count of threads.

        self._checker, self._timer = Checker(self._model), Timer(self._model)
        # Later collections then pass over the frameworks' million objects.
        gc.freeze()
        return facts | {"refusal": None}

    def _check_way(self, given: dict[str, Any]) -> Reply:
        way, lengths = given["way"], given["lengths"]

        def check() -> None:
            self._checker.check(way, lengths)
            # The check had dropout off, and other kernels may run with it on.
            if self._model.request.train:
                self._timer.time(way, sorted(lengths)[:_WARM_UP_ITEMS], 0, read_memory=False)

        return self._attempt(way, lengths, check, if_it_raises="wrong")

    def _time_way(self, given: dict[str, Any]) -> Reply:
        way, lengths, timing = given["way"], given["lengths"], Timing([], None)

        def time() -> None:
            nonlocal timing
            timing = self._timer.time(way, lengths, given["seconds"], given["read_memory"])

        return self._attempt(way, lengths, time, if_it_raises="crashed") | timing._asdict()

    def _confirm_way(self, given: dict[str, Any]) -> Reply:
        way, lengths, reply = given["way"], given["lengths"], {}

        def confirm() -> None:
            self._checker.check_some_items(way, lengths)
            reply["peak_bytes"] = self._timer.peak_bytes(way, lengths)

        return self._attempt(way, lengths, confirm, if_it_raises="crashed") | reply

    def _find_leaks(self, given: dict[str, Any]) -> Reply:
        way, reply = given["way"], dict[str, Any](through=None, difference=None)

        def find() -> None:
            reply["difference"] = self._checker.largest_difference(way)
            if leak := self._checker.find_leak(way):
                reply.update(verdict="leaks", through=leak.through, reason=str(leak))

        outcome = self._attempt(way, [], find, if_it_raises="crashed")
        verdict = "isolated" if outcome["status"] == "ok" else outcome["status"]
        return {"verdict": verdict, "reason": outcome["reason"]} | reply

    def _way_code(self, given: dict[str, Any]) -> Reply:
        return self._model.ways[given["way"]].source._asdict()

    def _attempt(
        self, way: str, lengths: list[int], work: Callable[[], None], if_it_raises: str
    ) -> Reply:
        """`if_it_raises` is the status of a user's own function that does."""
        from .checking import UncheckableError, WrongError

        model, longest = self._model, max(lengths, default=0)
        try:
            if way in model.ways and (reason := model.ways[way].unsupported):
                raise UnsupportedError(reason)
            if model.max_length and longest > model.max_length:
                limit = f"the model's limit of {model.max_length}"
                raise UnsupportedError(f"an item of length {longest} is over {limit}")
            work()
            return {"status": "ok", "reason": ""}
        except WrongError as error:
            status, reason = "wrong", str(error)
        except (UnsupportedError, UncheckableError) as error:
            status, reason = "unsupported", str(error)
        except (Exception, SystemExit) as error:
            status, reason = if_it_raises if model.is_users else "unsupported", model.explain(error)
            if is_out_of_memory(error):
                status, reason = "skipped", "out of memory"
        # Only now is the traceback gone, which held the batch's tensors.
        gc.collect()
        if model.request.device == "cuda":
            sys.modules["torch"].cuda.empty_cache()
        return {"status": status, "reason": _one_line(reason)}


def _one_line(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return " ".join(text.splitlines())[:_LONGEST_REASON].encode(errors="replace").decode()


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    warnings.simplefilter("ignore")
    os.set_inheritable(_SOCKET, False)
    # Standard output belongs to the harness, and a user's file may print.
    os.dup2(2, 1)
    session = Session()
    with os.fdopen(_SOCKET, "rb") as requests, os.fdopen(os.dup(_SOCKET), "wb") as replies:
        for line in requests:
            replies.write(json.dumps(session.answer(json.loads(line))).encode() + b"\n")
            replies.flush()
