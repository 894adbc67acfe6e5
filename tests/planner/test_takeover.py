import copy
from contextlib import closing, contextmanager

import pytest

from egor_scrapy.job.protocol.messages import Report, Task
from egor_scrapy.job.store.manifest import Leases, read_manifest
from egor_scrapy.job.store.visit import Change, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.recrawl.rates import Recrawl
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.web.warc.write import Capture
from tests.commands import records
from tests.planner.simulation import WEB, Graph, add, crawl, fetched, problems

HOME, A, B = (f"http://192.0.2.1/{name}" for name in ("", "a", "b"))
GRAPH = Graph({HOME: (A,), A: (B,), B: ()})
AGAIN = Limits(recrawl=Recrawl("all"))


@pytest.fixture
def job(tmp_path):
    add(tmp_path / "job", [HOME])
    return tmp_path / "job"


@contextmanager
def planning(job, limits=None):
    """It ends as if killed, with a fetcher at work."""
    with closing(JobWriter(job, stream_size=2**30)) as writer:
        planner = Planner(writer, WEB, limits or Limits(), 0.0)
        yield planner
        planner.takeover.commit(Leases(30.0, ["north/1"]))


def answer(url, *, time, depth=0):
    report = GRAPH.answer(Task(url, depth), 0)
    report.visit.time = time
    return report


def test_nothing_is_handed_out_until_the_last_runs_leases_are_over(job):
    with planning(job):
        pass
    with planning(job) as planner:
        assert (planner.next_batch(29.9), planner.finished) == ([], False)
        (task,) = planner.next_batch(30.0)
        assert task.wait > 0.5 * Limits().delay
        assert not read_manifest(job).leases.sessions


def test_left_over_pages_are_stored_once_and_all_their_links_count(job):
    with planning(job):
        pass
    reports = [answer(HOME, time=1.0), answer(A, time=2.0, depth=1), answer(HOME, time=3.0)]
    for report in reports:
        report.fresh = ()  # the dead planner had been told of them
    with planning(job) as planner:
        assert planner.takeover.salvage(reports) == 2
    assert list(crawl(job, GRAPH).requests) == [B]
    assert sorted(record.url for record in records(job) if record.status) == [HOME, A, B]


def test_a_left_over_reply_is_set_against_the_version_that_the_job_holds(job):
    crawl(job, GRAPH, WEB)
    with planning(job, AGAIN):
        pass
    capture = Capture(HOME, 2e9, 0, "192.0.2.1", b"GET / HTTP/1.1\r\n\r\n")
    stored, digest = capture.stored(b"HTTP/1.1 304 \r\n\r\n", b"", chunked=False, truncated="")
    unmodified = Report(Visit(HOME, 2e9, status=304, digest=digest), stored)
    with planning(job, AGAIN) as planner:
        assert planner.takeover.salvage([unmodified, answer(A, time=2e9, depth=1)]) == 2
        assert planner.recrawler.revisits[Change.NONE] == 2
    assert (unmodified.visit.status, unmodified.visit.links) == (200, (A,))
    assert list(crawl(job, GRAPH, limits=AGAIN).requests) == [B]
    assert [record.url for record in records(job) if record.type == "revisit"] == [HOME, A, B]
    assert (fetched(job), problems(job)) == ({HOME, A, B}, [])


def test_a_visit_that_was_stored_and_never_acknowledged_is_no_revisit(job):
    report = answer(HOME, time=1.0)
    with planning(job) as planner:
        planner.next_batch(0.0)
        planner.report(copy.deepcopy(report), 0.0)
    with planning(job, AGAIN) as planner:
        assert planner.takeover.salvage([report]) == 0
