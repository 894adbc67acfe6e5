import pytest
from hypothesis import given
from hypothesis import strategies as st
from protego import Protego

from egor_scrapy.rules.directives import crawler_names
from egor_scrapy.rules.robots import ROBOTS_MAX_BYTES, Robots
from egor_scrapy.rules.urls import normalize

ALL = b"User-agent: *\n"


@pytest.mark.parametrize(
    ("body", "closed", "open_"),
    [
        (b"", "", "/"),
        (b"Disallow: /", "", "/"),
        (ALL + b"Disallow:", "", "/"),
        (ALL + b"Disallow: /", "/ /a?b", "/robots.txt"),
        (ALL + b"Disallow: /a\nAllow: /a/b\nDisallow: /*.cgi$", "/ab /x.cgi", "/a/b /A /x.cgi?y"),
        (ALL + b"Disallow: /tie\nAllow: /tie", "", "/tie"),
        (ALL + b"Disallow: *?sort=", "/a?sort=1", "/a"),
        (ALL + "Disallow: /é\nDisallow: /%7Eme".encode(), "/%C3%A9 /~me", "/e"),
        (ALL + b"Disallow: /caf\xe9", "/caf%E9", "/cafe"),
        (ALL + b"Disallow: /a # \x85Disallow: /b", "/a", "/b"),
        (b"\xef\xbb\xbf" + ALL + b"Disallow: /", "/", ""),
        (b"\xef\xbb" + ALL + b"Disallow: /", "/", ""),
        ("User-agent: *\r\nDisallow: /".encode("utf-16"), "/", ""),
        (b"useragent egor\r DISSALLOW : /a", "/a", "/b"),
        (ALL + b"Disallow: /\nUser-agent: EGOR/2.1\nDisallow: /a", "/a", "/b"),
        (ALL + b"Disallow: /\nUser-agent: egor", "", "/"),
        (b"User-agent: ego\nUser-agent: egor-news\nDisallow: /", "", "/"),
        (
            b"User-agent: egor\nDisallow: /a\n" + ALL + b"Disallow: /b\nUser-agent: egor\nDisallow: /c",
            "/a /c",
            "/b",
        ),
        (b"User-agent: egor\nCrawl-delay: 1\n<hr>\n\nUser-agent: other\nDisallow: /", "/", ""),
        (ALL + b"Allow: /*?p=\nDisallow: /admin/", "/admin/users?p=2", "/list?p=2"),
        (ALL + b"Disallow: /a?b=c\nAllow: /a*=c*d", "/a?b=c", "/a?b=cd"),
        (ALL + b"Disallow: /*?", "/a?b /a?", "/a%3Fb"),
        (ALL + b"Disallow: /a%3fb", "/a%3Fb", "/a?b"),
        (ALL + b"Disallow: /a%2Fb", "/a%2Fb", "/a/b"),
        (ALL + b"Disallow: /%E9", "/%E9", "/%E8 /%EF%BF%BD"),
        (ALL + b"Disallow: /a%2A\nDisallow: /b%24\nDisallow: /c$d", "/a* /b$ /c$d", "/ax /b /c"),
        (ALL + b"Disallow: /?u=http://x\nDisallow: /*f[0]", "/?u=http%3A%2F%2Fx /?f%5B0%5D", "/?u=x"),
        (ALL + b"Disallow: /*ab*b$", "/abb /abxb", "/ab /abbc"),
        (b"User-agent: egor\nDisallow:\nUser-agent: other\nDisallow: /", "", "/"),
    ],
)
def test_the_rules_for_the_agent_decide(body, closed, open_):
    robots = Robots.parse(body, "Egor/1.0")
    paths = f"{closed} {open_}".split()
    assert [path for path in paths if not robots.allows("http://h" + path)] == closed.split()


@pytest.mark.parametrize(
    ("body", "delay"),
    [
        (ALL + b"Crawl-delay: 2.5", 2.5),
        (ALL + b"Crawl-delay: nan\nCrawl-delay: -1", None),
        (ALL + b"Crawl-delay: 9\nUser-agent: egor\nCrawl-delay: 1", 1),
        (ALL + b"Crawl-delay: 1\nUser-agent: other\nCrawl-delay: 9", 1),
        (b"User-agent: other\nCrawl-delay: 9\n" + ALL, None),
    ],
)
def test_a_delay_belongs_to_the_agents_above_it(body, delay):
    assert Robots.parse(body, "egor").crawl_delay == delay


def test_sitemaps_belong_to_no_group():
    body = b"Sitemap: http://h/a.xml\nUser-agent: other\nsitemap: /b.xml"
    assert Robots.parse(body, "egor").sitemaps == ["http://h/a.xml", "/b.xml"]


def test_a_rule_cut_by_the_size_limit_is_dropped_whole():
    head = (ALL + b"Disallow: /a\n#").ljust(ROBOTS_MAX_BYTES - len(b"\nDisallow: /"))
    robots = Robots.parse(head + b"\nDisallow: /b\n", "egor")
    assert (robots.allows("http://h/a"), robots.allows("http://h/b")) == (False, True)


def test_rules_for_other_agents_take_no_room():
    body = b"User-agent: other\n" + b"".join(b"Disallow: /%d\n" % n for n in range(1000))
    assert Robots.parse(body, "egor").size == Robots.open().size < Robots.parse(body, "other").size


def test_a_refusal_names_its_line():
    robots = Robots.parse(ALL + b"Disallow: /a\nDisallow: /*.cgi$\nDisallow: /a/long/", "egor")
    lines = [robots.refusing_line("http://h" + path) for path in ("/ab", "/a/x.cgi", "/a/long/%20")]
    assert lines == ["Disallow: /a", "Disallow: /*.cgi$", "Disallow: /a/long/"]


TEXT = st.lists(st.sampled_from(["/", "a", "*", "$", "?", "=", "%3D", "%61", "é", ";"]), max_size=4).map(
    "".join
)


PLAIN = st.text("/ab*", max_size=5)


@given(st.lists(PLAIN, max_size=4), st.text("/ab", max_size=6), st.sampled_from(["", "$"]))
def test_plain_patterns_match_as_in_protego(patterns, path, end):
    text = "User-agent: *\n" + "".join(f"Disallow: /{pattern}{end}\n" for pattern in patterns)
    url = normalize("http://h/a" + path)
    assert Robots.parse(text.encode(), "egor").allows(url) == Protego.parse(text).can_fetch(url, "egor")


@given(st.lists(st.tuples(st.sampled_from(["Allow", "Disallow"]), TEXT), max_size=6), TEXT)
def test_the_index_of_a_long_file_changes_no_answer(rules, path):
    short = ALL + "".join(f"{kind}: /{pattern}\n" for kind, pattern in rules).encode()
    long = short + b"".join(b"Disallow: /*other%d\n" % n for n in range(40))
    url = normalize("http://h/" + path)
    assert Robots.parse(long, "egor").refusing_line(url) == Robots.parse(short, "egor").refusing_line(url)


def test_many_wildcard_rules_stay_within_the_steps_allowed():
    robots = Robots.parse(ALL + b"".join(b"Disallow: /*/s%d*.php\n" % n for n in range(20_000)), "egor")
    assert robots.allows("http://h/a/s/b.php")
    assert robots.refusing_line("http://h/a/s777x.php") == "Disallow: /*/s777*.php"


def test_rules_made_to_be_slow_close_the_url_and_say_so():
    body = ALL + b"".join(b"Disallow: /" + b"*a" * n + b"*b*a\n" for n in range(300))
    assert "over 10,000 steps" in Robots.parse(body, "egor").refusing_line("http://h/" + "a" * 500 + "b")


@pytest.mark.parametrize(
    ("user_agent", "names"),
    [
        ("AcmeBot/1.0 (+https://acme.test/bot) libwww/2", "acmebot"),
        ("Mozilla/5.0 (compatible; MJ12bot/v1.4; http://acme.test/)", "mj"),
        ("Mozilla/5.0 (X11; Linux) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari/537.36", ""),
        ("Mozilla/5.0 (X11) Gecko/20100101 Firefox/130.0 Acme/2 https://acme.test (+me@acme.test)", "acme"),
        ("Mozilla/5.0 (X11; Linux x86_64; Acme/2.1; +https://acme.test/bot)", "acme"),
        ("Mozilla/5.0 (AcmeBot; me@acme.test)", "acmebot"),
        ("Mozilla/5.0 (Windows NT 10.0; Trident/7.0; rv:11.0) Gecko/20100101", ""),
        ("Mozilla/5.0 (Linux; Android 6.0.1; Nexus 5X Build/4) Chrome/120.0 Mobile Safari/537.36", ""),
        ("", ""),
    ],
)
def test_the_names_in_a_user_agent(user_agent, names):
    assert crawler_names(user_agent) == names.split()


@pytest.mark.parametrize("sent", ["360Spider/1.0", "Mozilla/5.0 (X11) Chrome/50.0 Safari/537.36; 360Spider"])
def test_a_name_may_start_with_a_digit(sent):
    body = b"User-agent: 360Spider\nDisallow: /a\nUser-agent: Spider\nUser-agent: 80legs\nDisallow: /b"
    robots = Robots.parse(body, " ".join(["egor", *crawler_names(sent)]))
    assert [path for path in "ab" if not robots.allows("http://h/" + path)] == ["a"]


def test_a_ban_on_any_of_our_names_counts_and_a_welcome_lifts_only_the_general_ban():
    body = ALL + b"Disallow: /\nUser-agent: Acme2Bot\nDisallow: /a\nCrawl-delay: 3\n"
    both = body + b"User-agent: egor\nAllow: /a\nDisallow: /b"
    for text, closed in ((body, ["a"]), (both, ["a", "b"])):
        robots = Robots.parse(text, " ".join(["egor", *crawler_names("Acme2Bot/1")]))
        assert [path for path in "abc" if not robots.allows("http://h/" + path)] == closed
        assert robots.crawl_delay == 3


@given(st.lists(st.sampled_from([ALL, b"\nDisallow:", b"\nCrawl-delay:", b"\nSitemap:"]) | st.binary()))
def test_any_bytes_can_be_parsed(parts):
    robots = Robots.parse(b"".join(parts), "egor")
    assert robots.allows("http://h/a") or robots.refusing_line("http://h/a")
