from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.pages.anchor_text import read_link_text
from egor_scrapy.web.pages.links import PageReader


def link_text(html, url="http://a/dir/page?x=/1"):
    page = PageReader(UrlForm(), agent="egor").read(
        url, 200, {b"content-type": [b"text/html"]}, html.encode()
    )
    return read_link_text(url, page, UrlForm())


def test_each_link_gets_its_own_text_however_it_is_written():
    html = """<a href="one">First\n <b>link</b></a> <a href="/dir/one#x">again</a> <a href="./one">again</a>
        <a href="../two?utm_source=x"><img alt="A picture"></a> <a href="?y">query</a> <a href="#top">up</a>
        <a href="//b">other &#27;[0m&#x202e;host</a>
        <a href="/no" rel="nofollow">no</a> <a href="mailto:a@b">mail</a>"""
    assert link_text(html).anchors == {
        "http://a/dir/one": "First link | again",
        "http://a/two": "A picture",
        "http://a/dir/page?y": "query",
        "http://b/": "other [0mhost",
    }


def test_the_base_counts_and_text_is_bounded():
    found = link_text(f'<base href="http://c/d/"><p><a href="e">{"long " * 9000}</a>')
    assert len(found.anchors["http://c/d/e"]) == 200
    assert 1000 < len(found.gist) <= 1500


def test_the_gist_is_title_headings_and_paragraphs_without_the_menu():
    html = "<title>Boats</title><ul><li>Menu</ul><h1>Sails</h1><p>Wind <i>blows</i></p>"
    assert link_text(html).gist == "Boats Sails Wind blows"
