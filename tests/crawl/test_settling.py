"""Each request is settled exactly once, whatever Scrapy's components do with it."""

import pytest

from tests.commands import egor, rows, start, start_scrapy_crawl, wait_for
from tests.crawl.sites import Sites, disallow, fate
from tests.server import Answer, page

FAILED = "failed internal-error"
# The path, what becomes of it, and how often the server is asked for it.
CASES = [
    ("/request-ignores", "refused ignored", 0),
    ("/request-raises", FAILED, 0),
    ("/request-panics", FAILED, 0),
    ("/request-cancelled", FAILED, 0),
    ("/request-answered", "fetched", 0),
    ("/request-replaced", "fetched", 0),
    ("/request-replaced-for-ever", "refused ignored", 0),
    ("/request-asks-first", "fetched", 1),
    ("/request-asks-in-vain", "refused robots", 0),
    ("/response-ignores", "refused ignored", 1),
    ("/response-raises", FAILED, 1),
    ("/response-panics", FAILED, 1),
    ("/response-replaced", "fetched", 1),
    ("/response-retried", "fetched", 2),
    ("/callback-raises", FAILED, 1),
    ("/callback-panics", FAILED, 1),
    ("/generator-raises", FAILED, 1),
    ("/generator-panics", FAILED, 1),
    ("/links-raises", FAILED, 1),
    ("/links-panics", FAILED, 1),
    ("/item-dropped", "refused dropped", 1),
    ("/item-raises", FAILED, 1),
    ("/item-panics", FAILED, 1),
    ("/item-replaced", "fetched", 1),
    ("/shut", "refused robots", 0),
]


@pytest.fixture(scope="module", params=[False, True], ids=["asyncio", "reactor"])
def web(request, tmp_path_factory):
    def answer(hit):
        if hit.path == "/robots.txt":
            return Answer(disallow("/shut"), type="text/plain")
        return Answer(page(*(path for path, _, _ in CASES)))

    job = tmp_path_factory.mktemp("job")
    with Sites() as web:
        web.serve("a", answer)
        with start_scrapy_crawl(
            job,
            web.seeds,
            SPIDER_MODULES="tests.crawl.components",
            DOWNLOADER_MIDDLEWARES='{"tests.crawl.components.Middleware": 500}',
            ITEM_PIPELINES='{"tests.crawl.components.Pipeline": 500}',
            DOWNLOAD_DELAY=0.02,
            TWISTED_REACTOR_ENABLED=request.param,
        ) as crawl:
            crawl.finish()
        yield web.read(job)


def test_every_url_has_its_answer(web):
    asked = web.asked("a")
    assert [(path, web.fate("a", path), asked.count(path)) for path, _, _ in CASES] == CASES


def test_a_page_is_stored_once_if_it_counts_as_fetched(web):
    for path, answer, _ in CASES:
        assert len(web.stored("a", path)) == (answer == "fetched"), path


def test_what_a_middleware_puts_in_place_is_used(web):
    assert {"/stand-in", "/token", "/from-answer", "/from-new-body"} <= set(web.asked("a"))


def test_a_middlewares_own_requests_wait_their_turn(web):
    assert min(web.pauses("a")) >= 0.018


def test_a_page_whose_item_is_replaced_is_settled_while_other_requests_hang(sites, job):
    sites.serve("hangs", {"/robots.txt": Answer(wait=600)})
    sites.serve("a", {"/item-replaced": Answer(page(), wait=0.2)}, seed="/item-replaced")
    pipelines = 'ITEM_PIPELINES={"tests.crawl.components.Pipeline": 500}'
    with start("crawl", *sites.seeds, "--job", job, "--delay", 0, "--timeout", 600, "-s", pipelines):
        wait_for(lambda: sites.asked("a"))
        wait_for(lambda: fate(rows(job)[sites.seeds[1]]) == "fetched")


def test_an_error_in_a_fetcher_process_is_shown(sites, job):
    sites.serve("a", {"/item-raises": page()}, seed="/item-raises")
    pipelines = 'ITEM_PIPELINES={"tests.crawl.components.Pipeline": 500}'
    result = egor("crawl", *sites.seeds, "--job", job, "--delay", 0, "--workers", 2, "-s", pipelines)
    assert "ValueError: item raises" in result.stderr
