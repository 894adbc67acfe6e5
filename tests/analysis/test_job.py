from contextlib import closing

import pytest

from egor_scrapy.analysis.job import Job
from egor_scrapy.errors import BadInput
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.web.warc.write import Capture

SITE = "http://site.example/"


@pytest.fixture
def writer(tmp_path):
    with closing(JobWriter(tmp_path, stream_size=1000)) as writer:
        yield writer


def fetch(writer, name, body, status=200):
    head = b"HTTP/1.1 %d \r\nContent-Type: text/plain\r\n\r\n" % status
    records, digest = Capture(SITE + name, 1, 0, "", b"").stored(head, body, chunked=False, truncated="")
    state, reason = (State.FAILED, Reason.HTTP_STATUS) if status >= 500 else (State.FETCHED, Reason.NONE)
    writer.record(Visit(SITE + name, 1, state, reason, status=status, digest=digest), records)
    writer.commit()


def test_a_page_is_its_latest_answer_and_a_failure_changes_nothing(writer):
    for name in ("changed", "down", "gone", "same"):
        fetch(writer, name, b"old")
    fetch(writer, "changed", b"new")
    fetch(writer, "down", b"sorry", 503)
    fetch(writer, "gone", b"sorry", 404)
    fetch(writer, "never", b"sorry", 503)
    job = Job(writer.path)
    expected = [(SITE + "down", b"old"), (SITE + "same", b"old"), (SITE + "changed", b"new")]
    assert [(each.url, each.body) for each in job.documents()] == expected
    assert {url: each.body for url in job if (each := job.document(url))} == dict(expected)
    assert [row.url for row in job.urls("failed")] == [SITE + "down", SITE + "never"]


def test_a_job_that_is_being_written_stays_as_it_was_opened(writer):
    fetch(writer, "a", b"first")
    job = Job(str(writer.path))
    fetch(writer, "b", b"second")
    writer.checkpoint()
    assert (len(job), [each.text for each in job.documents()]) == (1, ["first"])


def test_a_url_is_found_in_any_spelling(writer):
    fetch(writer, "a", b"first")
    job, spelt = Job(writer.path), "HTTP://SITE.example:80/b/../a?utm_source=x#top"
    assert spelt in job
    assert job.get(spelt) == (SITE + "a", "fetched", 0, 200, None)
    assert job.document(spelt).fetched_at.timestamp() == 1
    assert ("no URL" in job, job.get(SITE), job.document(SITE)) == (False, None, None)


def test_a_spiders_saved_requests_are_found_by_their_url(writer):
    for name, body in [("a", b"old"), ("a#1", b"new"), ("a!", b"apart"), ("ab#2", b"only")]:
        fetch(writer, name, body)
    job = Job(writer.path)
    expected = {SITE + "a": b"new", SITE + "a!": b"apart", SITE + "ab": b"only"}
    assert [(each.url, each.body) for each in job.documents()] == list(expected.items())
    assert {url: job.document(url).body for url in job} == expected
    assert job.get(SITE + "ab") == (SITE + "ab", "fetched", 0, 200, None)


def test_a_wrong_state_or_folder_is_refused_at_once(writer):
    with pytest.raises(BadInput, match="Choose from pending"):
        Job(writer.path).urls("done")
    with pytest.raises(BadInput, match="not a job"):
        Job(writer.path / "nothing")
