"""Jobs that real crawls of earlier versions wrote, and were killed in."""

import json
import shutil
from pathlib import Path

import pytest

from egor_scrapy.job.reading import READER_VERSION
from egor_scrapy.job.repair.rebuild import repair
from egor_scrapy.job.state import read_job
from egor_scrapy.job.store.manifest import FORMAT_VERSION
from egor_scrapy.job.url_row import as_row
from tests.commands import egor, records
from tests.planner.simulation import Graph, crawl, entries, problems

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def name(request):
    return f"job-{request.param}"


@pytest.fixture
def job(name, tmp_path):
    return shutil.copytree(FIXTURES / name, tmp_path / "job")


@pytest.fixture
def listed(name):
    return [json.loads(line) for line in (FIXTURES / f"{name}.jsonl").read_text().splitlines()]


def shown(job):
    return [as_row(url, entry, 2) for url, entry in entries(job).items()]


def test_it_opens_whole_and_verifies(job, listed):
    journal = read_job(job).job.journal
    assert journal.closed and journal.next_serial > journal.first
    assert {row["state"] for row in listed} == {"fetched", "pending", "failed", "refused"}
    assert shown(job) == listed
    assert problems(job) == []


def test_the_crawl_goes_on(job, listed):
    kept = [record.member for record in records(job)]
    # A newer reader may find more in a page whose body was not stored.
    again = ["noindex"] * (read_job(job).job.manifest.options.reader_version < READER_VERSION)
    run = crawl(job, Graph({row["url"]: () for row in listed}))
    assert sorted(url.rpartition("/")[2] for url in run.requests) == ["broken", *again, "private", "z-slow"]
    assert [record.member for record in records(job)][: len(kept)] == kept
    assert problems(job) == []


def test_real_records_give_their_visits_back(job, listed):
    for folder in ("known", "links", "journal"):
        shutil.rmtree(job / folder)
    repair(job)
    # A refusal by robots.txt leaves no record.
    unjudged = {"state": "pending", "reason": None}
    assert shown(job) == [row | unjudged if row["reason"] == "robots" else row for row in listed]


def test_the_commands_name_damage_and_mend_it(job):
    stream = min(job.glob("streams/*"))
    stream.write_bytes(stream.read_bytes()[:-1500])
    found = egor("verify", job, "--json", check=False)
    assert found.returncode == 4 and "egor repair" in found.stderr
    assert {json.loads(line)["file"] for line in found.stdout.splitlines()} == {f"streams/{stream.name}"}
    assert "the next crawl fetches again" in egor("repair", job).stdout
    assert "is sound" in egor("verify", job).stderr
