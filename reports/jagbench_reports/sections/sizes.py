"""The batches that were measured."""

from ..plots.sizes import sizes_plot
from ..results import Batch
from ..study import Study
from . import Section


def sizes(study: Study) -> Section | None:
    batches: dict[tuple[str, Batch, str], Batch] = {}
    for contest in sorted(study.contests, key=lambda each: not each.problem.is_real):
        if contest.batch:
            key = study.sizes_name(contest.problem), contest.batch, contest.problem.unit
            if key not in batches or contest.batch.size_quantiles:
                batches[key] = contest.batch
    rows = [(name, batch, unit) for (name, _, unit), batch in batches.items()]
    plots = [sizes_plot(*row) for row in rows]
    context = {"batches": rows, "plots": plots}
    return Section("sizes", "Size distributions", context, plots) if rows else None
