"""Both passes of an op as functions of one list of tensors, which is what PyTorch can record."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import torch

from .._extension import run
from .._prepared import constant_of
from .shapes import keeps_lengths


class Input(NamedTuple):
    name: str
    #: "dense"; "list", whose tensors are its items; or "packed", whose tensors are its values, its
    #: offsets and, if it has holes, its lengths. A batch is always ragged in dim 0.
    form: str
    tensors: int


class Call(NamedTuple):
    op: str
    inputs: Sequence[Input]
    params: dict[str, Any]
    threads: int | None


class Operand(NamedTuple):
    form: str
    tensors: list[torch.Tensor]


def operands(call: Call, tensors: Sequence[torch.Tensor]) -> dict[str, Operand]:
    found, start = {}, 0
    for name, form, count in call.inputs:
        found[name] = Operand(form, list(tensors[start : start + count]))
        start += count
    return found


def forward(
    call: Call, tensors: Sequence[torch.Tensor], updated: Collection[str] = ()
) -> list[torch.Tensor]:
    """A ragged output is its items, or values that the first input's offsets describe."""
    given = operands(call, tensors)
    lent = {name: _for_extension(operand) for name, operand in given.items()}
    constants = {
        name: constant
        for name, operand in given.items()
        if operand.form == "dense" and (constant := constant_of(operand.tensors[0])) is not None
    }
    outputs = run(
        call.op,
        lent,
        call.params,
        call.threads,
        on_tensors=True,
        updated=updated,
        constants=constants,
    )
    first = given[call.inputs[0].name]
    results: list[torch.Tensor] = []
    for output in outputs.values():
        if isinstance(output, tuple):
            results += output[:2] if first.form == "dense" else _laid_out_as(first, output)
        else:
            results += output if isinstance(output, list) else [output]
    return results


def backward(
    call: Call,
    tensors: Sequence[torch.Tensor],
    grads: Sequence[torch.Tensor],
    needed: Sequence[bool],
) -> list[torch.Tensor]:
    """`grads` are those of `forward`'s results. It gives one for each tensor that is `needed`."""
    given = operands(call, tensors)
    first = given[call.inputs[0].name]
    plain = [grad.to_dense().resolve_neg() for grad in grads]
    if not keeps_lengths(call.op, call.params):
        grad_y = Operand("dense", plain)
    else:
        grad_y = Operand(first.form, plain + first.tensors[1:] if first.form == "packed" else plain)
    lent = {name: _for_extension(each) for name, each in (given | {"grad_y": grad_y}).items()}
    outputs = run(call.op, lent, call.params, call.threads, on_tensors=True, backward=True)
    results, start = [], 0
    for name, operand in given.items():
        wanted = needed[start : start + len(operand.tensors)]
        start += len(operand.tensors)
        if any(wanted):
            # Offsets and lengths come last, and have no gradient.
            each = zip(_laid_out_as(operand, outputs[f"grad_{name}"]), wanted, strict=False)
            results += [grad for grad, is_wanted in each if is_wanted]
    return results


def spread(grads: Sequence[torch.Tensor], needed: Sequence[bool]) -> list[torch.Tensor | None]:
    """`backward`'s results, with None for each tensor that needs no gradient."""
    remaining = iter(grads)
    return [next(remaining) if is_needed else None for is_needed in needed]


def _for_extension(operand: Operand) -> object:
    if operand.form == "dense":
        return operand.tensors[0]
    return (operand.tensors, 0) if operand.form == "list" else tuple(operand.tensors)


def _laid_out_as(operand: Operand, output: Any) -> list[torch.Tensor]:
    """The extension's outputs have the first input's form, and no rows outside their items."""
    if operand.form == "dense":
        return [output]
    if operand.form == "list":
        if isinstance(output, list):
            return output
        # The results of a custom op may not share memory.
        return [item.clone() for item in output[0].split(output[1].diff().tolist())]
    values, offsets, *holes = operand.tensors
    if isinstance(output, list):
        rows = torch.cat(output) if output else values[:0].clone()
    else:
        rows = output[0]
    if rows.shape[0] == values.shape[0]:
        return [rows]
    lengths = holes[0] if holes else offsets.diff()
    skipped = offsets[:-1] - (lengths.cumsum(0) - lengths)
    places = torch.arange(rows.shape[0]) + skipped.repeat_interleave(lengths)
    return [rows.new_zeros(values.shape[0], *rows.shape[1:]).index_copy_(0, places, rows)]
