from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from egor_scrapy.analysis.document import Document

URL = "http://site.example/a/page"
PROSE = (
    "<p>"
    + "The ferry left at dawn, and the pilot steered it past the sandbanks without a chart. " * 3
    + "</p>"
)
MENU = "<nav><ul><li><a href=/>Home</a><li><a href=/shop>Shop</a></ul></nav>"


def html(markup):
    return Document(URL, markup.encode(), content_type="text/html; charset=utf-8")


def article(body):
    return html(
        f"{MENU}<article>{PROSE}{body}{PROSE.replace('dawn', 'dusk')}</article><footer>Imprint</footer>"
    )


def shadow(inside, children=""):
    return f"<x-card><template shadowrootmode=open>{inside}</template>{children}</x-card>"


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("10<sup>6</sup> m<sup>-1</sup> 2<sup>n + 1</sup>", "10^6 m^-1 2^(n + 1)"),
        (
            "1<sup>st</sup> Egor<sup>®</sup> so<sup>[2]</sup> H<sub>2</sub>O 101<sub>2</sub>",
            "1st Egor® so[2] H2O 101_2",
        ),
        ("<math><msup><mn>10</mn><mn>6</mn></msup><annotation>tex</annotation></math>", "10^6"),
        ("<math><mfrac><mrow><mi>a</mi><mo>+</mo><mi>b</mi></mrow><mn>2</mn></mfrac></math>", "(a+b)/2"),
        ("<ruby>東<rp>(<rt>とう<rp>)</rp>京<rt>きょう</ruby>に行く", "東京に行く"),
        ("Press <button>OK</button> now", "Press OK now"),
        ("<table><tr><td><p>a<p>b<td><p>c<tr><td><td>d</table>", "a b\tc\n\td"),
        ("<table><tr><td rowspan=2>a<td colspan=2>b<td>c<tr><td>d<td>e<td>f</table>", "a\tb\t\tc\n\td\te\tf"),
        ("<table><tr><th>f<tr><td><p>a<p>b</table>", "f\na b"),
        ("<table><tr><td>1<td><pre>if a:\n  b</pre></table>", "1\nif a:\n  b"),
        ("<table><tr><td>menu<td><h1>Title</h1><p>one<p>two</table>", "menu\nTitle\none\ntwo"),
        ("<pre><div>a</div><div>  b</div>c<br>d</pre>", "a\n  b\nc\nd"),
        ("a<template>inert</template>", "a"),
        (
            shadow("<p><slot name=t></slot><p>b <slot></slot> <slot name=u>d</slot>", "c<i slot=t>a</i>"),
            "a\nb c d",
        ),
        (shadow("a " + shadow("b <slot></slot> d", "<slot></slot>"), "c"), "a b c d"),
        (
            '<p>a</p><!--$?--><template id="B:0"></template><p>Loading</p><!--/$--><p>d</p>'
            '<div hidden id="S:0"><p>b</p><template id="P:1"></template></div><div hidden id="S:1">c</div>'
            '<div hidden id="S:2">never</div><script>$RS("S:1","P:1");$RC("B:0","S:0")</script>',
            "a\nb\nc\nd",
        ),
        (
            '<table><tbody><template id="B:0"></template></table><table hidden><tbody id="S:0"><tr><td>a<td>b'
            '</table><script>$RC("B:0","S:0")</script>',
            "a\tb",
        ),
        ('a<div hidden id="S:0"><template id="B:0"></template></div><script>$RC("B:0","S:0")</script>', "a"),
        pytest.param("<div><b>" * 1500 + "deep", "deep", id="deep"),
    ],
)
def test_text_reads_as_the_page_is_shown(markup, text):
    document = html(markup)
    assert (document.text, document.main_text) == (text, text)


def test_links_are_those_that_are_shown():
    document = html(shadow("<a href=in>in<style>a{}</style></a>") + "<p hidden><a href=out>out</a>")
    assert document.links == [("http://site.example/a/in", "in")]


@pytest.mark.parametrize(
    "furniture",
    [
        "<div class=shareBar>Gone with the wind, and shared with all of your friends.</div>",
        "<figure><img src=a><figcaption>Gone fishing, as the picture shows so well.</figcaption></figure>",
        "<ul><li><a href=/1>Gone: ten more stories that you must read today</a></ul>",
        "<div id=comments><h3>Gone</h3><p>What a fine article this was, and thank you for it.</div>",
        "<p style='display: none'>Gone from sight, though it is a sentence of some length.</p>",
        "<p><span class=photo-credit>Gone Pictures, with the kind leave of the museum</span></p>",
    ],
)
def test_furniture_inside_an_article_is_dropped(furniture):
    assert article(furniture).main_text == article("").main_text != article("").text


def test_a_manual_keeps_every_section_whatever_its_name():
    sections = "".join(
        f"<section id={name}><h2>{name}</h2><pre>set {name}</pre><ul><li><a href=x>see</a></ul></section>"
        for name in ("cookies", "comments", "navigation")
    )
    page = f"<h1>Guide</h1><div>{PROSE * 3}</div>{sections}<aside class=footnote>A note.</aside>"
    assert (
        html(f"{MENU}<div class=has-sidebar>{page}</div><div class=footer>Legal</div>").main_text
        == html(page).text
    )


@pytest.mark.parametrize(
    ("markup", "markdown"),
    [
        ("<h3>Tides <a href=#t>¶</a></h3>", "### Tides"),
        (
            "<p>See <a href='../b (1)#c'>the <b>list</b></a> of all the boats",
            "See [the **list**](http://site.example/b%20%281%29#c) of all the boats",
        ),
        ("<p>It costs <del>$10</del> <ins>$8</ins>", "It costs ~~$10~~ $8"),
        ("<p>Do not <a href='javascript:x()'>run</a> this", "Do not run this"),
        ("<pre><code class=language-sh>a\n\n```</code></pre>", "````sh\na\n\n```\n````"),
        ("<p>Type <code>a`b</code> or <code>*</code>", "Type `` a`b `` or `*`"),
        (
            "<ol start=9><li>a<ul><li>b</ul><li><p>c<pre>d</pre></ol>",
            "9. a\n   - b\n10. c\n\n    ```\n    d\n    ```",
        ),
        ("<blockquote><p>a<br>b<p>c</blockquote>", "> a  \n> b\n>\n> c"),
        ("<table><tr><th>a<tr><td>b|c<td>d</table>", "| a |  |\n| --- | --- |\n| b\\|c | d |"),
        ("<p>1. &lt;img src=x> ![a](b) snake_case", "1\\. \\<img src=x> !\\[a\\](b) snake_case"),
    ],
)
def test_markdown_keeps_the_structure(markup, markdown):
    assert article(markup).markdown.split("\n\n", 1)[1].rsplit("\n\n", 1)[0] == markdown


def test_the_mark_of_a_permalink_is_no_text():
    page = html("<h1>Tides<a href=#t>¶</a></h1><p>See <a href=law>§</a> 2<pre><a href=#n>#</a> note</pre>")
    assert page.text == "Tides\nSee § 2\n# note"


LETTERS = "ab1 .é这不药のカ한글яЖαبشאहि्ก้≠–😀"
MARKUP = [*"\\`*_[]()<>&#!|~-+=:;", "&amp;", "1. ", "```", "<b>", "---"]
INLINE = ["{}", "{}", "<b>{}</b>", "<em>{}</em>", "<code>{}</code>", "<a href=/x>{}</a>", "<var>{}</var>"]
BLOCKS = ["<p>{}</p>", "<h2>{}</h2>", "<ul><li>{}</ul>", "<blockquote>{}</blockquote>", "<aside>{}</aside>"]
BLOCKS += ["<table><tr><td>{}</table>", "<div class=share>{}</div>"]
words = st.lists(st.sampled_from([*LETTERS, *MARKUP]), min_size=1, max_size=4).map("".join)
sentences = st.lists(st.tuples(st.sampled_from(INLINE), words), min_size=1, max_size=6)
pages = st.lists(st.tuples(st.sampled_from(BLOCKS), sentences), max_size=6)


@given(pages)
@settings(max_examples=200, deadline=None, derandomize=True)
def test_a_block_is_kept_whole_or_not_at_all_and_markdown_shows_the_same_text(page):
    markup = (block.format("".join(tag.format(escape(text)) for tag, text in runs)) for block, runs in page)
    document = article("".join(markup))
    written = [" ".join("".join(text for _, text in runs).split()) for _, runs in page]
    lines = document.text.split("\n")
    assert lines[3:-2] == list(filter(None, written))
    rest = iter(lines)
    assert all(line in rest for line in document.main_text.split("\n"))
    assert "ferry" in document.main_text
    shown = LexborHTMLParser(MarkdownIt().enable(["table", "strikethrough"]).render(document.markdown))
    assert shown.body.text().split() == document.main_text.split()
    assert {link.attributes["href"] for link in shown.css("a")} <= {"http://site.example/x"}
