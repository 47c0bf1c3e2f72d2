"""Step detection, on bare series of times."""

import math
import random

import pytest

from jagbench_reports.history.steps import find_shifts
from step_rates import false_marks, flat_series, true_marks


def marks(*series):
    """Of the first series: the position, ratio and whether it is confirmed."""
    shifts = find_shifts(series)[0]
    return [(s.position, round(s.after / s.before, 2), s.confirmed) for s in shifts]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([1] * 10 + [1.2] * 10, [(10, 1.2, True)]),
        ([2, 2, 1, 1], [(2, 0.5, True)]),
        ([1] * 40 + [1.3] * 3 + [1] * 40, [(40, 1.3, True), (43, 0.77, True)]),
        ([1] * 5 + [2] + [4] * 5, [(5, 2, True), (6, 2, True)]),
        ([1] * 9 + [5] + [2] * 9, [(9, 2, True)]),
        ([1] * 8 + [2, 1] + [2] * 9 + [1.0], [(8, 2, True), (19, 0.5, False)]),
        ([1, 1, 2], [(2, 2, False)]),
        ([1] * 20 + [0.5], [(20, 0.5, False)]),
        ([1] * 200 + [1.06] * 200, [(200, 1.06, True)]),
    ],
)
def test_finds_steps(times, expected):
    assert marks(times) == expected


@pytest.mark.parametrize(
    "times",
    [
        [1, 1, 1],
        [1, 3, 1],
        [3, 1, 1, 1, 1],
        [1] * 10 + [10] + [1] * 10,
        [1] * 10 + [0.1, 1],
        [1] * 200 + [1.04] * 200,
        [1, 1, 1.15, 1.15],
    ],
)
def test_outliers_small_changes_and_short_luck_are_not_steps(times):
    assert marks(times) == []


def test_two_slow_runs_in_a_row_are_a_step_only_where_outliers_are_rare():
    pair = [1] * 30 + [1.3, 1.3] + [1] * 30
    assert len(marks(pair, [1] * 62)) == 2
    assert marks(pair, [1.3 if i % 10 == 5 else 1 for i in range(62)]) == []


def test_a_noisy_cell_among_steady_ones_is_judged_by_its_own_noise():
    generator = random.Random(1)
    noisy = [math.exp(generator.gauss(0, 0.2)) for _ in range(60)]
    assert marks(noisy, *flat_series(generator, 60, own=0.01)) == []


def test_frequent_steps_in_every_cell_are_not_taken_for_noise():
    series = flat_series(random.Random(2), 60, own=0.02)
    stepped = [[time * 0.7 ** (i // 10) for i, time in enumerate(each)] for each in series]
    for shifts in find_shifts(stepped):
        assert [shift.position for shift in shifts] == [10, 20, 30, 40, 50]


@pytest.mark.parametrize("noise", ["10%", "10%, mostly shared", "2%, with outliers"])
def test_noise_is_seldom_marked_and_hides_no_large_step(noise):
    assert false_marks(noise, runs=20, trials=40)[0] <= 0.05
    found, placed = true_marks(noise, runs=20, ratio=1.5, trials=20)
    assert found >= 0.9
    assert placed >= 0.8


def test_a_drifting_machine_is_allowed_for():
    assert false_marks("5%, drifting", runs=100, trials=10)[0] <= 0.3
