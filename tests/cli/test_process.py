import gzip
import io
import os
import signal
import subprocess
from pathlib import Path

import pytest
from warcio.archiveiterator import ArchiveIterator

from egor_scrapy.cli.process import _check_paths
from egor_scrapy.cli.workfolder import WorkFolder
from egor_scrapy.errors import BadInput, Damaged, JobInUse
from egor_scrapy.job.bare_list import open_list, write_list
from egor_scrapy.job.seeds.depth_lines import read_depth_lines
from egor_scrapy.job.single_round import make_job
from egor_scrapy.job.state import read_job
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.urls import UrlForm
from tests.commands import ROOT, egor, rows, start, wait_for
from tests.processes import environment, python, write_script
from tests.server import Answer, Web, page, site

ROUND = ("robot.Process", "-i", "incoming.txt", "-e", "existing.txt", "-o", "stream.data", "--delay", "0")


def responses(data):
    records = ArchiveIterator(io.BytesIO(data), check_digests="raise")
    urls = [r.rec_headers["WARC-Target-URI"] for r in records if r.rec_type == "response"]
    return [url for url in urls if not url.endswith("/robots.txt")]


def moved(to):
    return Answer(status=302, headers={"Location": to})


def test_the_loop_fetches_a_level_a_round_by_the_rules_of_a_crawl(tmp_path):
    wrapper, work = tmp_path / "egor", tmp_path / "a folder"
    write_script(wrapper, python("-m", "egor_scrapy"))
    work.mkdir()
    with Web(4, lambda hit: answer(hit)) as web:
        routes = {
            "/robots.txt": moved("/rules"),
            "/rules": Answer("User-agent: *\nDisallow: /private\n<a href=/no>"),
            "/": page("/", "/a", "/private", web.url(1, "/linked")),
            "/hidden": page("/from-hidden", text="<meta name=robots content=noindex>"),
            "/a": page("/", "/too-deep"),
            "/flaky": [Answer(status=500), Answer("mended")],
            "/away": moved(web.url(2, "/redirected")),
            **{f"/hop{n}": moved(f"/hop{n + 1}") for n in range(5)},
        }
        answer = site(routes)
        first = [web.url(0, path) for path in ("/", "/hidden", "/flaky", "/away", "/hop0", "/gone")]
        (work / "incoming.txt").write_text("\n".join([*first, f"7 {first[0]}", f"1 {web.url(3)}"]))
        flags = ["--delay", "0", "--depth", "1", "-s", "RETRY_TIMES=0", "-s", "REDIRECT_MAX_TIMES=1"]
        subprocess.run(
            [ROOT / "loop.sh", *flags], cwd=work, env=environment({"EGOR": wrapper}), check=True, timeout=300
        )
    second = [web.url(0, path) for path in ("/a", "/from-hidden", "/flaky", "/hop1")]
    streams = sorted(work.glob("stream-*.gz"))
    fetched = [
        set(responses(gzip.decompress(path.read_bytes()))) - {web.url(0, "/rules")} for path in streams
    ]
    assert [fetched[0] | {first[2]}, *fetched[1:]] == [set(first) - {first[1]}, set(second), set()]
    assert sorted(url for url in web.pages() if not url.endswith("/rules")) == sorted(first + second)
    assert {path.name for path in work.iterdir() if path not in streams} == {"incoming.txt", "existing.txt"}
    listed = rows(work / "existing.txt")
    assert list(listed) == sorted(listed)
    assert {
        url: (row["depth"], row["reason"]) for url, row in listed.items() if row["state"] != "fetched"
    } == {
        web.url(0, "/private"): (1, "robots"),
        web.url(0, "/too-deep"): (2, "depth-limit"),
        web.url(0, "/hop2"): (0, "trap-redirects"),
        web.url(1, "/linked"): (1, "address"),
        web.url(2, "/redirected"): (0, "address"),
        web.url(3): (1, "address"),
    }
    for _, entries in open_list(work / "existing.txt")[0]:
        assert not entries["visit"].any() and not entries["parent"].any()


def test_a_round_changes_no_input_and_the_next_keeps_the_crawl_delay(tmp_path):
    with Web(1, site({"/robots.txt": "User-agent: *\nCrawl-delay: 3", "/": page("/a")})) as web:
        (tmp_path / "incoming.txt").write_text(web.url(0))
        egor(*ROUND, cwd=tmp_path)
        (tmp_path / "existing.txt-new").rename(tmp_path / "existing.txt")
        assert egor("BinaryItemsInput", tmp_path / "existing.txt").stdout == web.url(0) + "\n"
        before = (tmp_path / "existing.txt").read_bytes()
        lines = f"{web.url(0)}\n1 {web.url(0, '/a')}\n"
        egor(*ROUND, "-i", "-", "-o", "a.warc.gz", "-s", "ROBOTSTXT_OBEY=0", input=lines, cwd=tmp_path)
    assert web.shortest_pause(0) >= 2.99
    assert responses((tmp_path / "a.warc.gz").read_bytes()) == [web.url(0, "/a")]
    assert (tmp_path / "existing.txt").read_bytes() == before


def test_an_empty_round_gives_a_stream_and_a_list(tmp_path):
    (tmp_path / "incoming.txt").touch()
    stream = egor(*ROUND, "-o", "-", cwd=tmp_path).stdout
    assert stream.startswith("WARC/1.1\nWARC-Type: warcinfo")
    assert (tmp_path / "existing.txt-new").stat().st_size
    assert list(open_list(tmp_path / "existing.txt-new")[0]) == []


def test_a_stopped_round_writes_nothing_and_goes_on_where_it_was(tmp_path):
    routes = {"/a": "first", "/b": [Answer(wait=100), Answer(wait=100), Answer("at last")]}
    with Web(1, site(routes)) as web:
        urls = [web.url(0, "/a"), web.url(0, "/b")]
        (tmp_path / "incoming.txt").write_text("\n".join(urls))
        for count, (stop, code) in enumerate([(signal.SIGINT, 130), (signal.SIGKILL, -9)], 1):
            with start(*ROUND, cwd=tmp_path) as running:
                wait_for(lambda count=count: web.pages().count(urls[1]) == count, 120)
                running.send_signal(stop)
                assert running.finish(check=False).returncode == code
            assert {path.name for path in tmp_path.iterdir()} == {"incoming.txt", "existing.txt-round"}
        egor(*ROUND, cwd=tmp_path)
    assert web.pages().count(urls[0]) == 1
    assert responses((tmp_path / "stream.data").read_bytes()) == urls
    assert {path.name for path in tmp_path.iterdir()} == {"incoming.txt", "existing.txt-new", "stream.data"}


def merge(folder, number, incoming, **options):
    """A round that fetches nothing."""
    job = folder / f"job{number}"
    make_job(job, folder / f"list{number - 1}", incoming, Options(**{"scope": "web"} | options), wary=False)
    write_list(state := read_job(job), folder / f"list{number}")
    return state


def test_a_url_keeps_its_least_depth_and_only_a_seed_names_its_host(tmp_path):
    a, b, c = (f"http://{name}.example/" for name in "abc")
    merge(tmp_path, 1, [(b, 10), (b, 9), (b + "x", 1), (a, 3), (a, None), (c, 2), (b, 11)])
    merge(tmp_path, 2, [(b, 12), (c, 0)])
    state = merge(tmp_path, 3, [])
    assert [state.known.get(url).depth for url in (a, b, b + "x", c)] == [0, 9, 1, 0]
    assert [state.scope.names(f"{name}.example") for name in "abc"] == [True, False, True]
    assert state.known.tally.total() == 4


def test_a_list_that_is_text_or_is_cut_short_is_refused(tmp_path):
    merge(tmp_path, 1, [("http://a.example/", 0)])
    os.truncate(tmp_path / "list1", 60)
    with pytest.raises(Damaged, match="Restore a copy"):
        open_list(tmp_path / "list1")
    (tmp_path / "text").write_text("http://a.example/")
    with pytest.raises(BadInput, match="with -i"):
        open_list(tmp_path / "text")


def test_bad_lines_are_reported_by_number():
    url, said = "http://a.example/", []
    lines = [
        f"\ufeff{url}",
        "",
        "# note",
        f" 12\t{url}#top ",
        f"-1 {url}",
        f"{url} 1",
        "3",
        "ftp://a/",
        "a\x1b",
    ]
    lines += [f"{'9' * 10} {url}", f"1 2 {url}"]
    stream = io.BytesIO("\r\n".join(lines).encode())
    assert list(read_depth_lines(stream, "in", UrlForm(), said.append)) == [(url, None), (url, 12)]
    assert [message.partition(":")[0] for message in said] == [f"in, line {n}" for n in range(5, 12)]
    assert all(map(str.isprintable, said))
    with pytest.raises(BadInput, match="no usable line"):
        list(read_depth_lines(io.BytesIO(b"nothing"), "in", UrlForm(), said.append))


@pytest.mark.parametrize(
    "names", ["in e in", "in e e", "in e e-new", "in in o", "gone e o", "in e no/o", "in no/e o", "in . o"]
)
def test_paths_that_would_lose_data_are_refused(tmp_path, monkeypatch, names):
    monkeypatch.chdir(tmp_path)
    Path("in").touch()
    with pytest.raises(BadInput):
        _check_paths(*map(Path, names.split()))


def test_the_work_folder_is_neither_shared_nor_taken_from_the_user(tmp_path):
    with WorkFolder(tmp_path / "e", None), pytest.raises(JobInUse), WorkFolder(tmp_path / "e", None):
        pass
    (tmp_path / "e-round" / "photos").mkdir(parents=True)
    with pytest.raises(BadInput, match="in the way"), WorkFolder(tmp_path / "e", None):
        pass
    assert (tmp_path / "e-round" / "photos").exists()
