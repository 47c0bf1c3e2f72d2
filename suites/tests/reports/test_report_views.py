"""The winner map, the limit of skipping padding, memory, conversion, the roofline and sizes."""

import math

import pytest

from jagbench_reports.findings import findings
from jagbench_reports.sections.plotted import conversion, memory, roofline, sizes, speedup, winners
from jagbench_reports.winner_map import bands, winner_maps
from synthetic import at_fill, cell, drawn, out_of_memory, study_of, undrawn


def race(times, **changes):
    return [cell(name, time_ns, **changes) for name, time_ns in times.items()]


def values(plot, *columns):
    return [tuple(row[column] for column in columns) for row in plot.data]


def words(axes):
    return [each.get_text() for each in axes.texts]


def test_tile_goes_to_the_backends_that_win_it_most_often(tmp_path):
    cells = [
        *race({"padded": 1000, "jagged": 1010}, **at_fill(1)),
        *race({"padded": 2000, "jagged": 1000}, **at_fill(0.1)),
        *race({"padded": 16000, "jagged": 1000}, **at_fill(0.1), op="sum"),
        *race({"padded": 1000, "jagged": 4000}, **at_fill(0.1), op="max"),
        *race({"padded": 500, "jagged": 1000}, **at_fill(0.1), dim=4, useful_bytes=1000),
    ]
    section = winners(study_of(tmp_path, cells))
    assert [plot.subject for plot in section.plots] == ["all ops", "softmax"]
    assert values(section.plots[0], "least_fill", "least_bytes", "backend", "wins", "problems") == [
        (1, 16e6, "padded", 1, 1),
        (1, 16e6, "jagged", 1, 1),
        (0.1, 16e6, "jagged", 2, 3),
        (0.1, 1000, "padded", 1, 1),
    ]
    assert words(drawn(section)) == ["1.00×", "2.00×", "2 of 3", "1.00×"]


@pytest.mark.parametrize("change", [{"host": "beta"}, {"timing": "end-to-end"}, {"threads": 1}])
def test_maps_keep_machines_and_settings_apart(tmp_path, change):
    times = {"padded": 2000, "jagged": 1000}
    assert len(winner_maps(study_of(tmp_path, race(times) + race(times, **change)))) == 2


def test_size_is_in_items_where_only_those_vary(tmp_path):
    cells = [cell(name, batch=n, items=n) for n in (8, 512) for name in ("padded", "loop")]
    (found,) = winner_maps(study_of(tmp_path, cells))
    assert (found.size_unit, [tile.sizes for tile in found.tiles]) == (
        "items",
        [(8, 8), (512, 512)],
    )


def test_many_values_fall_into_a_few_bands_that_hold_them():
    found = bands(range(1, 1001), 1.1)
    assert len(set(found.values())) == 6
    assert all(low <= value <= high for value, (low, high) in found.items())


def test_limit_follows_the_work_fill_and_only_a_baseline_that_pads_has_one(tmp_path):
    cells = race({"padded": 3000, "loop": 1000}, work_fill=0.1)
    section = speedup(study_of(tmp_path, cells))
    assert values(section.plots[0], "speedup", "limit") == [(1, 10), (3, 10)]
    axes = drawn(section)
    assert axes.lines[0].get_xdata()[0] == 10 < axes.get_xlim()[1]
    assert "limit" not in speedup(study_of(tmp_path, cells, baseline="loop")).plots[0].data[0]


@pytest.mark.parametrize(
    ("name", "layout", "limit"),
    [
        ("mine", "padded", 4),
        ("mine", None, None),
        ("padded", "list", None),
        ("torch-padded", None, 4),
    ],
)
def test_a_baselines_layout_and_not_its_name_says_that_it_pads(tmp_path, name, layout, limit):
    """The harness knows the layouts of its own backends, where a stored result has none."""
    (ranking,) = study_of(tmp_path, [cell(name, backend_layout=layout), cell()]).rankings
    assert ranking.padding_limit(name) == limit


def test_speedups_along_fill_stop_where_the_baseline_did_not_fit(tmp_path):
    cells = race({"padded": 2000, "jagged": 1000}, **at_fill(0.5))
    cells += [out_of_memory("padded", 10**10, **at_fill(0.1)), cell(**at_fill(0.1))]
    (plot,) = speedup(study_of(tmp_path, cells)).plots
    assert values(plot, "fill", "speedup") == [(0.5, 1), (0.5, 2)]


def test_memory_parts_add_up_and_an_unknown_split_is_not_called_useful(tmp_path):
    cells = [
        cell("padded", peak_bytes=1000, padding_bytes=700, workspace_bytes=50),
        out_of_memory("bucketed", 10**10),
        cell("torch", peak_bytes=400, padding_bytes=None, workspace_bytes=None),
    ]
    section = memory(study_of(tmp_path, cells))
    assert values(section.plots[0], "useful_bytes", "padding_bytes", "workspace_bytes") == [
        (250, 700, 50),
        (None, None, None),
    ]
    axes = drawn(section)
    bars = [path.get_extents() for each in axes.collections for path in each.get_paths()]
    assert [(bar.x0, bar.x1) for bar in bars] == [(0, 250), (250, 950), (950, 1000), (0, 400)]
    assert "not run: would need 10.0 GB" in words(axes)


def test_conversion_is_the_difference_of_two_timings_and_pays_back_over_ops(tmp_path):
    cells = race({"loop": 1500, "jagged": 1000})
    cells += race({"loop": 1400, "jagged": 2800}, timing="end-to-end")
    cells += race({"loop": 9000, "jagged": 1000}, op="sum")
    cells += race({"loop": 9000, "jagged": 2000}, op="sum", timing="end-to-end")
    study = study_of(tmp_path, cells)
    section = conversion(study)
    assert values(section.plots[0], "conversion_ns")[:2] == [(0,), (1800,)]
    assert list(drawn(section).lines[0].get_xdata()[:2]) == [1500, 1400]
    assert undrawn(study).rows("conversion")[1:] == [
        [
            "softmax",
            "jagged",
            "loop",
            "yes: jagged takes 1.80 µs to convert, and makes up for it after 4 ops",
        ],
        ["sum", "jagged", "jagged", "no"],
    ]
    sentence = findings(study)[0].sentences[-1]
    assert "by 0.966× for loop and 2.37× for jagged" in sentence
    assert "changed the winner in 1 of 2 problems" in sentence
    assert "after 4 ops" in sentence


def test_conversion_can_part_backends_that_tie_on_the_op(tmp_path):
    cells = race({"loop": 1000, "jagged": 1000})
    cells += race({"loop": 1000, "jagged": 3000}, timing="end-to-end")
    page = undrawn(study_of(tmp_path, cells))
    assert page.rows("conversion")[1][2:] == ["loop", "it narrows the tie"]
    assert "in 0 of 1 problem. In 1 it narrowed a tie" in page.text("summary")


def test_timings_of_different_runs_are_not_subtracted(tmp_path):
    study = study_of(tmp_path, [cell()], [cell(timing="end-to-end")])
    assert "Not measured" in undrawn(study).text("conversion")


def test_roof_is_the_lower_ceiling_at_each_intensity(tmp_path):
    ceilings = {"ceiling_gb_per_s": 40, "ceiling_gflop_per_s": 200}
    cells = [
        cell(gb_per_s=30, gflop_per_s=15, **ceilings),
        cell(op="linear", gb_per_s=2, gflop_per_s=100, **ceilings),
        cell(op="cat", gflop_per_s=0, **ceilings),
    ]
    study = study_of(tmp_path, cells)
    assert undrawn(study).rows("roofline")[1:] == [
        ["softmax", "0.500", "memory", "75.0%"],
        ["linear", "50.0", "arithmetic", "50.0%"],
    ]
    roof, dots = drawn(roofline(study)).lines[:2]
    assert 5 in roof.get_xdata()
    assert all(math.isclose(y, 1e9 * min(40 * x, 200)) for x, y in roof.get_xydata())
    assert dots.get_xydata().tolist() == [[0.5, 15e9], [50, 100e9]]


def test_ops_of_one_intensity_share_a_label(tmp_path):
    cells = [cell(op="sum"), cell(op="max"), cell(op="linear", gb_per_s=1)]
    assert words(drawn(roofline(study_of(tmp_path, cells)))) == ["sum, max", "linear"]


def test_sizes_sit_at_their_ranks_and_each_batch_is_shown_once(tmp_path):
    batch = {"items": 9, "rows": 90, "longest": 40, "size_quantiles": [0, 7, 40]}
    study = study_of(tmp_path, [cell(**batch | {"size_quantiles": None}), cell(op="sum", **batch)])
    (plot,) = sizes(study).plots
    assert values(plot, "rank", "rows") == [(0, 0), (4, 7), (8, 40)]
    assert undrawn(study).rows("sizes")[1:] == [
        ["ud-ewt", "9", "rows", "0", "7", "10.0", "40", "90", "0.25"]
    ]


def test_results_without_sizes_or_ceilings_say_so(tmp_path):
    study = study_of(tmp_path, [cell()])
    assert "do not record the items' sizes" in undrawn(study).text("sizes")
    notes = drawn(roofline(study)).figure.legends[-1].get_texts()
    assert [each.get_text() for each in notes] == ["these results have no ceilings"]
