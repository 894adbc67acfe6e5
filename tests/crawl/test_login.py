import gzip
import json
from contextlib import ExitStack

import pytest

from tests.cluster.servers import Redis
from tests.commands import egor, rows
from tests.server import Answer, Web, page

PAGES = [f"/{n}" for n in range(6)]


class Members:
    """Site 0 changes the session's cookie with each page. Site 1 is a stranger."""

    def __init__(self):
        self.turn, self.other = 0, ""

    def __call__(self, hit):
        if hit.path == "/robots.txt" or hit.site:
            return Answer("", 404)
        if hit.headers.get("cookie") != f"sid=s3cret{self.turn}":
            return Answer(page(text='<form><input name="p" type="password"></form>'))
        self.turn += 1
        cookie = {"Set-Cookie": f"sid=s3cret{self.turn}; Path=/; HttpOnly"}
        return Answer(page(*PAGES, "/logout", self.other, text=f"Page {hit.path}"), headers=cookie)


@pytest.mark.parametrize("given_as", ["file", "header", "redis"])
def test_a_session_is_kept_and_hidden_and_its_loss_loses_no_page(tmp_path, given_as):
    job, file = tmp_path / "job", tmp_path / "cookies.txt"
    with Web(2, members := Members()) as web, ExitStack() as stack:
        members.other = web.url(1)
        file.write_text(
            "".join(f"#HttpOnly_{web.host(n)}\tFALSE\t/\tFALSE\t0\tsid\ts3cret0\n" for n in (0, 1))
        )
        login = ["--cookies", file, "--workers", 2]
        if given_as == "header":
            login = ["-s", 'DEFAULT_REQUEST_HEADERS={"Cookie": "sid=s3cret0"}']
        if given_as == "redis":
            redis = stack.enter_context(Redis(tmp_path))
            fetcher = stack.enter_context(redis.fetcher())
            login = ["--cookies", file, "--redis", redis.url]
        wide = "--scope", "web", "-s", "EGOR_ALLOWED_NETWORKS=127.88.0.0/16"
        first = egor("crawl", web.url(0), "--job", job, "--delay", 0, *wide, *login)
        if given_as == "redis":
            assert "s3cret" not in fetcher.finish().stderr
        assert rows(job)[web.url(0, "/logout")]["reason"] == "log-out"
        assert {hit.headers.get("cookie") for hit in web.hits if hit.site} == {None}
        assert "THE LOGIN IS LOST" in egor("recrawl", job, "--delay", 0).stderr
    exported = egor("export", job, "--fields", "text").stdout.splitlines()
    assert sum("Page /" in json.loads(line)["text"] for line in exported) == 1 + len(PAGES)
    assert "s3cret" not in first.stderr
    for path in filter(lambda path: path.is_file(), job.rglob("*")):
        assert b"s3cret" not in (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()), path
