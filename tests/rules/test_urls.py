import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egor_scrapy.rules.urls import UrlForm, host_of, normalize, origin_of

FORM = UrlForm()


def pieces(text, most=8):
    return st.lists(st.sampled_from(text.split("¦")), max_size=most).map("".join)


TAILS = pieces(
    "/¦/¦.¦..¦../¦./¦a¦B¦4¦e¦%¦%2e¦%2E¦%25¦%34¦%65¦%2f¦?¦#¦&¦=¦;¦:¦@¦'¦\\¦ ¦\n¦\0¦é¦\ud800¦^¦|¦~"
    "¦utm_x=1¦;jsessionid=1"
)
URLS = st.builds(
    "{}://{}{}/{}".format,
    st.sampled_from(["http", "https"]),
    pieces("a¦a¦.¦-¦0¦1¦x¦xn--¦1.2.3.¦256¦A¦u@", 4),
    st.sampled_from(["", "", "", ":", ":0", ":80", ":443", ":080", ":8000", ":65535", ":65536"]),
    TAILS,
)


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        ("HTTP://Example.ORG:80", "http://example.org/"),
        ("https://me:secret@example.org:443/a@b#top", "https://example.org/a@b"),
        ("http://bücher.example/ü?ü", "http://xn--bcher-kva.example/%C3%BC?%C3%BC"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("http://[0:0::1]:81/", "http://[::1]:81/"),
        (" http://h/a\n/b c ", "http://h/a/b%20c"),
        ("http://h/%61%7e%2f%25%2376", "http://h/a~%2F%25%2376"),
        ("http://h/a/%2e%2E/b%2ec", "http://h/b.c"),
        ("http://h/100%?%4%31", "http://h/100%?%4%31"),
        ("http://h/\ud800\0x", "http://h/%EF%BF%BD%00x"),
        ("http:\\\\h\\a", "http://h/a"),
        ("http://[broken", None),
        ("mailto:a@example.org", None),
        ("/relative", None),
        ("#top", None),
        ("", None),
        pytest.param("http://h/" + "a" * 16384, None, id="too long"),
    ],
)
def test_a_url_has_one_spelling(written, normal):
    assert normalize(written) == FORM.url(written) == normal


@settings(max_examples=500)
@given(URLS | st.text(st.characters(exclude_categories=["Cs"])))
def test_a_normal_url_is_printable_ascii_and_stays_as_it_is(written):
    for form in (normalize, FORM.url):
        if url := form(written):
            assert form(url) == normalize(url) == url
            assert all(" " < character < "\x7f" for character in url)


@settings(max_examples=500)
@given(URLS)
def test_the_fast_path_agrees_with_the_parser(written):
    assert UrlForm([]).url(written) == normalize(written)


@settings(max_examples=500)
@given(URLS | st.sampled_from(["http://h/", "http://h/a/b/c?d/e", "https://h//a//"]), TAILS | URLS)
def test_links_resolve_as_single_urls_do(base, href):
    assert FORM.links(base, [href]) == {FORM.url(href, base)} - {None}


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("/a?UTM_Source=x", "/a"),
        ("/a?z=%2F&gclid=1&&b", "/a?z=%2F&&b"),
        ("/a;JSESSIONID=1F;v=2/b?PHPSESSID=9&sid=3", "/a;v=2/b?sid=3"),
        ("/a/b/..;jsessionid=1", "/a/"),
        ("/a?%75tm_x=1", "/a"),
        ("/a?q=utm_source&ref=main", "/a?q=utm_source&ref=main"),
        ("/a?", "/a?"),
    ],
)
def test_only_session_and_tracking_parameters_are_dropped(written, kept):
    assert FORM.url("http://h" + written) == "http://h" + kept


def test_the_list_of_parameters_can_be_replaced():
    assert UrlForm(["Sort*"]).url("http://h/?sortBy=a&utm_x=1") == "http://h/?utm_x=1"


@pytest.mark.parametrize(
    ("encoding", "href", "path"),
    [
        ("windows-1250", "/ž?ž", "/%C5%BE?%9E"),
        ("windows-1252", "?é日", "/?%E9%26%2326085%3B"),
        ("shift_jis", "?日本", "/?%93%FA%96{"),
        ("utf-16le", "?é", "/?%C3%A9"),
    ],
)
def test_a_query_is_in_the_encoding_of_its_page(encoding, href, path):
    assert FORM.links("http://h/", [href], encoding) == {"http://h" + path}


@pytest.mark.parametrize(
    ("url", "origin", "host"),
    [
        ("http://h/", "http://h/", "h"),
        ("https://a.example.:8443/x:y/", "https://a.example.:8443/", "a.example"),
        ("http://[::1]:81/a", "http://[::1]:81/", "::1"),
    ],
)
def test_origin_and_host(url, origin, host):
    assert (origin_of(url), host_of(url)) == (origin, host)
