"""Pages that kill the process, or hold it up."""

from contextlib import ExitStack

import pytest

from tests.cluster.servers import Redis
from tests.commands import ROOT, egor, rows, start, wait_for
from tests.server import Answer, Web, page

CODE = """
import os, time
class Middleware:
    def process_spider_input(self, response):
        if response.url.endswith("/deadly"):
            os.kill(os.getpid(), 9)
        if response.url.endswith("/slow"):
            time.sleep(4)
"""
MIDDLEWARE = ("-s", 'SPIDER_MIDDLEWARES={"deadly.Middleware": 500}')


@pytest.fixture
def env(tmp_path):
    (tmp_path / "deadly.py").write_text(CODE)
    return {"PYTHONPATH": f"{ROOT}:{tmp_path}"}


def sites(*odd):
    def answer(hit):
        if hit.path == "/robots.txt":
            return Answer("", 404)
        return Answer(page("/a", "/z", *([] if hit.site else odd)), wait=0.05 * hit.site)

    return Web(3, answer)


def crawl(web, job):
    return "crawl", *map(web.url, range(3)), "--job", job, "--delay", 0


def unfetched(job):
    return [url for url, row in rows(job).items() if row["state"] != "fetched"]


def test_one_process_names_the_page_in_its_fourth_run_and_asks_for_it_no_more(tmp_path, env):
    with sites("/deadly") as web:
        runs = [egor(*crawl(web, tmp_path / "job"), *MIDDLEWARE, env=env, check=False) for _ in range(5)]
    assert [run.returncode for run in runs] == [-9, -9, -9, 0, 0]
    assert unfetched(tmp_path / "job") == [url := web.url(0, "/deadly")]
    assert f"{url} has failed" in runs[3].stderr
    assert web.pages().count(url) == 3


def test_workers_blame_no_other_page(tmp_path, env):
    with sites("/deadly") as web:
        egor(*crawl(web, tmp_path / "job"), *MIDDLEWARE, "--workers", 2, env=env)
    assert unfetched(tmp_path / "job") == [web.url(0, "/deadly")]


@pytest.mark.parametrize(("path", "failed", "requests"), [("/deadly", 1, 3), ("/slow", 0, 1)])
def test_over_redis_a_deadly_page_fails_and_a_slow_one_is_kept(tmp_path, env, path, failed, requests):
    with Redis(tmp_path) as redis, sites(path) as web, ExitStack() as stack:
        words = *crawl(web, tmp_path / "job"), "--redis", redis.url, "-s", "EGOR_LEASE_SECONDS=2"
        planner, fetchers = stack.enter_context(start(*words)), []
        while planner.poll() is None and len(fetchers) < 5:
            fetchers.append(stack.enter_context(redis.fetcher(*MIDDLEWARE, env=env)))
            wait_for(lambda: planner.poll() is not None or fetchers[-1].poll() == -9, 60)
        planner.finish()
    assert unfetched(tmp_path / "job") == [web.url(0, path)] * failed
    assert web.pages().count(web.url(0, path)) == requests
