import pytest
from hypothesis import given
from hypothesis import strategies as st

from egor_scrapy.web.http import cookies
from egor_scrapy.web.http.cookies import CookieJars

NOW = 1_700_000_000.0  # 14 November 2023
HOME = "https://www.example.co.uk/"

# Where it is set, its attributes, where it is asked for, and whether it goes there.
CASES = [
    (HOME, "", "http://www.example.co.uk:8080/any?x", True),
    (HOME, "", "https://example.co.uk/", False),
    (HOME, "", "https://sub.www.example.co.uk/", False),
    (HOME, "Domain=.Example.co.uk", "https://shop.example.co.uk/", True),
    (HOME, "Domain=example.co.uk", "https://badexample.co.uk/", False),
    (HOME, "Domain=co.uk", HOME, False),
    (HOME, "Domain=other.co.uk", "https://other.co.uk/", False),
    (HOME, "Domain=shop.example.co.uk", "https://shop.example.co.uk/", False),
    ("https://a.github.io/", "Domain=github.io", "https://b.github.io/", False),
    ("https://github.io/", "Domain=github.io", "https://github.io/", True),
    ("http://192.0.2.1/", "Domain=192.0.2.1", "http://192.0.2.1/", True),
    ("http://192.0.2.1/", "Domain=2.1", "http://192.0.2.1/", False),
    ("http://[::1]:81/", "", "http://[::1]/", True),
    (HOME + "a/b?c/d", "", HOME + "a", True),
    (HOME + "a/b", "Path=relative", HOME, False),
    (HOME, "Path=/a", HOME + "a/b", True),
    (HOME, "Path=/a", HOME + "ab", False),
    (HOME, "Secure", HOME, True),
    (HOME, "secure", "http://www.example.co.uk/", False),
    ("http://www.example.co.uk/", "Secure", HOME, False),
    (HOME, "Max-Age=11", HOME, True),
    (HOME, "Max-Age=10", HOME, False),
    (HOME, "Max-Age=" + "9" * 900, HOME, True),
    (HOME, "Max-Age=99; Expires=Thu, 01 Jan 1970 00:00:00 GMT", HOME, True),
    (HOME, "Expires=Wed, 15 Nov 2023 00:00:00 GMT", HOME, True),
    (HOME, "Expires=Tuesday, 14-Nov-23 00:00:00 GMT", HOME, False),
    (HOME, "Expires=Wed, 09 Foo 1994 08:49:37 GMT; Max-Age=soon", HOME, True),
    (HOME, "Version=2; Port=1; Domain=; Path=/é", HOME, True),
    ("http://localhost:81/", "", "http://localhost/", True),
    ("http://localhost:81/", "Domain=localhost", "http://localhost/", True),
]


@pytest.mark.parametrize(("set_at", "attributes", "asked_at", "sent"), CASES, ids=range(len(CASES)))
def test_a_cookie_goes_only_where_a_browser_would_send_it(set_at, attributes, asked_at, sent):
    jars = CookieJars()
    jars.keep(set_at, [b"a=1; " + attributes.encode()], NOW)
    assert jars.header(asked_at, NOW + 10) == (b"a=1" if sent else None)


def test_keep_tells_whether_anything_changed():
    jars = CookieJars()
    lines = [b"a=1", b"a=1; Max-Age=50", b"a=2", b"b=; Max-Age=0", b"a=; Max-Age=0", b"c=\r\nX: y"]
    assert [jars.keep(HOME, [line], NOW) for line in lines] == [True, False, True, False, True, False]
    assert jars.header(HOME, NOW) is None


def test_longer_paths_go_first_and_values_are_untouched():
    jars = CookieJars()
    jars.keep(HOME, [b' a = "x y" ', b"b=caf\xe9=", b"c=3; Path=/p", b"nameless"], NOW)
    assert jars.header(HOME + "p", NOW) == b'c=3; a="x y"; b=caf\xe9=; nameless'


def test_a_site_that_sets_too_much_keeps_its_newest():
    jars = CookieJars()
    assert not jars.keep(HOME, [b"big=" + b"x" * 5000], NOW)
    jars.keep(HOME, [b"c%d=1" % n for n in range(300)], NOW)
    assert jars.header(HOME, NOW).split(b"; ") == [b"c%d=1" % n for n in range(120, 300)]
    jars.keep(HOME, [b"d%d=" % n + b"x" * 3000 for n in range(50)], NOW)
    assert [pair[:3] for pair in jars.header(HOME, NOW).split(b"; ")] == [b"d48", b"d49"]


@pytest.mark.parametrize(("max_sites", "total_bytes"), [(2, 10**6), (100, 1200)])
def test_the_site_used_longest_ago_is_forgotten(max_sites, total_bytes, monkeypatch):
    monkeypatch.setattr(cookies, "MAX_TOTAL_BYTES", total_bytes)
    jars, urls = CookieJars(max_sites), [f"http://{name}.test/" for name in "abc"]
    for url in urls:
        jars.keep(url, [b"a=1"], NOW)
        jars.header(urls[0], NOW)
    assert [jars.header(url, NOW) for url in urls] == [b"a=1", None, b"a=1"]


@given(
    st.just(HOME) | st.binary().map(lambda rest: "http://" + rest.decode("latin-1")),
    st.lists(st.sampled_from([b"a=", b";Domain=", b";Expires=", b";Max-Age=", b";Path="]) | st.binary()),
)
def test_nothing_makes_a_jar_raise(url, pieces):
    jars = CookieJars()
    jars.keep(url, [b"".join(pieces)], NOW)
    assert b"\n" not in (jars.header(url, NOW) or b"")
