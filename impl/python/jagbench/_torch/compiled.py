"""The custom ops that stand for every op in a compiled graph. Importing this registers them.

A custom op takes only tensors, numbers and strings, so a `flat.Call` travels as the arguments in
`_CALL`. Its integers may be symbolic, and so a new value of one does not compile the graph again.
"""

from collections.abc import Collection, Sequence
from typing import Any

import torch

from . import fakes, flat
from .autograd import refuse_second_derivative

_CALL = "str op, str inputs, str params, SymInt[] integers, float[] reals"


def forward(call: flat.Call, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    return list(torch.ops.jagbench.forward(tensors, *_encoded(call)))


def update(call: flat.Call, tensors: list[torch.Tensor], updated: Collection[str]) -> None:
    written: list[torch.Tensor] = []
    read: list[torch.Tensor] = []
    roles, start = "", 0
    for name, form, count in call.inputs:
        for number in range(count):
            is_written = name in updated and (form == "list" or number == 0)
            (written if is_written else read).append(tensors[start + number])
            roles += "w" if is_written else "r"
        start += count
    *fixed, reals = _encoded(call)
    # A float argument is compiled in, but a product with a tensor is not. So a learning rate that
    # follows a schedule does not compile the graph again.
    varying = [torch.ones((), dtype=torch.float64) * real for real in reals]
    torch.ops.jagbench.update(written, read, varying, roles, " ".join(updated), *fixed)


def _encoded(call: flat.Call) -> tuple[str, str, str, list[int], list[float]]:
    """A parameter becomes its name, "one" or "many", and a field for each of its values."""
    inputs = " ".join([f"{name}:{form}:{count}" for name, form, count in call.inputs])
    params = call.params if call.threads is None else {**call.params, "threads": call.threads}
    entries, integers, reals = [], [], []
    for name, given in params.items():
        is_many = isinstance(given, (list, tuple))
        fields = [name, "many" if is_many else "one"]
        for value in given if is_many else [given]:
            if isinstance(value, bool):
                fields.append("true" if value else "false")
            elif isinstance(value, (int, torch.SymInt)):
                fields.append("integer")
                integers.append(value)
            elif isinstance(value, (float, torch.SymFloat)):
                fields.append("real")
                reals.append(value)
            elif isinstance(value, str) and value.isidentifier():
                fields.append("=" + value)
            else:
                raise TypeError(f"{call.op}: {name} must be one of Python's numbers or a name")
        entries.append(" ".join(fields))
    return call.op, inputs, ",".join(entries), integers, reals


def _decoded(
    op: str, inputs: str, params: str, integers: Sequence[int], reals: Sequence[float]
) -> flat.Call:
    numbers = {"integer": iter(integers), "real": iter(reals)}

    def value_of(field: str) -> object:
        if field in numbers:
            return next(numbers[field])
        return field[1:] if field.startswith("=") else field == "true"

    given: dict[str, Any] = {}
    for entry in params.split(",") if params else ():
        name, how_many, *fields = entry.split()
        values = [value_of(field) for field in fields]
        given[name] = values if how_many == "many" else values[0]
    parts = (each.split(":") for each in inputs.split())
    threads = given.pop("threads", None)
    return flat.Call(
        op, [flat.Input(name, form, int(n)) for name, form, n in parts], given, threads
    )


def _forward(tensors: list[torch.Tensor], *call: Any) -> list[torch.Tensor]:
    # The graph was traced with contiguous results, but a pointwise op follows its input's strides.
    return [result.contiguous() for result in flat.forward(_decoded(*call), tensors)]


def _fake_forward(tensors: list[torch.Tensor], *call: Any) -> list[torch.Tensor]:
    return fakes.forward(_decoded(*call), tensors)


def _backward(
    tensors: list[torch.Tensor], grads: list[torch.Tensor], needed: list[bool], *call: Any
) -> list[torch.Tensor]:
    return [grad.contiguous() for grad in flat.backward(_decoded(*call), tensors, grads, needed)]


def _fake_backward(
    tensors: list[torch.Tensor], _grads: list[torch.Tensor], needed: list[bool], *_call: Any
) -> list[torch.Tensor]:
    each = zip(tensors, needed, strict=True)
    return [tensor.new_empty(tensor.shape) for tensor, is_needed in each if is_needed]


def _update(
    written: list[torch.Tensor],
    read: list[torch.Tensor],
    reals: list[torch.Tensor],
    roles: str,
    updated: str,
    *fixed: Any,
) -> None:
    sources = {"w": iter(written), "r": iter(read)}
    op, inputs, params, integers = fixed
    call = _decoded(op, inputs, params, integers, [real.item() for real in reals])
    flat.forward(call, [next(sources[role]) for role in roles], updated.split())


def _save(ctx: Any, inputs: tuple[Any, ...], output: list[torch.Tensor]) -> None:
    tensors, *ctx.call = inputs
    ctx.save_for_backward(*tensors)


def _differentiate(ctx: Any, grads: list[torch.Tensor]) -> tuple[Any, ...]:
    needed, *others = ctx.needs_input_grad
    found = torch.ops.jagbench.backward(list(ctx.saved_tensors), grads, needed, *ctx.call)
    # PyTorch takes an empty list of numbers for a list of tensors, and wants a list back.
    return flat.spread(found, needed), *([] if each == [] else None for each in others)


def _save_name(ctx: Any, inputs: tuple[Any, ...], output: list[torch.Tensor]) -> None:
    ctx.op = inputs[3]


def _register() -> None:
    define = torch.library.custom_op
    schema = f"(Tensor[] tensors, {_CALL}) -> Tensor[]"
    op = define("jagbench::forward", _forward, mutates_args=(), schema=schema)
    op.register_fake(_fake_forward)
    op.register_autograd(_differentiate, setup_context=_save)

    schema = f"(Tensor[] tensors, Tensor[] grads, bool[] needed, {_CALL}) -> Tensor[]"
    op = define("jagbench::backward", _backward, mutates_args=(), schema=schema)
    op.register_fake(_fake_backward)
    op.register_autograd(lambda ctx, _: refuse_second_derivative(ctx.op), setup_context=_save_name)

    schema = (
        "(Tensor(a!)[] written, Tensor[] read, Tensor[] reals, str roles, str updated, "
        "str op, str inputs, str params, SymInt[] integers) -> ()"
    )
    define("jagbench::update", _update, mutates_args=("written",), schema=schema)


_register()
