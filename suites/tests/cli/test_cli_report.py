"""A real sweep through to its report."""

import re
from pathlib import Path


def words(html):
    return " ".join(re.sub(r"<i .*?</i>|<[^>]*>", " ", html).split())


def test_report_shows_the_sweep_and_agrees_with_its_table(faulty, write):
    sizes = write("sizes.txt", "1\n" * 7 + "500\n")
    backends = "padded,loop,foreach,jagged,wrong"
    swept = faulty.sweep(backend=backends, sizes=sizes, batch="all", max_memory=60_000, out="a run")
    assert swept.column("status") == ["skipped", "ok", "ok", "ok", "wrong"]
    run = faulty("report", "a run")
    assert run.code == 0, run.stderr
    page = Path(run.stdout.strip())
    assert page.samefile(swept.folder / "report.html")
    html = page.read_text()
    assert "data:image/svg+xml" in html
    assert not re.search(r'(src|href)="(?!data:|#)', html)
    assert "The memory limit ruled out padded" in words(html)
    assert "wrong gave a wrong result in 1 cell" in words(html)
    # Whatever the times were, C++ and Python must draw the same ties from them.
    starred = {line.split()[0] for line in swept.stdout.splitlines() if " * " in line}
    bold = re.findall(r'(\w+)</span></th>\s*<td class="best">', html)
    assert starred
    assert set(bold) == starred


def test_options_reach_the_report_writer(jagbench, tmp_path):
    jagbench.sweep(backend="loop,jagged", sizes="ud-ewt", out="run")
    run = jagbench("report", "run", "--out", "new/page.html", "--baseline", "loop", "--json")
    assert Path(run.json["report"]).samefile(tmp_path / "new/page.html")
    assert "Speed-up over loop" in (tmp_path / "new/page.html").read_text()


def test_missing_folder_is_refused(jagbench):
    jagbench("report", "nowhere").assert_refused("nowhere")


def test_missing_python_is_named(jagbench, monkeypatch):
    monkeypatch.setenv("JAGBENCH_PYTHON", "./no-python")
    jagbench("report", "run").assert_refused("no-python", "JAGBENCH_PYTHON")
