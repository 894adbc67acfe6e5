import json
import signal
import subprocess
import sys
from contextlib import ExitStack
from urllib.request import ProxyHandler, build_opener

import pytest
import trustme

from egor_scrapy.cluster.redis import messages
from egor_scrapy.errors import EgorError, NewerFormat
from tests.cluster.servers import Redis, free_port, says
from tests.commands import ROOT, egor, records, rows, scrapy_crawl, start, start_scrapy_crawl, wait_for
from tests.server import Answer, Web, page, site

PASSWORD = "open-sesame"
TEN_PAGES = {"/": page(*(f"/{n}" for n in range(9)))} | {f"/{n}": page(text=f"page {n}") for n in range(9)}


def status(job):
    return json.loads(egor("status", job, "--json").stdout)


def test_two_named_crawls_share_a_redis_that_has_a_password_and_tls(tmp_path):
    authority, tls_port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := tmp_path / "key.pem"
    )
    tls = ["--tls-port", tls_port, "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no"]
    url = f"rediss://:{PASSWORD}@127.0.0.1:{tls_port}/1?ssl_ca_certs={ca}"
    with (
        Redis(tmp_path, *tls, password=PASSWORD) as redis,
        Web(5, site(TEN_PAGES)) as web,
        ExitStack() as stack,
    ):

        def plan(name, sites, *words, **options):
            options |= {"REDIS_URL": url, "EGOR_CRAWL_NAME": name, "USER_AGENT": f"planner of {name}"}
            seeds = list(map(web.url, sites))
            return stack.enter_context(start_scrapy_crawl(tmp_path / name, seeds, *words, **options))

        news = plan("news", [0, 1, 2, 3], "-o", tmp_path / "items.jl", EGOR_MAX_PAGES=23, LOG_LEVEL="DEBUG")
        blogs = plan("blogs", [4], exclude="/8")
        says(news, "Waiting for a fetcher")
        other = scrapy_crawl(
            tmp_path / "rival", web.url(0), REDIS_URL=url, EGOR_CRAWL_NAME="news", check=False
        )
        assert other.returncode == 3 and "already has a planner" in other.stderr
        refused = egor("fetcher", "--redis", redis.url.replace("//", "//:not-it@"), check=False)
        assert refused.returncode == 2 and "password" in refused.stderr and "not-it" not in refused.stderr

        words = ["fetcher", "--redis", url, "--name"]
        fetchers = [start(*words, "news", "--workers", 2), start(*words, "blogs", "-s", "USER_AGENT=mine")]
        for process in (*map(stack.enter_context, fetchers), news, blogs):
            log = process.finish().stderr
            assert PASSWORD not in log and "Traceback" not in log

    agents = {(hit.site == 4, hit.headers["user-agent"]) for hit in web.hits}
    assert agents == {(False, "planner of news"), (True, "mine")}
    assert len(web.pages()) == len(set(web.pages())) == 23 + 9
    assert len((tmp_path / "items.jl").read_text().splitlines()) == 23
    facts = status(tmp_path / "news")
    assert (facts["fetched"], facts["overlap"], sum(row["pages"] for row in facts["fetchers"])) == (23, 0, 23)
    assert {r.url for r in records(tmp_path / "blogs") if r.status == 200} == {
        web.url(4, path) for path in TEN_PAGES if path != "/8"
    }


def test_a_crawl_that_stays_takes_pushed_urls_and_its_fetcher_applies_new_rules(tmp_path):
    job, port = tmp_path / "job", free_port()
    (tmp_path / "file.txt").write_text("http://127.88.0.1:1/from-a-file\n")
    routes = TEN_PAGES | {"/0": Answer("", 403), "/slow": Answer("<p>slow", wait=100)}
    with Redis(tmp_path) as redis, Web(3, site(routes)) as web, redis.fetcher() as fetcher:
        words = ["crawl", "--job", job, "--redis", redis.url, "--delay", 0]
        redis.client.lpush("egor:start_urls", web.url(0), str(tmp_path / "file.txt"), "{", b"\xff\x1b[2J")
        with start(*words, "--stay", "--metrics-port", port, "--contact", "first") as planner:
            wait_for(lambda: len(web.pages()) == 10, 60)
            redis.client.rpush("egor:start_urls", json.dumps({"url": web.url(1)}))
            wait_for(lambda: len(web.pages()) == 20)
            wait_for(lambda: not redis.client.exists("egor:start_urls"))
            redis.client.sadd("egor:start_urls", web.url(2, "/slow"))
            wait_for(lambda: len(web.pages()) == 21)

            def metrics():
                with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as reply:
                    return reply.read().decode().splitlines()

            expected = {'egor_urls{state="fetched"} 18.0', "egor_urls_with_fetchers 1.0", "egor_fetchers 1.0"}
            expected |= {'egor_responses_total{status="403"} 2.0', "egor_overlap_ratio 0.0"}
            wait_for(lambda: expected <= set(metrics()))
            assert f"1 hosts ({web.host(2)})" in wait_for(
                lambda: "1 hosts" in (shown := egor("status", job).stdout) and shown
            )
            wait_for(lambda: redis.client.xlen("egor:results") < 3)
            planner.send_signal(signal.SIGINT)
            log = planner.finish().stderr
            assert log.count("skipped") == 3 and "\x1b" not in log

        assert fetcher.poll() is None
        routes["/slow"], before = "<p>fast", len(web.hits)
        egor(*words, "--contact", "second")
        assert "other rules" in fetcher.finish(timeout=30).stderr
        with redis.fetcher() as late:
            says(late, "Waiting for a planner")
            late.terminate()
            assert "Traceback" not in late.finish().stderr

    assert {hit.headers["user-agent"].split()[-1] for hit in web.hits[before:]} == {"(+second)"}
    assert rows(job)[web.url(2, "/slow")]["state"] == "fetched"
    assert len(rows(job)) == 21


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ([], 2, "Give --redis URL"),
        (["--redis", f"redis://:{PASSWORD}/x@127.0.0.1:1"], 2, "REDIS_URL or REDIS_PARAMS cannot be used"),
        (["--redis", "unix:///dev/null/absent", "-s", "EGOR_LEASE_SECONDS=1"], 1, "Cannot reach Redis"),
    ],
)
def test_a_fetcher_that_cannot_start_says_why(words, code, message):
    done = egor("fetcher", *words, check=False)
    assert done.returncode == code and message in done.stderr
    assert "Traceback" not in done.stderr and PASSWORD not in done.stderr


def test_a_message_of_another_version_or_of_another_program_is_refused():
    message = messages.encode(messages.PlannerMessage(1))
    assert messages.decode(message, messages.PlannerMessage) == messages.PlannerMessage(1)
    with pytest.raises(NewerFormat, match="same release"):
        messages.decode(b"\0\77" + message[2:], messages.PlannerMessage)
    with pytest.raises(EgorError, match="did not write"):
        messages.decode(b"\x80\x04}\x94.", messages.FetcherMessage)


def test_a_crawl_without_redis_does_not_import_it(tmp_path):
    script = (
        "import sys; from egor_scrapy.cli.main import main; main();"
        "print(sorted({'redis', 'scrapy_redis', 'prometheus_client'} & set(sys.modules)))"
    )
    with Web(1, site({"/": page()})) as web:
        words = ["crawl", web.url(0), "--job", tmp_path / "job", "--delay", "0", "-s", "HTTPPROXY_ENABLED=0"]
        done = subprocess.run(
            [sys.executable, "-c", script, *words], cwd=ROOT, capture_output=True, timeout=120
        )
    assert (done.stdout, len(web.pages())) == (b"[]\n", 1)
