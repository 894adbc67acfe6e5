import pytest
from hypothesis import given
from hypothesis import strategies as st

from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.pages.links import PageReader
from tests.documents import pdf

URL = "http://h/d/page"
LINK = '<a href="/x">x</a>'


def read(body="", status=200, content_type=b"text/html", headers=None, **options):
    headers = {name: [value] for name, value in (headers or {}).items()}
    if content_type:
        headers[b"content-type"] = [content_type]
    reader = PageReader(UrlForm(), agent="Egor/1.0", **options)
    return reader.read(URL, status, headers, body.encode() if isinstance(body, str) else body)


def urls(paths):
    return ["http://h" + path for path in paths.split()]


LINK_CASES = [
    ('<a href=b></a><A HREF=" /a "></a><a href="b#x"></a><a href="http://[">', "/a /d/b"),
    ('<a href=""></a><a href></a><a name=x></a><a href="#top"></a><a href="page?utm_x=1">', ""),
    ('<a href="?a=1&amp;b=2&copy=3">', "/d/page?a=1&b=2&copy=3"),
    ('<a href="/first" href="/second">', "/first"),
    ('<a href=t></a><!-- <base href="/no/"> --><base target=x><base href="/f/"><base href="/no/">', "/f/t"),
    ('<base href="javascript:x"><a href=t>', "/d/t"),
    ("<iframe src=/i><a href=/no></iframe><map><area href=/a></map><iframe></iframe>", "/a /i"),
    ("<script>'<a href=/no>'</script><textarea><a href=/no></textarea><!-- <a href=/no>", ""),
    ("<noscript><a href=/a></a></noscript><svg><a href=/b /></svg>", "/a /b"),
    ('<a href=/no rel="external NoFollow"></a><a href=/a rel=nofollower>', "/a"),
    ('<meta http-equiv=refresh content="5;url=/later">', "/later"),
    (LINK + "<meta", "/x"),
    (
        '<link rel="Next" href=/a><link rel=prev href=/b><link rel=canonical href=/c><link rel=next>',
        "/a /b /c",
    ),
    ("<link rel=alternate hreflang=de href=/a><link rel=alternate type=application/pdf href=/b>", "/a /b"),
    ("<link rel=hreflang href=/a><link hreflang=de href=/b><link rel=help hreflang=de href=/no>", "/a /b"),
    ('<link rel="alternate stylesheet" href=/no><link rel=alternate type=application/json href=/no>', ""),
    ('<link rel="next nofollow" href=/no><link rel=alternate type=application/rss+xml href=/no>', ""),
    ('<noscript><meta http-equiv=refresh content="0;url=/plain"></noscript>', "/plain"),
    ('<iframe src="about:blank" data-src="/late"></iframe>', "/late"),
]
WILD = {
    "nested": "<div>" * 20_000,
    "ignored end tags": "<span><div></span>" * 10_000,
    "reopened formatting": "<p>" + "".join(f"<b x={n}>" for n in range(1000)) + "<p>x" * 1000,
    "a heavy copy": "<p><b " + " ".join(f"a{n}" for n in range(5000)) + ">" + "<p>x" * 1000,
    "attributes": "<div " + " ".join(f'a{n}="<>"' for n in range(20_000)) + ">",
    "merged attributes": "".join(f"<body a{n} b{n} c{n} d{n} e{n}>" for n in range(5000)),
    "many names": "".join(f"<p a{n} b{n}>" for n in range(20_000)),
    "attributes of a script": "<script " + " ".join(f"a{n}" for n in range(20_000)) + "></script>",
    "markup in an SVG style": "<svg><style>" + "<div>" * 20_000 + "</style>",
    "end tags out of scope": "".join(f"<b x={n}><table></b></table>" for n in range(1000)) + "<p>x" * 1000,
    "huge": "<p>x" * 300_000,
}


@pytest.mark.parametrize(("body", "paths"), LINK_CASES)
def test_links_are_those_a_browser_sees_with_or_without_a_tree(body, paths):
    assert read(body).links == read(WILD["reopened formatting"] + body).links == urls(paths)


@pytest.mark.parametrize("kind", WILD)
def test_markup_that_would_stall_the_parser_gives_links_but_no_tree(kind):
    page = read(
        f"<meta name=robots content=noindex><frame src=/f>{WILD[kind]}{LINK}<img src=/i>", requisites=True
    )
    assert (page.links, page.embeds, page.noindex, page.tree) == (urls("/f /x"), urls("/i"), True, None)


@pytest.mark.parametrize(
    "row",
    [
        "<tr><td><a href=/x><b>x</b></a><td>y",
        "<div><span>unclosed</div>",
        "<li><p>x",
        '<svg><path d="M0"/><g><path/></g></svg>',
    ],
)
def test_a_long_and_sloppy_page_still_has_a_tree(row):
    assert read("<table>" + row * 10_000).tree is not None


@pytest.mark.parametrize(
    ("body", "content_type", "paths"),
    [
        ("<frameset><frame src=/l><frame src=/r></frameset>", b"text/html", "/l /r"),
        ('<title/><script src="a/b"/><iframe src="/i" />' + LINK, b"application/xhtml+xml", "/i /x"),
        ("\n<html>" + LINK, None, "/x"),
        ("Welcome. " + LINK, None, "/x"),
        (LINK.encode("utf-16"), None, "/x"),
        ("%PDF-1.4 " + LINK, None, ""),
        (LINK, b"text/plain", ""),
        (LINK, b"image/png", ""),
        ('<meta charset=windows-1250><a href="/ž?ž">'.encode("cp1250"), b"text/html", "/%C5%BE?%9E"),
    ],
)
def test_the_type_decides_how_a_body_is_read(body, content_type, paths):
    assert read(body, content_type=content_type).links == urls(paths)


def test_a_refresh_after_a_noscript_is_still_a_redirect():
    refresh = '<meta http-equiv=refresh content="0;url=/%s">'
    assert read(f"<noscript>{refresh % 'a'}</noscript>").redirect is None
    assert read(f"<noscript>{refresh % 'a'}</noscript>{refresh % 'b'}").redirect == "http://h/b"


def test_a_link_header_counts_as_a_link_element():
    value = (
        b'</a,1>; rel="next", </no>; rel=preload, </no>; rel=alternate; type="application/json", <b>;REL=prev'
    )
    assert read(content_type=b"text/plain", headers={b"link": value}).links == urls("/a,1 /d/b")


def test_a_pdf_gives_its_links_whatever_it_is_served_as():
    reader = PageReader(UrlForm(), agent="egor")
    remote = pdf("").replace(b"/URI /URI (http://example.org/)", b"/GoToR /D [0 /Fit] /F (two.pdf)")
    for body, media, links in [
        (pdf("", link="../a?utm_x=1#b"), b"application/pdf", ["http://h/a"]),
        (pdf("", link="www.example.org/a"), b"text/html", ["http://www.example.org/a"]),
        (pdf("", link="mailto:a@example.org"), b"application/octet-stream", []),
        (remote, b"application/pdf", ["http://h/d/two.pdf"]),
    ]:
        page = reader.read(URL, 200, {b"content-type": [media]}, body)
        assert (page.links, page.unread) == (links, "")


def test_a_page_is_marked_as_cut_only_if_it_loses_a_link():
    body = "<a href=/a><a href=/b><a href=/a#1><a href=./../b><a href=page>"
    assert [read(body, max_links=most).cut for most in (1, 2, 3)] == [True, False, False]
    assert read(body + "<a rel=nofollow href=/c>", max_links=2).cut


def test_what_one_page_has_resolved_does_not_mislead_another():
    reader, body = (
        PageReader(UrlForm(), agent="egor"),
        b'<a href="?q"><a href="http:?r"><a href=" ?s"><a href=t>',
    )
    for page in "/d/a", "/d/b", "/e/a":
        found = reader.read("http://h" + page, 200, {}, body).links
        assert found == urls(f"{page}?q {page}?r {page}?s {page[:3]}t")


def test_an_error_page_gives_no_links():
    assert read(LINK, 404).links == []


def test_over_the_limit_the_first_links_are_kept():
    body = "<a href=#></a><a href=/z></a><a href=/z#1></a><area href=/y><a href=/b></a><a href=/a></a>"
    assert read(body, max_links=3).links == urls("/b /y /z")


@pytest.mark.parametrize(
    ("status", "location", "path"),
    [
        (301, b"next#x", "/d/next"),
        (302, "/café".encode(), "/caf%C3%A9"),
        (303, b"/caf\xe9", "/caf%E9"),
        (307, b"page", "/d/page"),
        (308, b"mailto:x", ""),
        (302, b"", ""),
        (201, b"/made", ""),
    ],
)
def test_a_redirect_stands_even_under_nofollow(status, location, path):
    page = read(status=status, headers={b"location": location, b"x-robots-tag": b"nofollow"})
    assert [page.redirect] == (urls(path) or [None])


@pytest.mark.parametrize(
    ("content", "path"),
    [
        ("0; URL=next", "/d/next"),
        (" 1.5 , url = '/a'b", "/a"),
        ("0;/a", "/a"),
        ("0", ""),
        ("0;url=page", ""),
        ("soon;url=/a", ""),
        ("9" * 50 + ";url=/a", ""),
    ],
)
def test_a_quick_refresh_to_another_page_is_a_redirect(content, path):
    in_meta = read(f'<meta http-equiv=Refresh content="{content}">')
    in_header = read(headers={b"refresh": content.encode()}, content_type=b"text/plain")
    assert [in_meta.redirect] == [in_header.redirect] == (urls(path) or [None])


@pytest.mark.parametrize(
    ("meta", "header", "noindex", "nofollow"),
    [
        ("name=ROBOTS content=NOINDEX", b"", True, False),
        ("name=egor content='index nofollow'", b"", False, True),
        ("name=robots content=none", b"", True, True),
        ("name=robots content='max-image-preview: none'", b"", False, False),
        ("name=otherbot content=none", b"", False, False),
        ("", b"NoIndex,nofollow", True, True),
        ("", b"Egor: none", True, True),
        ("", b"otherbot: noindex, nofollow", False, False),
        ("", b"otherbot: noindex, egor: nofollow", False, True),
        ("", b"unavailable_after: Friday, 25 Jun 2010 15:00:00 PST, noindex", True, False),
    ],
)
def test_robots_directives_are_obeyed_unless_told_otherwise(meta, header, noindex, nofollow):
    body, headers = f"<meta {meta}>{LINK}", {b"x-robots-tag": header}
    page = read(body, headers=headers)
    assert (page.noindex, page.nofollow, page.links) == (noindex, nofollow, [] if nofollow else urls("/x"))
    page = read(body + "<a rel=nofollow href=/y>", headers=headers, obey=False)
    assert (page.noindex, page.nofollow, page.links) == (False, False, urls("/x /y"))


def test_the_header_counts_for_any_type():
    assert read(content_type=b"application/pdf", headers={b"x-robots-tag": b"noindex"}).noindex


@pytest.mark.parametrize(
    ("body", "content_type", "paths"),
    [
        ('<img src=/a srcset="/b 1x,/c,d 2x, /e, data:,x">', b"text/html", "/a /b /c,d /e"),
        ('<link rel="Shortcut Icon" href=/a><link rel=next href=/no><script src=/b>', b"text/html", "/a /b"),
        ("<video poster=/a><source src=/b></video><object data=/c>", b"text/html", "/a /b /c"),
        ("<style>@import '/a';</style><p style='background:URL( /b )'>", b"text/html", "/a /b"),
        (
            '/* url(/no) */ a{content:"url(/no)";b:url("a\\29 "),url(#x)} @import url(/b)',
            b"text/css",
            "/b /d/a)",
        ),
        (
            '<img src="data:," data-src=/a data-lazy-srcset="/b 1x, /c 2x" data-zoom=/e.jpg>',
            b"text/html",
            "/a /b /c /e.jpg",
        ),
        (
            '<div data-bg="/a.png" data-bg-image="url(/b)" data-src="/no" data-url="/no.png">',
            b"text/html",
            "/a.png /b",
        ),
        (
            '<img data-src="{{x}}" data-lazy=true data-title="My cat.jpg" data-srcset="/{w}.jpg">',
            b"text/html",
            "",
        ),
        ("<meta property=og:image content=/a><meta property=og:image:width content=9>", b"text/html", "/a"),
        ("""a{b:image-set("/a" type("image/avif"), url(/b) 2x, '/c' 3x);c:"/no"}""", b"text/css", "/a /b /c"),
        ("""a{b:-webkit-image-set(url("/a") 1x,url(/b;c) 2x)}""", b"text/css", "/a /b;c"),
        (
            '<script type=importmap>{"imports":{"a":"/a","lib/":"/l/"},"scopes":{"/":{"a":"/b"}}}</script>'
            '<script type=module>import "a"; import x from "lib/c"; import("./e")</script>'
            '<script type=text/template>import "/no"</script><link rel=modulepreload href=/f>',
            b"text/html",
            "/a /b /d/e /f /l/c",
        ),
        (
            '// import "/no"\n/* import("/no") */x=/"/;'
            'import{a}from"./a";export*from\'/b\';import(`/c`);import"bare";'
            'import("/no"+x);import(`/${no}`);Array.from("/no");x.import("/no");new URL("e",import.meta.url)',
            b"text/javascript",
            "/b /c /d/a /d/e",
        ),
        (
            '{"icons":[{"src":"a"},7],"shortcuts":[{"url":"/no","icons":[{"src":"/b"}]}]}',
            b"application/json",
            "/b /d/a",
        ),
        ('{"icons":' + "[" * 5000, b"application/manifest+json", ""),
    ],
)
def test_embeds_are_found_only_when_asked_for(body, content_type, paths):
    assert read(body, content_type=content_type, requisites=True).embeds == urls(paths)
    assert read(body, content_type=content_type).embeds == []


FRAGMENTS = (
    b"<a |<base |<meta |<style>|<svg>|<!--|href=|http-equiv=refresh |content=|0;|charset=|>|/>|'|\"|\xff|\0"
    b"|&#xD800;|url(|\\d800|utf-16|?"
)


@given(
    st.lists(st.sampled_from(FRAGMENTS.split(b"|")) | st.binary(max_size=4)).map(b"".join),
    st.sampled_from([200, 301]),
    st.sampled_from([None, b"text/html", b"text/css", b"application/xhtml+xml"]),
)
def test_no_bytes_make_it_raise(data, status, content_type):
    headers = dict.fromkeys([b"location", b"refresh", b"x-robots-tag"], data)
    page = read(data, status, content_type, headers, requisites=True)
    assert page.links == sorted(set(page.links) - {URL})
