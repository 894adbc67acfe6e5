"""The report in a real browser."""

import pytest

from egor_scrapy.analysis.report.page import render
from tests.analysis.report.jobs import ODD_URL, TITLE, eventful, findings_of, write_job
from tests.browser import Browser

SCRIPT_URL = "javascript://10.0.0.1/%0aalert(4)"
SHOWN_HOSTS = """[...document.querySelectorAll("#hosts tbody tr")]
    .filter(row => row.checkVisibility()).map(row => row.cells[0].textContent)"""
STICKING_OUT = """[...document.querySelectorAll("body *")]
    .filter(each => each.getBoundingClientRect().right > document.documentElement.clientWidth
                    || (each.matches(".scroll") && each.scrollWidth > each.clientWidth))
    .map(each => each.outerHTML.slice(0, 80))"""


def sorts_and_filters_from_the_keyboard(browser):
    assert browser.run(SHOWN_HOSTS) == [f"10.0.1.{n}" for n in range(11, 3, -1)]
    browser.run("document.querySelector('#hosts input').focus()")
    for key in ("Tab", "Tab", "Enter", "Enter"):
        browser.press(key)
    assert browser.run("document.querySelector('#hosts [aria-sort=ascending]').textContent") == "Fetched"
    assert browser.run(SHOWN_HOSTS)[1:3] == ["10.0.1.0", "10.0.1.1"]  # by number: 2 comes before 10
    browser.run("document.querySelector('#hosts .more').click()")
    assert len(browser.run(SHOWN_HOSTS)) == 14
    browser.run("document.querySelector('#hosts input').focus()")
    browser.type("0.1.1")
    assert browser.run(SHOWN_HOSTS) == ["10.0.1.1", "10.0.1.10", "10.0.1.11"]
    assert browser.run("document.querySelector('#hosts [role=status]').textContent") == "3 of 14 rows"


def has_a_name_for_every_control_and_picture(browser):
    nodes = browser.call("Accessibility.getFullAXTree")["nodes"]
    roles = {"button", "searchbox", "table", "image", "link"}
    named = [(n["role"]["value"], n["name"]["value"]) for n in nodes if n["role"]["value"] in roles]
    assert {role for role, _ in named} == roles
    assert all(name for _, name in named)


def keeps_text_from_the_web_as_text(browser):
    for section in ("ranks", "broken", "refusals"):
        assert TITLE in browser.run(f"document.getElementById('{section}').textContent")
    assert "\u202e" not in browser.run("document.body.textContent")
    assert browser.run("document.querySelectorAll('img, i, script, [onerror], [onmouseover]').length") == 1
    links = browser.run("[...document.querySelectorAll('main a')].map(a => [a.getAttribute('href'), a.rel])")
    assert [ODD_URL, "noreferrer nofollow"] in links
    assert all(href.startswith("http://") and "noreferrer" in rel for href, rel in links)
    assert SCRIPT_URL in browser.run("document.getElementById('redirects').textContent")


def refuses_what_is_slipped_in(browser):
    slip = "document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))"
    assert browser.run(f"{slip}; window.ran") is None
    assert browser.run("fetch('data:,').then(() => 'loaded', () => 'refused')") == "refused"


@pytest.fixture
def browser(tmp_path):
    with Browser(tmp_path) as started:
        yield started


def test_the_report_in_chromium(browser, tmp_path):
    """One test, as a browser takes seconds to start."""
    findings = findings_of(write_job(tmp_path / ("w" * 100), eventful()))
    # No crawl records such a URL, so it is put straight into what the page is made from.
    redirects = findings.traffic.redirects
    redirects.add(redirects.rows[0]._replace(target=SCRIPT_URL))
    (path := tmp_path / "report.html").write_text(render(findings), "utf-8")

    browser.open(path)
    sorts_and_filters_from_the_keyboard(browser)
    has_a_name_for_every_control_and_picture(browser)
    keeps_text_from_the_web_as_text(browser)
    assert [each["request"]["url"] for each in browser.heard("Network.requestWillBeSent")] == [path.as_uri()]
    assert browser.heard("Log.entryAdded") == browser.heard("Runtime.exceptionThrown") == []
    refuses_what_is_slipped_in(browser)

    paper = "getComputedStyle(document.documentElement).backgroundColor"
    light = browser.run(paper)
    browser.open(path, width=360, scheme="dark")
    assert browser.run(paper) != light
    browser.run("document.querySelectorAll('.more').forEach(button => button.click())")
    assert browser.run("document.documentElement.scrollWidth") == 360
    assert browser.run(STICKING_OUT) == []
