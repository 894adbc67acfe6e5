"""What a run says when its first URL leads somewhere else."""

from tests.commands import egor, rows
from tests.server import Answer, Web, page


def answer(hit):
    if hit.path == "/old/":
        return Answer("", 301, headers={"Location": "/new/"})
    if hit.path.startswith("/docs/") and hit.headers.get("cookie") != "sid=1":
        return Answer("", 302, headers={"Location": "/login?next=/docs/"})
    return Answer(page(*["/docs/a"] * (hit.path == "/docs/"), text=hit.path))


def test_a_seed_behind_a_login_is_named_with_a_remedy_that_works(tmp_path):
    job, cookies = tmp_path / "job", tmp_path / "cookies.txt"
    with Web(1, answer) as web:
        cookies.write_text(f"{web.host(0)}\tFALSE\t/\tFALSE\t0\tsid\t1\n")
        first = egor("crawl", web.url(0, "/docs/"), "--job", job, "--delay", 0).stderr
        second = egor("recrawl", job, "--cookies", cookies, "--delay", 0).stderr
        assert rows(job)[web.url(0, "/docs/a")]["status"] == 200
    assert "redirects to a login" in first and f"recrawl {job} --cookies FILE" in first
    assert "redirects to a login" not in second


def test_a_watch_says_that_its_prefix_leads_away(tmp_path):
    with Web(1, answer) as web:
        said = egor("watch", tmp_path / "job", web.url(0, "/old/*"), "--once", "--delay", 0).stderr
        assert f"redirects to {web.url(0, '/new/')}, which is not watched" in said
