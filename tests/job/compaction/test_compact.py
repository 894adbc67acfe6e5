import json
import shutil
from contextlib import closing

import pytest

from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.errors import Damaged
from egor_scrapy.job.bodies import stored_content
from egor_scrapy.job.compaction import rewrite
from egor_scrapy.job.compaction.compact import compact
from egor_scrapy.job.compaction.retention import Keep, Retention
from egor_scrapy.job.protocol.messages import Report
from egor_scrapy.job.repair.rebuild import repair
from egor_scrapy.job.store.entry import EMBEDDED, FOR_SCRIPT
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.manifest import REPAIRED, Shadow, read_manifest
from egor_scrapy.job.store.visit import Change, Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.run.watch.subscriptions import Subscription, editing
from egor_scrapy.web.warc.write import Capture
from tests.commands import ROOT, egor, records
from tests.job.store.disk import kills, power_cuts, restore, until_it_fits
from tests.planner.simulation import add, problems, shrink

A, B, C = URLS = tuple(f"http://192.0.2.1/{name}" for name in "abc")
# C comes to be a copy of the first version of A, and B never changes.
EDITIONS = [("ant", "bee", "cow"), ("ape", "bee", "cow"), ("ape", "bee", "ant"), ("asp", "bee", "ant")]


def one_pass(job, words, *, joins=False):
    with closing(JobWriter(job, joins=joins)) as writer:
        planner, now = (
            Planner(writer, Options(), Limits(delay=0, watched=URLS), 0),
            writer.journal.next_serial,
        )
        for task in planner.next_batch(0):
            visit = Visit(task.url, now, status=200, type="text/html")
            body = f"{words[URLS.index(task.url)]} ".encode() * 100
            records, visit.digest = Capture(task.url, now, 0, "", b"GET / HTTP/1.1\r\n\r\n").stored(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", body, chunked=False, truncated=""
            )
            planner.report(Report(visit, records), 0)
        planner.next_batch(0)
        planner.close()


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    add(job := tmp_path_factory.mktemp("made"), URLS)
    for words in EDITIONS:
        one_pass(job, words)
    return job


@pytest.fixture
def job(made, tmp_path, monkeypatch):
    shrink(monkeypatch)
    return shutil.copytree(made, tmp_path / "root" / "job")


def quietly(*_):
    pass


def held(job):
    """By serial: the word of each reply that can still be read."""
    files = JobFiles(job)
    replies = {serial: stored_content(files, visit) for serial, visit in files.journal.visits()}
    return {serial: reply.body()[:3].decode() for serial, reply in replies.items() if reply}


def pages(job, **how):
    return {page.url: (page.serial, page.location.reply().body()) for page in Snapshot(job, **how).pages()}


def contents(job):
    return {path: path.read_bytes() for path in job.rglob("*") if path.is_file() and path.name != "lock"}


@pytest.mark.parametrize(
    ("keep", "serials"),
    [
        (Keep(), range(1, 13)),
        (Keep(1), [1, 2, 10, 11, 12]),
        (Keep(2), [1, 2, 3, 4, 6, 7, 10, 11, 12]),
        (Keep(since=7), [1, 2, 4, *range(7, 13)]),
        (Keep(since=99), [1, 2, 10, 11, 12]),
        (Keep(1, from_serial=10), [1, 2, 4, *range(7, 13)]),
    ],
)
def test_what_is_kept_reads_as_before_under_the_same_serial(job, keep, serials):
    before, current = held(job), pages(job)
    compact(job, keep, quietly)
    assert held(job) == {serial: before[serial] for serial in serials}
    assert pages(job) == pages(job, shadow=True) == current and not problems(job)
    assert len(list(job.glob("streams/*"))) == len(list(job.glob("links/*"))) == 1
    once = contents(job)
    compact(job, keep, quietly)
    assert contents(job) == once


def test_a_compacted_job_can_be_repaired_and_goes_on_comparing_and_sharing_bodies(job):
    compact(job, Keep(1), quietly)
    before = held(job)
    shutil.rmtree(job / "journal")
    assert repair(job).pages_to_refetch == 0 and held(job) == before
    one_pass(job, ("ape", "bee", "ant"))
    visits = [visit for _, visit in JobFiles(job).journal.visits(13)]
    assert [(v.change, v.original) for v in visits] == [(Change.CHANGED, 0), (0, 2), (0, 1)]
    assert not problems(job)


def test_a_large_stream_that_loses_nothing_is_not_copied(job, monkeypatch):
    monkeypatch.setattr(rewrite, "_SMALL_STREAM", 1)
    last = max(job.glob("streams/*")).stat().st_ino
    compact(job, Keep(1), quietly)
    names = sorted(job.glob("streams/*"))
    assert [path.name[-13:-8] for path in names] == ["00001", "00002"] and names[1].stat().st_ino == last
    assert len(held(job)) == 5 and not problems(job)


def test_the_files_of_kept_pages_and_the_shadows_answers_stay(tmp_path):
    with closing(JobWriter(tmp_path)) as job:
        for edition in range(4):  # a script's file, its page, an image, and another page
            version = {"time": edition, "status": 200, "digest": str(edition), "change": Change.CHANGED}
            job.record(Visit("script", flags=FOR_SCRIPT, **version), b"x")
            job.record(Visit("page", dom_length=1, embeds=("image",), **version), b"x" * (edition in (0, 1)))
            job.record(Visit("image", flags=EMBEDDED, **version), b"x")
            job.record(Visit("other", **version), b"x")
        job.amend(shadow=Shadow([], [], 13))
        with closing(Retention(job, Keep(1))) as retention:
            assert list(retention.serials()) == [1, 2, 4, 7, 8]


def test_the_newest_sound_robots_txt_and_the_headers_behind_a_304_stay(tmp_path):
    with closing(JobWriter(tmp_path)) as job:
        for time, status in ((2, 200), (3, 200), (4, 503), (1, 200)):  # the last is imported
            job.record(Visit("robots", time, kind=Kind.ROBOTS, status=status, digest=str(time)), b"x")
        for time in range(5):
            job.record(Visit("page", time, status=200, original=5 * (time > 0), not_modified=time > 2), b"x")
        with closing(Retention(job, Keep(1))) as retention:
            assert list(retention.serials()) == [1, 4, 6, 8]


@pytest.mark.parametrize("faults", [kills, power_cuts])
def test_a_stop_at_any_step_leaves_the_old_job_or_the_new(job, tmp_path, faults):
    before, current = held(job), pages(job)
    images = faults(job.parent, lambda _: compact(job, Keep(1), quietly))
    for number, image in enumerate(images):
        copy = restore(image, tmp_path / str(number)) / "job"
        if (copy / REPAIRED).exists():
            with pytest.raises(Damaged, match="egor compact"):
                JobFiles(copy)
        else:
            assert held(copy) in (before, held(job)) and not problems(copy)
        compact(copy, Keep(1), quietly)
        assert held(copy) == held(job) and pages(copy) == current and not problems(copy)
        assert not list(copy.glob("repair*"))


def test_a_full_disk_at_any_write_changes_nothing(job):
    def check():
        assert contents(job) == before

    before = contents(job)
    assert until_it_fits(lambda: compact(job, Keep(1), quietly), check) > 3 and len(held(job)) == 5


def test_nothing_is_dropped_from_a_damaged_job(job):
    stream = max(job.glob("streams/*"))
    stream.write_bytes(stream.read_bytes()[:-20] + bytes(20))
    before = contents(job)
    with pytest.raises(Damaged, match="egor repair"):
        compact(job, Keep(1), quietly)
    assert contents(job) == before


def test_the_command_lists_what_it_drops_and_keeps_what_a_watch_has_yet_to_deliver(job):
    with editing(job) as subscriptions:
        subscriptions[A] = Subscription(A, 60, delivered=9, delivered_time=7)
    before = contents(job)
    dry = egor("compact", job, "--keep", 1, "--dry-run", "--json")
    assert [json.loads(line)["url"] for line in dry.stdout.splitlines()] == [C, B, C]
    assert "would drop 3 older replies of 2 URLs" in dry.stderr and contents(job) == before
    assert "will drop 3 older replies" in egor("compact", job, "--older-than", "1d").stderr
    assert "-ape ape" in egor("changes", job, "--diff").stdout


@pytest.mark.parametrize("name", ["job-1", "job-1-recrawled", "job-2-recrawled"])
def test_a_job_of_any_release_keeps_its_pages(tmp_path, name):
    job = shutil.copytree(ROOT / "tests" / "fixtures" / name, tmp_path / "job")
    before = pages(job)
    compact(job, Keep(1), quietly)
    assert pages(job) == before != {} and not problems(job) and records(job)


def test_the_passes_of_a_watch_leave_no_more_files_and_disturb_no_reader(job):
    names, old, reader = sorted(job.glob("[sl]*/*")), read_manifest(job), Snapshot(job)
    for words in EDITIONS:
        one_pass(job, words, joins=True)
    assert sorted(job.glob("[sl]*/*")) == names and len(list(job.glob("journal/*"))) == 1
    assert list(held(job).values()) == [word for words in EDITIONS * 2 for word in words]
    assert [page.serial for page in reader.pages()] == [10, 11, 12] and not problems(job)
    assert len(list(Journal(job, old.links, old.journal).visits())) == 24


@pytest.mark.parametrize("faults", [kills, power_cuts])
def test_a_watch_that_stops_at_any_step_loses_no_earlier_pass(job, tmp_path, faults):
    before = held(job)
    for number, image in enumerate(faults(job.parent, lambda _: one_pass(job, EDITIONS[0], joins=True))):
        copy = restore(image, tmp_path / str(number)) / "job"
        assert held(copy).items() >= before.items() and not problems(copy)
        one_pass(copy, EDITIONS[1], joins=True)
        assert list(held(copy).values())[-3:] == list(EDITIONS[1]) and not problems(copy)
        assert [len(list(copy.glob(f"{name}/*"))) for name in ("streams", "links", "journal")] == [4, 4, 1]
