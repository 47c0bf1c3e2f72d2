"""How an engine's threads wait and where they run, as OpenMP's variables have it for others."""

import os

#: Whether idle threads spin. They cannot slow another backend, since their worker is then paused.
SPINS = os.environ.get("OMP_WAIT_POLICY", "").lower() != "passive"
_BINDS = os.environ.get("OMP_PROC_BIND", "").lower() == "true"
_CORES = sorted(os.sched_getaffinity(0))


def cores_to_pin(threads: int) -> list[int]:
    """A core for each thread, or none if they are not to be pinned."""
    return _CORES if _BINDS and 1 < threads == len(_CORES) else []


def keep_openmp_out_of_the_way() -> None:
    """Call this before the worker's library is loaded, which checks outputs on OpenMP's threads.

    Those would go on spinning into the engine's turn. OpenMP would also pin the main thread, and
    all the engine's threads would inherit its one core.
    """
    os.environ["OMP_WAIT_POLICY"] = "passive"
    os.environ["OMP_PROC_BIND"] = "false"
