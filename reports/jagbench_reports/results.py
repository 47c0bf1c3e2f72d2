"""What the harness read and decided, as the rest of the package sees it.

These classes name only the axes and fields that some plot or sentence treats in its own way. Any
other is in `Problem.other_axes` and `Cell.record`, and needs no change here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from .header import Header

RUN_FILE = "run.json"
RESULTS_FILE = "results.jsonl"
STRATEGIES = ("padded", "bucketed", "loop", "foreach", "jagged", "block-masked")
# Other people's kernels, each for a few ops on one device.
LIBRARIES = ("cub",)
FAILURES = ("wrong", "invalid", "crashed", "timeout")
STATUSES = ("ok", *FAILURES, "skipped", "unsupported")
# Wider than any real time or rate, and narrow enough that ratios and log axes stay finite.
LEAST_PLOTTED, GREATEST_PLOTTED = 1e-30, 1e30

Rank = Literal["tied", "slower", "undecided"]


@dataclass(frozen=True)
class Axis:
    key: str  # In results.
    name: str  # In specs.
    swept: bool  # Whether a sweep takes a list of values, and a report a filter.
    of_some_ops: bool

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


@dataclass(frozen=True)
class Problem:
    """What the backends were asked to do. Only cells with equal problems may be compared."""

    run: int  # Counts from 1, in the order of the command line.
    host: str  # Hosts that the run says are alike all go by the name of its machine.
    id: str
    unit: str  # What its rows are. It follows from the op and the sizes.
    query_mix: str  # What `sizes` has before the source of its keys, such as "decode:", or "".
    op: str
    device: str
    dtype: str
    timing: str
    sizes: str
    sizes_kind: str
    batch: int | str
    target_fill: float | None
    target_rows: int | None
    kv_sizes: str | None
    threads: int | None  # None on a GPU.
    params: tuple[str, ...]  # Canonical `name=JSON` words.
    other_axes: Mapping[str, Any] = field(hash=False)

    def __getitem__(self, axis: str) -> Any:
        """Its value on any axis, by the key in results. None where the axis does not apply."""
        return self.other_axes[axis] if axis in self.other_axes else getattr(self, axis)

    @property
    def is_real(self) -> bool:
        return self.sizes_kind != "generator"

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    @property
    def has_pages(self) -> bool:
        return self.op == "paged_attention"

    @property
    def params_without_window(self) -> tuple[str, ...]:
        return tuple(word for word in self.params if not word.startswith("window="))

    @property
    def has_window(self) -> bool:
        return self.params != self.params_without_window and "window=null" not in self.params

    def base_name(self, axis: str = "sizes") -> str:
        """A source of sizes without its folder, as "decode:keys.csv" for "decode:a/keys.csv"."""
        mix = self.query_mix if axis == "sizes" else ""
        return mix + PurePosixPath(self[axis].removeprefix(mix)).name


@dataclass(frozen=True)
class Batch:
    """The sizes that were drawn."""

    items: int
    rows: int
    longest: int
    fill: float
    # Ascending, at evenly spaced ranks. Older results have none, and are the same batch.
    size_quantiles: Sequence[int] = field(compare=False)


@dataclass(frozen=True)
class Measurement:
    """The figures of an `ok` cell. None is unknown."""

    time_ns: float
    time_low_ns: float
    time_high_ns: float
    device_time_ns: float | None  # Only on a GPU.
    samples_ns: Sequence[float]  # One a round, in order.
    calls_per_sample: int
    rows_per_s: float
    gb_per_s: float
    gflop_per_s: float
    ceiling_gb_per_s: float | None  # Only on the CPU, as is the next.
    ceiling_gflop_per_s: float | None
    useful_bytes: int  # Read and written by one call.
    peak_bytes: int
    padding_bytes: int | None
    workspace_bytes: int | None
    memory_method: str
    launches: int | None
    accuracy: str  # "tight" or "ordinary".
    error_ulps: float | None  # The largest, in units of the last place.
    compared_share: float  # Of the output, that was held to any bound.
    checked_calls: int | None  # Those whose whole output was checked.
    preempted_share: float | None  # What other programs took of a typical turn.
    fits_in_cache: bool | None


@dataclass(frozen=True)
class Pair:
    """How an `ok` cell compares with one of its problem that has a lower median."""

    # The 95% interval of its time over the other's. None if they share too few rounds for one.
    interval: tuple[float, float] | None
    rank: Rank
    # After how many ops in a row the other makes up for its conversion. It takes both timings.
    ops_to_repay_conversion: int | None


@dataclass(frozen=True)
class Cell:
    """One backend on one problem."""

    id: str  # The same in any run.
    problem: Problem
    backend: str
    backend_layout: str | None  # How the backend holds a batch, such as "padded". None is unknown.
    host: str
    batch: Batch | None  # None when a generator could not reach the fill.
    work_fill: float | None  # Not the batch's, since ops on one batch differ in it.
    status: str
    reason: str
    needed_bytes: int | None  # Only when skipped for memory.
    measured: Measurement | None  # Only when ok, whatever else the line holds.
    faster: Mapping[str, Pair]  # By each backend that the harness ranks before this one.
    record: Mapping[str, Any] = field(repr=False)  # Every axis and field that the harness declares.


@dataclass(frozen=True)
class Run(Header):
    """One results folder."""

    number: int
    folder: Path
    baseline: str
    spec_json: str
    axes: tuple[Axis, ...]
    tie_ratio: float  # Times, or peaks, within this factor of the least may tie with it.
    busy_share: float  # A cell from which other programs took more than this is warned of.
    cells: tuple[Cell, ...]
    warnings: tuple[str, ...]
    stored_advice: object  # As in run.json, and unchecked. None unless `advise` made the run.
