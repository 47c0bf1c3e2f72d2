"""A real sweep through to its report."""

import re
from pathlib import Path


def words(html):
    return " ".join(re.sub(r"<i .*?</i>|<[^>]*>", " ", html).split())


def test_report_shows_the_sweep(faulty, write):
    sizes = write("sizes.txt", "1\n" * 7 + "500\n")
    backends = "padded,loop,foreach,jagged,wrong"
    swept = faulty.sweep(backend=backends, sizes=sizes, batch="all", max_memory=60_000, out="a run")
    assert swept.column("status") == ["skipped", "ok", "ok", "ok", "wrong"]
    run = faulty("report", "a run")
    assert run.code == 0, run.stderr
    page = Path(run.stdout.strip())
    assert page.samefile(swept.folder / "report.html")
    html = page.read_text()
    assert 'alt="Sizes: sizes.txt' in html
    assert not re.search(r'(src|href)="(?!data:|#)', html)
    assert "The memory limit ruled out padded" in words(html)
    assert "wrong gave a wrong result in 1 cell" in words(html)


def test_options_reach_the_report_writer(jagbench, tmp_path):
    jagbench.sweep(backend="loop,jagged", sizes="ud-ewt", out="run")
    options = ["--baseline", "loop", "--figures", "figures", "--sizes", "ud-ewt", "--json"]
    run = jagbench("report", "run", "--out", "new/page.html", *options)
    assert Path(run.json["report"]).samefile(tmp_path / "new/page.html")
    page = words((tmp_path / "new/page.html").read_text())
    assert "Speed-up over loop" in page
    assert "Filtered by --sizes ud-ewt" in page
    assert (tmp_path / "figures/speed-up-over-loop-ud-ewt.pdf").exists()


def test_every_axis_flag_filters_by_the_results_and_not_by_what_is_loaded(jagbench):
    jagbench.sweep(backend="jagged", out="run")
    flags = re.findall(r"(--[a-z0-9-]+) +LIST", jagbench("report", "--help").stdout)
    assert {"--op", "--backend", "--kv-sizes"} <= set(flags)
    # The writer reads all of its flags before it looks at the first.
    run = jagbench("report", "run", *(word for flag in flags for word in (flag, "mine")))
    run.assert_refused("no cell has --op 'mine'", "these results have")


def test_large_batch_records_evenly_spaced_sizes(jagbench, write):
    sizes = write("sizes.txt", "".join(f"{size}\n" for size in range(129, 0, -1)))
    run = jagbench.sweep(backend="jagged", sizes=sizes, batch="all")
    assert run.column("size_quantiles") == [list(range(1, 130, 2))]


def test_missing_folder_is_refused(jagbench):
    jagbench("report", "nowhere").assert_refused("nowhere")


def test_missing_python_is_named(jagbench, monkeypatch):
    monkeypatch.setenv("JAGBENCH_PYTHON", "./no-python")
    jagbench("report", "run").assert_refused("no-python", "JAGBENCH_PYTHON")
