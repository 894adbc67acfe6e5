"""Jobs that earlier versions had recrawled and watched, and were killed in a recrawl of."""

import json
import shutil
from pathlib import Path

import pytest

from egor_scrapy.analysis.job import Job
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.job.repair.rebuild import repair
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.manifest import FORMAT_VERSION, Revisits, read_manifest
from egor_scrapy.planner.recrawl.rates import DAY, Recrawl
from egor_scrapy.run.watch.delivery import deliver
from egor_scrapy.run.watch.subscriptions import amend, read_subscriptions
from egor_scrapy.run.watch.webhook import Poster
from egor_scrapy.web.warc.revisits import IDENTICAL, NOT_MODIFIED
from tests.commands import records, rows
from tests.planner.living import ALL, LivingWeb
from tests.planner.simulation import problems

FIXTURES = Path(__file__).parent.parent / "fixtures"
SAID = {"": "home", "copy-1": "copy", "copy-2": "copy", "changed": "third"}
SAID |= {"stamped": "As of 2 March 2025, 09:30"} | {name: name for name in ("listed", "slow", "tagged")}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def job(request, tmp_path):
    name = f"job-{request.param}-recrawled"
    return shutil.copytree(FIXTURES / name, tmp_path / name)


def documents(job, **options):
    return {each.url.rpartition("/")[2]: each for each in Job(job, **options).documents()}


def said(job, **options):
    return {path: each.text.splitlines()[0] for path, each in documents(job, **options).items()}


def told(job):
    events = []
    (subscription,) = read_subscriptions(job).values()
    for serial, when in deliver(Snapshot(job), subscription, events.append, Poster()):
        amend(job, subscription.url, delivered=serial, delivered_time=when)
    return [event["diff"].splitlines()[:2] for event in events]


def test_it_opens_whole_and_verifies(job):
    listed = (FIXTURES / f"{job.name}.jsonl").read_text().splitlines()
    assert list(rows(job).values()) == list(map(json.loads, listed))
    assert problems(job) == []
    assert {each.headers.get("WARC-Profile") for each in records(job)} == {None, IDENTICAL, NOT_MODIFIED}
    assert said(job) == SAID
    assert said(job, shadow=True) == SAID | {"changed": "second"}
    manifest = read_manifest(job)
    assert [run.kind for run in manifest.runs if run.end] == ["crawl", "watch", "recrawl", "recrawl"]
    assert manifest.options.sitemaps and manifest.revisits == Revisits(budget=50)


def test_its_watch_is_told_once_of_what_it_has_missed(job):
    assert told(job) == [["-first", "+second"], ["-second", "+third"]]
    assert told(job) == []


def test_the_recrawl_goes_on(job):
    kept, before = [record.member for record in records(job)], read_manifest(job)
    pages = {path: each.body.decode() for path, each in documents(job).items()} | {"sitemap.xml": 304}
    pages["stamped"] = pages["stamped"].replace("2 March", "3 March")
    web = LivingWeb(job, pages, home=before.first_seeds[0])
    web.now, first = before.runs[-1].began + 60, JobFiles(job).journal.next_serial
    web.run(ALL)
    assert sorted(each[1:] for each in web.log) == [("slow", 200), ("stamped", 200), ("tagged", 304)]
    assert not any(visit.change for _, visit in JobFiles(job).journal.visits(first))
    assert [run.first for run in read_manifest(job).runs if run.end] == [run.first for run in before.runs]
    assert said(job, shadow=True) == SAID | {"stamped": "As of 3 March 2025, 09:30"}
    web.now += DAY
    lists = {"sitemap.xml", "llms.txt"} if before.format_version > 1 else {"sitemap.xml"}
    assert set(web.run(Recrawl("due"))) == {*SAID, "gone", *lists}
    assert [record.member for record in records(job)][: len(kept)] == kept
    assert problems(job) == []


def test_its_records_give_its_pages_back_and_a_copy_is_to_be_fetched_again(job):
    for folder in ("known", "links", "journal"):
        shutil.rmtree(job / folder)
    repair(job)
    assert said(job) | {"copy-2": "copy"} == SAID
    assert [each.url.rpartition("/")[2] for each in Job(job).urls("pending")] == ["copy-2"]
    assert problems(job) == []
