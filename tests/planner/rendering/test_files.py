import pytest

from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.job.bare_list import open_list, write_list
from egor_scrapy.job.protocol.rendering import FileRequest, Need
from egor_scrapy.job.repair.verify import verify
from egor_scrapy.job.state import read_job
from egor_scrapy.job.store import inbox
from egor_scrapy.planner.recrawl.rates import Recrawl
from tests.planner.rendering.browsing import HOME, Paper, browse, browsing

SCRIPT, A, B = HOME + "app.js", HOME + "a", HOME + "b"
FILE = Paper(type="text/javascript")


def exported(job):
    assert verify(job, print).problems == 0
    return {page.url: page.depth for page in Snapshot(job).pages()}


def test_a_file_is_fetched_once_for_all_runs_outside_budgets_and_once_more_in_a_recrawl(tmp_path):
    web = {
        HOME: Paper((A, B), (SCRIPT,)),
        A: Paper(files=(SCRIPT,)),
        B: Paper(files=(SCRIPT,)),
        SCRIPT: FILE,
    }.get
    assert browse(tmp_path, web, limits={"max_pages": 1}).requests == {HOME: 1, SCRIPT: 1}
    done = browse(tmp_path, web, host_max_pages=3)
    assert (done.requests, done.supplies[B, SCRIPT].reply.body) == ({A: 1, B: 1}, SCRIPT.encode())
    again = browse(tmp_path, web, limits={"recrawl": Recrawl("all")})
    assert again.requests == dict.fromkeys([HOME, A, B, SCRIPT], 1)
    assert exported(tmp_path) == {HOME: 0, A: 1, B: 1}


@pytest.mark.parametrize("asker", [HOME, A])
@pytest.mark.parametrize("depth_limit", [None, 1])
def test_a_url_that_is_also_linked_becomes_a_page_at_the_links_depth(tmp_path, asker, depth_limit):
    web = {
        HOME: Paper((A,)),
        A: Paper((B, SCRIPT)),
        B: Paper((HOME + "c",)),
        HOME + "c": Paper(),
        SCRIPT: FILE,
    }
    web[asker].files = (B, SCRIPT)
    done = browse(tmp_path, web.get, depth_limit=depth_limit)
    assert set(done.requests.values()) == {1}
    assert exported(tmp_path) == {HOME: 0, A: 1} | ({} if depth_limit else {B: 2, HOME + "c": 3})


def test_pages_that_ask_for_each_other_do_not_wait_for_ever(tmp_path):
    done = browse(tmp_path, {HOME: Paper((A, B)), A: Paper(files=(B,)), B: Paper(files=(A,))}.get)
    assert (done.supplies[A, B].refusal, done.supplies[B, A].refusal) == ("not-stored", "not-stored")
    assert sorted(done.rendered) == [HOME, A, B]


def test_a_failing_file_is_retried_for_the_first_page_only(tmp_path):
    web = {HOME: Paper((A,), (SCRIPT,)), A: Paper(files=(SCRIPT,)), SCRIPT: Paper(status=503)}
    done = browse(tmp_path, web.get)
    assert done.requests[SCRIPT] == 3
    assert [supply.refusal for supply in done.supplies.values()] == ["http-status"] * 2


def test_the_jobs_rules_apply_and_a_post_is_never_repeated(tmp_path):
    posts = [FileRequest(url, method) for url, method in ((A, "POST"), (B, "POST"), (A + "?x", "DELETE"))]
    web = {HOME: Paper(files=("http://cdn.test/a.js", SCRIPT, *posts)), A: Paper(status=503)}
    done = browse(tmp_path, web.get, embeds="scope", exclude=("app",), render_posts=(A,))
    refusals = [supply.refusal for supply in done.supplies.values()]
    assert refusals == ["scope", "excluded", "http-status", "not-get", "not-get"]
    assert done.requests.total() == 2
    assert browse(tmp_path, web.get).requests.total() == 0


@pytest.mark.parametrize("is_back_in_time", [False, True])
def test_a_file_that_waits_for_its_retry_may_be_drawn_as_a_page(tmp_path, is_back_in_time):
    web, supplies = {HOME: Paper(), A: Paper((B,)), B: Paper(status=503)}, []
    with browsing(tmp_path, web.get, seeds=(HOME, A)) as run:
        planner = run.planner
        tasks = {task.url: task for task in planner.next_batch(run.now)}
        planner.ask(Need(HOME, FileRequest(B)), supplies.append)
        run.answer(*planner.next_batch(run.now))
        web[B] = Paper()
        inbox.post(tmp_path, [(B, False)])
        planner.maintain(run.now + 0.6)
        [drawn] = planner.next_batch(run.now + 0.6)
        assert (drawn.url, drawn.file) == (B, None)
        if not is_back_in_time:
            planner.ask(Need(B), None)
            assert not planner.next_batch(run.now + 100)
        run.answer(drawn)
        assert len(supplies) == 1
        for task in tasks.values():
            run.answer(task)
        assert run.finish().requests[B] == 2 and planner.finished


def test_pages_are_rendered_again_when_the_types_widen_to_all(tmp_path):
    web = {HOME: Paper((A,)), A: Paper()}.get
    browse(tmp_path, web)
    assert browse(tmp_path, web, types="all").rendered == [HOME, A]
    assert browse(tmp_path, web, types="all").rendered == []


@pytest.mark.parametrize("file", [SCRIPT, "http://cdn.test/a.js"])
def test_the_list_for_the_next_round_has_no_scripts_files(tmp_path, file):
    browse(tmp_path / "job", {HOME: Paper(files=(file,)), file: FILE}.get)
    write_list(read_job(tmp_path / "job"), tmp_path / "list")
    assert [url for block in open_list(tmp_path / "list")[0] for url in block.urls] == [HOME]
