"""Which backend ran which op, and whether it was right."""

from collections import Counter

from .. import axes
from ..study import Study
from . import Section

# Support and correctness depend on these, and seldom on the sizes.
_VARIANTS = ("run", "host", "device", "dtype", "pass", "layout")


def support(study: Study) -> Section:
    rows = []
    for op, contests in study.ops.items():
        problems = [each.problem for each in contests]
        named = [
            axis for axis in _VARIANTS if axis in study.varying or axes.varying(problems, [axis])
        ]
        for group in axes.alike(contests, named):
            statuses = {
                name: Counter(each.cells[name].status for each in group if name in each.cells)
                for name in study.backends
            }
            rows.append((op, axes.describe(group[0].problem, named), statuses))
    return Section("support", "Conformance and support", {"rows": rows})
