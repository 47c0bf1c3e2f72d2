"""Which runs form a history, and how the page shows it."""

import math
import random

from jagbench_reports.load import load_runs
from jagbench_reports.marks import marks_for
from jagbench_reports.page import render
from jagbench_reports.plots.history import history_figure
from jagbench_reports.study import Study
from synthetic import GPU, HEADER, Page, cell, undrawn, write_run


def commit(number):
    return f"c{number:06d}abcde"


def run_at(folder, number, cells, machine=None, build=None, **header):
    """A run of a commit of its own, on a host of its own."""
    host = f"runner-{number}"
    return write_run(
        folder / f"run{number}",
        [each | {"host": host} for each in cells],
        created=f"2026-01-01T{number // 60:02d}:{number % 60:02d}:00Z",
        machine=HEADER["machine"] | {"host": host} | (machine or {}),
        build=HEADER["build"] | {"commit": commit(number)} | (build or {}),
        **header,
    )


def timed(folder, times, start=0, **header):
    numbered = enumerate(times, start)
    return [run_at(folder, i, [cell(time_ns=time)], **header) for i, time in numbered]


def study(folders):
    return Study(load_runs(folders))


def steps(folders):
    return [
        (step.quantity, step.last_before, step.first_after)
        for track in study(folders).tracks
        for series in track.series
        for step in series.steps
    ]


def test_steps_are_listed_worst_first_whatever_the_order_of_the_folders(tmp_path):
    folders = [
        run_at(
            tmp_path,
            i,
            [
                cell("padded", 8000 if i < 3 else 4000),
                cell("loop", 3000 if i < 9 else 4500, peak_bytes=1000 if i < 7 else 1064),
                cell("jagged", 1000 if i < 5 else 2000),
            ],
        )
        for i in range(10)
    ]
    page = Page(render(study(folders[::-1])))
    assert [row[1:] for row in page.rows("history")[1:5]] == [
        ["jagged", "time", "c000004 and c000005", "1.00 µs", "2.00 µs", "2.00×", ""],
        ["loop", "time", "c000008 and c000009", "3.00 µs", "4.50 µs", "1.50×", "unconfirmed"],
        ["loop", "peak memory", "c000006 and c000007", "1.00 kB", "1.06 kB", "1.06×", "+64 B"],
        ["padded", "time", "c000002 and c000003", "8.00 µs", "4.00 µs", "0.500×", ""],
    ]
    assert (
        "3 cells over 10 runs, with 3 steps. The worst is 2.00× the time, for jagged in softmax on "
        "ud-ewt, between c000004 and c000005. Unconfirmed until more runs follow: 1 change."
    ) in page.text("summary")
    assert {"c000005", "Peak memory", "a change that is unconfirmed"} <= set(page.plot_labels)


def test_a_history_takes_three_builds(tmp_path):
    assert study(timed(tmp_path / "two", [1, 1])).tracks == []
    same = study(timed(tmp_path / "same", [1] * 5, build={"commit": "abc"}))
    assert (same.tracks, len(same.runs)) == ([], 5)
    three = undrawn(study(timed(tmp_path / "three", [1, 1, 1])))
    assert "No step was found" in three.text("history")
    assert all(f"Run {number}" in three.text("provenance") for number in (1, 2, 3))


def test_plug_ins_and_their_modules_are_part_of_a_build(tmp_path):
    def labels(name, plugin):
        folders = [
            run_at(tmp_path / name, i, [cell()], build={"commit": "abc"}, plugins=[plugin(i)])
            for i in range(3)
        ]
        return [label for track in study(folders).tracks for label in track.labels]

    by_digest = labels("file", lambda i: {"file": "a.py", "digest": f"{i}" * 16})
    assert by_digest == ["plug-in 0000000", "plug-in 1111111", "plug-in 2222222"]
    by_module = labels("module", lambda i: {"digest": "1", "versions": {"b.py": f"{i}"}})
    assert len(set(by_module)) == 3
    assert labels("moved", lambda i: {"file": f"/{i}/a.py", "digest": "1"}) == []


def test_machines_and_build_types_are_never_joined(tmp_path):
    others = [
        {},
        {"machine": {"cpu": "Other CPU"}},
        {"machine": {"simd": "AVX3"}},
        {"machine": {"card": GPU}},
        {"build": {"type": "Debug"}},
    ]
    folders = [
        folder
        for i, header in enumerate(others)
        for folder in timed(tmp_path, [3**i] * 3, start=3 * i, **header)
    ]
    found = study(folders)
    assert len({track.machine for track in found.tracks}) == 5
    assert [run.number for run in found.runs] == [3, 6, 9, 12, 15]
    assert steps(folders) == []


def test_failed_and_absent_cells_are_gaps(tmp_path):
    before, after = [cell(time_ns=1000)], [cell(time_ns=2000)]
    runs = [*[before] * 3, [cell(time_ns=1, status="wrong")], [cell("loop")], *[after] * 3]
    folders = [run_at(tmp_path, i, cells) for i, cells in enumerate(runs)]
    assert steps(folders) == [("time", 2, 5)]
    (track,) = study(folders).tracks
    figure = history_figure("", track, track.series, marks_for(["jagged"]), "time")
    heights = figure.axes[0].lines[0].get_ydata()
    assert [i for i, height in enumerate(heights) if math.isnan(height)] == [3, 4]


def test_a_step_within_one_build_says_so(tmp_path):
    folders = timed(tmp_path, [1, 1, 1]) + timed(tmp_path, [2, 2], 3, build={"commit": commit(2)})
    assert undrawn(study(folders)).rows("history")[1][-1] == "same build"


def test_peaks_are_exact_unless_python_objects_are_counted(tmp_path):
    def found(name, peaks, methods):
        lines = [cell(peak_bytes=p, memory_method=m) for p, m in zip(peaks, methods, strict=True)]
        return steps([run_at(tmp_path / name, i, [line]) for i, line in enumerate(lines)])

    assert found("a", [9000, 0, 9001], ["allocator"] * 3) == [("peak memory", 0, 2)]
    assert found("b", [9000, 9001, 18000], ["tracemalloc"] * 3) == [("peak memory", 1, 2)]
    assert found("c", [9000, 9000, 18000], ["allocator", None, "torch-profiler"]) == []
    assert found("d", [9000, 2_000_000, 20_000_000], ["resident"] * 3) == [("peak memory", 1, 2)]


def test_an_older_run_is_shown_if_it_has_cells_of_its_own(tmp_path):
    folders = [run_at(tmp_path, 0, [cell(op="sum")]), *timed(tmp_path, [1] * 4, start=1)]
    assert [run.number for run in study(folders).runs] == [1, 5]


def test_a_backend_that_was_dropped_keeps_its_history(tmp_path):
    folders = [run_at(tmp_path, i, [cell("<old>", 1000 if i < 2 else 3000)]) for i in range(4)]
    page = undrawn(study([*folders, run_at(tmp_path, 4, [cell()])]))
    assert page.rows("history")[1][1] == "<old>"
    assert "<old>" not in page.text("cells")


def test_a_hundred_runs_make_a_short_page(tmp_path):
    generator = random.Random(0)

    def cells(number):
        for op in ("sum", "softmax", "silu", "linear"):
            for i, backend in enumerate(("jagged", "foreach", "loop", "bucketed", "padded")):
                step = 1.6 if (op, backend) == ("silu", "jagged") and number >= 61 else 1
                yield cell(backend, 1e5 * 2**i * step * math.exp(generator.gauss(0, 0.05)), op=op)

    html = render(study([run_at(tmp_path, i, list(cells(i))) for i in range(100)]))
    page = Page(html)
    (row,) = [row for row in page.rows("history") if row[2] == "time"]
    assert row[:4] == ["silu on ud-ewt", "jagged", "time", "c000060 and c000061"]
    assert page.images[0]["alt"] == "Time over builds: silu on ud-ewt."
    assert "shows 1 of the 100 runs" in page.text("summary")
    assert page.text("provenance").count("Started") == 1
    assert commit(99) in page.text("provenance")
    assert len(html) < 1_000_000
