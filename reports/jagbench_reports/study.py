"""All the runs of one report, and what every section needs to know about them."""

import difflib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from . import axes, text
from .advice import advice_of
from .errors import InputError
from .filters import Filter, filtered
from .header import Gpu
from .history import runs_to_detail, tracks_of
from .marks import marks_for
from .ranking import RankedProblem
from .results import LIBRARIES, STRATEGIES, Cell, Problem, Run


class Study:
    """Runs side by side. The run and the host are axes of a problem, so none are pooled."""

    def __init__(
        self, runs: Sequence[Run], baseline: str | None = None, filters: Sequence[Filter] = ()
    ) -> None:
        self.tie_ratio = runs[0].tie_ratio
        self._axes = ["run", "host", *(axis.key for axis in runs[0].axes if axis.key != "backend")]
        # Only some ops have these, or params, so they are a difference only within an op.
        self.op_axes = [axis.key for axis in runs[0].axes if axis.of_some_ops]
        self.recorded_cells = {run.number: len(run.cells) for run in runs}
        self.advice = {run.number: advice_of(run) for run in runs if run.stored_advice is not None}
        names = {cell.backend for run in runs for cell in run.cells}
        # Before filtering, so that a plug-in has one mark in all the figures made from these runs.
        self.marks = marks_for(_in_order(names.union(*(a.backends for a in self.advice.values()))))
        self.filters = filters
        kept = {run.number: run for run in filtered(runs, filters)}
        # The cells of these only checked the backends. Ranking them would give a second answer, so
        # they are in none of the runs, cells and rankings below.
        self.advised_runs = [
            kept.get(run.number, replace(run, cells=()))
            for run in runs
            if run.number in self.advice
        ]
        self.given_runs = runs = [run for run in kept.values() if run.number not in self.advice]
        self.tracks = tracks_of(runs)
        # Of a long history, every section but its own shows only these.
        self.runs = runs = runs_to_detail(runs, self.tracks)
        self.shown_runs = sorted([*runs, *self.advised_runs], key=lambda run: run.number)
        self._machines = {run.number: run.machine for run in runs}
        self.cells = [cell for run in runs for cell in run.cells]
        self.backends = _in_order({cell.backend for cell in self.cells})
        self.layouts = {cell.backend: cell.backend_layout for cell in self.cells}
        # What each backend that is not built in says of itself.
        self.summaries = {
            name: summary
            for run in self.shown_runs
            for plugin in run.plugins
            for name, summary in plugin.backends.items()
        }
        self.baseline_was_chosen = baseline is not None
        first = (runs or self.advised_runs)[0]
        self.baseline = first.baseline if baseline is None else self._known(baseline)
        self.rankings = [
            RankedProblem(problem, self._by_backend(cells), self.tie_ratio)
            for problem, cells in axes.grouped(self.cells, lambda cell: cell.problem).items()
        ]
        self.ops = axes.grouped(self.rankings, lambda ranking: ranking.problem.op)
        problems = [ranking.problem for ranking in self.rankings]
        self._run_backends = {
            run.number: _in_order({cell.backend for cell in run.cells}) for run in runs
        }
        self.on_gpu = any(each.on_gpu for each in problems)
        self.has_constant_weights = any(each["weights"] for each in problems)
        self._short_names = _short_names(problems)
        self.units = list(dict.fromkeys(each.unit for each in problems))
        self._op_labels = {
            op: axes.OpLabels([each.problem for each in rankings], self.op_axes)
            for op, rankings in self.ops.items()
        }
        settings = self.other_than(
            "op", "params", *self.op_axes, "sizes", "sizes_kind", "target_fill"
        )
        chosen = {
            axis: [
                problem
                for problem in problems
                if axis not in axes.fixed(problem) and axes.applies(problem, axis)
            ]
            for axis in settings
        }
        self.varying = [axis for axis in settings if axes.varying(chosen[axis], [axis])]
        # Each axis on which the sweep chose one value, with a problem that has that value.
        self.shared = {
            axis: chosen[axis][0]
            for axis in settings
            if axis not in self.varying and self._kept(axis, {each.op for each in chosen[axis]})
        }

    def other_than(self, *excluded: str) -> list[str]:
        return [axis for axis in self._axes if axis not in excluded]

    def _kept(self, axis: str, ops: Collection[str]) -> bool:
        """Whether one of `ops` has a single value, unlike one run in both f32 and its own u8."""
        return any(not axes.varying([each.problem for each in self.ops[op]], [axis]) for op in ops)

    def _known(self, backend: str) -> str:
        # With no cell to rank, a baseline has no effect, but a slip in its name is still refused.
        known = self.backends or list(self.marks)
        if backend in known or not known:
            return backend
        if backend in self.marks and self.filters:
            raise InputError(f"the filters leave no cell of the --baseline, '{backend}'")
        nearest = difflib.get_close_matches(backend.lower(), known, n=1, cutoff=0)[0]
        raise InputError(
            f"unknown --baseline '{backend}'; did you mean '{nearest}'? "
            f"These results have: {', '.join(known)}"
        )

    def _by_backend(self, cells: list[Cell]) -> dict[str, Cell]:
        ordered = sorted(cells, key=lambda cell: self.backends.index(cell.backend))
        return {cell.backend: cell for cell in ordered}

    def gaps(self, ranking: RankedProblem) -> list[str]:
        """The backends of the problem's run that are not ranked in it, each with why."""
        gaps = []
        for name in self._run_backends[ranking.problem.run]:
            cell = ranking.cells.get(name)
            if cell is None:
                if name not in LIBRARIES or self._was_run(name, ranking.problem):
                    gaps.append(f"{name} (not run)")
            elif cell.needed_bytes:
                gaps.append(f"{name} (skipped: would need {text.size(cell.needed_bytes)})")
            elif cell.measured is None:
                gaps.append(f"{name} ({cell.status})")
        return gaps

    def _was_run(self, backend: str, problem: Problem) -> bool:
        """Whether the problem's run has the backend for that op on that device."""
        return any(
            backend in each.cells
            and (each.problem.run, each.problem.device) == (problem.run, problem.device)
            for each in self.ops[problem.op]
        )

    def gpu(self, problem: Problem) -> Gpu | None:
        """The GPU that ran this problem, if run.json describes it."""
        machine = self._machines[problem.run]
        return machine.gpu if problem.host == machine.host and problem.on_gpu else None

    def cache_bytes(self, problem: Problem) -> int | None:
        """The last-level cache, if run.json describes the processor or GPU that ran this."""
        if gpu := self.gpu(problem):
            return gpu.cache_bytes
        machine = self._machines[problem.run]
        described = problem.host == machine.host and problem.device == "cpu"
        return machine.cache_bytes if described else None

    def op_name(self, problem: Problem, without: Collection[str] = ()) -> str:
        """The op, and what tells this problem from its others that `setting` does not."""
        return self._op_labels[problem.op].name(problem, [*self.setting_axes(problem), *without])

    def sizes_name(self, problem: Problem) -> str:
        return self._short_names.get((problem.sizes, problem.sizes_kind), problem.sizes)

    def source(self, problem: Problem) -> str:
        """For example "lognormal, target fill 0.5"."""
        return axes.joined(self.sizes_name(problem), axes.describe(problem, ["target_fill"]))

    def setting_axes(self, problem: Problem) -> list[str]:
        fixed = axes.fixed(problem)
        return [axis for axis in self.varying if axis not in fixed]

    def setting(self, problem: Problem, without: Collection[str] = ()) -> str:
        """The problem's values on the other axes that vary in this study."""
        return axes.describe(
            problem, (axis for axis in self.setting_axes(problem) if axis not in without)
        )

    def title(self, problem: Problem, without: Collection[str] = ()) -> str:
        return axes.joined(
            f"{self.op_name(problem)} on {self.source(problem)}", self.setting(problem, without)
        )


def _in_order(names: set[str]) -> list[str]:
    built_in = (*STRATEGIES, *LIBRARIES)
    return [name for name in built_in if name in names] + sorted(names.difference(built_in))


def _short_names(problems: Sequence[Problem]) -> dict[tuple[str, str], str]:
    """A file goes by its base name, unless another source has the same one."""
    names = {(problem.sizes, problem.sizes_kind): problem.base_name() for problem in problems}
    uses = Counter(names.values())
    return {
        (sizes, kind): name if name and uses[name] == 1 else f"{sizes} (file)"
        for (sizes, kind), name in names.items()
        if kind == "file"
    }
