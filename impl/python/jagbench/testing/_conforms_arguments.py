"""Turns the arguments of `assert_conforms` into what a plug-in would declare, or refuses them."""

import dataclasses
import inspect
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._backend import DECLARED, Backend, function_backend
from .._new_op import NewOp
from .._problem import Problem
from .._wording import kind_of

Kernel = Callable[..., Any] | Mapping[str, Callable[..., Any]]
KnownFailures = Sequence[str | Mapping[str, Any]] | str | os.PathLike[str]
Namespace = Mapping[str, Any]

_FLOATS = ("f64", "f32", "bf16", "f16")


@dataclass(frozen=True)
class Check:
    """One run of `jagbench check`."""

    #: What messages call the function.
    label: str
    op: str
    new_op: NewOp | None
    #: They share a name, and no two share a pass.
    backends: Sequence[type[Backend]]
    #: Empty stands for whichever the op and the framework have.
    dtypes: Sequence[str]
    passes: Sequence[str]
    devices: Sequence[str]
    params: Mapping[str, Any] | None = None
    accuracy: str = "ordinary"
    seed: int = 0
    threads: int | None = None
    known_failures: KnownFailures | None = None
    case: Mapping[str, Any] | str | os.PathLike[str] | None = None
    save: str | os.PathLike[str] | None = None

    @property
    def uses_numpy(self) -> bool:
        return any(kind.framework == "numpy" for kind in self.backends)

    def parts(self) -> dict[tuple[str, str], "Check"]:
        """By dtype and pass."""
        floats = [dtype for dtype in _FLOATS if dtype != "bf16" or not self.uses_numpy]
        return {
            (dtype, pass_): dataclasses.replace(self, dtypes=[dtype], passes=[pass_])
            for dtype in self.dtypes or floats
            for pass_ in self.passes
        }


def check_of(function: Kernel, op: object, caller: Namespace, **arguments: Any) -> Check:
    """`caller` holds the globals of the module that asks."""
    __tracebackhide__ = True
    attributes = {
        name: value
        for name in ("name", "framework", "layout", "dtypes", "passes", "devices", "op_options")
        if (value := arguments.pop(name, None)) is not None
    }
    _require_types(arguments)
    max_size = arguments.pop("max_size", None)
    functions = dict(function) if isinstance(function, Mapping) else {None: function}
    if not functions:
        raise ValueError('function is an empty dict; give one such as {"forward": my_kernel}')
    for each in functions.values():
        _require_callable(each)
    first = next(iter(functions.values()))
    op_name, new_op = _op_of(op, first, caller)

    backends: list[type[Backend]] = []
    for pass_, each in functions.items():
        own: dict[str, Any] = {"ops": (op_name,)}
        own |= {"passes": [pass_]} if pass_ is not None else {}
        own |= {"name": backends[0].name} if backends else {}
        base = _declaration_of(each, op_name, caller) or function_backend(each, name="function")
        if max_size is not None:
            own["why_unsupported"] = _declining_above(max_size, base)
        backends.append(_valid(type(base.__name__, (base,), attributes | own)))
    passes = [pass_ for kind in backends for pass_ in kind.passes]
    if missing := [each for each in attributes.get("passes", ()) if each not in passes]:
        raise ValueError(f"passes has {missing[0]!r}, so function needs that key too")
    kind = backends[0]
    return Check(
        getattr(first, "__name__", type(first).__name__),
        op_name,
        new_op,
        backends,
        dtypes=() if kind.dtypes is Backend.dtypes else list(dict.fromkeys(kind.dtypes)),
        passes=list(dict.fromkeys(attributes.get("passes", passes))),
        devices=list(kind.devices),
        **arguments,
    )


def _require_types(arguments: Mapping[str, Any]) -> None:
    path: Any = str | os.PathLike
    wanted: dict[str, tuple[Any, str]] = {
        "params": (Mapping | None, 'a dict, such as {"eps": 1e-6}'),
        "accuracy": (str, '"ordinary" or "tight"'),
        "seed": (int, "a whole number"),
        "threads": (int | None, "a whole number"),
        "max_size": (int | None, "a whole number"),
        "known_failures": (list | tuple | path | None, "a list of case names, or a file's path"),
        "case": (Mapping | path | None, "a case as a dict, or a case file's path"),
        "save": (path | None, "a folder's path"),
    }
    for name, value in arguments.items():
        if name not in wanted:
            raise TypeError(f"there is no argument {name!r}; give those of assert_conforms")
        types, description = wanted[name]
        if not isinstance(value, types):
            raise TypeError(f"{name} must be {description}, not {value!r}")


def _require_callable(function: object) -> None:
    # Triton's kernels are indexed with a grid, and raise if they are called without one.
    if type(function).__module__.startswith("triton.") and hasattr(function, "__getitem__"):
        raise TypeError("function is a Triton kernel; give a function that launches it on a grid")
    if not callable(function):
        raise TypeError(
            f"function must be callable, not {kind_of(function)}; "
            "give the kernel itself, and not its result"
        )


def _declining_above(max_size: int, base: type[Backend]) -> Any:
    def why_unsupported(problem: Problem) -> str | None:
        for operand in problem.inputs.values():
            lengths = operand.lengths or ()
            ragged = lengths if operand.grids is None else itertools.chain(*operand.grids)
            if max(0, len(lengths), *operand.shape, *ragged) > max_size:
                return f"{operand.name} is larger than max_size, which is {max_size}"
        return base.why_unsupported(problem)

    return staticmethod(why_unsupported)


def _valid(kind: type[Backend]) -> type[Backend]:
    from .._worker.failures import RefusalError
    from .._worker.plugins import require_valid

    try:
        require_valid(kind)
    except RefusalError as refusal:
        raise ValueError(str(refusal).removeprefix(f"the backend {kind.name!r}: ")) from None
    return kind


def _declared_in(namespaces: Iterable[Namespace]) -> Iterator[Any]:
    """The latest of each module comes first, since a test may declare a name again."""
    for namespace in namespaces:
        yield from reversed(namespace.get(DECLARED, ()))


def _declared_anywhere(caller: Namespace) -> Iterator[Any]:
    # A lazy module may import others when it is asked for an attribute.
    modules = [each for each in list(sys.modules.values()) if inspect.ismodule(each)]
    return _declared_in([caller, *(object.__getattribute__(each, "__dict__") for each in modules)])


def _declaration_of(function: object, op: str | None, caller: Namespace) -> type[Backend] | None:
    if isinstance(function, type) and issubclass(function, Backend):
        return function if hasattr(function, "name") else type("_", (function,), {"name": "class"})
    found = [e for e in _declared_anywhere(caller) if getattr(e, "_function", None) is function]
    if op is None and len({kind.ops for kind in found}) > 1:
        return None
    return next((kind for kind in found if op is None or op in kind.ops), None)


def _op_of(op: object, function: object, caller: Namespace) -> tuple[str, NewOp | None]:
    if op is None:
        ops = list(getattr(_declaration_of(function, None, caller), "ops", ()))
        if len(ops) != 1:
            raise TypeError('op is missing; name what the function computes, as in op="softmax"')
        op = ops[0]
    if isinstance(op, str):
        # Not every module, or another test file's op could take the place of a built-in one.
        home = getattr(inspect.getmodule(function), "__dict__", {})
        near = (each for each in _declared_in([caller, home]) if isinstance(each, NewOp))
        return op, next((each for each in near if each.name == op), None)
    for entry in _declared_anywhere(caller):
        if isinstance(entry, NewOp) and entry.reference is op:
            return entry.name, entry
    raise TypeError(f"op must be a name, or a function that jagbench.op has decorated, not {op!r}")
