"""The scan against a tree built by the standard's rules."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from egor_scrapy.web.pages import scan as scan_module
from egor_scrapy.web.pages.scan import scan


def targets(hrefs):
    return {href.partition("#")[0].replace("\r\n", "\n").replace("\r", "\n") for href in hrefs} - {""}


def by_tree(html):
    tree, plain, marked = LexborHTMLParser(html.decode(errors="replace")), [], []
    for node in tree.css("a,area"):
        given = node.attributes
        is_marked = "nofollow" in (given.get("rel") or "").lower().replace(",", " ").split()
        (marked if is_marked else plain).append(given.get("href", given.get("xlink:href")) or "")
    plain += [node.attributes.get("src") or "" for node in tree.css("iframe,frame")]
    head = {
        (node.tag, name, value or "")
        for node in tree.css("base,link,meta,img")
        for name, value in node.attributes.items()
        if name in ("href", "content", "src") and "\n" not in (value or "")
    }
    return targets(plain), targets(marked), head


def by_scan(html):
    markup, bare = scan(html, embeds=True), scan(html)
    assert targets(markup.hrefs) == targets(bare.hrefs)
    head = {
        (tag.name, name, value)
        for tag in markup.tags
        for name, value in tag.attributes.items()
        if tag.name in ("base", "link", "meta", "img")
        and name in ("href", "content", "src")
        and not {"\n", "\r"} & set(value)
    }
    return targets(bare.hrefs), targets(bare.nofollow_hrefs), head


MARKUP = (
    """<a |<A\t|<a/|<area |<base |<link |<meta |<img |<iframe |<div |<span class="|<p>|</p>|</a>|</div |"""
    """<b>\n|<a href="/1">|<a href='/2'>|<a href=/3>|<a class="c" href="/4#f" title="t">|"""
    """<a rel="NoFollow" href="/5">|<a href="\n| href=| HREF = | src=| content=| rel=nofollow|"""
    """ rel="nofollow"| title="|"|'|=|>|>|/|<|</|x|é| |#|\0\n|&amp;|&amp|&copy=|&notit;|&#35;|&#x80;|"""
    """&#1;|&#0;|&#xD800;|&#99999999999;|&\n|<!--|-->|--!>|<!-->|<!|<?|<![CDATA[|]]>|<script>|</script>|"""
    """</SCRIPT |<script |</scripts>|<style>|</style>\n|<title>|</title>|<textarea>|</textarea>|<xmp>|"""
    """</xmp>|</iframe>|<noframes>|</noframes>|<plaintext>\n|<template>|</template>|<noscript>|"""
    """</noscript>|<table>|<td>|</body>|</html>"""
)
PIECES = MARKUP.split("|")


@given(st.lists(st.sampled_from(PIECES), min_size=5, max_size=40).map("".join))
@settings(max_examples=400)
@example("<script><!-- <script></script><a href=/no> --></script><a href=/1>")
@example("<script><!--<script>--></script><a href=/1><script><!--></script><a href=/2>")
@example('<p title="<b><a href=/no><!--"><a href=/1>')
@example("<template><template></template><a href=/no></template><a href=/1>")
@example('<svg><title/><style/><a xlink:href="/1"/></svg><a href="/2?a&#38;b#c">')
@example('<script src="s"/><a href=/no></script><a href=/1><a href="/no')
def test_the_scan_finds_what_the_tree_finds(text):
    html = b"<body>" + text.encode()
    assert by_scan(html) == by_tree(html)


def test_a_shadow_root_is_shown_and_so_has_links():
    assert scan(b"<template shadowrootmode=open><a href=/1></template><a href=/2>").hrefs == ["/1", "/2"]


@pytest.mark.parametrize("limit", ["_MAX_TAGS", "_MAX_ALL_ATTRIBUTES"])
def test_a_page_with_too_much_markup_is_read_in_part_and_marked(limit, monkeypatch):
    monkeypatch.setattr(scan_module, limit, 3)
    whole, cut = scan(b"<a href=/1>" * 3 + b"<p>end"), scan(b"<a href=/1>" * 9)
    assert (whole.hrefs, whole.cut, cut.hrefs, cut.cut) == (["/1"] * 3, False, ["/1"] * 3, True)
