"""The commands, as a user meets them."""

import json
import resource
import shutil

import pytest

from tests.commands import egor, rows, scrapy_crawl
from tests.crawl.sites import fate
from tests.server import Answer, Web, page


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder / "crawls" / "demo", egor("demo", cwd=folder)


def test_the_demo_meets_every_kind_of_answer_and_says_what_to_try(demo):
    job, result = demo
    assert {"fetched", "failed timeout", "refused robots"} <= set(map(fate, rows(job).values()))
    assert "Try next" in result.stdout and "Traceback" not in result.stderr


def test_the_demo_shows_a_trap_that_ends_and_a_corpus_without_reserved_pages(demo):
    job, result = demo
    assert "refused trap-same-pages" in map(fate, rows(job).values())
    for shown in (
        "/calendar/N\n",
        "Left out 2 pages whose owners reserve ai-train",
        "2025-02-17",
        "# The sea",
    ):
        assert shown in result.stdout


def test_status_and_urls_agree(demo):
    job, _ = demo
    status, listed = json.loads(egor("status", job, "--json").stdout), egor("urls", job).stdout.splitlines()
    assert listed == sorted(listed) and len(listed) == status["known"] and not status["running"]
    lines = egor("urls", job, "--state", "failed", "--state", "refused", "--json").stdout.splitlines()
    assert len(lines) == status["failed"] + status["refused"] > 0
    assert list(json.loads(lines[0])) == ["url", "state", "depth", "status", "reason"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"format_version": 2', '"format_version": 999', "Upgrade Egor"),
        ('"max_repeats": 3', '"max_repeats": 4', "damaged"),
    ],
    ids=["newer", "damaged"],
)
def test_a_job_that_cannot_be_read_is_refused_and_left_alone(demo, tmp_path, old, new, said):
    job = shutil.copytree(demo[0], tmp_path / "job")
    (job / "job.json").write_text((job / "job.json").read_text().replace(old, new))
    before = {path: path.read_bytes() for path in job.rglob("*") if path.is_file()}
    result = scrapy_crawl(job, None, check=False)
    assert result.returncode == 4 and "job.json" in result.stderr and "Traceback" not in result.stderr
    assert said in result.stderr
    assert {path: path.read_bytes() for path in job.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("stats x", 'Did you mean "status"'),
        ("crawl --dept 1", "Did you mean --depth"),
        ("crawl -s DEPTH_LIMIT", "NAME=VALUE"),
        ("crawl -s LOG_LEVEL=WARN1NG", "Did you mean WARNING"),
        ("crawl -s DEFAULT_REQUEST_HEADERS=Accept:x", "give JSON"),
        ("crawl", "no seeds"),
        ("crawl JOB", "egor crawl --job"),
        ("add https://a.test/ https://b.test/", "egor add JOB SEED"),
        ("why https://a.test/ JOB", "Give the job's folder first"),
        ("status nothing", "is not a job"),
        ("urls JOB --state fetchd", 'Did you mean "fetched"'),
    ],
)
def test_a_slip_gets_one_line_and_leaves_nothing_behind(demo, tmp_path, words, remedy):
    result = egor(*(demo[0] if word == "JOB" else word for word in words.split()), cwd=tmp_path, check=False)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert remedy in result.stderr and not list(tmp_path.iterdir())


def test_a_feed_that_cannot_be_written_stops_the_run(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    (feed := tmp_path / "items.jsonl").write_bytes(b"\n" * 10**6)
    with Web(1, lambda hit: Answer(page(*(f"/{n}" for n in range(200)) if hit.path == "/" else ""))) as web:
        command = ["crawl", web.url(0), "--job", tmp_path / "job", "--delay", 0, "-o", feed]
        result = egor(*command, "-s", "USER_AGENT=Mine", "--contact", "me", preexec_fn=limit, check=False)
    assert result.returncode == 1 and "Traceback" not in result.stderr and "items" in result.stderr
    assert len(web.pages()) < 200 and web.hits[0].headers["user-agent"] == "Mine (+me)"


def test_a_feed_may_not_replace_a_file_of_the_job(tmp_path):
    result = egor("crawl", "--job", "job", "-O", "job/job.json", cwd=tmp_path, check=False)
    assert result.returncode == 2 and "the job's own files" in result.stderr


def test_the_export_that_a_crawl_advises_does_not_replace_its_feed(tmp_path):
    with Web(1, lambda hit: Answer(page())) as web:
        result = egor("crawl", web.url(0), "--delay", 0, "-o", "pages.jsonl", cwd=tmp_path)
    assert "-o pages-2.jsonl" in result.stderr
