import pytest

from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.pages.links import PageReader
from egor_scrapy.web.pages.rendered import Rendering
from egor_scrapy.web.pages.shells import is_shell

HOME = "http://site.test/"
SCRIPT = '<script src="a.js"></script>'


def read(static, dom, redirect=""):
    reader, headers = PageReader(UrlForm(), agent="egor", obey=False), {b"content-type": [b"text/html"]}
    rendering = Rendering(dom.encode(), reader.read(HOME, 200, headers, static.encode()), UrlForm(), redirect)
    page = reader.read(HOME, 200, headers, dom.encode())
    return page, rendering.complete(page, HOME), rendering.added_text(page)[0]


def test_rendering_loses_no_link_and_no_directive():
    static = '<meta name=robots content=noindex><a href="/old">a</a><a href="/both">b</a>'
    page, added, _ = read(static, '<a href="/new">a</a><a rel=nofollow href="/both">b</a>', HOME + "next")
    assert page.links == [HOME + "both", HOME + "new", HOME + "old"]
    assert (page.nofollow_links, page.directives, page.redirect) == ([], {"noindex"}, HOME + "next")
    assert added == [HOME + "new", HOME + "next"]


def test_routes_are_links_and_other_fragments_are_not():
    hrefs = ["#/a b", "#!/b", "#top", "#/", "/app#/c?id=1"]
    page, _, _ = read(
        "", "".join(f'<a href="{href}">x</a>' for href in hrefs) + '<a rel=nofollow href="#/n">'
    )
    assert page.links == [HOME + end for end in ("#!/b", "#/a%20b", "#/n", "app", "app#/c?id=1")]
    assert page.nofollow_links == [HOME + "#/n"]


def test_the_sections_of_a_docsify_page_are_one_route():
    page, _, _ = read("", '<script>window.$docsify = {}</script><a href="#/a?id=b"></a><a href="#/?id=c">')
    assert page.links == [HOME + "#/a"]


def test_text_that_is_only_split_or_is_a_time_is_not_added():
    static = "<pre>def main(): return 1</pre>"
    assert read(static, "<pre><b>def</b> main(): <b>return</b> 1</pre><script>more()</script>")[2] == []
    assert len(read(static, static + "<p>Boats sail at noon</p>")[2]) == 1


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (f'<p>Menu</p><div class="a" id="root"></div>{SCRIPT}', True),
        (f"<p>Menu</p><div id=app>\n Loading...</div>{SCRIPT}", True),
        (f"<p>Menu</p><app-root></app-root>{SCRIPT}", True),
        (f"<!doctype html><title>A</title><noscript>Turn it on</noscript><x-shop></x-shop>{SCRIPT}", True),
        (f'<div id="root"><p>Drawn by the server</p></div>{SCRIPT}', False),
        (f'<p>Words</p><div id="root-modal"></div><div data-id="root"></div>{SCRIPT}', False),
        (f'<img src="scan.png">{SCRIPT}', False),
        ('<div id="root"></div><script type="application/ld+json">{}</script>', False),
        ("<script>" * 1200, True),
    ],
)
def test_shells(html, expected):
    assert is_shell(html.encode()) is expected


def test_a_blank_page_with_an_unclosed_element_after_a_closed_one_is_judged():
    assert is_shell(b"<noscript><script </script><xmp>")
