"""The HTML page in a real browser, and graphs in Graphviz."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import RUN, refusal, same_bytes, sh
from playwright.sync_api import sync_playwright

from steps_py import api

ODD_NAMES = ["<eps>", 'a"', "@:", "</script><img/src=x>", "&lt;", "b\\n", "$size", "ʃ", "<!--"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def open_page(browser):
    """Fails the test if the page has an error, or loads anything."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    yield lambda path: page.goto(Path(path).resolve().as_uri()) and page
    page.close()
    assert faults == []


def odd_tree():
    """A pdf for each phone, and one more where the left is the edge or the first two."""
    Path("phones.txt").write_text("".join(f"{name} {i}\n" for i, name in enumerate(ODD_NAMES)), "utf-8")
    branches = "".join(f"SE 0 [ 0 1 2 ] {{ CE {2 * i} CE {2 * i + 1} }} " for i in range(len(ODD_NAMES) - 1))
    Path("tree").write_text(
        f"ContextDependency 2 1 ToPdf TE 1 {len(ODD_NAMES)} ( NULL {branches}) EndContextDependency"
    )


@pytest.mark.browser
def test_the_page_of_a_run(small_recipe, open_page):
    sh(f"{RUN} out; statetie report out; statetie report out again.html")
    assert same_bytes("out/report.html", "again.html")
    page, rows = open_page("out/report.html"), "#tree button"
    described = api.read_description("out")
    assert page.locator("svg").count() == 3 and page.locator(rows).count() == 39
    assert f"Pdfs: {described['summary']['leaves']}," in page.inner_text("#summary")
    assert page.inner_text("#unseen").split() == described["summary"]["phones_without_data"]
    uses = map(int, page.locator("#questions td:first-child").all_inner_texts())
    assert sum(uses) == described["summary"]["leaves_before_merging"] - 39

    page.locator(rows).first.click()
    assert page.locator(rows).count() == 41
    page.locator(rows).first.click()
    assert page.locator(rows).count() == 39
    traced = api.trace(api.Subject("out"), ["K_B", "AE_I", "T_E"], 1)
    page.fill("#search", f"node {traced['path'][-1]['id']}")
    page.click("#results button")
    assert f"pdf {traced['pdf']}: AE" in page.inner_text(".found")
    page.fill("#search", "N")
    assert all(
        re.match(r"pdf \d+: N[_,]", text) for text in page.locator("#results span").all_inner_texts()[1:]
    )
    assert page.locator("#results button").count() > 3


@pytest.mark.browser
def test_phone_names_stay_text_in_the_page(open_page):
    odd_tree()
    sh("statetie report tree")
    page = open_page("report.html")
    assert page.locator("#tree b").all_inner_texts() == [f"{name}, pdf class 0+: " for name in ODD_NAMES[1:]]
    assert 'left in {a" @:, or <eps>}' in page.inner_text("#questions")
    assert page.locator("img").count() == 0 and "give --stats" in page.inner_text("#rare")


@pytest.mark.browser
def test_a_deep_leaf_can_be_revealed(open_page):
    body = "".join(f"SE 0 [ {i + 1} ] {{ CE {i} " for i in range(2000)) + "CE 2000 " + "} " * 2000
    Path("tree").write_text(f"ContextDependency 2 1 ToPdf {body} EndContextDependency")
    sh("statetie report tree")
    page = open_page("report.html")
    page.fill("#search", "pdf 2000")
    page.click("#results button")
    assert "pdf 2000" in page.inner_text(".found")


@pytest.mark.graphviz
def test_phone_names_stay_text_in_graphviz():
    odd_tree()
    drawn = ElementTree.fromstring(sh("statetie show tree --dot | dot -Tsvg").stdout)
    texts = [element.text for element in drawn.iter("{http://www.w3.org/2000/svg}text")]
    assert set(ODD_NAMES[1:]) <= set(texts) and 'left in {a" @:, or <eps>}?' in texts


def test_the_report_has_a_json_form_and_overwrites_no_tree():
    odd_tree()
    assert len(json.loads(sh("statetie report tree --json").stdout)["roots"]) == len(ODD_NAMES) - 1
    assert "is not a statetie report" in refusal("statetie report tree phones.txt")
