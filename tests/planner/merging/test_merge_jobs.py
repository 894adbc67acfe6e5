import json
import os
import shutil
from collections import deque
from contextlib import closing

import pytest
from msgspec.structs import replace

from egor_scrapy.analysis.changes import changes
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.why.explain import path_to
from egor_scrapy.errors import BadInput, Damaged, JobInUse
from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.repair.rebuild import repair
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.entry import FOR_SCRIPT, SEED, Entry, to_entries
from egor_scrapy.job.store.manifest import REPAIRED, is_job, read_manifest
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.merging.merge import merge_jobs
from egor_scrapy.planner.recrawl.rates import Recrawl
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.ownership import Share
from egor_scrapy.web.warc.write import Capture
from tests.commands import ROOT, egor
from tests.job.store.disk import kills, restore, until_it_fits
from tests.planner import paperweb
from tests.planner.rig import run
from tests.planner.simulation import problems, shrink

A, B, C = "http://a.test/", "http://b.test/", "http://c.test/"
WEB = Options(scope="web")


def web_of(links, text="{}"):
    return lambda url: (text.format(url), {"links": tuple(links.get(url, ()))})


def bodies(job, **view):
    pages = [(page.url, page.location.reply().body().decode()) for page in Snapshot(job, **view).pages()]
    assert len(pages) == len(dict(pages))
    return dict(pages)


def entries(job):
    blocks = Snapshot(job).known.blocks()
    return {url: entry for urls, rows in blocks for url, entry in zip(urls, to_entries(rows), strict=True)}


def way_to(job, url):
    snapshot = Snapshot(job)
    return [step.url for step in path_to(snapshot, url, snapshot.known.get(url))]


def contents(*jobs):
    return {path: path.read_bytes() for job in jobs for path in job.rglob("*") if path.is_file()}


def written(job, visits, *, share=None, left=()):
    """A job with just these Visits. Those of pages are a 200, and all say the same."""
    with closing(JobWriter(job)) as writer:
        writer.amend(options=WEB, share=share)
        state = JobState(writer)
        for visit in visits:
            records = b""
            if visit.kind is Kind.PAGE:
                visit.note_status(200)
                head, capture = b"HTTP/1.1 200 \r\n\r\n", Capture(visit.url, visit.time, 0, "", b"")
                records, visit.digest = capture.stored(head, b"same", chunked=False, truncated="")
            writer.record(visit, records)
            state.replay(writer.journal.next_serial - 1)
            state.merge()
        for url in left:
            old = state.known.get(url)
            state.put(url, old._replace(state=State.REFUSED, reason=Reason.ELSEWHERE), old)
        save(writer, state, last=True)
    return job


@pytest.fixture
def pair(tmp_path):
    run(tmp_path / "a", web_of({A: [f"{A}1", f"{B}x"]}), [A])
    run(tmp_path / "b", web_of({B: [f"{B}1", C]}), [B], time=2e9)
    return [tmp_path / "a", tmp_path / "b"]


@pytest.mark.parametrize("seed", range(4))
def test_a_crawl_goes_on_from_the_merged_job_as_if_it_had_had_all_the_seeds(tmp_path, monkeypatch, seed):
    shrink(monkeypatch)
    links, seeds = paperweb.generated(3, 40, seed), [paperweb.url(site, 5 * site) for site in range(3)]
    web, jobs, out = web_of(links), [tmp_path / name for name in "abc"], tmp_path / "out"
    options, fetched = replace(WEB, depth_limit=3, max_same_pages=0), set()
    for n, job in enumerate(jobs):
        fetched |= {*run(job, web, [seeds[n]], options=options, time=1e9 - n, max_pages=15 + 10 * n)}
    before = contents(*jobs)
    assert merge_jobs(jobs, out).shared_pages and contents(*jobs) == before
    assert bodies(out).keys() == fetched and not problems(out)
    assert not fetched & {*run(out, web, options=options)}

    depths, queue = dict.fromkeys(seeds, 0), deque(seeds)
    while queue and depths[queue[0]] <= 3:
        for link in links[url := queue.popleft()]:
            if link not in depths:
                depths[link] = depths[url] + 1
                queue.append(link)
    assert {url: entry.depth for url, entry in entries(out).items()} == depths
    assert bodies(out).keys() == {url for url, depth in depths.items() if depth <= 3} and not problems(out)
    snapshot = Snapshot(out)
    for url, entry in entries(out).items():
        way = [step.url for step in path_to(snapshot, url, entry)]
        assert way[0] in seeds and len(way) == entry.depth + 1


def test_a_shorter_way_in_one_job_brings_the_links_of_another_closer(tmp_path):
    web = web_of({A: [f"{A}1"], f"{A}1": [f"{A}2"], f"{A}2": [f"{A}3"], B: [f"{A}2"]})
    run(tmp_path / "a", web, [A])
    run(tmp_path / "b", web, [B])
    merge_jobs([tmp_path / "a", tmp_path / "b"], out := tmp_path / "out")
    assert way_to(out, f"{A}3") == [B, f"{A}2", f"{A}3"] and entries(out)[f"{A}3"].depth == 2


def test_the_latest_answer_stands_and_the_others_are_its_versions(tmp_path):
    old, new, out = tmp_path / "old", tmp_path / "new", tmp_path / "out"
    links = {A: [f"{A}same", f"{A}fails"]}

    def saying(word):
        def web(url):
            if word == "plum" and url.endswith("fails"):
                return "", {"state": State.FAILED, "reason": Reason.TIMEOUT}
            return "kept" if url.endswith("same") else word, {"links": tuple(links.get(url, ()))}

        return web

    run(old, saying("apple"), [A], time=1e9)
    run(old, saying("pear"), time=1.1e9, recrawl=Recrawl("all"))
    run(new, saying("plum"), [A], time=1.2e9)
    merge_jobs([new, old], out)
    assert bodies(out) == {A: "plum", f"{A}same": "kept", f"{A}fails": "pear"} and not problems(out)
    assert entries(out)[f"{A}fails"].state == State.FAILED
    found = [(each.visit.url, each.what) for each in changes(Snapshot(out).journal, 1)]
    assert [what for url, what in found if url == A] == ["new", "changed", "changed"]
    assert [what for url, what in found if url == f"{A}same"] == ["new"]
    assert len(run(out, saying("fig"), time=1.3e9, recrawl=Recrawl("all"))) == 3
    assert bodies(out)[A] == "fig" and not problems(out)


def test_scope_is_by_all_the_seeds_and_the_first_job_gives_the_options(pair, tmp_path):
    run(pair[1], web_of({}), options=Options(exclude=("x$",)))
    inbox.post(pair[1], [(C, False)])
    done = egor("merge", *pair, "--job", out := tmp_path / "out")
    assert 'are kept: exclude [], not ["x$"]' in done.stderr and "To go on" in done.stderr
    assert sorted(run(out, web_of({}))) == [f"{B}x", C]
    assert bodies(out, shadow=True) == bodies(out)


def test_what_a_copy_shares_with_its_job_is_taken_once(pair, tmp_path):
    shutil.copytree(pair[0], copy := tmp_path / "copy")
    run(copy, web_of({}, "new {}"), time=3e9, recrawl=Recrawl("all"))
    merge_jobs([pair[0], copy], out := tmp_path / "out")
    assert read_manifest(out).journal == read_manifest(copy).journal
    assert bodies(out) == bodies(out, shadow=True) == bodies(copy) and not problems(out)


def test_urls_left_to_an_agent_are_its_own_or_else_pending_again(tmp_path):
    def letter(kind, url, time, agent, **fields):
        return Visit(url, time, kind=kind, requested=False, agent=agent, **fields)

    members = ("north", "south")
    north = written(
        tmp_path / "north",
        [
            Visit(A, 1, flags=SEED, links=(B,)),
            letter(Kind.LINKS, "", 3, "south", links=(C,), depth=2),
            Visit(C, 4, links=(f"{C}1",)),
        ],
        share=Share("north", members=members),
        left=[B, f"{C}1"],
    )
    south = written(
        tmp_path / "south",
        [
            letter(Kind.LINKS, "", 1, "north", links=(B,), depth=1),
            Visit(B, 2, links=(C,)),
            letter(Kind.HELD, C, 5, "north", depth=3, links=(f"{C}1",)),
            Visit(f"{C}1", 6),
        ],
        share=Share("south", members=members),
    )
    done = merge_jobs([south, north], whole := tmp_path / "whole")
    assert (done.missing_agents, done.pending_again, done.summary.known) == ([], 0, 4)
    assert way_to(whole, f"{C}1") == [A, B, C, f"{C}1"] and len(bodies(whole)) == 4
    assert read_manifest(whole).share is None and not problems(whole)

    said = egor("merge", south, "--job", part := tmp_path / "part").stderr
    assert "folder seems to be missing: north" in said and "pending again: 1." in said
    assert way_to(part, B) == ["north", B] and not problems(part)
    shutil.rmtree(part / "known")
    repair(part)
    assert run(part, web_of({}), options=WEB) == [C]
    merge_jobs([north], rest := tmp_path / "rest")
    assert sorted(run(rest, web_of({}), options=WEB)) == [B, f"{C}1"]


def test_neither_a_scripts_file_nor_an_older_answer_takes_a_pages_place(tmp_path):
    pages = written(tmp_path / "pages", [Visit(A, 1, flags=SEED), Visit(B, 2, flags=SEED)])
    files = written(
        tmp_path / "files",
        [
            Visit(A, 3, flags=FOR_SCRIPT),
            Visit(C, 4, flags=SEED, original=1),
            Visit(B, 0.5, flags=SEED),
            Visit(f"{C}data", 5, flags=FOR_SCRIPT, hops=255),
        ],
    )
    merge_jobs([files, pages], out := tmp_path / "out")
    for _ in ("as merged", "as repaired"):
        known, journal = entries(out), Snapshot(out).journal
        assert bodies(out).keys() == {A, B, C} and not problems(out)
        assert [journal.get(known[url].visit).time for url in (A, B)] == [1, 2]
        assert known[f"{C}data"][:3] == Entry(State.FETCHED, flags=FOR_SCRIPT)[:3]
        (out / "options.json").write_text("damaged")
        repair(out)


def test_jobs_of_any_release_keep_their_pages(tmp_path):
    names = ["job-2-recrawled", "job-1", "job-1-recrawled", "job-2"]
    jobs = [shutil.copytree(ROOT / "tests/fixtures" / name, tmp_path / name) for name in names]
    before = contents(*jobs)
    done = json.loads(egor("merge", *jobs, "--job", out := tmp_path / "out", "--json").stdout)
    assert "depth_limit" in done["other_options"][str(jobs[1])] and done["not_merged"]
    assert contents(*jobs) == before and not problems(out)
    assert bodies(out) == {url: body for job in jobs for url, body in bodies(job).items()}
    assert read_manifest(out).rereading


def test_folders_that_will_not_do_are_refused_and_nothing_is_made(pair, tmp_path):
    (a, b), out = pair, tmp_path / "out"
    for jobs, target, words in (
        ([a, b], b, "one of the jobs"),
        ([a, b], a / "new", "inside"),
        ([a], b, "already a job"),
        ([a, b, a], out, "named twice"),
        ([a, out], out, "not a job"),
        ([a, b], tmp_path, "not an empty folder"),
    ):
        with pytest.raises(BadInput, match=words):
            merge_jobs(jobs, target)
    with closing(JobWriter(b)), pytest.raises(JobInUse, match="in use by process"):
        merge_jobs(pair, out)
    assert not out.exists()
    os.truncate(stream := next(b.glob("streams/*")), stream.stat().st_size - 1)
    with pytest.raises(Damaged, match=stream.name):
        merge_jobs(pair, out)
    assert not is_job(out)


def test_a_kill_at_any_step_leaves_no_job_or_all_of_it(pair, tmp_path):
    (root := tmp_path / "root").mkdir()
    images = kills(root, lambda _: merge_jobs(pair, root / "out"))
    for number, image in enumerate(images):
        out = restore(image, tmp_path / str(number)) / "out"
        if (out / REPAIRED).exists():
            repair(out)
        elif not is_job(out):
            merge_jobs(pair, out)
        assert bodies(out).keys() == {A, B, f"{A}1", f"{B}1"} and not problems(out)


def test_a_full_disk_leaves_no_job_and_gives_its_room_back(pair, tmp_path):
    def check():
        assert list(out.iterdir()) == [out / "lock"]

    out = tmp_path / "out"
    assert until_it_fits(lambda: merge_jobs(pair, out), check) > 3 and len(bodies(out)) == 4
