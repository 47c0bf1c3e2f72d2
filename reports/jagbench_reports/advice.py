"""The answer of `jagbench advise`, which `--out` keeps under "advice" in run.json.

The harness passes that key on without reading it, so its types are checked here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass, replace
from types import UnionType
from typing import Any, cast, get_args, get_origin, get_type_hints

from . import text
from .errors import InputError
from .results import GREATEST_PLOTTED, LEAST_PLOTTED, RUN_FILE, Run


@dataclass(frozen=True)
class Plan:
    """A sampler, its size and a backend, with what the cost model predicts of them."""

    sampler: str
    batch: int | None  # A sampler takes either this count of items, or the next.
    tokens: int | None  # The budget of a batch, in the unit of the sizes.
    backend: str
    epoch_ns: float
    low_ns: float | None  # With the next, the 95% interval. None is unbounded.
    high_ns: float | None
    worst_peak_bytes: int | None
    fits: bool
    extrapolated: bool  # Much of its time is in batches larger than any that was timed.
    steps: int | None
    fill: float | None

    @property
    def size(self) -> int:
        return self.batch or self.tokens or 0

    @property
    def key(self) -> tuple[str, int, str]:
        return self.sampler, self.size, self.backend


@dataclass(frozen=True)
class CostModel:
    error: float | None  # The typical relative error, on batches that were left out of the fit.
    batches: int | None  # How many were timed.


@dataclass(frozen=True)
class Rejected:
    backend: str
    status: str
    reason: str | None


@dataclass(frozen=True)
class Measured:
    op: str | None
    model: str | None
    sizes: str | None
    items: int | None
    unit: str | None
    device: str | None
    dtype: str | None
    pass_: str | None
    threads: int | None
    seconds: float | None
    versions: Mapping[str, str] | None


@dataclass(frozen=True)
class Advice:
    plans: list[Plan]  # The best first.
    plan: Plan | None  # None if no plan fits.
    baseline_plan: Plan | None
    decided: bool
    needed_seconds: float | None  # A --budget that should decide it.
    cost_model: CostModel
    max_memory: int | None
    order: str | None
    ranks: int | None
    rejected: list[Rejected]
    measured: Measured

    @property
    def backends(self) -> set[str]:
        return {each.backend for each in self.plans} | {each.backend for each in self.rejected}

    @property
    def unit(self) -> str:
        return self.measured.unit or "tokens"

    @property
    def subject(self) -> str:
        """For example "attention on ud-ewt"."""
        measured = self.measured
        return " on ".join(filter(None, [measured.model or measured.op, measured.sizes]))

    def batches_of(self, plan: Plan) -> str:
        """For example "packed batches of up to 4,096 tokens"."""
        if plan.batch:
            return f"{plan.sampler} batches of {text.counted(plan.batch, 'item')}"
        return f"{plan.sampler} batches of up to {text.in_unit(plan.size, self.unit)}"


class _DamagedError(Exception):
    """Its message names a key, and says what is wrong with it."""


def advice_of(run: Run) -> Advice:
    """Of a run that has some. Its `plan` and `baseline_plan` are then members of its `plans`."""
    try:
        advice: Advice = _checked(Advice, run.stored_advice, "advice")
    except _DamagedError as error:
        raise InputError(
            f"{run.folder / RUN_FILE}: {error}; run advise again, with a new --out"
        ) from None
    plans: dict[tuple[str, int, str], Plan] = {}
    for each in filter(None, [*advice.plans, advice.plan, advice.baseline_plan]):
        plans.setdefault(each.key, each)
    return replace(
        advice,
        plans=list(plans.values()),
        plan=advice.plan and plans[advice.plan.key],
        baseline_plan=advice.baseline_plan and plans[advice.baseline_plan.key],
    )


def _checked(kind: Any, value: Any, where: str) -> Any:
    """`value` as the annotation `kind`. A key that is absent is null."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else _checked(inner[0], value, where)
    if origin is list:
        _require(isinstance(value, list), where, "a list")
        return [_checked(inner[0], each, f"{where}[{i}]") for i, each in enumerate(value)]
    if origin is Mapping:
        _require(isinstance(value, dict), where, "an object")
        return {text.printable(k): _checked(inner[1], v, f"{where}.{k}") for k, v in value.items()}
    if is_dataclass(kind):
        return _checked_object(kind, value, where)
    if kind is str:
        _require(isinstance(value, str), where, "text")
        return "\n".join(map(text.printable, value.split("\n")))
    if kind is bool:
        _require(isinstance(value, bool), where, "true or false")
        return value
    plottable = type(value) in (int, float) and (
        value == 0 or LEAST_PLOTTED <= value <= GREATEST_PLOTTED
    )
    _require(plottable, where, f"0, or a number from {LEAST_PLOTTED:g} to {GREATEST_PLOTTED:g}")
    return kind(value)


def _checked_object(kind: Any, value: Any, where: str) -> Any:
    _require(isinstance(value, dict), where, "an object")
    keys = {name.removesuffix("_"): hint for name, hint in get_type_hints(kind).items()}
    built = cast(type, kind)(
        *(_checked(hint, value.get(key), f"{where}.{key}") for key, hint in keys.items())
    )
    if isinstance(built, Plan):
        _require(built.size > 0, where, 'a plan with a "batch" or "tokens" of 1 or more')
        _require(built.epoch_ns > 0, f"{where}.epoch_ns", "above 0")
    return built


def _require(holds: bool, where: str, expected: str) -> None:
    if not holds:
        raise _DamagedError(f"{where} must be {expected}")
