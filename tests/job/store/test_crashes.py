"""Nothing is lost: a kill -9, a power cut or a full disk at each step of a job's life."""

import errno
import os
import shutil
from collections import Counter
from contextlib import closing, suppress
from itertools import count

import pytest

from egor_scrapy.errors import JobInUse
from egor_scrapy.job.store import folder as job_module
from egor_scrapy.job.store import lock
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.lock import writer_of
from egor_scrapy.job.store.manifest import is_job
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.tasks import Limits
from tests.commands import records
from tests.job.store.disk import killed_at, kills, power_cuts, restore
from tests.planner.simulation import WEB, Graph, add, crawl, fetched, problems, shrink

A, B, C, D, E, F = (f"http://192.0.2.1/{name}" for name in "abcdef")
GRAPH = Graph({A: (B, C), B: (D,), C: (A,), D: (), E: (F,), F: ()}, latency={"192.0.2.1": 0.6})


@pytest.fixture(autouse=True)
def small(monkeypatch):
    shrink(monkeypatch)


def life(job, acknowledge):
    """A job is made, commits, rotates its stream, crashes, recovers, takes a seed and ends."""

    def on_step(planner, reports):
        if not planner.job.journal.has_unsynced:
            acknowledge({visit.url for _, visit in planner.job.journal.visits()})
        return reports == 3 and "crash"

    add(job, [A])
    crawl(job, GRAPH, WEB, Limits(round_size=1), on_step=on_step, stream_size=1000)
    add(job, [E])
    acknowledge({"seed"})
    crawl(job, GRAPH, WEB)


def check_goes_on(job, acknowledged):
    saved = set()
    if is_job(job):
        assert problems(job) == []
        saved = fetched(job)
    assert acknowledged - {"seed"} <= saved
    if "seed" not in acknowledged:
        add(job, [E] if acknowledged else [A, E])
    assert crawl(job, GRAPH, WEB).requests == Counter(GRAPH.links.keys() - saved)
    assert sorted(record.url for record in records(job) if record.type == "response") == sorted(GRAPH.links)
    assert problems(job) == []


@pytest.mark.parametrize(("faults", "least"), [(kills, 50), (power_cuts, 30)])
def test_a_kill_or_a_power_cut_at_each_step_loses_nothing(tmp_path, faults, least):
    (root := tmp_path / "disk").mkdir()
    images = faults(root, lambda acknowledge: life(root / "job", acknowledge))
    assert len(images) > least
    for number, (image, acknowledged) in enumerate(images.items()):
        check_goes_on(restore(image, tmp_path / str(number)) / "job", acknowledged)


def test_real_kills_lose_nothing(tmp_path):
    for step in count(0, 23):
        job, log = tmp_path / str(step), tmp_path / f"{step}.log"
        log.touch()

        def acknowledge(urls, log=log):
            with log.open("a") as file:
                print(*urls, file=file)

        killed = killed_at(step, lambda job=job, acknowledge=acknowledge: life(job, acknowledge))
        check_goes_on(job, set(log.read_text().split()))
        if not killed:
            break
    assert step > 80


def test_what_a_killed_writer_left_unsynced_is_synced_before_it_is_built_on(tmp_path, monkeypatch):
    (root := tmp_path / "disk").mkdir()

    def die_in_commit(planner, reports):
        if reports == 2:
            patch.setattr(os, "fsync", lambda fd: None)
            planner.job._stream.flush()
            fsync(planner.job._stream._file._fd)
            planner.job.commit()
            patch.setattr(JobWriter, "_seal_stream", lambda self: None)
            return "crash"
        return None

    def work(acknowledge):
        nonlocal patch, fsync
        add(root / "job", [A])
        with monkeypatch.context() as patch:
            fsync = os.fsync
            crawl(root / "job", Graph(GRAPH.links), WEB, on_step=die_in_commit)
        crawl(root / "job", GRAPH, WEB, Limits(max_pages=1))

    patch = fsync = None
    for number, image in enumerate(power_cuts(root, work)):
        check_goes_on(restore(image, tmp_path / str(number)) / "job", set())


def test_a_full_disk_at_each_write_loses_nothing(tmp_path, monkeypatch):
    write = os.write
    for step in count():
        writes, acknowledged = count(), set()

        def until_full(fd, data, step=step, writes=writes):
            if (number := next(writes)) > step:
                raise OSError(errno.ENOSPC, "No space left on device")
            return write(fd, data[: len(data) // 2] if number == step else data)

        with monkeypatch.context() as patch, suppress(OSError):
            patch.setattr(os, "write", until_full)
            life(tmp_path / str(step), acknowledged.update)
            break
        check_goes_on(tmp_path / str(step), acknowledged)
    assert step > 20


def test_a_job_verifies_at_each_step_while_it_is_written(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda fd: is_job(tmp_path) and seen.append(problems(tmp_path)))
    life(tmp_path, lambda urls: None)
    assert len(seen) > 30 and not any(seen)


def test_a_reader_whose_manifest_is_older_than_the_journal_finds_the_new_streams(tmp_path, monkeypatch):
    add(tmp_path, [A])
    manifests = []

    def on_step(planner, reports):
        manifests.append(planner.job.manifest)
        return reports == 3 and (planner.job.commit() or "crash")

    crawl(tmp_path, GRAPH, WEB, on_step=on_step, stream_size=1)
    stale, read = manifests[:1], job_module.read_manifest
    monkeypatch.setattr(job_module, "read_manifest", lambda path: stale.pop() if stale else read(path))
    sizes = [path.stat().st_size for path in sorted(tmp_path.glob("streams/*"))]
    assert [stream.length for stream in JobFiles(tmp_path).committed_streams()] == sizes


def test_one_process_writes_a_job_and_its_lock_dies_with_it(tmp_path):
    def second_writer():
        lock._held.clear()  # a fork's copy; a process started afresh has none
        with pytest.raises(JobInUse, match=f"process {os.getppid()}"):
            JobWriter(tmp_path)

    with closing(JobWriter(tmp_path)):
        assert writer_of(tmp_path) == str(os.getpid())
        with pytest.raises(JobInUse):
            JobWriter(tmp_path)
        assert not killed_at(-1, second_writer)
    assert killed_at(1, lambda: JobWriter(tmp_path))
    assert writer_of(tmp_path) is None
    JobWriter(tmp_path).close()
    shutil.rmtree(tmp_path)
    assert writer_of(tmp_path) is None
