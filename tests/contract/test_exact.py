"""A Request goes out as it was made, and its spider sees nothing of Egor's own steps."""

import pytest

from tests.contract.running import crawl, sealed_web
from tests.server import Answer, page, site

MODULE = "tests.contract.exact_spiders"
ROUTES = {
    "/moved": Answer(status=302, headers={"Location": "/target?key=%2f"}),
    **dict.fromkeys(
        ["/api", "/signed?key=%2f%7e", "/target?key=%2f", "/list?from=0", "/list?from=1"], page()
    ),
}


@pytest.fixture(scope="module")
def exact(tmp_path_factory):
    with sealed_web(site(ROUTES)) as web:
        urls = {"site": web.url(0, ""), "dead": web.dead}
        run = crawl(tmp_path_factory.mktemp("exact"), "exact", module=MODULE, **urls)
    run.site, run.hits = urls["site"], lambda start: [hit for hit in web.hits if hit.path.startswith(start)]
    return run


def test_a_json_request_is_still_one_in_its_callback(exact):
    assert [hit.body for hit in exact.hits("/api")] == [b'{\n"page": 1\n}', b'{\n"page": 2\n}']


def test_a_url_keeps_its_spelling_and_none_takes_a_header_away(exact):
    (hit,) = exact.hits("/signed")
    assert "accept-language" not in hit.headers and "accept" in hit.headers
    url = exact.site + "/signed?key=%2f%7e"
    assert (url, url + "#part") in [(item.get("url"), item.get("asked")) for item in exact.items]


def test_a_302_keeps_a_put_and_the_spelling_of_its_target(exact):
    sent = [(hit.method, hit.path, hit.body) for hit in exact.hits("/target")]
    assert sent == [("PUT", "/target?key=%2f", b"kept")]


def test_no_spider_middleware_sees_a_redirect_or_robots_txt(exact):
    assert [item["reported"] for item in exact.items if "reported" in item] == [404]


def test_meta_holds_no_key_of_egors(exact):
    keys = [item["meta"] for item in exact.items if "meta" in item]
    assert len(keys) == 6
    assert not [key for each in keys for key in each if key.startswith(("egor", "verbatim"))]


def test_the_projects_fingerprinter_tells_repeats(exact):
    assert sorted(hit.headers["x-page"] for hit in exact.hits("/list")) == ["1", "2"]
    assert "ignores" not in exact.log


def test_the_filter_can_be_turned_off_and_workers_are_said_to_share_nothing(tmp_path):
    with sealed_web(site(ROUTES)) as web:
        run = crawl(tmp_path, "unfiltered", module=MODULE, site=web.url(0, ""))
    assert run.items == [{"url": web.url(0, "/api")}] * 2
    assert run.log.count("its own copy of the spider") == 1 and "ignores" not in run.log
