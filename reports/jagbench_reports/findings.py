"""The opening sentences. Each counts or quotes cells that the tables below it show.

No sentence about time rests on an undecided problem. Those about memory may, as peaks are counted.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from . import axes, text
from .conversion import Conversion, conversions
from .key_access import AgainstPlain, against_plain
from .panels import Panel, fill_panels
from .ranking import RankedProblem
from .results import Problem
from .study import Study


@dataclass(frozen=True)
class Findings:
    scope: str  # Empty when the study has only one.
    sentences: Sequence[str]


def findings(study: Study) -> list[Findings]:
    scope = [axis for axis in study.varying if axis in axes.NEVER_POOLED]
    pairs, changes = conversions(study), against_plain(study)
    groups = (
        Findings(
            axes.describe(group[0].problem, scope),
            _sentences(study, group, pairs) + _against_plain(study, group, changes),
        )
        for group in axes.alike(study.rankings, axes.NEVER_POOLED)
    )
    return [group for group in groups if group.sentences]


def _sentences(
    study: Study, rankings: Sequence[RankedProblem], pairs: Mapping[Problem, Conversion]
) -> list[str]:
    compared = [each for each in rankings if len(each.measured) > 1]
    real = [each for each in compared if each.problem.is_real]
    judged = real or compared
    where = "On real sizes" if real else "On generated sizes"
    sentences: list[str | None] = []
    decided = [each for each in judged if not each.undecided]
    wins = Counter(name for each in decided for name in each.fastest)
    if wins:
        sentences.append(_tally(where, "fastest", wins, len(decided)))
    rival = _best_rival(study, judged, wins)
    if rival:
        sentences.append(_speed_range(study, judged, rival, where))
        sentences.append(_against_limit(study, judged, rival))
        series = [panel for op in study.ops for panel in fill_panels(study, op)]
        # One fill costs linear, quadratic and image ops so differently that a mean would fit none.
        kinds = axes.grouped(
            series, lambda panel: (panel.on_images, panel.computes_padding, panel.has_work_fill)
        )
        sentences.extend(_fill_trend(study, rankings, rival, kinds[kind]) for kind in sorted(kinds))
    sentences.append(_memory(study, judged, where))
    sentences.append(_out_of_memory(rankings))
    paired = (pairs[each.problem] for each in compared if each.problem in pairs)
    sentences.append(_conversion([pair for pair in paired if not pair.is_undecided]))
    return [sentence for sentence in sentences if sentence]


def _best_rival(study: Study, rankings: Sequence[RankedProblem], wins: Counter[str]) -> str | None:
    """The baseline's best rival: by wins, then by mean speed-up."""
    merits = {}
    for name in study.backends:
        ratios = [
            ratio for each in rankings if (ratio := each.decided_speedup(name, study.baseline))
        ]
        if ratios and name != study.baseline:
            merits[name] = (wins[name], geometric_mean(ratios))
    return max(merits, key=lambda name: merits[name], default=None)


def _tally(where: str, quality: str, wins: Counter[str], total: int) -> str:
    ranks = axes.grouped(wins.most_common(), lambda entry: entry[1])
    (most, leaders), *others = (
        (count, [name for name, _ in entries]) for count, entries in ranks.items()
    )
    verb = "was" if len(leaders) == 1 else "were each"
    rest = "".join(f"; {text.listed(names)} in {count}" for count, names in others)
    if total == 1:
        outcome = f"was {quality}" if len(leaders) == 1 else f"tied for {quality}"
        return f"{where}, {text.listed(leaders)} {outcome} in the one problem compared."
    return (
        f"{where}, {text.listed(leaders)} {verb} {quality} or tied for {quality} "
        f"in {most} of {total} problems{rest}."
    )


def _speed_range(study: Study, rankings: Sequence[RankedProblem], backend: str, where: str) -> str:
    ratios = {
        each.problem: ratio
        for each in rankings
        if (ratio := each.decided_speedup(backend, study.baseline))
    }
    ranked = sorted(ratios, key=lambda problem: ratios[problem])
    low, high = (
        f"{text.factor(ratios[problem])} ({study.title(problem, axes.NEVER_POOLED)})"
        for problem in (ranked[0], ranked[-1])
    )
    opening = f"{where}, the speed-up of {backend} over {study.baseline}"
    if len(ranked) == 1:
        return f"{opening} was {low}."
    mean = text.factor(geometric_mean(ratios.values()))
    return f"{opening} was {mean} (geometric mean of {len(ranked)} problems), from {low} to {high}."


def _against_limit(study: Study, rankings: Sequence[RankedProblem], backend: str) -> str | None:
    """Over the problems of `_speed_range`, so that the two means can be compared."""
    timed = [each for each in rankings if each.decided_speedup(backend, study.baseline)]
    limits = [limit for each in timed if (limit := each.padding_limit(study.baseline))]
    if len(limits) < len(timed):
        return None
    sentence = (
        f"There, {study.baseline} did {text.factor(geometric_mean(limits))} the work that was "
        "needed, so skipping its padding explains a speed-up of that much at most."
    )
    return " ".join([sentence, *_beyond_limit(study, timed, backend)])


def _beyond_limit(study: Study, timed: Sequence[RankedProblem], backend: str) -> Iterator[str]:
    """What else a speed-up may come from, and how often the results cannot say."""
    baseline = study.baseline

    def among(problems: Sequence[RankedProblem]) -> str:
        return f"in {len(problems)} of those problems, " if len(timed) > 1 else ""

    cached = [each for each in timed if each.cache_favours(backend, baseline)]
    if cached:
        yield (
            f"The cache can add more: {among(cached)}{backend} fitted in it and {baseline} did not."
        )
    # What another backend does with its pages is its own affair.
    gathered = [each for each in timed if each.problem.has_pages and baseline == "padded"]
    if gathered:
        yield f"Pages add more: {among(gathered)}{baseline} gathered them in every call."
    explained = {each.problem for each in (*cached, *gathered)}
    excesses = [
        (excess, each)
        for each in timed
        if each.problem not in explained and (excess := each.beyond_limit(backend, baseline))
    ]
    if excesses:
        most, worst = max(excesses, key=lambda entry: entry[0])
        where = f"in {len(excesses)} of those problems " if len(timed) > 1 else ""
        yield (
            f"The speed-up passed its limit {where}for a reason that the results do not show, by "
            f"{'up to ' if len(excesses) > 1 else ''}{text.factor(most)} "
            f"({study.title(worst.problem, axes.NEVER_POOLED)})."
        )


def _against_plain(
    study: Study, rankings: Sequence[RankedProblem], changes: Sequence[AgainstPlain]
) -> list[str]:
    """What pages cost, and what a window saves. All of a sentence's means are of the same pairs."""
    decided = {each.problem for each in rankings if not each.undecided}
    kinds = axes.grouped(
        (pair for pair in changes if {pair.changed.problem, pair.plain.problem} <= decided),
        lambda pair: "pages" if pair.changed.problem.has_pages else "a window",
    )
    sentences = []
    for kind, pairs in kinds.items():
        factors = []
        for name in study.backends:
            ratios = [ratio[0] for pair in pairs if (ratio := pair.ratio(name))]
            if len(ratios) == len(pairs):
                factors.append(f"{text.factor(geometric_mean(ratios))} for {name}")
        basis = f"geometric means of {len(pairs)} problems" if len(pairs) > 1 else "one problem"
        if factors:
            sentences.append(
                f"Against plain attention on the same batch, {kind} multiplied the time by "
                f"{text.listed(factors)} ({basis})."
            )
    return sentences


def _conversion(pairs: Sequence[Conversion]) -> str | None:
    if not pairs:
        return None
    ratios = axes.grouped(
        ((name, pair.ratio(name)) for pair in pairs for name in pair.backends), lambda each: each[0]
    )
    factors = (
        f"{text.factor(geometric_mean(ratio for _, ratio in group))} for {name}"
        for name, group in ratios.items()
    )
    changed = sum(not pair.winner_holds for pair in pairs)
    sentence = (
        "Converting from a list of tensors and back multiplied the time by "
        f"{text.listed(factors)} (geometric means). It changed the winner in {changed} of "
        f"{text.counted(len(pairs), 'problem')}."
    )
    if counts := [payback[1] for pair in pairs if (payback := pair.payback)]:
        span = "–".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
        sentence += f" There the faster op would make up for it after {span} ops in a row."
    if narrowed := sum(pair.narrows_tie for pair in pairs):
        sentence += f" In {narrowed} it narrowed a tie."
    return sentence


def _fill_trend(
    study: Study, rankings: Sequence[RankedProblem], backend: str, series: Sequence[Panel]
) -> str | None:
    """Compares the two ends of the fill axis, over the same series at both."""
    in_scope = {each.problem for each in rankings}
    spans: dict[tuple[float, float], list[tuple[str, float, float]]] = {}
    for panel in series:
        points = [
            (each.problem.target_fill or 0, ratio)
            for each in panel.rankings
            if each.problem in in_scope and (ratio := each.decided_speedup(backend, study.baseline))
        ]
        if len(points) > 1:
            (even, first), (ragged, last) = points[0], points[-1]
            op = panel.rankings[0].problem.op
            spans.setdefault((even, ragged), []).append((op, first, last))
    if not spans:
        return None
    (even, ragged), ends = max(spans.items(), key=lambda entry: len(entry[1]))
    ops, *ratios = zip(*ends, strict=True)
    at_even, at_ragged = (text.factor(geometric_mean(end)) for end in ratios)
    basis = f"geometric mean of {len(ends)} series" if len(ends) > 1 else "one series"
    opening = f"As generated {'images' if series[0].on_images else 'sizes'} grew more ragged"
    if series[0].has_work_fill:
        opening += f" for {text.listed(dict.fromkeys(ops))}, whose work is not proportional to rows"
    elif series[0].on_images:
        opening += f" for {text.listed(dict.fromkeys(ops))}"
    return (
        f"{opening}, the speed-up of {backend} over {study.baseline} "
        f"went from {at_even} at fill {even:g} to {at_ragged} at fill {ragged:g} ({basis})."
    )


def _memory(study: Study, rankings: Sequence[RankedProblem], where: str) -> str | None:
    sized = [each for each in rankings if len(each.peaks) > 1]
    if not sized:
        return None
    wins = Counter(name for each in sized for name in each.smallest)
    tally = _tally(where, "smallest", wins, len(sized))
    savings = {
        each.problem: ratio
        for each in sized
        if study.baseline not in each.smallest
        and (ratio := each.saving(each.smallest[0], study.baseline))
    }
    if not savings:
        return tally
    worst = max(savings, key=lambda problem: savings[problem])
    return (
        f"{tally} At worst, {study.baseline} took {text.factor(savings[worst])} the memory of "
        f"the smallest ({study.title(worst, axes.NEVER_POOLED)})."
    )


def _out_of_memory(rankings: Sequence[RankedProblem]) -> str | None:
    needs = axes.grouped(
        (
            (name, cell.needed_bytes)
            for each in rankings
            for name, cell in each.cells.items()
            if cell.needed_bytes
        ),
        lambda need: need[0],
    )
    parts = [
        f"{name} in {text.counted(len(group), 'problem')} "
        f"(it needed up to {text.size(max(needed for _, needed in group))})"
        for name, group in needs.items()
    ]
    return f"The memory limit ruled out {text.listed(parts)}." if parts else None
