"""One problem on one backend, step by step as the C++ harness drives it."""

import importlib
import math
import sys
from collections.abc import Callable, Mapping
from typing import Any

from .._backend import Backend
from .._frameworks import Array, framework_named
from .._layouts import (
    Batch,
    WrongShapeError,
    from_packed,
    packed_offsets,
    require_array,
    require_items,
    whole_array,
)
from .._problem import Problem
from . import dlpack, gpu_cache
from .memory import growth_during
from .reachable import Spans, arrays_in
from .watch import OutputWatch

#: By operand, its form and its loans, as harness/worker/plugins/python_backend.cpp borrows them.
Loans = dict[str, dict[str, object]]


class Execution:
    """From the backend's own layout: only its `run` is on the clock, if that makes the outputs."""

    def __init__(
        self,
        kind: type[Backend],
        problem: Problem,
        *,
        measured: bool,
        audited: bool,
        poison_padding: bool,
    ) -> None:
        """A user's backend is `audited`: its outputs are watched, and its arrays are looked for."""
        self._kind, self._problem = kind, problem
        self._measured, self._audited, self._poison_padding = measured, audited, poison_padding
        self._arrays = framework_named(kind.framework)
        self._exchange = dlpack.BITS if kind._takes_bits else kind.framework
        self._new_outputs = [name for name in problem.outputs if name not in problem.inputs]
        self._backend: Backend
        self._held: dict[str, Any] = {}
        #: A call may rebind or drop the items of these lists, which writes to no input.
        self._lists_to_copy = [
            name
            for name, operand in problem.inputs.items()
            if kind.layout == "list" and kind.pack is Backend.pack
            if operand.lengths is not None and name not in problem.outputs
        ]
        #: Of those, the images that were cut from one array, and can be lent back as that.
        self._pixels: dict[str, Array] = {}
        self._result: Any = None
        #: The outputs, if unpacking them is on the clock.
        self._lists: dict[str, list[Array]] = {}
        #: Whether it is, since `run` does not leave them in memory. None until a call has shown it.
        self._unpacks_on_clock: bool | None = None
        self._watch: OutputWatch | None = None
        self._last_views: list[Array] = []
        self._kept_bytes = 0
        self._held_before = self._held_arrays()
        self._held_by_plan = Spans(())
        self.begin_turn()

    def begin_turn(self) -> None:
        if self._kind.framework == "numpy":
            # Cases hold NaN and inf on purpose.
            importlib.import_module("numpy").seterr(all="ignore")
        else:
            importlib.import_module("torch").set_grad_enabled(self._problem.pass_ != "forward")
        torch = sys.modules.get("torch")
        if torch and torch.get_num_threads() != self._problem.threads:
            torch.set_num_threads(self._problem.threads)

    def load(self, inputs: Mapping[str, Any]) -> None:
        given = self._borrow(inputs)
        self._count_kept(lambda: self._pack(given))

    def plan(self) -> None:
        self._count_kept(self._backend.plan)
        self._held_by_plan = self._held_arrays()

    def run(self) -> None:
        # Freed first, as in a loop that drops each result, so that its memory is used again.
        self._result = None
        if self._unpacks_on_clock:
            self._lists = {}
        held = self._held
        if self._lists_to_copy:
            held = held | {name: held[name].copy() for name in self._lists_to_copy}
        self._result = self._backend.run(**held)
        if self._unpacks_on_clock:
            self._lists = self._unpacked_outputs()

    def run_watched(self) -> None:
        self.run()
        if not self._audited:
            return
        if self._problem.device != "cpu":
            # Work on any stream is inside the clock, and so is not late.
            importlib.import_module("torch").cuda.synchronize()
        if self._lists:
            self._watch = OutputWatch(self._lists, None)
        else:
            has_own_unpack = self._kind.unpack is not Backend.unpack
            self._watch = OutputWatch(self._result, self._backend if has_own_unpack else None)

    def late_work(self) -> str | None:
        watch, views = self._watch, self._last_views
        self._watch, self._last_views = None, []
        if watch is None:
            return None
        if watch.has_changed(views):
            return "its output was still being written after run had returned"
        made_by_run = bool(self._lists) or watch.saw(views)
        if self._unpacks_on_clock is None:
            self._unpacks_on_clock = not made_by_run
        elif not made_by_run:
            return "its output was made by unpack, and not by run"
        return None

    def free_gpu_blocks(self) -> list[tuple[int, int]]:
        """Those of the last result are among them, as the next call would begin by freeing it."""
        self._drop_results()
        outputs = map(self._problem.operand, self._new_outputs)
        return gpu_cache.free_blocks(outputs, self._kind.layout)

    def forget(self) -> None:
        self._backend._forget()

    def measure(self) -> dict[str, object]:
        self._drop_results()
        self.forget()
        # What packing and planning made has been counted. The rest was there from the import of the
        # plug-in, or has been kept by a call.
        uncounted = sum(
            high - low
            for low, high in self._held_arrays()
            if self._held_before.meets((low, high)) or not self._held_by_plan.meets((low, high))
        )
        growth = growth_during(self.run, self._kind.framework, self._problem.device)
        return {"bytes": self._kept_bytes + uncounted + growth.peak, "method": growth.method}

    def inputs(self) -> Loans:
        others = {name: held for name, held in self._held.items() if name not in self._pixels}
        whole = {name: self._loan(name, "pixels", [each]) for name, each in self._pixels.items()}
        return self._lend_held(others) | whole

    def outputs(self) -> Loans:
        if not self._lists and self._watch is None:
            return self._lend_held(self._held_outputs())
        views = self._lists or self._unpacked_outputs()
        if self._watch is not None:
            new = [view for name in self._new_outputs for view in views[name]]
            self._last_views = list(arrays_in(new))
        return self._lend(views)

    def _held_arrays(self) -> Spans:
        constants = self._problem.constants
        roots: list[object] = [self._problem.prepared] if constants else []
        if self._audited:
            roots += [self._kind, getattr(self, "_backend", None), self._held]
        elif constants:
            roots.append(self._held)
        arrays = arrays_in(*roots)
        on_gpu = self._problem.device != "cpu"
        return Spans(each for each in arrays if getattr(each, "is_cuda", False) == on_gpu)

    def _drop_results(self) -> None:
        self._result, self._lists = None, {}

    def _count_kept(self, work: Callable[[], None]) -> None:
        if not self._measured:
            return work()
        self._kept_bytes += growth_during(work, self._kind.framework, self._problem.device).kept
        return None

    def _borrow(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        def borrow(addresses: dlpack.Addresses) -> Array:
            return dlpack.borrow(self._exchange, addresses)

        def value_of(name: str, lent: Mapping[str, Any]) -> Any:
            if "dense" in lent:
                return borrow(lent["dense"])
            if "items" in lent:
                return Batch(dlpack.borrow_each(self._exchange, *lent["items"]))
            if "pixels" in lent:
                return self._images_in(name, borrow(lent["pixels"]))
            return self._batch_in(name, borrow(lent["values"]), tuple(lent["offsets"]))

        given = {name: value_of(name, lent) for name, lent in inputs.items()}
        return self._kind._place(self._problem, given)

    def _images_in(self, name: str, pixels: Array) -> Batch:
        # A call could point a tensor at other memory, which it cannot do to a NumPy array.
        if name in self._lists_to_copy and self._kind.framework == "numpy":
            self._pixels[name] = pixels
        return Batch(from_packed(self._arrays, pixels, self._problem.inputs[name]))

    def _batch_in(self, name: str, values: Array, offsets: tuple[int, ...]) -> Batch:
        operand = self._problem.inputs[name]
        packs_whole = self._kind.pack is Backend.pack and self._kind.layout != "list"
        if packs_whole and offsets == packed_offsets(operand):
            return Batch((), values, offsets)
        spans = zip(offsets[:-1], operand.lengths or (), strict=True)
        return Batch((values[start : start + rows] for start, rows in spans), values, offsets)

    def _form_of(self, name: str) -> str:
        """Lending a batch as one array saves seconds where it has tens of thousands of items."""
        operand, layout = self._problem.operand(name), self._kind.layout
        if operand.lengths is None:
            return "dense"
        is_plain = self._kind.unpack is Backend.unpack and operand.lengths and not operand.grids
        return layout if is_plain and layout != "list" else "items"

    def _lend_held(self, held: Mapping[str, Any]) -> Loans:
        forms = {name: self._form_of(name) for name in held}
        views = {
            name: self._views(name, held[name])
            if form in ("dense", "items")
            else [whole_array(self._arrays, form, held[name], self._problem.operand(name))]
            for name, form in forms.items()
        }
        return self._lend(views, forms)

    def _lend(
        self, views: Mapping[str, list[Array]], forms: Mapping[str, str] | None = None
    ) -> Loans:
        """Without `forms`, a batch's views are its items."""
        forms = forms or {
            name: "dense" if self._problem.operand(name).lengths is None else "items"
            for name in views
        }
        # All first, as nobody would delete a loan that was made before a refusal.
        for name, arrays in views.items():
            if forms[name] == "items":
                require_items(self._arrays, arrays, name)
            else:
                require_array(self._arrays, arrays[0], name)
        return {name: self._loan(name, forms[name], arrays) for name, arrays in views.items()}

    def _loan(self, name: str, form: str, arrays: list[Array]) -> dict[str, object]:
        try:
            if form == "items":
                return {form: dlpack.lend_each(self._exchange, arrays)}
            return {form: dlpack.lend(self._exchange, arrays[0])}
        except (BufferError, RuntimeError) as error:
            raise WrongShapeError(f"{name} is not a plain array in memory: {error}") from error

    def _pack(self, given: Mapping[str, Any]) -> None:
        self._backend = backend = self._kind(self._problem)
        if self._poison_padding:
            backend._padding = math.nan
        self._held = {
            name: backend.pack(name, value) if isinstance(value, Batch) else value
            for name, value in given.items()
        }

    def _views(self, name: str, held: Any) -> list[Array]:
        dense = self._problem.operand(name).lengths is None
        return [held] if dense else list(self._backend.unpack(name, held))

    def _held_outputs(self) -> dict[str, Any]:
        held = self._held | self._results_by_name()
        return {name: held[name] for name in self._problem.outputs}

    def _unpacked_outputs(self) -> dict[str, list[Array]]:
        return {name: self._views(name, held) for name, held in self._held_outputs().items()}

    def _results_by_name(self) -> dict[str, Any]:
        names, result = self._new_outputs, self._result
        if isinstance(result, dict):
            if missing := [name for name in names if name not in result]:
                raise WrongShapeError(f"the output {missing[0]} is missing")
            return {name: result[name] for name in names}
        if len(names) == 1 and type(result) is tuple and self._is_one_of_one(names[0]):
            (result,) = result
        if len(names) <= 1:
            return dict.fromkeys(names, result)
        if not isinstance(result, tuple | list) or len(result) != len(names):
            raise WrongShapeError(f"run must give {len(names)} outputs: {', '.join(names)}")
        return dict(zip(names, result, strict=True))

    def _is_one_of_one(self, name: str) -> bool:
        """Whether the result is a tuple of the one output, and not a tuple of its one item."""
        if len(self._result) != 1:
            return False
        is_list = self._kind.layout == "list" and self._problem.outputs[name].lengths is not None
        return not is_list or not self._arrays.is_array(self._result[0])


class EndToEnd(Execution):
    """From lists to lists: making the backend, packing, planning and unpacking are on the clock."""

    def load(self, inputs: Mapping[str, Any]) -> None:
        self._given = self._borrow(inputs)

    def plan(self) -> None:
        # The harness has counted these, and `prepared` may hold views of them.
        self._held_by_plan = Spans(arrays_in(*map(self._given.get, self._problem.constants)))

    def forget(self) -> None:
        pass

    def inputs(self) -> Loans:
        given = self._given.items()
        return self._lend(
            {name: each if isinstance(each, Batch) else [each] for name, each in given}
        )

    def run(self) -> None:
        self._drop_results()
        if not self._problem.constants:
            # Or a plan could be kept there, off the clock.
            self._problem.prepared.clear()
        self._pack(self._given)
        self._backend.plan()
        super().run()
        self._lists = self._unpacked_outputs()
        for name in self._problem.outputs.keys() & self._given.keys():
            for item, updated in zip(self._given[name], self._lists[name], strict=True):
                if not self._arrays.start_alike(item, updated):
                    item[...] = updated

    def _drop_results(self) -> None:
        self._result, self._held, self._lists = None, {}, {}
        vars(self).pop("_backend", None)
