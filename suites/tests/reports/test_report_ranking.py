"""The harness's ranks as the report gets them, and the sentences that are computed from them."""

from statistics import median

import pytest

from jagbench_reports import text
from jagbench_reports.findings import findings
from jagbench_reports.winner_map import winner_maps
from synthetic import at_fill, cell, out_of_memory, study_of, undrawn


def timed(backend, samples):
    interval = {"time_low_ns": min(samples), "time_high_ns": max(samples)}
    return cell(backend, median(samples), samples_ns=samples, **interval)


def rank(folder, fastest, other):
    (ranking,) = study_of(folder, [other, fastest]).rankings
    assert ranking.fastest[0] == fastest["backend"]
    return ranking.ranks[other["backend"]]


@pytest.mark.parametrize(("time_ns", "expected"), [(1050, "tied"), (1051, "slower")])
def test_time_ties_within_five_percent(tmp_path, time_ns, expected):
    assert rank(tmp_path, cell("jagged", 1000), cell("loop", time_ns)) == expected


@pytest.mark.parametrize(("level_rounds", "expected"), [(1, "slower"), (2, "undecided")])
def test_distant_medians_never_tie(tmp_path, level_rounds, expected):
    slow = [1000] * level_rounds + [2000] * (10 - level_rounds)
    assert rank(tmp_path, timed("jagged", [1000] * 10), timed("loop", slow)) == expected


@pytest.mark.parametrize(
    ("outlier", "expected"), [(1190, "tied"), (1210, "undecided"), (820, "undecided")]
)
def test_close_medians_tie_only_within_a_narrow_interval(tmp_path, outlier, expected):
    other = timed("loop", [1010] * 8 + [outlier] * 2)
    assert rank(tmp_path, timed("jagged", [1000] * 10), other) == expected


def test_drift_that_both_share_cancels(tmp_path):
    drifting = [1000 + 200 * number for number in range(10)]
    slow = [1.1 * sample for sample in drifting]
    assert rank(tmp_path, timed("jagged", drifting), timed("loop", slow)) == "slower"


def test_rounds_that_only_one_ran_are_left_out(tmp_path):
    slow = [2000] * 10 + [500] * 5
    assert rank(tmp_path, timed("jagged", [1000] * 10), timed("loop", slow)) == "slower"


def test_under_six_rounds_there_is_no_interval_and_no_winner(tmp_path):
    (ranking,) = study_of(tmp_path, [timed("padded", [4000] * 5), cell()]).rankings
    assert (ranking.fastest, ranking.undecided) == (["jagged"], ["padded"])
    assert ranking.speedup_interval("jagged", "padded") is None


def noisy(backend, time_ns, **changes):
    """Three of its ten rounds take a fifth of the median."""
    return cell(backend, time_ns, samples_ns=[time_ns] * 7 + [time_ns / 5] * 3, **changes)


def test_an_undecided_problem_enters_no_finding_about_time_and_no_map(tmp_path):
    clear = [cell("padded", 4000, **at_fill(0.5)), cell("jagged", 1000, **at_fill(0.5))]
    unclear = [cell("padded", 647, **at_fill(1)), cell("foreach", 263, **at_fill(1))]
    study = study_of(tmp_path, [*clear, *unclear, noisy("jagged", 833, **at_fill(1))])
    ((wins, speedup, _, memory),) = (group.sentences for group in findings(study))
    assert wins.endswith("jagged was fastest in the one problem compared.")
    assert "over padded was 4.00×" in speedup
    assert "in 2 of 2 problems" in memory
    assert [tile.fills for each in winner_maps(study) for tile in each.tiles] == [(0.5, 0.5)]
    page = undrawn(study)
    assert "Undecided: 1 of 2 problems" in page.text("summary")
    assert page.rows("speedup")[1][1:3] == ["foreach jagged (undecided)", "–"]
    assert "833 ns undecided" in page.text("cells")


def test_an_unclear_speedup_between_two_losers_enters_no_finding(tmp_path):
    cells = [cell("foreach", 100), cell("padded", 2000), noisy("jagged", 3000)]
    (ranking,) = study_of(tmp_path, cells).rankings
    assert ranking.decided_speedup("foreach", "padded") == 20
    assert ranking.decided_speedup("jagged", "padded") is None


def test_an_undecided_timing_says_nothing_of_conversion(tmp_path):
    whole = [cell("padded", 900, timing="end-to-end"), noisy("jagged", 2000, timing="end-to-end")]
    page = undrawn(study_of(tmp_path, [cell("padded", 4000), cell("jagged", 1000), *whole]))
    assert page.rows("conversion")[1][-1] == "undecided"
    assert "changed the winner" not in page.text("summary")


def test_memory_ties_within_five_percent(tmp_path):
    peaks = {"padded": 1051, "loop": 1050, "jagged": 1000}
    cells = [cell(name, peak_bytes=peak) for name, peak in peaks.items()]
    (ranking,) = study_of(tmp_path, cells).rankings
    assert ranking.smallest == ["jagged", "loop"]
    assert ranking.saving("jagged", "padded") == 1.051


@pytest.mark.parametrize(
    "status", ["wrong", "invalid", "unsupported", "skipped", "crashed", "timeout"]
)
def test_only_ok_cells_are_ranked_even_if_others_carry_figures(tmp_path, status):
    cells = [cell("padded", 1, peak_bytes=1, status=status), cell("jagged")]
    (ranking,) = study_of(tmp_path, cells).rankings
    assert ranking.fastest == ranking.smallest == ["jagged"]
    assert ranking.speedup("jagged", "padded") is None


def test_interval_of_a_speedup_pairs_the_rounds(tmp_path):
    drifting = [1000 + 200 * number for number in range(10)]
    slow = [sample * (2 + 0.01 * number) for number, sample in enumerate(drifting)]
    (ranking,) = study_of(tmp_path, [timed("padded", slow), timed("jagged", drifting)]).rankings
    assert ranking.speedup_interval("jagged", "padded") == pytest.approx((2.01, 2.08))
    assert ranking.speedup_interval("padded", "jagged") == pytest.approx((1 / 2.08, 1 / 2.01))


def test_findings_quote_the_data(tmp_path):
    cells = [
        cell("padded", 8000, peak_bytes=48_000_000),
        cell("jagged", 1000),
        cell("padded", 500, op="sum"),
        cell("jagged", 1000, op="sum"),
        cell("padded", 1000, **at_fill(1)),
        cell("jagged", 1000, **at_fill(1)),
        cell("padded", 9000, **at_fill(0.1)),
        cell("jagged", 1000, **at_fill(0.1)),
        out_of_memory("padded", 5_000_000_000, **at_fill(0.01)),
        cell("jagged", 1000, **at_fill(0.01)),
    ]
    ((speed, spread, waste, trend, memory, limit),) = (
        group.sentences for group in findings(study_of(tmp_path, cells))
    )
    assert "jagged and padded were each fastest or tied for fastest in 1 of 2 problems" in speed
    assert "2.00× (geometric mean of 2 problems), from 0.500× (sum on ud-ewt) to 8.00×" in spread
    assert "4.00× the work that was needed" in waste
    assert "from 1.00× at fill 1 to 9.00× at fill 0.1" in trend
    assert "in 2 of 2 problems; padded in 1. At worst, padded took 3.00×" in memory
    assert "padded in 1 problem (it needed up to 5.00 GB)" in limit


@pytest.mark.parametrize("change", [{"host": "beta"}, {"timing": "end-to-end"}, {"device": "cuda"}])
def test_findings_are_not_pooled(tmp_path, change):
    cells = [cell("padded", 2000), cell(), cell("padded", 8000, **change), cell(**change)]
    first, second = findings(study_of(tmp_path, cells))
    assert "was 2.00×" in first.sentences[1]
    assert "was 8.00×" in second.sentences[1]
    assert next(iter(change.values())) in second.scope


def test_a_lone_backend_is_not_called_a_winner(tmp_path):
    assert findings(study_of(tmp_path, [cell()])) == []


@pytest.mark.parametrize(
    ("show", "value", "shown"),
    [
        (text.duration, 999.4, "999 ns"),
        (text.duration, 999.6, "1.00 µs"),
        (text.duration, 4.2e12, "4,200 s"),
        (text.size, 0, "0 B"),
        (text.size, None, "unknown"),
        (text.size, 16_777_216, "16.8 MB"),
        (text.factor, 9.996, "10.0×"),
        (text.share, 0.99999, "99.9%"),
    ],
)
def test_numbers_round_into_the_right_unit(show, value, shown):
    assert show(value) == shown
