"""Answers the C++ worker's requests. harness/worker/plugins has the other end."""

import functools
import gc
import importlib
import itertools
import platform
import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import _peers
from .._backend import Backend, FunctionBackend, UnsupportedError
from .._problem import Operand, Problem
from .._recycling import recycle
from . import dlpack, memory, new_ops
from .execution import EndToEnd, Execution
from .failures import RefusalError, headline
from .gpu import TorchGpu
from .plugins import Declarations, digests_of_neighbours, import_plugin

Json = Mapping[str, Any]

#: As in harness/worker/plugins/interpreter.h.
_SYNCHRONIZE, _START_CLOCK, _STOP_CLOCK = 0, -1, -2
_STEPS_OF_AN_EXECUTION = {
    *("plan", "forget", "measure", "inputs", "outputs", "run_watched", "late_work", "begin_turn"),
    "free_gpu_blocks",
}
_NOT_FINITE = ("inf", "-inf", "nan")


class Requests:
    def __init__(
        self, plugins: Sequence[str], load: Callable[[str], Declarations] = import_plugin
    ) -> None:
        """Imports the plug-ins. A failure is kept until that plug-in is described."""
        self._declared: dict[str, Declarations | RefusalError] = {}
        for file in plugins:
            try:
                self._declared[file] = (
                    _prepare_peers(file) if file in _peers.WORKERS else load(file)
                )
            except RefusalError as refusal:
                self._declared[file] = refusal
        loaded = [each for each in self._declared.values() if isinstance(each, Declarations)]
        self._ops = {op.name: op for each in loaded for op in each.ops}
        self._classes: dict[str, list[type[Backend]]] = {}
        for kind in (kind for each in loaded for kind in each.backends):
            self._classes.setdefault(kind.name, []).append(kind)
        self._users_backends = set(self._classes)
        self._executions: dict[int, Execution] = {}
        self._numbers = itertools.count(_SYNCHRONIZE + 1)
        #: What each number stands for, where a request in JSON would take too long.
        self.timed: dict[int, Callable[[], None]] = {
            _SYNCHRONIZE: lambda: self._gpu.synchronize(),
            _START_CLOCK: lambda: self._gpu.start_clock(),
            _STOP_CLOCK: lambda: self._gpu.stop_clock(),
        }

    @functools.cached_property
    def _gpu(self) -> TorchGpu:
        return TorchGpu()

    def answer(self, request: Json) -> object:
        verb = request["do"]
        if verb in _STEPS_OF_AN_EXECUTION:
            return getattr(self._executions[request["instance"]], verb)()
        return getattr(self, "_on_" + verb.replace(" ", "_"))(request)

    def _on_describe(self, request: Json) -> Json:
        declared = self._declared[request["plugin"]]
        if isinstance(declared, RefusalError):
            raise declared
        if request["plugin"] in _peers.WORKERS:
            peers = [
                {"name": name, "summary": peer.summary, "layout": peer.layout}
                for name, peer in _peers.installed(request["plugin"]).items()
            ]
            return {"backends": peers, "ops": []}
        backends = [
            {
                "name": name,
                "summary": next((kind.summary for kind in self._classes[name] if kind.summary), ""),
                "layout": statistics.mode(
                    kind.layout for kind in self._classes[name] for _ in kind.ops
                ),
                "ops": [op for kind in self._classes[name] for op in kind.ops],
                "op_options": [each for kind in self._classes[name] for each in kind.op_options],
            }
            for name in dict.fromkeys(kind.name for kind in declared.backends)
        ]
        return {"backends": backends, "ops": [new_ops.describe(op) for op in declared.ops]}

    def _on_versions(self, request: Json) -> Json:
        versions = {"python": platform.python_version()}
        if _peers.WORKERS & self._declared.keys():
            for name in request["backends"]:
                self._classes_named(name)
            return versions | _peers.versions(request["backends"])
        used = [name for name in ("numpy", "torch", "triton") if name in sys.modules]
        versions |= {name: str(sys.modules[name].__version__) for name in used}
        for file in self._declared:
            versions |= digests_of_neighbours(file)
        return versions

    def _classes_named(self, name: str) -> list[type[Backend]]:
        if name not in self._classes:
            try:
                self._classes[name] = _peers.backends([name])
            except (ImportError, OSError) as error:
                raise RefusalError(f"{name} cannot be loaded: {headline(error)}") from error
        return self._classes[name]

    def _class_for(self, request: Json) -> type[Backend] | None:
        name, problem = request["backend"], request["problem"]
        # A peer knows only the built-in op, whose name a plug-in's op may have taken.
        if problem["op"] in self._ops and name not in self._users_backends:
            return None
        kinds = [kind for kind in self._classes_named(name) if problem["op"] in kind.ops]
        return max(kinds, key=lambda kind: problem["pass"] in kind.passes, default=None)

    def _params(self, op: str, given: Json) -> dict[str, Any]:
        params = {name: _param(value) for name, value in given.items()}
        return new_ops.typed_params(self._ops[op], params) if op in self._ops else params

    def _problem(self, kind: type[Backend], request: Json) -> Problem:
        given = request["problem"]
        hidden = [name for name in request["op_options"] if not kind._has_option(name)]
        params = {name: value for name, value in given["params"].items() if name not in hidden}
        lists = list(map(tuple, given["length_lists"]))
        return Problem(
            op=given["op"],
            pass_=given["pass"],
            dtype=given["dtype"],
            device=given["device"],
            threads=given["threads"],
            buckets=given["buckets"],
            params=self._params(given["op"], params),
            inputs={each["name"]: _operand(each, lists) for each in given["inputs"]},
            outputs={each["name"]: _operand(each, lists) for each in given["outputs"]},
            constants=frozenset(given["constants"]),
        )

    def _on_why_unsupported(self, request: Json) -> str | None:
        kind = self._class_for(request)
        if kind is None:
            return f"{request['backend']} has no {request['problem']['op']}"
        problem = self._problem(kind, request)
        reason = (
            _why_not_declared(kind, problem)
            or _why_not_with_options(kind, request)
            or kind.why_unsupported(problem)
        )
        return str(reason) if reason else None

    def _on_pads(self, request: Json) -> bool:
        kind = self._class_for(request)
        return kind is not None and kind.layout == "padded"

    def _on_start(self, request: Json) -> int:
        kind = self._class_for(request)
        assert kind is not None
        if request["from_lists"] and kind._why_not_end_to_end:
            raise UnsupportedError(kind._why_not_end_to_end)
        recycle(request.get("recycled", False))
        number = next(self._numbers)
        self._executions[number] = execution = (EndToEnd if request["from_lists"] else Execution)(
            kind,
            self._problem(kind, request),
            measured=request["measured"],
            audited=request["measured"] and request["backend"] in self._users_backends,
            poison_padding=request["poison_padding"],
        )
        self.timed[number] = execution.run
        return number

    def _on_load(self, request: Json) -> None:
        self._executions[request["instance"]].load(request["inputs"])

    def _on_close(self, request: Json) -> None:
        self._executions.pop(request["instance"], None)
        del self.timed[request["instance"]]

    def _on_warm_frameworks(self, request: Json) -> None:
        for worker in (_peers.WORKERS - {_peers.IN_TORCH}) & self._declared.keys():
            for engine in _peers.backends(_peers.installed(worker)):
                engine._warm_up(request["threads"])
        memory.warm_frameworks(request["threads"], request["device"])

    def _on_settle(self, request: Json) -> int:
        gc.collect()
        return len(sys.modules)

    def _on_count(self, request: Json) -> float:
        op = self._ops[request["op"]]
        return new_ops.count(op, request["what"], request["rows"], request["sizes"])

    def _on_reference(self, request: Json) -> object:
        params = self._params(request["op"], request["params"])
        op = self._ops[request["op"]]
        return new_ops.reference(op, request, params)

    def _on_gpu(self, request: Json) -> object:
        tensors = [dlpack.borrow("torch", addresses) for addresses in request.get("loans", ())]
        return getattr(self._gpu, request["call"])(*tensors, *request.get("numbers", ()))

    def _on_plan_copies(self, request: Json) -> int:
        pairs = [[dlpack.borrow("torch", each) for each in pair] for pair in request["loans"]]
        number = next(self._numbers)
        self.timed[number] = self._gpu.plan_copies(pairs)
        return number

    def _on_release(self, request: Json) -> None:
        self._gpu.release(request["instance"])


def _prepare_peers(worker: str) -> Declarations:
    """The peers' own modules wait until they are asked for."""
    if worker != _peers.IN_TORCH:
        importlib.import_module(".engines.threads", _peers.__name__).keep_openmp_out_of_the_way()
        return Declarations()
    try:
        if _peers.installed():
            importlib.import_module("torch")
    except Exception as error:
        raise RefusalError(f"{sys.executable} cannot import torch: {headline(error)}") from error
    return Declarations()


def _param(value: Any) -> Any:
    if isinstance(value, list):
        return [_param(each) for each in value]
    return float(value) if value in _NOT_FINITE else value


def _operand(given: Json, length_lists: Sequence[tuple[int, ...]]) -> Operand:
    sides = given.get("grid_sides")
    return Operand(
        given["name"],
        given["dtype"],
        tuple(given["shape"]),
        length_lists[given["lengths"]] if "lengths" in given else None,
        None if sides is None else tuple(zip(*sides, strict=True)),
        tuple(given["indices"]) if "indices" in given else None,
    )


def _why_not_declared(kind: type[Backend], problem: Problem) -> str | None:
    if problem.pass_ not in kind.passes:
        return f"{kind.name} has no {problem.pass_} pass of {problem.op}"
    if problem.dtype not in kind.dtypes:
        return f"{kind.name} does not take {problem.dtype}"
    if problem.device not in kind.devices:
        return f"{kind.name} does not run on {problem.device}"
    if kind.framework != "numpy":
        return None
    operands = (*problem.inputs.values(), *problem.outputs.values())
    if not kind._takes_bits and any(each.dtype == "bf16" for each in operands):
        return "NumPy has no bf16"
    return None if problem.device == "cpu" else "NumPy runs only on the cpu"


def _why_not_with_options(kind: type[Backend], request: Json) -> str | None:
    problem = request["problem"]
    for name in request["op_options_used"]:
        if not kind._has_option(name):
            can_name = issubclass(kind, FunctionBackend) and name in problem["params"]
            remedy = f"take a parameter {name}" if can_name else f'give it op_options=["{name}"]'
            return (
                f"{kind.name} does not declare the option {name} of {problem['op']}; "
                f"if it has it, {remedy}"
            )
    return None
