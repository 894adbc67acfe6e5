"""Real processes, a real Redis, and each fault in turn in one crawl."""

import json
import signal
import time
from contextlib import ExitStack

from egor_scrapy.job.store.manifest import read_manifest
from tests.cluster.servers import Redis, says
from tests.commands import egor, records, scrapy_crawl, start_scrapy_crawl, wait_for
from tests.server import Answer, Web, page

SITES, DELAY, LEASE = 6, 0.15, 3
NO_TRAPS = {"EGOR_MAX_SAME_PAGES": 0}  # on a slow machine, the trees grow until they look like one


class Growing:
    """Each site is a binary tree of pages, which goes on until `size` is set."""

    def __init__(self):
        self.size, self.linked = 10**6, set()

    def __call__(self, hit):
        if hit.path == "/robots.txt":
            return Answer("", 404)
        children = [n for n in (2 * int(hit.path[1:]), 2 * int(hit.path[1:]) + 1) if n <= self.size]
        self.linked.update((hit.site, n) for n in children)
        return Answer(page(*(f"/{n}" for n in children), text=f"page {hit.path} of site {hit.site}"))

    def stop_growing(self):
        self.size = max(n for _, n in self.linked.copy())


def goes_on(web):
    """Every site gets a few more requests."""
    since = len(web.hits)
    wait_for(lambda: all(sum(h.site == s for h in web.hits[since:]) >= 3 for s in range(web.sites)), 60)


def stored(job):
    return sorted(r.url for r in records(job) if r.type == "response" and r.status == 200)


def everything(web, tree):
    return sorted(web.url(s, f"/{n}") for s, n in tree.linked | {(s, 1) for s in range(web.sites)})


def test_no_page_is_lost_or_stored_twice_and_no_delay_is_cut(tmp_path):
    job, tree = tmp_path / "job", Growing()
    with Redis(tmp_path) as redis, Web(SITES, tree) as web, ExitStack() as stack:

        def plan():
            seeds = [web.url(site, "/1") for site in range(SITES)]
            options = {"REDIS_URL": redis.url, "DOWNLOAD_DELAY": DELAY, "EGOR_LEASE_SECONDS": LEASE}
            return stack.enter_context(start_scrapy_crawl(job, seeds, **options, **NO_TRAPS))

        killed, frozen, steady = (stack.enter_context(redis.fetcher()) for _ in range(3))
        for fetcher in (killed, frozen, steady):
            says(fetcher, "Waiting for a planner")
        planner = plan()
        says(planner, "has joined", 3)
        goes_on(web)

        killed.kill()
        says(planner, f"-{killed.pid}-", 2)  # it joined, and has gone silent
        goes_on(web)

        frozen.send_signal(signal.SIGSTOP)
        says(planner, "has gone silent", 2)
        goes_on(web)
        frozen.send_signal(signal.SIGCONT)
        says(frozen, "Fetching for the crawl", 2)
        goes_on(web)

        redis.restart_empty()
        says(planner, "answers again")
        goes_on(web)

        planner.kill()
        tree.stop_growing()
        wait_for(lambda: redis.client.xlen("egor:results") > SITES)
        plan().finish()
        for fetcher in (frozen, steady):
            assert "Traceback" not in fetcher.finish(timeout=30).stderr
        assert redis.client.keys("egor:[pr]*") == []

    assert stored(job) == everything(web, tree)
    assert min(map(web.shortest_pause, range(SITES))) >= DELAY - 0.005
    status = json.loads(egor("status", job, "--json").stdout)
    assert (status["fetched"], status["failed"], status["pending"]) == (len(stored(job)), 0, 0)
    assert not read_manifest(job).leases.sessions


def test_what_was_fetched_for_a_dead_planner_is_kept_and_a_run_without_redis_outwaits_the_lease(tmp_path):
    job, tree = tmp_path / "job", Growing()
    with Redis(tmp_path) as redis, Web(2, tree) as web, redis.fetcher() as fetcher:
        seeds = [web.url(site, "/1") for site in range(2)]
        options = {"DOWNLOAD_DELAY": 0.1, "EGOR_LEASE_SECONDS": 4, **NO_TRAPS}
        with start_scrapy_crawl(job, seeds, REDIS_URL=redis.url, **options) as planner:
            wait_for(lambda: len(web.pages()) > 6, 60)
            planner.kill()
        with start_scrapy_crawl(job, seeds, REDIS_URL=redis.url, **options) as planner:
            says(fetcher, "Fetching for the crawl", 2)
            goes_on(web)
            assert len(web.pages()) == len(set(web.pages()))
            planner.kill()
        died = time.monotonic()
        tree.stop_growing()
        scrapy_crawl(job, seeds, USER_AGENT="alone", **options)
        assert fetcher.poll() is None  # it waits for a planner
    assert min(hit.arrived for hit in web.hits if hit.headers["user-agent"] == "alone") > died + 4
    assert stored(job) == everything(web, tree)
    assert min(map(web.shortest_pause, range(2))) >= 0.095
