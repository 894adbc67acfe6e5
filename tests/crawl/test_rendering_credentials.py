"""What pages of other sites get of a login. One crawl has every case, as a browser is slow to start."""

import pytest

from tests.commands import egor
from tests.crawl.test_rendering import crawl, script, texts
from tests.namespace import browser_program, loopback_only
from tests.server import Answer, Web, page

# Each page tries for site 0's files in three ways, and tells its own site what it got.
TRIES = """<p id=out></p><script src="HOME/lib.js"></script><script type=module>
const read = (...args) => fetch(...args).then(reply => reply.text(), () => 'nothing');
const got = [window.held || 'nothing', await read('HOME/data'),
             await read('HOME/query', {method: 'POST', body: location.href})];
await fetch('/got' + location.pathname + '?' + got.join('-'), {headers: {'X-HTTP-Method-Override': 'PUT'}});
out.append('at ' + location.hash)</script>"""


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    """0 is the seed, with a login. It links to 1, and has 2 in a frame."""

    def answer(hit):
        if hit.path == "/lib.js":
            return script("window.held = 'secret'")
        if hit.path.startswith(("/data", "/query", "/got", "/robots.txt")):
            return Answer("secret", type="text/plain", headers={"Access-Control-Allow-Origin": "*"})
        tries = TRIES.replace("HOME/", web.url(0))
        if hit.site:
            return Answer(page(text=tries))
        return Answer(
            page(web.url(1, "/page"), text=f'{tries}<iframe src="{web.url(2, "/frame")}"></iframe>')
        )

    browser_program()
    job = tmp_path_factory.mktemp("login") / "job"
    with loopback_only(), Web(3, answer) as web:
        flags = ["--scope", "web", "--types", "all", "--allow-post", web.url(0, "/query")]
        login = ["-s", "HTTPAUTH_USER=me", "-s", "HTTPAUTH_PASS=hush"]
        crawl("crawl", web.url(0, "/#/start"), "--job", job, "--render", "always", *flags, *login)
    return web, job


def test_only_the_logins_own_site_reads_or_posts_with_it(crawled):
    web, job = crawled
    assert {(hit.site, hit.path) for hit in web.hits if hit.path.startswith("/got")} == {
        (0, "/got/?secret-secret-secret"),
        (1, "/got/page?nothing-nothing-nothing"),
        (2, "/got/frame?nothing-nothing-nothing"),
    }
    assert all(("authorization" in hit.headers) == (hit.site == 0) for hit in web.hits)
    assert all(hit.body.decode().startswith(web.url(0)) for hit in web.hits if hit.method == "POST")
    assert not any("x-http-method-override" in hit.headers for hit in web.hits)
    assert "credentials or cookies that are not for this site" in egor("why", job, web.url(1, "/page")).stdout


def test_a_seeds_route_is_a_page(crawled):
    web, job = crawled
    assert "at #/start" in texts(job)[web.url(0, "/#/start")]
    egor("verify", job)
