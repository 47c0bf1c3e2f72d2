"""What tells one build, or one machine, from another, and their short names."""

import hashlib
from collections.abc import Hashable, Sequence

from .. import axes
from ..results import Run

_DIGITS = 7


def machine_of(run: Run) -> tuple[str | None, ...]:
    """What runs must share to be in one series. CI runners' host names are random."""
    gpu = run.machine.gpu
    return run.machine.cpu, run.machine.simd, gpu.name if gpu else None, run.build.type


def machine_name(run: Run) -> str:
    cpu, simd, gpu, build_type = machine_of(run)
    kind = f"{build_type} build" if build_type else ""
    return axes.joined(cpu or "Unknown processor", simd or "", gpu or "", kind)


def build_of(run: Run) -> Hashable:
    return run.build.version, run.build.commit, _plugins(run)


def build_names(runs: Sequence[Run]) -> list[str]:
    """The short commit, the plug-ins' digest, or both: whichever vary among `runs`."""
    commits = [_short_commit(run) for run in runs]
    plugins = [_plugins(run) for run in runs]
    if len(set(plugins)) == 1:
        return commits
    digests = [[each.digest for each in run.plugins if each.digest] for run in runs]
    # A lone plug-in goes by the digest in run.json, unless its modules or frameworks changed too.
    names = [each[0][:_DIGITS] if len(each) == 1 else "" for each in digests]
    if len(set(names)) != len(set(plugins)) or not all(names):
        names = [hashlib.sha256(repr(each).encode()).hexdigest()[:_DIGITS] for each in plugins]
    if len(set(commits)) == 1:
        return [f"plug-in {name}" for name in names]
    return [f"{commit}/{name}" for commit, name in zip(commits, names, strict=True)]


def _plugins(run: Run) -> tuple[Hashable, ...]:
    """Not their paths, which differ between checkouts. `versions` has their modules' digests."""
    return tuple(sorted((p.digest or "", *sorted(p.versions.items())) for p in run.plugins))


def _short_commit(run: Run) -> str:
    if run.build.commit in (None, "", "unknown"):
        return run.build.version or "unknown"
    # After a plus comes the digest of changes that were not committed.
    commit, plus, changes = str(run.build.commit).partition("+")
    is_hash = all(digit in "0123456789abcdef" for digit in commit)
    return (commit[:_DIGITS] if is_hash else commit) + plus + changes[:4]
