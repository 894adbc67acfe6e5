"""Jobs of every kind that Egor has written since version 2. `tests/fixtures/` has the scripts."""

import shutil
from collections import Counter
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from egor_scrapy.analysis.job import Job
from egor_scrapy.job.bodies import stored_content
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.manifest import FORMAT_VERSION, read_manifest
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.planner.merging.merge import merge_jobs
from egor_scrapy.rules.ownership import owner_of
from tests.cluster.agents.paper import Crawl
from tests.cluster.servers import Redis
from tests.commands import records, rows
from tests.fixtures.pinning import FIXTURES, exported, pinned
from tests.planner.living import ALL, LivingWeb, text
from tests.planner.rendering.browsing import Paper, browse
from tests.planner.simulation import WEB, Graph, crawl, fetched, problems


@pytest.fixture(params=range(2, FORMAT_VERSION + 1))
def copy(request, tmp_path):
    def copy(kind):
        name = f"job-{request.param}{kind}"
        return shutil.copytree(FIXTURES / name, tmp_path / name)

    return copy


@pytest.fixture
def agents(copy):
    return {name: copy(f"-agent-{name}") for name in "ab"}


def visits(job):
    return [visit for _, visit in JobFiles(job).journal.visits()]


def members(job):
    return [record.member for record in records(job)]


def beyond_the_limit(*jobs):
    return sorted(row["url"] for job in jobs for row in pinned(job.name) if row["reason"] == "depth-limit")


@pytest.mark.parametrize("kind", ["", "-recrawled", "-rendered", "-compacted", "-agent-a", "-agent-b"])
def test_it_opens_whole_verifies_and_exports_the_same_pages(copy, kind):
    job = copy(kind)
    assert list(rows(job).values()) == pinned(job.name)
    assert problems(job) == []
    assert exported(job) == pinned(job.name, ".pages.jsonl") != []
    was_killed = read_manifest(job).quiet_since is None
    assert was_killed == (kind in ("", "-recrawled"))


def test_a_rendered_job_goes_deeper_with_the_files_that_it_holds(copy):
    job = copy("-rendered")
    kept, (home,), (page,) = members(job), read_manifest(job).first_seeds, beyond_the_limit(job)
    assert [each.url for each in records(job) if each.type == "conversion"] == [
        home + path for path in ("", "#/route", "one")
    ]
    assert [each.lacking for each in visits(job) if each.lacking] == [{home + "shut": "robots"}]
    assert [each.url for each in records(job) if each.block.startswith(b"POST ")] == [home + "query"]

    run = browse(job, lambda url: Paper(files=(home + "api/one",)), seeds=(), depth_limit=2)
    assert +run.requests == Counter([page]) and run.rendered == [page]
    assert b"Drawn on page one" in run.supplies[page, home + "api/one"].reply.body
    assert members(job)[: len(kept)] == kept and problems(job) == []


def test_a_compacted_job_is_recrawled_against_the_versions_that_it_has_kept(copy):
    job = copy("-compacted")
    kept, before, old = members(job), read_manifest(job), visits(job)
    (home,) = before.first_seeds
    replies = [stored_content(JobFiles(job), each) for each in old if each.url == home + "changed"]
    assert [each.dropped for each in old if each.url == home + "changed"] == [False, True, False]
    assert [reply is not None for reply in replies] == [True, False, True]  # /copy refers to the first

    pages = {each.url.removeprefix(home): each.body.decode() for each in Job(job).documents()}
    web = LivingWeb(job, pages | {"changed": text("fourth")}, home=home)
    web.now = before.runs[-1].ended + 60
    assert sorted(web.run(ALL)) == ["", "changed", "copy", "gone"]
    new = visits(job)[len(old) :]
    assert [each.url for each in new if each.change] == [home + "changed"]
    assert {each.url for each in new if each.original} == {home, home + "copy"}
    assert members(job)[: len(kept)] == kept and problems(job) == []


def test_agents_go_deeper_each_on_its_own_sites(agents, tmp_path):
    assert {each.kind for each in visits(agents["b"]) if each.agent == "a"} == {Kind.LINKS, Kind.HELD}
    assert {"elsewhere", "held-elsewhere"} <= {row["reason"] for row in rows(agents["b"]).values()}
    wanted, held = beyond_the_limit(*agents.values()), {*fetched(agents["a"]), *fetched(agents["b"])}
    with Redis(tmp_path) as redis, ExitStack() as stack:
        run = Crawl(tmp_path, stack, redis)
        run.web, run.max_pages = dict.fromkeys(wanted, Paper(tuple(sorted(held)))), 0
        run.options = replace(read_manifest(agents["a"]).options, depth_limit=4)
        for name, job in agents.items():
            job.rename(tmp_path / name)
            run.join(name)
        run.run()
    assert sorted(run.requests) == sorted((owner_of(("a", "b"), url), url) for url in wanted) != []
    assert problems(tmp_path / "a") == problems(tmp_path / "b") == []


def test_agents_jobs_merge_into_one_that_goes_on_alone(agents, tmp_path):
    merge_jobs(list(agents.values()), whole := tmp_path / "whole")
    listed = [row for job in agents.values() for row in pinned(job.name) if row["state"] != "refused"]
    assert rows(whole) == {row["url"]: row for row in listed}
    pages = [row for job in agents.values() for row in pinned(job.name, ".pages.jsonl")]
    assert exported(whole) == sorted(pages, key=lambda row: row["fetched_at"])
    wanted = beyond_the_limit(*agents.values())
    assert crawl(whole, Graph(dict.fromkeys(wanted, ())), WEB).requests == Counter(wanted)
    assert problems(whole) == []
