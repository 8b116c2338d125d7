"""The built site, in Chromium."""

import pytest
import yaml
from playwright.sync_api import expect

from tools import browser, notebooks
from tools.build import BUILD

SITE = BUILD / "html"
CONTENTS = yaml.safe_load((notebooks.ROOT / "_toc.yml").read_text())
PAGES = [CONTENTS["root"]] + [
    page["file"]
    for part in CONTENTS["parts"]
    for chapter in part["chapters"]
    for page in [chapter, *chapter.get("sections", [])]
]

pytestmark = [
    pytest.mark.skipif(
        not browser.CHROMIUM, reason="Chromium is not installed, so no page was opened"
    ),
    pytest.mark.skipif(not SITE.exists(), reason="the site has not been built"),
]


@pytest.fixture(scope="module")
def site():
    with browser.browsing(SITE) as opened:
        yield opened


@pytest.fixture
def page(site):
    with site[0].new_context(base_url=site[1]) as context:
        yield context.new_page()


@pytest.mark.parametrize("name", PAGES)
def test_a_page_has_nothing_to_trip_on(site, page, name):
    assert browser.inspect(page, site[1], f"{name}.html") == []


def test_the_inspection_finds_planted_faults(site, page):
    name = "book/notation.html"
    planted = (
        r'<div class="math">\[\nosuchmacro\]</div>'
        rf'<div class="math">\[{"x + " * 80} x\]</div>'
        '<img src="http://127.0.0.1:1/outside.png">'
    )
    text = (SITE / name).read_text().replace("</h1>", "</h1>" + planted)
    page.route(site[1] + name, lambda r: r.fulfill(body=text, content_type="text/html"))
    kinds = {fault.split(":")[0] for fault in browser.inspect(page, site[1], name)}
    assert kinds >= {"bad TeX", "equation cut off", "outside request"}


def test_the_phone_menu_opens(page):
    page.set_viewport_size({"width": browser.PHONE, "height": 800})
    page.goto("book/notation.html")
    link = page.locator(".bd-docs-nav a", has_text="Robbins-Monro").first
    expect(link).not_to_be_in_viewport()
    page.locator("button.primary-toggle:visible").click()
    expect(link).to_be_in_viewport()


@pytest.mark.parametrize("name", ["efficiency/regret", "learning/smoothed-pso"])
def test_a_slider_changes_its_figure(page, name):
    page.goto(f"book/{name}.html")
    figure = page.locator("figure.slider").first
    figure.locator("input").fill("1")
    expect(figure.locator('g[data-frame="1"]')).to_be_visible()
    figure.locator("input").fill("0")
    expect(figure.locator('g[data-frame="1"]')).to_be_hidden()


def test_the_ledger_links_to_every_check(page):
    page.goto("book/reference/ledger.html")
    links = page.locator("table.ledger a").evaluate_all(
        "links => links.map(a => [a.pathname, a.hash])"
    )
    stored = [notebooks.checks(notebooks.read(p)) for p in notebooks.chapters()]
    assert len(links) == sum(map(len, stored))
    for path, anchor in links:
        assert f'id="{anchor[1:]}"' in (SITE / path[1:]).read_text()
