"""The page in a headless Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from jagbench_reports.cli import main
from jagbench_reports.page import render
from synthetic import at_fill, cell, out_of_memory, study_of, write_advice

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium to open the report in")

ODD_NAME = '</script><img src="x">  b'
# As text, their times would sort in another order.
CELLS = [
    cell("padded", 2_000_000),
    cell("loop", 900),
    cell(ODD_NAME, 30_000),
    out_of_memory("padded", 10**10, op="sum", **at_fill(0.1)),
    cell("jagged", 1_500, op="sum", **at_fill(0.1)),
]
IN_ORDER = ["padded", "loop", ODD_NAME, "padded", "jagged"]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    (folder / "report.html").write_text(render(study_of(folder, CELLS)), encoding="utf-8")
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, address):
    """Opens the page. Afterwards, it must have logged nothing and asked for nothing but itself."""
    messages, requests = [], []

    def opened(**options):
        page = browser.new_page(offline=True, **options)
        page.on("console", lambda message: messages.append(message.text))
        page.on("pageerror", lambda error: messages.append(error.message))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert messages == []
    assert [each for each in requests if not each.startswith("data:")] == [address]


def shown(page):
    visible = "rows => rows.filter(row => row.checkVisibility()).map(row => row.dataset.backend)"
    return page.eval_on_selector_all("tr[data-op]", visible)


def test_table_sorts_by_mouse_and_by_keyboard(visit):
    page = visit()
    assert shown(page) == IN_ORDER
    page.get_by_role("button", name="Time").click()
    assert shown(page) == ["loop", "jagged", ODD_NAME, "padded", "padded"]
    page.keyboard.press("Enter")
    assert shown(page) == ["padded", ODD_NAME, "jagged", "loop", "padded"]
    assert page.locator("th[aria-sort=descending]").inner_text() == "Time"
    assert "skipped" in page.locator("tr[data-op]").last.inner_text()
    for key in ("Shift+Tab", "Shift+Tab", "Shift+Tab", "Space"):
        page.keyboard.press(key)
    assert shown(page) == [ODD_NAME, "jagged", "loop", "padded", "padded"]


def test_table_filters_by_words_and_by_choices(visit):
    page = visit()
    page.get_by_role("searchbox").fill("Lognormal sum")
    assert shown(page) == ["padded", "jagged"]
    page.locator("select[name=status]").select_option("ok")
    assert shown(page) == ["jagged"]
    assert page.get_by_role("status").inner_text() == "Cells that match: 1 of 5"
    page.get_by_role("searchbox").fill("")
    page.locator("select[name=backend]").select_option(value=ODD_NAME)
    assert shown(page) == [ODD_NAME]


def test_long_table_sorts_and_prints_whole_and_shows_the_rest_on_request(browser, tmp_path):
    study = study_of(tmp_path, [cell(time_ns=1000 - n, dim=n) for n in range(1, 504)])
    (tmp_path / "long.html").write_text(render(study, most_plots=0), encoding="utf-8")
    page = browser.new_page(offline=True)
    page.goto((tmp_path / "long.html").as_uri())
    page.click("#cell-table th:nth-child(4) button")
    assert len(shown(page)) == 500
    assert "dim 503" in page.text_content("tr[data-op]")
    page.emulate_media(media="print")
    assert len(shown(page)) == 503
    page.emulate_media(media="screen")
    page.locator("#show-all").click()
    assert len(shown(page)) == 503
    page.close()


def test_without_scripts_every_row_shows_and_no_control_does(visit):
    page = visit(java_script_enabled=False)
    assert shown(page) == IN_ORDER
    assert page.locator("input:visible, select:visible, button:visible").count() == 0


def test_phone_shows_every_plot_and_does_not_scroll_sideways(visit):
    page = visit(viewport={"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert len(widths) > 5
    assert all(widths)


def test_advice_with_no_cells_opens_on_a_phone_without_an_error(browser, tmp_path):
    assert main([str(write_advice(tmp_path))]) == 0
    page = browser.new_page(offline=True, viewport={"width": 360, "height": 740})
    errors = []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error.message))
    page.goto((tmp_path / "report.html").as_uri())
    page.get_by_text("All 7 plans").click()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("[...document.images].filter((image) => image.naturalWidth).length") == 4
    assert errors == []
    page.close()
