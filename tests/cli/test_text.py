"""`egor export`, `search` and `cat`, on one crawl."""

import csv
import gzip
import json
import os
import pty
import shutil
import sqlite3
from contextlib import closing

import pytest
from pyarrow import parquet

from egor_scrapy.analysis.search import index_of, search
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.errors import BadInput
from tests.commands import egor, scrapy_crawl, start, wait_for
from tests.documents import pdf
from tests.server import Answer, Web, page, site

STORY = "<title>Ponies</title><nav>Menu</nav><main><p>They were running home.</p></main>"
PACKED = gzip.compress(STORY.encode())
ROUTES = {
    "/robots.txt": "User-agent: *\nDisallow: /closed",
    "/moved": Answer(status=301, headers={"Location": "/story"}),
    "/loop": Answer(status=302, headers={"Location": "/loop"}),
    "/story": Answer(
        b"%x\r\n%b\r\n0\r\n\r\n" % (len(PACKED), PACKED),
        headers={"Content-Encoding": "gzip", "Transfer-Encoding": "chunked"},
    ),
    "/report": Answer(pdf("Annual figures", "Report"), type="application/pdf"),
    "/broken": Answer(b"%PDF-1.4 and no more", type="application/pdf"),
    "/rude": "<title>=1+1</title>@a \x1b]0;title\x07 b",
    "/noindex": '<meta name="robots" content="noindex">secret',
    **{f"/{n}": f"<p>number {n}" for n in range(100)},
}
ROUTES["/"] = page(*list(ROUTES)[1:], "/closed", "/missing", text='<a href="/moved">equine tale</a>')
READABLE = {"/", "/story", "/report", "/rude", *(f"/{n}" for n in range(100))}
EXTRACTORS = """
import os, pathlib, time
def moody(document):
    print("noise")
    name = document.url.rpartition("/")[2]
    if name == "10": os.abort()
    if name == "11": time.sleep(100)
    if name == "12": raise KeyError("oops")
    return "mended" if name == "broken" else None
def stuck(document):
    pathlib.Path("pid.tmp").write_text(str(os.getpid()))
    os.rename("pid.tmp", "pid")
    time.sleep(100)
"""


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    job = tmp_path_factory.mktemp("text") / "job"
    with Web(1, site(ROUTES)) as web:
        scrapy_crawl(job, web.url(0))
    return job, web.url(0, "")


def by_path(rows, root):
    return {row["url"].removeprefix(root): row for row in rows}


def test_export_has_each_readable_page_once_in_order_and_reports_the_rest(crawled):
    job, root = crawled
    done = egor("export", job, "--workers", 2)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    in_order = [each.url for each in Snapshot(job).pages() if each.url != f"{root}/broken"]
    assert [row["url"] for row in rows] == in_order
    rows = by_path(rows, root)
    assert set(rows) == READABLE
    assert (rows["/story"]["text"], rows["/story"]["depth"]) == ("Menu\nThey were running home.", 1)
    assert rows["/report"]["text"] == "Annual figures"
    assert f"Skipped {root}/broken: it is damaged" in done.stderr
    assert "104 pages (1 skipped)" in done.stderr


def test_csv_has_the_chosen_fields_and_no_formulas(crawled, tmp_path):
    job, root = crawled
    egor("export", job, "-o", tmp_path / "a.csv.gz", "--fields", "title,url,text", "--main-text")
    with gzip.open(tmp_path / "a.csv.gz", "rt", newline="") as file:
        rows = by_path(csv.DictReader(file), root)
    assert list(rows["/story"].values()) == ["Ponies", f"{root}/story", "They were running home."]
    assert (rows["/rude"]["title"], rows["/rude"]["text"]) == ("'=1+1", "'@a ]0;title b")


def test_parquet_keeps_lists_and_times(crawled, tmp_path):
    job, root = crawled
    egor("export", job, "-o", tmp_path / "a.parquet", "--fields", "url,stems,links,fetched_at")
    rows = by_path(parquet.read_table(tmp_path / "a.parquet").to_pylist(), root)
    assert rows["/story"]["stems"] == ["menu", "thei", "were", "run", "home"]
    assert rows["/"]["links"][0] == {"url": f"{root}/moved", "text": "equine tale"}
    assert rows["/"]["fetched_at"] <= rows["/story"]["fetched_at"]


def test_sqlite_is_searched_by_stems_and_by_anchor_text_through_redirects(crawled, tmp_path):
    job, root = crawled
    egor("export", job, "-o", index := tmp_path / "a?b.db", "--fields", "depth")
    with closing(sqlite3.connect(index)) as db:
        assert db.execute("SELECT count(*) FROM pages").fetchone() == (len(READABLE),)
        db.execute("INSERT INTO search(search, rank) VALUES('integrity-check', 1)")

    def found(words):
        return {hit.url.removeprefix(root) for hit in search(index, words, limit=0)}

    assert found("pony runs") == found('"running home"') == found("hom*") == found("-home: (") == {"/story"}
    assert found("equine") == {"/", "/story"}
    for words in ('"home running"', "home OR figures", "NEAR(", '"', "*", "title:x", "\0\udcff", "", "^a'{"):
        assert found(words) <= {"/rude"}
    with pytest.raises(BadInput, match="neither a job nor an index"):
        list(search(job / "job.json", "a", limit=1))


def test_a_document_that_crashes_or_hangs_its_reader_costs_only_itself(crawled, tmp_path):
    job, root = crawled
    (tmp_path / "mine.py").write_text(EXTRACTORS)
    done = egor("export", job, "--extractor", "mine.moody", "--timeout", 5, cwd=tmp_path)
    rows = by_path(map(json.loads, done.stdout.splitlines()), root)
    assert set(rows) == READABLE - {"/10", "/11", "/12"} | {"/broken"}
    assert rows["/broken"]["text"] == "mended"
    for said in (
        "/10: its reader crashed",
        "/11: reading it took more than 5 s",
        "/12: the extractor raised",
    ):
        assert said in done.stderr


def test_a_stopped_export_leaves_the_old_file_and_no_process(crawled, tmp_path):
    (tmp_path / "mine.py").write_text(EXTRACTORS)
    (tmp_path / "out").mkdir()
    (old := tmp_path / "out" / "a.jsonl").write_text("old")
    command = ["export", crawled[0], "-o", old, "--extractor=mine:stuck", "--workers=1"]
    with start(
        *command, cwd=tmp_path, fresh=True
    ) as run:  # a forked reader outlasts its stand-in by a moment
        wait_for((tmp_path / "pid").exists)
        run.terminate()
        assert run.finish(check=False).returncode == 143
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "old")
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_damaged_stream_gives_the_other_pages_and_an_error(crawled, tmp_path):
    job = shutil.copytree(crawled[0], tmp_path / "job")
    stored = next(Snapshot(job).pages())
    with stored.location.stream.open("r+b") as stream:
        stream.seek(stored.location.offset + 50)
        stream.write(b"spoilt")
    done = egor("export", job, "--fields", "url", check=False)
    assert (done.returncode, len(done.stdout.splitlines())) == (4, len(READABLE))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--fields titel", 'Did you mean "title"'),
        ("--format sqlite", "needs a file"),
        ("-o a.xyz", "Add --format"),
        ("-o nowhere/a.csv", "Cannot write in"),
        ("-o job.json --json", "the job's own files"),
        ("--extractor no.such", "Cannot import the extractor"),
    ],
)
def test_bad_flags_are_explained(crawled, flags, said):
    done = egor("export", ".", *flags.split(), check=False, cwd=crawled[0])
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


def test_a_jobs_index_is_made_once_and_renewed_when_the_job_grows(crawled, tmp_path):
    job, root = shutil.copytree(crawled[0], tmp_path / "job"), crawled[1]
    hit = json.loads(egor("search", job, "pony", "--json").stdout)
    assert (hit["url"], hit["snippet"]) == (f"{root}/story", "Menu They were running home.")
    index_of(job, pytest.fail)
    with Web(1, site({"/new": "a new pony"})) as web:
        scrapy_crawl(job, web.url(0, "/new"))
    assert f"{web.url(0, '/new')}\n  a new pony" in egor("search", job, "pony").stdout


def test_cat_follows_redirects_and_unpacks(crawled):
    job, root = crawled
    assert egor("cat", job, f"{root}/moved#top").stdout == STORY
    assert egor("cat", job, f"{root}/report".removeprefix("http://"), "--text").stdout == "Annual figures\n"


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("/closed", "refused (robots"),
        ("/missing", "status 404"),
        ("/noindex", "(noindex)"),
        ("/loop", "redirects back"),
        ("/other", "never met"),
        ("/broken", "damaged"),
    ],
)
def test_cat_says_why_a_page_is_not_there(crawled, path, why):
    done = egor("cat", crawled[0], crawled[1] + path, "--text", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert why in done.stderr


def test_cat_sends_no_control_characters_to_a_terminal(crawled):
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", buffering=0) as screen, os.fdopen(theirs, "wb") as terminal:
        egor("cat", crawled[0], f"{crawled[1]}/rude", stdout=terminal)
        assert screen.readline() == b"<title>=1+1</title>@a ?]0;title? b\r\n"
