"""robots.txt and robots directives, all in one crawl."""

import gzip

import pytest

from egor_scrapy.version import VERSION
from tests.commands import records
from tests.crawl.sites import Sites, disallow, fate, redirect
from tests.server import Answer, page

HOME = {"/": page("/no", "/yes"), "/yes": "yes", "/no": "no"}
RULES = disallow("/no")
FILLER = "# " + "x" * 97 + "\n"
OPEN = {
    **{f"{status}": Answer(RULES, status) for status in (401, 403, 404)},
    "a loop": redirect("/robots.txt"),
    "a rule past 500 KiB": FILLER * 5200 + RULES,
    "a redirect to nowhere": redirect("mailto:a@example.org"),
}
OBEYED = {
    "a rule just within 500 KiB": FILLER * 5100 + RULES,
    "no end": Answer(RULES, endless=FILLER.encode() * 500),
    "gzip": Answer(gzip.compress(RULES.encode()), headers={"Content-Encoding": "gzip"}),
    "an odd type": Answer(RULES, type="image/png"),
    "a second try": [Answer(status=500), Answer(RULES)],
}
CLOSED = {
    **{f"{status}": Answer(status=status) for status in (429, 500, 501, 503)},
    "no reply": Answer(raw=b""),
    "half a reply": Answer(raw=b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nUser-agent"),
}


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    with Sites() as web, Sites() as other_port:
        for name, robots in (OPEN | OBEYED | CLOSED).items():
            web.serve(name, HOME | {"/robots.txt": robots})
        hops = {f"/{n}": redirect(f"/{n + 1}") for n in range(1, 5)}
        web.serve("five hops", HOME | hops | {"/robots.txt": redirect("/1"), "/5": RULES})
        web.serve("moved", HOME | {"/robots.txt": redirect(web.at("keeper", "/rules"))})
        web.serve("keeper", {"/rules": RULES, "/robots.txt": disallow("/")}, seed=None)
        web.serve("delay", HOME | {"/robots.txt": disallow("/x", "Crawl-delay: 0.4")})
        web.serve("long delay", HOME | {"/robots.txt": disallow("/x", "Crawl-delay: 99999999999")})
        meta = '<meta name="{}" content="{}">'.format
        directives = {
            "/noindex": page("/from-noindex", text=meta("robots", "noindex") + "hidden words"),
            "/nofollow": page("/no", text=meta("egor", "nofollow")),
            "/others": page("/from-others", text=meta("googlebot", "none")),
            "/header": Answer("hidden words", type="application/pdf", headers={"X-Robots-Tag": "noindex"}),
            "/rel": '<a href="/no" rel="nofollow">x</a>',
        }
        web.serve("directives", directives | {"/": page(*directives)})
        other_port.serve("same host", HOME | {"/robots.txt": disallow("/yes")})
        web.seeds += other_port.seeds
        web.other_port = other_port
        yield web.crawl(tmp_path_factory.mktemp("job"), RETRY_TIMES=1, DOWNLOAD_MAXSIZE="10k")


@pytest.mark.parametrize("name", OPEN)
def test_a_site_with_no_rules_to_be_had_is_open(web, name):
    assert web.asked(name) == ["/", "/no", "/yes"]


@pytest.mark.parametrize("name", [*OBEYED, "moved", "five hops"])
def test_rules_are_obeyed_however_they_come(web, name):
    assert web.fate(name, "/no") == "refused robots"
    assert "/yes" in web.asked(name) and "/no" not in web.asked(name)


@pytest.mark.parametrize("name", CLOSED)
def test_an_unreachable_robots_txt_is_retried_and_then_puts_its_host_off(web, name):
    assert [hit.path for hit in web.hits_of(name)] == ["/robots.txt"] * 2
    assert web.pauses(name)[0] >= 0.95
    assert web.fate(name).startswith("pending robots-unreachable")
    assert "Only URLs of hosts that are put off are left" in web.log


def test_each_port_has_rules_of_its_own(web):
    assert web.other_port.asked("same host") == ["/", "/no"]
    assert fate(web.rows[web.other_port.at("same host", "/yes")]) == "refused robots"


def test_crawl_delay_holds_from_robots_txt_on(web):
    assert len(web.pauses("delay")) == 3 and min(web.pauses("delay")) >= 0.39


def test_a_crawl_delay_too_long_to_wait_for_puts_the_host_off(web):
    assert web.asked("long delay") == []
    assert web.fate("long delay") == "pending host-asked-to-wait"


def test_noindex_stores_no_body_and_nofollow_follows_no_link(web):
    followed = set(web.asked("directives"))
    assert {"/from-noindex", "/from-others"} <= followed and "/no" not in followed
    assert web.fate("directives", "/noindex") == web.fate("directives", "/header") == "fetched noindex"
    assert web.stored("directives", "/nofollow")
    assert not any(b"hidden words" in record.member for record in records(web.job))


def test_the_agent_names_egor_and_a_missing_contact_is_said_once(web):
    assert {hit.headers["user-agent"] for hit in web.hits} == {f"Egor/{VERSION}"}
    assert web.log.count("--contact") == 1
