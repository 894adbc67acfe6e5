import gzip
import json
import shutil
import sqlite3
from hashlib import sha256
from itertools import count

import pytest

from egor_scrapy.analysis.sites import SiteFiles
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.errors import BadInput, EgorError
from egor_scrapy.job.repair.rebuild import repair
from egor_scrapy.job.store.manifest import is_job
from egor_scrapy.planner.importing.importer import import_files
from egor_scrapy.rules.outcomes import Reason, State
from tests.commands import ROOT, egor, records
from tests.job.store.disk import kills, restore
from tests.planner.simulation import problems
from tests.server import Web, page, site

A = "http://a.test"
_IDS = count()


def record(kind, url, block, day=1, **fields):
    fields = {"Record-ID": f"<urn:test:{next(_IDS)}>", "Date": f"2020-01-{day:02}T00:00:00Z"} | fields
    head = "".join(f"WARC-{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    head = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\n{head}"
    return gzip.compress(f"{head}Content-Length: {len(block.encode())}\r\n\r\n{block}\r\n\r\n".encode())


def reply(url, body, day=1, *, status=200, header="X: y", asked="GET / HTTP/1.1\r\n\r\n"):
    head = f"HTTP/1.1 {status} \r\nContent-Type: text/html\r\n{header}\r\n\r\n"
    digest = f"sha256:{sha256(body.encode()).hexdigest()}"
    return record("request", url, asked) + record("response", url, head + body, day, Payload_Digest=digest)


def bodies(job):
    return {each.url: each.location.reply().body() for each in Snapshot(job).pages()}


HOME, LEAF = page("/a", "/new", "http://other.test/"), page("/deep", text="leaf " * 80)
MIXED = [
    record("revisit", f"{A}/copy", "", Payload_Digest=f"sha256:{sha256(LEAF.encode()).hexdigest()}"),
    reply(f"{A}/robots.txt", "", status=301, header="Location: /"),
    reply(f"{A}/", HOME, 5),
    reply(f"{A}/a?utm_source=x", LEAF),
    reply(f"{A}/", "an older home", 2),
    reply(f"{A}/a", "", 3, status=304),
    reply(f"{A}/a", "", 4, asked="HEAD / HTTP/1.1\r\n\r\n"),
    reply(f"{A}/a", "posted", 4, asked="POST / HTTP/1.1\r\n\r\nq=1"),
    reply(f"{A}/private", page("/behind"), header="X-Robots-Tag: noindex"),
    reply("http://ads.test/frame", page("/more"), asked=f"GET / HTTP/1.1\r\nReferer: {A}/\r\n\r\n"),
    record("response", "dns:a.test", "a.test. 1 IN A 192.0.2.1"),
    record("response", f"{A}/junk", "no HTTP"),
    record("revisit", f"{A}/lost", "", Payload_Digest="sha1:NONE"),
]
PAGES = {f"{A}/", f"{A}/a", f"{A}/copy", "http://ads.test/frame"}


@pytest.fixture
def warc(tmp_path):
    (path := tmp_path / "mixed.warc.gz").write_bytes(b"".join(MIXED))
    return path


def test_each_kind_of_record_takes_its_place_and_a_second_import_adds_nothing(tmp_path, warc):
    said, job = [], tmp_path / "job"
    done = import_files(job, [warc], said.append)
    assert (done.added, done.older, done.noindex, done.first_sites) == (9, 1, 1, ["a.test"])
    assert done.out_of_scope == 1
    assert done.left_out == {"not HTTP": 1, "neither GET nor POST": 1}
    assert len(said) == 2 and "/junk holds no HTTP" in said[0] and "/lost stands for a body" in said[1]
    held = bodies(job)
    assert held.keys() == PAGES
    assert (held[f"{A}/"].decode(), held[f"{A}/a"].decode(), held[f"{A}/copy"].decode()) == (HOME, LEAF, LEAF)
    known = Snapshot(job).known
    assert [known.get(f"{A}/{name}").depth for name in ("", "a", "new")] == [0, 1, 1]
    assert known.get(f"{A}/behind").state == State.PENDING
    assert {known.get(url).reason for url in ("http://other.test/", "http://ads.test/more")} == {Reason.SCOPE}
    assert not problems(job)
    before = {path: path.read_bytes() for path in job.glob("[sl]*/*")}
    again = import_files(job, [warc], said.append)
    assert (again.added, again.already_held) == (0, 9)
    assert {path: path.read_bytes() for path in job.glob("[sl]*/*")} == before
    shutil.rmtree(job / "known")
    repair(job)
    assert bodies(job) == held and not problems(job)


def test_after_a_kill_at_any_step_the_same_command_finishes(tmp_path, warc, monkeypatch):
    monkeypatch.setattr("egor_scrapy.planner.importing.importer._COMMIT_SECONDS", 0)
    warc.write_bytes(b"".join(MIXED[:4]))
    (root := tmp_path / "root").mkdir()
    for number, image in enumerate(kills(root, lambda _: import_files(root / "job", [warc], print))):
        job = restore(image, tmp_path / str(number)) / "job"
        assert not (is_job(job) and problems(job))
        done = import_files(job, [warc], print)
        assert done.added + done.already_held == 4 and len(bodies(job)) == 3 and not problems(job)


def test_an_older_robots_txt_does_not_lift_what_a_newer_reserves(tmp_path, warc):
    rules = "User-agent: *\nContent-Signal: ai-train=no\n"
    warc.write_bytes(reply(f"{A}/robots.txt", rules, 2) + reply(f"{A}/robots.txt", "", 1))
    import_files(tmp_path / "job", [warc], print)
    assert "ai-train" in SiteFiles(Snapshot(tmp_path / "job").files).wishes(f"{A}/")[0]


def test_a_revisit_is_cut_short_only_if_its_body_is(tmp_path, warc):
    head = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
    warc.write_bytes(
        record("response", f"{A}/", head + HOME, Payload_Digest="sha1:A")
        + record("response", f"{A}/cut", head + LEAF, Payload_Digest="sha1:B", Truncated="time")
        + record("revisit", f"{A}/", head, 2, Payload_Digest="sha1:A", Truncated="length")
        + record("revisit", f"{A}/cut", head, 2, Payload_Digest="sha1:B")
    )
    assert import_files(tmp_path / "job", [warc], print).truncated == 2
    known = Snapshot(tmp_path / "job").known
    assert [known.get(url).reason for url in (f"{A}/", f"{A}/cut")] == [Reason.NONE, Reason.TRUNCATED]


def test_the_first_page_is_a_seed_whatever_its_referrer(tmp_path, warc):
    warc.write_bytes(reply(f"{A}/", HOME, asked="GET / HTTP/1.1\r\nReferer: http://recorder.test/\r\n\r\n"))
    assert import_files(tmp_path / "job", [warc], print).first_sites == ["a.test"]


def test_no_room_for_the_temporary_table_is_said(tmp_path, warc, monkeypatch):
    def small(name, *more, connect=sqlite3.connect, **named):
        (db := connect(name, *more, **named)).execute(f"PRAGMA max_page_count = {9999 if name else 1}")
        return db

    monkeypatch.setattr(sqlite3, "connect", small)
    with pytest.raises(EgorError, match=r"disk is full.*TMPDIR"):
        import_files(tmp_path / "job", [warc], print)


def test_a_file_that_is_no_warc_is_refused_before_a_job_is_made(tmp_path, warc):
    (seeds := tmp_path / "seeds.txt").write_text(f"{A}/\n")
    with pytest.raises(BadInput, match=r"seeds\.txt holds no WARC record"):
        import_files(tmp_path / "job", [warc, seeds], print)
    assert not (tmp_path / "job").exists()


@pytest.mark.parametrize("name", ["job-1-recrawled", "job-2-recrawled"])
def test_a_jobs_streams_give_the_same_pages_elsewhere_and_add_nothing_to_itself(tmp_path, name):
    job = shutil.copytree(ROOT / "tests" / "fixtures" / name, tmp_path / "job")
    assert import_files(job, [], print).added == 0  # it cuts off what was never committed
    streams = sorted(job.glob("streams/*"))
    assert import_files(tmp_path / "new", streams, print).skipped == 0
    assert bodies(tmp_path / "new") == bodies(job) != {} and not problems(tmp_path / "new")
    assert import_files(job, streams, print).added == 0


def test_a_crawl_goes_on_from_a_wacz_and_a_recrawl_revisits_it(tmp_path):
    with Web(1, site({"/": page("/a"), "/a": page("/b", text="heron"), "/b": page()})) as web:
        old, job, wacz = tmp_path / "old", tmp_path / "job", tmp_path / "old.wacz"
        egor("crawl", web.url(0), "--job", old, "--depth", 1, "--delay", 0)
        egor("export", old, "-o", wacz)
        assert json.loads(egor("import", job, wacz, "--json").stdout)["skipped"] == 0
        assert web.url(0, "/a") in egor("search", job, "heron").stdout
        for command, paths in (("crawl", {"/b"}), ("recrawl", {"/", "/a", "/b"})):
            since = len(web.hits)
            egor(command, *["--job"] * (command == "crawl"), job, "--delay", 0)
            assert {hit.path for hit in web.hits[since:]} - {"/robots.txt"} == paths
    assert egor("changes", job).stdout == "" and not problems(job)


def test_cookies_and_credentials_stay_out_of_the_streams(tmp_path):
    asked = "GET / HTTP/1.1\r\ncookie: sid=s3cret\r\nAuthorization: Bearer s3cret\r\n\r\n"
    body, (job, file) = "Docs\nSet-Cookie: a=b\n" + LEAF, (tmp_path / "job", tmp_path / "a.warc.gz")
    replies = [reply(f"{A}/", body, day, header="Set-Cookie: sid=s3cret2", asked=asked) for day in (1, 2)]
    file.write_bytes(b"".join([*replies, reply(f"{A}/plain", "Plain")]))
    assert import_files(job, [file], print).with_secrets == 2
    assert not any(b"s3cret" in each.member for each in records(job))
    assert bodies(job)[f"{A}/"] == body.encode() and not problems(job)
