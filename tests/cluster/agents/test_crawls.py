"""Real agents, with a real Redis."""

import json
import shutil
import signal
import time
from contextlib import ExitStack, contextmanager

from tests.cluster.servers import Redis, says
from tests.commands import egor, records, rows, start, start_scrapy_crawl, wait_for
from tests.server import Answer, Web, page

SITES, DELAY = 24, 0.05
SETTINGS = {"EGOR_LEASE_SECONDS": 2, "EGOR_ALLOWED_NETWORKS": "127.88.0.0/16"}


class Crawl:
    """Page n of each site links to page n + 1 there, and to the same page of the next site."""

    def __init__(self, folder, stack, length):
        self.folder, self.stack, self.length = folder, stack, length
        self.redis = stack.enter_context(Redis(folder))
        self.web = stack.enter_context(Web(SITES, self.answer))
        self.homes = [self.web.url(site, "/0") for site in range(SITES)]

    def answer(self, hit):
        if not hit.path[1:].isdigit():
            return Answer(status=404)
        links = [f"/{int(hit.path[1:]) + 1}"] * (int(hit.path[1:]) + 1 < self.length)
        links.append(self.web.url((hit.site + 1) % SITES, hit.path))
        return Answer(page(*links, text=f"Page {hit.path} of site {hit.site}"))

    def agent(self, name, *words):
        settings = [word for name, value in SETTINGS.items() for word in ("-s", f"{name}={value}")]
        words = ["--job", self.folder / name, "--redis", self.redis.url, "--delay", DELAY, *settings, *words]
        return self.stack.enter_context(start("agent", *words))

    def stored(self, *names):
        return [r.url for name in names for r in records(self.folder / name) if r.status == 200]

    def has_had(self, requests):
        wait_for(lambda: len(self.web.pages()) >= requests, 90)

    @property
    def all_pages(self):
        return {self.web.url(site, f"/{n}") for site in range(SITES) for n in range(self.length)}

    @property
    def was_polite(self):
        return min(map(self.web.shortest_pause, range(SITES))) >= DELAY * 0.95


@contextmanager
def crawl_of(folder, length):
    with ExitStack() as stack:
        yield Crawl(folder, stack, length)


def test_agents_fetch_just_the_pages_within_the_limit_and_can_go_deeper_and_recrawl(tmp_path):
    with crawl_of(tmp_path, 20) as crawl:
        web, seed = crawl.web, crawl.homes[0]

        def within(limit):
            return {web.url(site, f"/{n}") for site in range(limit + 1) for n in range(limit + 1 - site)}

        common = ["--scope", "web", "--wait-for", 2]
        a = crawl.agent("a", seed, *common, "--depth", 9, "--workers", 2)
        says(a, "Waiting for 2 agents")
        other = crawl.agent("other", seed, *common, "--depth", 3).finish(check=False)
        name = json.loads(egor("status", tmp_path / "a", "--json").stdout)["agent"]
        assert other.returncode == 2 and name in other.stderr and "--depth is 3 here and 9" in other.stderr
        assert not web.hits

        settings = SETTINGS | {"EGOR_AGENT": True, "REDIS_URL": crawl.redis.url, "DOWNLOAD_DELAY": DELAY}
        b = crawl.stack.enter_context(
            start_scrapy_crawl(tmp_path / "b", [], scope="web", depth=9, **settings)
        )
        assert "all the agents' folders" in a.finish().stderr and b.finish()
        assert sorted(web.pages()) == sorted(crawl.stored("a", "b")) == sorted(within(9))

        status = json.loads(egor("status", tmp_path / "b", "--json").stdout)
        assert [row["state"] for row in status["agents"]] == ["finished"] * 2
        assert sum(row["fetched"] for row in status["agents"]) == len(within(9))
        assert "(this one): finished" in egor("status", tmp_path / "a").stdout
        named = [json.loads(egor("why", tmp_path / job, seed, "--json").stdout)["agent"] for job in "ab"]
        assert named == ([None, name] if seed in crawl.stored("a") else [status["agent"], None])
        alone = egor("crawl", "--job", tmp_path / "a", check=False)
        assert alone.returncode == 2 and "--redis" in alone.stderr

        for agent in [crawl.agent(name, "--depth", 14, "--max-pages", 25, "--wait-for", 2) for name in "ab"]:
            assert "cap on pages" in agent.finish().stderr
        assert len(web.pages()) == len(set(web.pages())) == len(within(9)) + 25

        mark, fetched = len(web.hits), set(web.pages())
        for agent in [crawl.agent(name, "-a", "recrawl=all") for name in "ab"]:
            agent.finish()
        assert sorted(web.pages(mark)) == sorted(within(14)) and fetched < within(14)
    assert crawl.was_polite

    watch = egor("watch", tmp_path / "a", seed, check=False)
    assert watch.returncode == 2 and "merge" in watch.stderr and not (tmp_path / "a/watch").exists()
    egor("merge", tmp_path / "a", tmp_path / "b", "--job", whole := tmp_path / "whole")
    egor("verify", whole)
    depths = {web.url(site, f"/{n}"): site + n for site in range(15) for n in range(15 - site)}
    assert {url: row["depth"] for url, row in rows(whole).items() if row["state"] == "fetched"} == depths


def test_a_join_a_steer_a_kill_and_an_empty_redis_lose_nothing(tmp_path):
    with crawl_of(tmp_path, 40) as crawl:
        a, b = (crawl.agent(name, *crawl.homes, "--wait-for", 2) for name in "ab")
        crawl.has_had(100)
        egor("pause", tmp_path / "a")
        says(b, "Steered: pause")
        c = crawl.agent("c")
        says(c, "with 2 others")
        egor("set", tmp_path / "b", "--exclude", "/3.$")
        egor("resume", tmp_path / "c")
        wait_for(lambda: any(row["state"] == "fetched" for row in rows(tmp_path / "c").values()), 60)
        so_far = crawl.web.pages()
        assert len(so_far) == len(set(so_far))

        b.kill()
        b.wait()
        crawl.redis.restart_empty()
        for agent in (a, c, crawl.agent("b", *crawl.homes)):
            agent.finish()
        wanted = {url for url in crawl.all_pages if int(url.rpartition("/")[2]) < 30}
        assert sorted(crawl.stored(*"abc")) == sorted(wanted)
    assert crawl.was_polite
    for command in ("verify", "report", "log", "broken", "rank", "export"):
        egor(command, tmp_path / "c")


def test_a_frozen_agent_is_lost_and_sends_nothing_when_it_wakes(tmp_path):
    with crawl_of(tmp_path, 25) as crawl:
        words = [*crawl.homes, "--wait-for", 2, "-s", "EGOR_AGENT_LOST_SECONDS=3"]
        a, frozen = crawl.agent("a", *words), crawl.agent("b", *words, "--contact", "frozen@example.org")
        crawl.has_had(100)
        frozen.send_signal(signal.SIGSTOP)
        assert "is lost" in a.finish().stderr
        assert set(crawl.stored("a")) == crawl.all_pages
        woken = time.monotonic()
        frozen.send_signal(signal.SIGCONT)
        frozen.finish()
    assert any("frozen@" in hit.headers["user-agent"] for hit in crawl.web.hits)
    assert not [hit for hit in crawl.web.hits if hit.arrived > woken] and crawl.was_polite


def test_an_agent_that_has_missed_the_end_says_so(tmp_path):
    with crawl_of(tmp_path, 1) as crawl:
        words = [crawl.homes[0], "--wait-for", 2]
        says(away := crawl.agent("away", *words), "Waiting for 2 agents")
        away.kill()
        a = crawl.agent("a", *words, "-s", "EGOR_AGENT_LOST_SECONDS=3")
        says(a, "Start another in its place")
        assert not crawl.web.hits
        crawl.agent("b", *words).finish()
        assert "while this one was away" in crawl.agent("away", crawl.homes[1]).finish().stderr
        late = crawl.agent("late", crawl.homes[2], "-s", "EGOR_LEASE_SECONDS=100").finish().stderr
        assert "too late" in late and "To go on" not in late
    assert crawl.web.pages() == crawl.homes[:1]


def test_an_agent_needs_a_redis_and_a_folder_of_its_own(tmp_path):
    with crawl_of(tmp_path, 1) as crawl:
        lone = egor("agent", crawl.homes[0], "--job", tmp_path / "a", check=False)
        assert lone.returncode == 2 and "--redis" in lone.stderr and not (tmp_path / "a").exists()
        says(first := crawl.agent("a", crawl.homes[0], "--wait-for", 2), "Waiting for 2 agents")
        shutil.copytree(tmp_path / "a", tmp_path / "copy")
        copy = crawl.agent("copy", "--wait-for", 2).finish(check=False)
        assert copy.returncode == 2 and "a copy of its folder" in copy.stderr and first.poll() is None
