import errno
import fcntl
import os
from contextlib import closing

import pytest

from egor_scrapy import files
from egor_scrapy.errors import EgorError
from egor_scrapy.job.repair.rebuild import repair
from egor_scrapy.job.repair.verify import verify
from egor_scrapy.job.seeds.intake import take_inbox
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from tests.planner.rig import run

HOME = "http://example.org/"


def test_a_writer_whose_folder_was_renamed_stops_and_leaves_the_new_one_alone(tmp_path):
    def contents():
        return {path: path.read_bytes() for path in job.rglob("*") if path.is_file()}

    run(job := tmp_path / "job", lambda url: ("text", {}), [HOME])
    with closing(JobWriter(job)) as writer:
        state = JobState(writer)
        writer.record(Visit(HOME + "robots.txt", 1.0, kind=Kind.ROBOTS), b"records")
        job.rename(tmp_path / "old")
        inbox.post(job, [("http://example.com/", False)])
        before = contents()
        for step in (writer.commit, writer.amend, writer.checkpoint, lambda: take_inbox(writer, state)):
            with pytest.raises(EgorError, match="was moved"):
                step()
    assert contents() == before
    assert run(tmp_path / "old", None) == []
    assert verify(tmp_path / "old", print).problems == 0


def test_a_damaged_spare_is_found_and_repaired(tmp_path):
    run(tmp_path, lambda url: ("text", {}), [HOME])
    (tmp_path / "options.json").write_text("{")
    findings = []
    assert verify(tmp_path, findings.append).problems == 1
    assert findings[0].file == "options.json"
    repair(tmp_path)
    assert verify(tmp_path, print).problems == 0


@pytest.mark.parametrize(("error", "calls"), [(0, [51]), (errno.ENOTSUP, [51, "fsync"])])
def test_a_sync_empties_the_drives_cache_where_the_system_can(monkeypatch, error, calls):
    def control(fd, command):
        made.append(command)
        if error:
            raise OSError(error, "not supported")

    made = []
    with monkeypatch.context() as patch:
        patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        patch.setattr(fcntl, "fcntl", control)
        patch.setattr(os, "fsync", lambda fd: made.append("fsync"))
        files.sync(0)
    assert made == calls
