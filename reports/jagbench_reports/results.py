"""Results format 1, as the rest of the package sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

FORMAT = 1
RUN_FILE = "run.json"
RESULTS_FILE = "results.jsonl"
STRATEGIES = ("padded", "bucketed", "loop", "foreach", "jagged")
# Other people's kernels, each for a few ops on one device.
LIBRARIES = ("cub",)
# Those that compute every padded row.
PADDING_BACKENDS = ("padded", "torch-padded")
GEMM_DTYPES = ("f32", "bf16", "f16")
FAILURES = ("wrong", "invalid", "crashed", "timeout")
STATUSES = ("ok", *FAILURES, "skipped", "unsupported")
SIZES_KINDS = ("generator", "workload", "file")
ACCURACIES = ("tight", "ordinary")
UNITS = ("rows", "pixels", "elements")


@dataclass(frozen=True)
class Problem:
    """What the backends were asked to do. Only cells with equal problems may be compared."""

    run: int  # Counts from 1, in the order of the command line.
    host: str  # Hosts that the run says are alike all go by the name of its machine.
    id: str
    op: str
    device: str
    dtype: str
    pass_: str
    layout: str
    timing: str
    l2: str | None  # This and `launch` only on a card.
    launch: str | None
    sizes: str
    sizes_kind: str
    batch: int | str
    target_fill: float | None
    target_rows: int | None
    dim: int
    heads: int | None
    kv_heads: int | None
    kv_sizes: str | None
    threads: int | None  # None on a card.
    params: tuple[str, ...]  # Canonical `name=JSON` words, so that a problem can be a key.
    seed: int
    buckets: int
    unit: str  # What its rows are, one of UNITS. It follows from the op and the sizes.

    @property
    def is_real(self) -> bool:
        return self.sizes_kind != "generator"

    @property
    def on_card(self) -> bool:
        return self.device == "cuda"


@dataclass(frozen=True)
class Batch:
    """The sizes that were drawn."""

    items: int
    rows: int
    longest: int
    fill: float
    # Ascending, at evenly spaced ranks. Older results have none, and are the same batch.
    size_quantiles: tuple[float, ...] = field(compare=False)


@dataclass(frozen=True)
class Measurement:
    """The figures of an `ok` cell. None is unknown."""

    time_ns: float
    time_low_ns: float
    time_high_ns: float
    device_time_ns: float | None  # Only on a card.
    samples_ns: tuple[float, ...]  # One a round, in order.
    calls_per_sample: int | None
    rows_per_s: float
    gb_per_s: float | None
    gflop_per_s: float | None
    ceiling_gb_per_s: float | None  # Only on the CPU, as is the next.
    ceiling_gflop_per_s: float | None
    useful_bytes: int | None  # Read and written by one call.
    peak_bytes: int | None
    padding_bytes: int | None
    workspace_bytes: int | None
    memory_method: str | None
    launches: int | None
    accuracy: str  # One of ACCURACIES.
    error_ulps: float | None  # The largest, in units of the last place.
    checked_share: float | None  # Of the output, that the oracle itself computed.
    compared_share: float | None  # Of the output, that was held to any bound.
    checked_calls: int | None  # Those whose whole output was checked.
    fits_in_cache: bool | None


@dataclass(frozen=True)
class Cell:
    """One backend on one problem."""

    id: str  # The same in any run.
    problem: Problem
    backend: str
    host: str
    batch: Batch | None  # None when a generator could not reach the fill.
    work_fill: float | None  # Not the batch's, since ops on one batch differ in it.
    status: str
    reason: str
    needed_bytes: int | None  # Only when skipped for memory.
    measured: Measurement | None  # Only when ok, whatever else the line holds.


@dataclass(frozen=True)
class Card:
    """A GPU, with the ceilings that were measured on it."""

    name: str | None
    capability: str | None
    multiprocessors: int | None
    memory_bytes: int | None
    cache_bytes: int | None  # Of L2.
    driver: str | None
    copy_gb_per_s: float | None  # Read plus written.
    gemm_gflop_per_s: Mapping[str, float]  # By dtype, for those that were measured.


@dataclass(frozen=True)
class Machine:
    host: str | None
    cpu: str | None
    cores: int | None
    memory_bytes: int | None
    cache_bytes: int | None
    os: str | None
    simd: str | None
    card: Card | None


@dataclass(frozen=True)
class Build:
    version: str | None
    commit: str | None
    compiler: str | None
    type: str | None


@dataclass(frozen=True)
class Plugin:
    """Where backends or ops that are not built in came from."""

    file: str | None  # None for the peers.
    digest: str | None
    backends: Mapping[str, str]  # Each one's summary.
    versions: Mapping[str, str]  # Of Python and its packages.


@dataclass(frozen=True)
class Run:
    """One results folder."""

    number: int
    folder: Path
    name: str
    description: str
    baseline: str
    created: str | None
    command: tuple[str, ...]
    spec_json: str
    seed: int | None
    planned_cells: int | None
    machine: Machine
    build: Build
    plugins: tuple[Plugin, ...]
    cells: tuple[Cell, ...]
    warnings: tuple[str, ...]
