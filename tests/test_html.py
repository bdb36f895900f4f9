"""The HTML report, in a real browser."""

import shutil

import pytest
from test_commands import HOSTILE, blocks, example, hostile_run

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-background-networking", "--disable-gpu"]
        )


@pytest.fixture
def show(browser, cli, tmp_path):
    page, problems = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True), []
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))

    def show(recorded):
        assert cli("report", recorded.folder, "--format", "html", "-o", "report.html").code == 0
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield show
    page.close()
    assert problems == []


def test_a_finding_leads_to_its_node_and_a_node_to_its_tensors(record, show):
    page = show(record(example("detached-branch")))
    page.click(".finding")
    assert "the graph is cut here" in page.text_content("#graph .selected")
    page.click("#graph .node:has-text('mse_loss')")
    assert "train.py:13" in page.inner_text("#details")
    assert "saves self: 64\N{MULTIPLICATION SIGN}16 float32" in page.inner_text("#details")


def test_modules_close_and_open_and_search_finds_inside(record, show):
    page = show(record(blocks()))
    page.click("#graph .cluster text >> nth=0")
    assert page.locator("#graph .node:has-text('gelu')").count() == 0
    page.click("#graph .node:has-text('ops')")
    assert page.locator("#graph .node:has-text('gelu')").count() == 1
    page.click("#graph .cluster text >> nth=0")
    page.fill("#search", "GELU")
    assert "gelu" in page.text_content("#graph .match")


def test_step_picker_chart_pan_and_zoom(record, show):
    page = show(record(example("leaked-history")))
    assert "Nodes, up to 306" in page.inner_text("#chart")
    page.fill("#step", "10")
    page.press("#step", "Enter")
    assert "9 earlier steps" in page.text_content("#graph")
    transforms = [page.get_attribute("#graph > svg > g", "transform")]
    page.mouse.move(1300, 600)
    page.mouse.down()
    page.mouse.move(1200, 500)
    page.mouse.up()
    transforms.append(page.get_attribute("#graph > svg > g", "transform"))
    page.mouse.wheel(0, 200)
    page.wait_for_function(
        "before => document.querySelector('#graph > svg > g').getAttribute('transform') != before", arg=transforms[1]
    )
    assert transforms[0] != transforms[1]


def test_users_text_stays_text(record, show):
    page = show(hostile_run(record))
    assert HOSTILE.partition("\x1b")[0] in page.inner_text(".finding")
    assert HOSTILE.partition("\x1b")[0] in page.text_content("#graph")
    assert page.locator(".finding b").count() == 1
