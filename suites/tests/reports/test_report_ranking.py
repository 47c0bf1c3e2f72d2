"""The tie rule, and the sentences that are computed from it."""

from statistics import median

import pytest

from jagbench_reports import text
from jagbench_reports.findings import findings
from jagbench_reports.ranking import median_lower_bound
from synthetic import at_fill, cell, out_of_memory, study_of


def timed(backend, samples):
    interval = {"time_low_ns": min(samples), "time_high_ns": max(samples)}
    return cell(backend, median(samples), samples_ns=samples, **interval)


def tied(folder, fastest, other):
    (contest,) = study_of(folder, [other, fastest]).contests
    assert contest.fastest[0] == fastest["backend"]
    return other["backend"] in contest.fastest


@pytest.mark.parametrize(
    ("count", "rank"),
    [(0, None), (5, None), (6, 1), (8, 1), (9, 2), (10, 2), (25, 8), (100, 40), (1000, 469)],
)
def test_interval_starts_at_the_order_statistic_of_the_sign_test(count, rank):
    assert median_lower_bound(range(count, 0, -1)) == rank


@pytest.mark.parametrize(("time_ns", "ties"), [(1050, True), (1051, False)])
def test_time_ties_within_five_percent(tmp_path, time_ns, ties):
    assert tied(tmp_path, cell("jagged", 1000), cell("loop", time_ns)) == ties


@pytest.mark.parametrize(("level_rounds", "ties"), [(1, False), (2, True)])
def test_time_ties_when_the_interval_of_the_ratio_reaches_one(tmp_path, level_rounds, ties):
    slow = [1000] * level_rounds + [2000] * (10 - level_rounds)
    assert tied(tmp_path, timed("jagged", [1000] * 10), timed("loop", slow)) == ties


def test_drift_that_both_share_makes_no_tie(tmp_path):
    drifting = [1000 + 200 * number for number in range(10)]
    slow = [1.1 * sample for sample in drifting]
    assert not tied(tmp_path, timed("jagged", drifting), timed("loop", slow))


def test_rounds_that_only_one_ran_are_left_out(tmp_path):
    slow = [2000] * 10 + [500] * 5
    assert not tied(tmp_path, timed("jagged", [1000] * 10), timed("loop", slow))


@pytest.mark.parametrize("samples", [None, [], [2000] * 5])
@pytest.mark.parametrize(("low_ns", "ties"), [(1010, True), (1011, False)])
def test_under_six_rounds_the_recorded_intervals_decide(tmp_path, samples, low_ns, ties):
    other = cell("loop", 2000, time_low_ns=low_ns, samples_ns=samples)
    assert tied(tmp_path, cell("jagged", 1000, time_high_ns=1010), other) == ties


def test_memory_ties_within_five_percent_and_unknown_never_wins(tmp_path):
    peaks = {"padded": 1051, "loop": 1050, "jagged": 1000, "plugin": None}
    cells = [cell(name, peak_bytes=peak) for name, peak in peaks.items()]
    (contest,) = study_of(tmp_path, cells).contests
    assert contest.smallest == ["jagged", "loop"]
    assert contest.saving("jagged", "padded") == 1.051
    assert contest.saving("jagged", "plugin") is None


@pytest.mark.parametrize("status", ["wrong", "unsupported", "skipped", "crashed", "timeout"])
def test_only_ok_cells_are_ranked_even_if_others_carry_figures(tmp_path, status):
    cells = [cell("padded", 1, peak_bytes=1, status=status), cell("jagged")]
    (contest,) = study_of(tmp_path, cells).contests
    assert contest.fastest == contest.smallest == ["jagged"]
    assert contest.speedup("jagged", "padded") is None


def test_interval_of_a_speedup_pairs_the_rounds(tmp_path):
    drifting = [1000 + 200 * number for number in range(10)]
    slow = [sample * (2 + 0.01 * number) for number, sample in enumerate(drifting)]
    (contest,) = study_of(tmp_path, [timed("padded", slow), timed("jagged", drifting)]).contests
    assert contest.speedup_interval("jagged", "padded") == pytest.approx((2.01, 2.08))


def test_interval_of_a_speedup_over_few_rounds_counts_both_backends_noise(tmp_path):
    cells = [timed("padded", [3000, 4000, 6000]), timed("jagged", [500, 1000, 1500])]
    (contest,) = study_of(tmp_path, cells).contests
    assert contest.speedup_interval("jagged", "padded") == pytest.approx((2, 12))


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
