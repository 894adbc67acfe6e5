import random
from contextlib import closing

import pytest

from egor_scrapy.job import bulk_merge
from egor_scrapy.job.incoming import Incoming
from egor_scrapy.job.seeds.intake import merge_inbox
from egor_scrapy.job.state import JobState, read_job
from egor_scrapy.job.store.entry import EMBEDDED, NOT_DUE, SEED, Entry, to_rows
from egor_scrapy.job.store.listfile import Block, ListFile
from egor_scrapy.job.store.spool import Spool
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from tests.job.store.disk import kills, restore
from tests.job.store.test_lists import pairs
from tests.planner.simulation import WEB, Graph, add, crawl, entries, fetched, problems, shrink


@pytest.fixture(autouse=True)
def small(monkeypatch):
    shrink(monkeypatch)


@pytest.mark.parametrize("number", range(10))
def test_offers_come_back_the_same_and_in_order_whenever_they_are_spooled(tmp_path, number):
    rng, held, spooled = random.Random(number), Incoming(lambda: tmp_path), Incoming(lambda: tmp_path)
    for _ in range(40):
        urls = [f"http://a/{rng.randrange(60)}" for _ in range(rng.randint(1, 9))]
        state, flags = rng.choice([State.PENDING, State.REFUSED]), rng.choice([0, EMBEDDED, SEED])
        offer = Entry(state, flags=flags, hops=rng.randrange(3), depth=rng.randrange(2))
        held.offer(urls, offer)
        spooled.offer(urls, offer)
        if rng.random() < 0.3:
            spooled.bound(0)
    assert spooled.spooled and not list(tmp_path.iterdir())
    for depth in range(2):
        assert spooled.least_depth == depth
        assert pairs(spooled.take(depth)) == pairs(held.take(depth))
    assert spooled.least_depth == NOT_DUE


@pytest.mark.parametrize("spooled", [False, True])
def test_the_first_plain_link_to_a_url_beats_later_ones_and_any_other_offer(tmp_path, spooled):
    incoming, first = Incoming(lambda: tmp_path), Entry(depth=1, parent=1)
    incoming.offer_links(["http://a/"], first)
    incoming.bound(0 if spooled else 9)
    incoming.offer(["http://b/"], Entry(State.REFUSED, Reason.TRAP_SAME_PAGES, depth=1))
    incoming.offer(["http://c/"], Entry(flags=EMBEDDED, hops=1, depth=1))
    for offer in (first, first._replace(parent=2)):
        incoming.offer_links(["http://a/", "http://b/", "http://c/"], offer)
    assert [entry for _, entry in pairs(incoming.take(1))] == [first, first, first._replace(flags=EMBEDDED)]


def wide_web():
    """Sixty seeds, whose links are too many for memory, and too few for a pass over the list."""
    rng, urls = random.Random(0), [f"http://192.0.2.1/{number}" for number in range(160)]
    return Graph({url: tuple(rng.sample(urls, 12)) for url in urls}), urls[:60]


def test_a_kill_while_links_are_spooled_or_merged_loses_none(tmp_path, monkeypatch):
    (graph, seeds), runs, spool = wide_web(), [], Spool.add
    monkeypatch.setattr(Spool, "add", lambda self, offers: runs.append(offers) or spool(self, offers))
    add(job := tmp_path / "disk" / "job", seeds)
    merge_inbox(job)
    images = kills(job.parent, lambda _: crawl(job, graph, WEB, Limits(max_pages=14, round_size=2)))
    assert len(runs) > 2
    for number, image in enumerate(list(images)[::5]):
        job = restore(image, tmp_path / str(number)) / "job"
        before, pages = sorted(job.rglob("*")), fetched(job)
        depths = {link: 1 for page in pages for link in graph.links[page]} | dict.fromkeys(seeds, 0)
        assert {url: entry.depth for url, entry in entries(job).items()} == depths
        assert sorted(job.rglob("*")) == before
        assert not pages & crawl(job, graph, WEB, Limits(max_pages=2)).requests.keys()
        assert problems(job) == []


def test_a_seed_above_a_whole_crawl_lowers_every_depth(tmp_path):
    (graph, seeds), path = wide_web(), [f"http://192.0.2.1/way{number}" for number in range(3)]
    graph.links |= {path[0]: (path[1],), path[1]: (path[2],), path[2]: tuple(seeds)}
    for seed in (path[0], path[2]):
        add(tmp_path, [seed])
        crawl(tmp_path, graph, WEB)
    depths = {url: entry.depth for url, entry in entries(tmp_path).items()}
    assert depths == graph.depths([path[0], path[2]], lambda *_: True)


@pytest.mark.parametrize(("scope", "freed"), [("domain", 3), ("host", 2), ("prefix", 1)])
def test_a_new_site_frees_its_refusals_and_reads_no_block_of_another_site(
    tmp_path, monkeypatch, scope, freed
):
    ours = ["https://b.example:8443/in/1", "http://b.example/out", "http://www.b.example/"]
    others = [f"http://c.example/{number}" for number in range(200)]
    seed = "https://b.example:8443/in/"
    graph = Graph({"http://a.example/": (*ours, *others)} | dict.fromkeys([seed, *ours], ()))
    add(tmp_path, ["http://a.example/"])
    crawl(tmp_path, graph, Options(scope=scope))
    assert read_job(tmp_path).known.get(ours[0]).reason == Reason.SCOPE
    add(tmp_path, [seed])
    blocks, read = [], ListFile.read
    monkeypatch.setattr(ListFile, "read", lambda self, n: blocks.append(self.blocks[n]) or read(self, n))
    assert crawl(tmp_path, graph).requests.keys() == {seed, *ours[:freed]}
    assert blocks and not any(info.first in others and info.last in others for info in blocks)


def test_a_merge_by_rows_passes_over_nothing_that_merging_one_would_change(tmp_path):
    rng, flags = random.Random(0), [0, 0, 0, *(1 << bit for bit in range(8))]
    with closing(JobWriter(tmp_path)) as job:
        state, changed = JobState(job), 0
        for number in range(1500):
            url, reason = f"http://a/{number}", rng.choice(list(Reason))
            old = Entry(rng.choice(list(State)), reason, rng.choice(flags), rng.randrange(2), depth=1)
            offer = Entry(
                flags=rng.choice([0, 0, SEED, EMBEDDED]), hops=rng.randrange(3), depth=rng.randrange(4)
            )
            job.known.put(url, old, None)
            changes, _ = bulk_merge.changes_and_new(job, Block([url], to_rows([offer])))
            state.merge_one(url, offer, old)
            if job.known.get(url) != old:
                changed += 1
                assert changes == [(url, offer, old)]
    assert 300 < changed < 1200
