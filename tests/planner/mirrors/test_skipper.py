"""--skip-mirrors on the real planner, beside sitemaps and recrawls."""

from benchmarks.copies import prose
from egor_scrapy.planner.recrawl.rates import Recrawl
from egor_scrapy.rules.options import Options
from tests.planner.rig import run

ORIGINAL, MIRROR = "http://10.0.0.1/", "http://10.0.0.2/"
PATHS = [f"{section}/{n}" for section in "abc" for n in range(100)]


def site(own="", edition=0):
    def answer(url):
        root, path = url[: len(MIRROR)], url[len(MIRROR) :]
        if path in ("", "sitemap.xml"):
            return url, {"links": tuple(sorted(root + each for each in PATHS))}
        return prose((edition, url if own and path.startswith(own) else path), 20), {}

    return answer


def of(root, asked):
    return [url.removeprefix(root) for url in asked if url.startswith(root)]


def test_a_mirror_that_gets_ahead_waits_and_its_own_section_is_fetched(tmp_path):
    options = Options(skip_mirrors=True)
    asked = run(tmp_path, site(own="c/"), [ORIGINAL, MIRROR], options=options, round_size=16)
    assert set(PATHS) <= set(of(ORIGINAL, asked))
    assert sum(path.startswith("c/") for path in of(MIRROR, asked)) == 100
    assert sum(path.startswith("b/") for path in of(MIRROR, asked)) < 30


def test_a_mirror_with_its_own_sitemap_is_skipped_and_stays_so_when_both_sides_change(tmp_path):
    options = Options(skip_mirrors=True, sitemaps=True)
    first = run(tmp_path, site(), [ORIGINAL, MIRROR], options=options, round_size=16)
    again = run(tmp_path, site(edition=1), options=options, recrawl=Recrawl("all"))
    assert sorted(again) == sorted(first)
    assert len(of(MIRROR, first)) < 70
