from collections import defaultdict

import pytest

from egor_scrapy.job.bare_list import write_list
from egor_scrapy.job.single_round import make_job
from egor_scrapy.job.state import read_job
from egor_scrapy.rules.options import Options
from tests.planner.paperweb import crawled, url

SITE = url(0)
LINKS = {"docs/": ["docs/a", "early.png", "about"], "docs/a": ["docs/b"], "docs/b": ["late.png"]}
EMBEDS = {
    "docs/a": ["static/t.css", "moved.png", "ads/x.png"],
    "docs/b": ["early.png", "late.png"],  # one was refused as a link before, and one is a link too
    "static/t.css": ["static/back.png"],
}


def answer(visit, planner):
    path = visit.url.removeprefix(SITE)
    visit.embeds = (*(SITE + each for each in EMBEDS.get(path, ())), url(1) + "cdn.js")
    if path == "moved.png":
        visit.status, visit.redirect = 302, SITE + "static/there.png"


@pytest.mark.parametrize("choice", [{"scope": "prefix"}, {"scope": "host", "include": ("/docs/",)}])
def test_what_a_page_embeds_is_fetched_from_anywhere_on_the_site_unless_excluded(tmp_path, choice):
    links = defaultdict(list, {SITE + path: [SITE + to for to in tos] for path, tos in LINKS.items()})
    options = Options(types="all", exclude=("/ads/",), **choice)
    asked = crawled(tmp_path / "job", links, [SITE + "docs/"], "breadth", options=options, answer=answer)
    pages = ["docs/", "docs/a", "docs/b"]
    needed = ["static/t.css", "static/back.png", "moved.png", "static/there.png", "early.png", "late.png"]
    assert sorted(asked) == sorted(SITE + path for path in pages + needed)


def test_a_bare_list_tells_the_next_round_what_is_embedded(tmp_path):
    options = Options(types="all", include=("/docs/",), follows_links=False)
    lines, asked = [(SITE + "docs/a", None)], []
    for number, found in enumerate([["moved.png", "static/t.css"], ["static/there.png", "about"], []]):
        job = tmp_path / str(number)
        make_job(job, tmp_path / f"{number}.list", lines, options, wary=False)
        asked += crawled(job, defaultdict(list), [], "breadth", options=options, answer=answer)
        write_list(read_job(job), tmp_path / f"{number + 1}.list")
        lines = [(SITE + path, int(path == "about")) for path in found]
    assert asked == [SITE + path for path in ("docs/a", "moved.png", "static/t.css", "static/there.png")]
