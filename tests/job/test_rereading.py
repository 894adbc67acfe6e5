"""When the way of reading pages changes, the stored pages are read again."""

import logging
import shutil
from contextlib import closing

import pytest
from msgspec.structs import replace

from egor_scrapy.analysis.attempts import attempts_in
from egor_scrapy.analysis.changes import changes
from egor_scrapy.job import reading, rereading
from egor_scrapy.job.protocol.messages import Report
from egor_scrapy.job.repair.rebuild import repair
from egor_scrapy.job.state import read_job
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.pages import links as links_module
from egor_scrapy.web.warc.write import Capture
from tests.commands import egor, scrapy_crawl
from tests.job.store.disk import kills, restore
from tests.planner.living import ALL, HOME, LivingWeb, text
from tests.planner.simulation import problems
from tests.server import Answer, Web, page

IMAGE, FEED = '<img src="i.png">', '<link rel="alternate" type="application/rss+xml" href="feed">'
NOFOLLOW, NOINDEX = '<meta name="robots" content="nofollow">', '<meta name="robots" content="noindex">'
PLAIN, WITH_IMAGES, DISOBEYING = Options(), Options(types="all"), Options(obey_meta_robots=False)


class ReadingWeb(LivingWeb):
    """Its fetcher reads pages by the run's options. `choose` stands for a spider's code."""

    choose = staticmethod(tuple)

    def planner(self, writer, recrawl=None, options=None, **limits):
        self._options = options or writer.manifest.options
        self._reader = reading.page_reader(self._options)
        return super().planner(writer, *filter(None, [recrawl]), options=options, **limits)

    def answer(self, task):
        visit, records = (report := super().answer(task)).visit, report.records
        body = self.pages[self.log[-1][1]].encode() if visit.status == 200 else b""
        read = self._reader.read(task.url, visit.status, {b"content-type": [b"text/html"]}, body)
        reading.obey_robots(read, self._options)
        reading.note_page(visit, read)
        visit.links = self.choose(visit.links) if body else ()
        if read.noindex:
            visit.reason, visit.digest = Reason.NOINDEX, ""
            records = Capture(task.url, self.now, task.depth, "", b"").unstored("noindex", 200, visit.links)
        return Report(visit, records)


def home(web) -> Visit:
    """The Visit that has the home page's links."""
    state = read_job(web.job)
    return state.job.journal.get(state.job.journal.last_reading(state.known.get(HOME)))


@pytest.mark.parametrize(
    ("html", "old", "new", "found"),
    [
        (text(IMAGE), PLAIN, WITH_IMAGES, ["i.png"]),
        (text(NOFOLLOW, "a"), PLAIN, DISOBEYING, ["a"]),
        (text('<a href="a" rel="nofollow">', "b"), PLAIN, DISOBEYING, ["a"]),
        (text(NOFOLLOW.replace("robots", "egor"), "a"), PLAIN, Options(robots_agent="other"), ["a"]),
        (text("", "a?utm_id=1"), PLAIN, Options(drop_params=()), ["a?utm_id=1"]),
        (text("", "a", "b"), Options(max_links=1), PLAIN, ["b"]),
        (text(FEED), PLAIN, Options(sitemaps=True), ["feed", "sitemap.xml"]),
    ],
)
def test_a_plain_crawl_fetches_what_the_stored_pages_now_lead_to(tmp_path, html, old, new, found):
    web = ReadingWeb(tmp_path, {"": html})
    web.run(options=old)
    assert sorted(web.run(options=new)) == found
    assert web.run(options=new) == [] and not problems(tmp_path)


def test_a_304_repeats_the_links_of_the_present_rules(tmp_path):
    web = ReadingWeb(tmp_path, {"": text(IMAGE + '<a href="a" rel="nofollow">', "b")})
    web.run(options=DISOBEYING)
    for options, embeds in [(WITH_IMAGES, (HOME + "i.png",))] * 2 + [(PLAIN, ())]:
        web.run(ALL, options)
        visit = home(web)
        assert visit.not_modified and (visit.links, visit.embeds) == ((HOME + "b",), embeds)


def test_a_new_version_of_the_reader_reads_the_pages_again_once(tmp_path, monkeypatch, caplog):
    web = ReadingWeb(tmp_path, {"": text('<x-link href="a">', "b")})
    web.run()
    read = links_module.PageReader.read

    def read_more(reader, url, status, headers, body):
        return read(reader, url, status, headers, body.replace(b"<x-link", b"<a"))

    monkeypatch.setattr(links_module.PageReader, "read", read_more)
    assert web.run() == []
    monkeypatch.setattr(reading, "READER_VERSION", reading.READER_VERSION + 1)
    with caplog.at_level(logging.INFO):
        assert web.run() == ["a"] and web.run() == []
    assert caplog.text.count("Reading the stored pages again, for a change in Egor's reader.") == 1
    assert "Read 1 page again: 1 with other links" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "asked"),
    [(PLAIN, DISOBEYING, [""]), (PLAIN, WITH_IMAGES, ["", "i.png"]), (WITH_IMAGES, PLAIN, [])],
)
def test_a_page_with_no_stored_body_is_fetched_again_if_it_may_give_more(tmp_path, old, new, asked):
    web = ReadingWeb(tmp_path, {"": text(NOINDEX + IMAGE)})
    web.run(options=old)
    assert web.run(options=new) == asked
    assert bool(home(web).digest) == (new is DISOBEYING)


def test_a_stored_page_whose_noindex_now_counts_is_not_kept_by_a_304(tmp_path):
    web = ReadingWeb(tmp_path, {"": text(NOINDEX)})
    web.run(options=DISOBEYING)
    assert web.run(options=PLAIN) == []
    web.run(ALL)
    assert home(web).reason is Reason.NOINDEX


@pytest.mark.parametrize(("then", "now"), [("method", "method"), ("method", "page"), ("page", "page")])
def test_links_that_a_spider_chose_are_kept_until_it_can_choose_again(tmp_path, then, now):
    """The last case is a job from before Visits noted who chose their links."""
    web = ReadingWeb(tmp_path, {"": text(IMAGE + '<a href="c" rel="nofollow">', "a", "unwanted")})
    web.choose = lambda links: tuple(link for link in links if "unwanted" not in link)
    web.run(options=Options(link_source=then))
    assert web.run(options=replace(DISOBEYING, types="all", link_source=now)) == ["i.png"]
    assert home(web).links == (HOME + "a",)
    assert sorted(web.run(ALL)) == ["", "a", "c", "i.png"]


def test_the_requests_of_a_parse_method_stay_beside_the_new_links(tmp_path):
    web = ReadingWeb(tmp_path, {"": text('<a href="b" rel="nofollow">', "a")})
    web.choose = lambda links: (*links, HOME + "yielded")
    web.run()
    assert web.run(options=DISOBEYING) == ["b"]
    assert home(web).links == (HOME + "a", HOME + "b", HOME + "yielded")


def test_another_projects_spider_is_given_no_links_or_embeds(tmp_path):
    web = ReadingWeb(tmp_path, {"": text(IMAGE + NOFOLLOW, "a")})
    web.run(options=Options(link_source="requests"))
    assert web.run(options=replace(DISOBEYING, types="all", link_source="requests")) == []


def test_a_rereading_is_no_request_and_no_change(tmp_path):
    web = ReadingWeb(tmp_path, {"": text(IMAGE)})
    web.run()
    assert web.run(options=replace(WITH_IMAGES, host_max_pages=2)) == ["i.png"]
    journal = read_job(tmp_path).job.journal
    assert [visit.kind for _, visit in journal.visits()] == [Kind.PAGE, Kind.REREAD, Kind.PAGE]
    assert [visit.url for visit in attempts_in(journal)] == [HOME, HOME + "i.png"]
    assert list(changes(journal, 2)) == []


def test_a_kill_at_any_step_loses_no_link_and_adds_none_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(rereading, "_GROUP_VISITS", 1)
    monkeypatch.setattr(rereading, "_CHECKPOINT_VISITS", 2)
    pages = {name: text(f'{name}<img src="{name}.png">', "a", "b") for name in ("a", "b")}
    web = ReadingWeb(tmp_path / "disk" / "job", pages | {"": text(IMAGE, "a", "b")})
    web.run()

    def start(_):
        with closing(JobWriter(web.job)) as writer:
            web.planner(writer, options=WITH_IMAGES)

    images = list(kills(web.job.parent, start))
    assert len(images) > 10
    for number, image in enumerate(images):
        restore(image, folder := tmp_path / str(number))
        web.job = folder / "job"
        assert sorted(web.run(options=WITH_IMAGES)) == ["a.png", "b.png", "i.png"]
        job = read_job(web.job).job
        assert sum(visit.kind is Kind.REREAD for _, visit in job.journal.visits()) == 3
        assert job.manifest.rereading is None


def test_a_repair_keeps_what_a_rereading_found(tmp_path):
    web = ReadingWeb(tmp_path, {"": text(IMAGE)})
    web.run()
    web.run(options=WITH_IMAGES)
    shutil.rmtree(tmp_path / "known")
    assert repair(tmp_path).problems and not problems(tmp_path)
    assert home(web).embeds == (HOME + "i.png",)


@pytest.mark.parametrize(
    ("meta", "options"), [("egor", Options(robots_agent="other")), ("robots", DISOBEYING)]
)
def test_a_repair_reads_pages_by_the_jobs_agent_and_rules(tmp_path, meta, options):
    web = ReadingWeb(tmp_path, {"": text(NOFOLLOW.replace("robots", meta), "a")})
    web.run(options=options)
    shutil.rmtree(tmp_path / "links")
    assert repair(tmp_path).pages_reread == 2
    assert home(web).links == (HOME + "a",)


def test_a_change_of_types_brings_the_images_and_readers_trace_them(tmp_path):
    def answer(hit):
        if hit.path != "/":
            return Answer("", 404)
        if "if-none-match" in hit.headers:
            return Answer("", 304)
        return Answer(page(text=IMAGE), headers={"ETag": '"1"'})

    with Web(1, answer) as web:
        scrapy_crawl(job := tmp_path / "job", web.url(0))
        said = scrapy_crawl(job, None, types="all").stderr
        assert web.pages() == [web.url(0), image := web.url(0, "/i.png")]
        assert "for a change in the types" in said
        assert web.url(0) + "\n" in egor("broken", job, check=False).stdout
        scrapy_crawl(job, None, recrawl="all")
    assert web.pages().count(image) == 2
    assert "embed" in egor("why", job, image).stdout


def test_reading_again_notes_what_nofollow_held_back_in_a_job_that_had_not(tmp_path, monkeypatch):
    web = ReadingWeb(tmp_path, {"": text('<meta name="robots" content="nofollow">', "a", "b")})
    with monkeypatch.context() as patch:
        patch.setattr(reading, "obey_robots", lambda page, options: page.links.clear())
        web.run()
    assert not read_job(tmp_path).left_out
    monkeypatch.setattr(reading, "READER_VERSION", reading.READER_VERSION + 1)
    assert web.run() == [] and read_job(tmp_path).left_out == {"nofollow": 2}
