import gzip
from datetime import UTC, datetime

import pytest

from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.pages.sitemaps import MAX_BYTES, MAX_URLS, parse_sitemap

SITE = "https://example.org"
A, B = f"{SITE}/a", f"{SITE}/b"


def urlset(*urls):
    return f"<urlset>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</urlset>"


def read(body, **options):
    data = body.encode() if isinstance(body, str) else body
    return parse_sitemap(f"{SITE}/map", data, UrlForm(), **options)


BOTH = urlset(A, B)
LISTS_A_AND_B = {
    "a BOM and space before the declaration": f'\ufeff\n <?xml version="1.0"?>{BOTH}',
    "a warning from PHP first": f"<br /><b>Warning</b>: no such key<br />{BOTH}",
    "UTF-16": BOTH.encode("utf-16"),
    "UTF-16 with no BOM": BOTH.encode("utf-16-be"),
    "gzip": gzip.compress(BOTH.encode()),
    "gzip in two members": gzip.compress(BOTH[:30].encode()) + gzip.compress(BOTH[30:].encode()),
    "gzip with no end": gzip.compress(BOTH.encode())[:-8],
    "CDATA": urlset(f"\n<![CDATA[ {A} ]]>", B),
    "relative, repeated and not web": urlset("/a", "b#part", A, "mailto:a@example.org", "file:///etc/passwd"),
    "no end tags": f"<URLSET><url><loc>{A}<url><loc>{B}</loc>",
    "cut inside a URL": f"{BOTH[:-9]}<url><loc>{SITE}/cu",
    "comments": f"<!-- <html> --><urlset><!-- {urlset('/no')} -->{BOTH[8:]}",
    "a prefix": BOTH.replace("<", "<sm:").replace("<sm:/", "</sm:"),
    "CDATA amid text": urlset(f"{SITE}<![CDATA[/]]>a", f"<![CDATA[{SITE}]]><!-- c --><![CDATA[/b]]>"),
    "a translation": f'<urlset><url><x:link rel="alternate" hreflang="de" href="{B}"/><loc>{A}</loc></url>',
    "no entries": f"<urlset><loc>{A}</loc><loc>{B}</loc></urlset>",
    "nested bases": '<feed xml:base="/x/y/"><entry xml:base="../"><link href="../a"/></entry>'
    '<entry xml:base="/no/"><link xml:base="/" href="b"/></entry></feed>',
    "a base on the channel": '<rss xml:base="/no/"><channel xml:base="/"><item><link>a</link></item>'
    '</channel><item><atom:link rel="self" href="/no"/><atom:link href="b"/></item></rss>',
    "entries with only a name": f'<rss><item rdf:about="{A}"></item><atom:entry><atom:id>{B}</atom:id></rss>',
    "images and alternates": "<urlset><url><image:image><image:loc>/no</image:loc></image:image>"
    f'<image xmlns="x"><loc>/no</loc></image><xhtml:link href="/no"/><loc>{A}</loc></url>{BOTH[8:]}',
    "entities": '<!DOCTYPE urlset [<!ENTITY x SYSTEM "file:///etc/passwd"><!ENTITY y "&x;&x;">]>'
    + urlset(f"{SITE}/&x;", "&y;", f"{SITE}/&#97;", B),
    "markup in an entity": f'<!DOCTYPE urlset [<!ENTITY x "<p>y</p>">]>{BOTH}',
    "a comment before a URL": urlset(f"<!-- new --> {A}", B),
    "markup in an entry": '<feed><entry><content type="xhtml"><link href="/no"/></content><link href="/a"/>'
    '</entry><entry><content src="/no"/><link href="/b"/></entry></feed>',
    "text": f"\ufeff{A}\r\n\r\n# a note\r\n  {B}  ",
    "RSS": f'<rss><channel><link>/no</link><image><url>/no</url></image><item><atom:link href="/no"/>'
    f"<description><![CDATA[<item><link>/no</link>]]></description><link>{A}</link></item>"
    f'<item><guid>{B}</guid></item><item><guid isPermaLink="false">{SITE}/no</guid></item></channel></rss>',
    "RSS 1.0": f"<rdf:RDF><item><link>{A}</link></item><item><link>{B}</link></item></rdf:RDF>",
    "Atom": '<feed><link href="/no"/><entry><source><link href="/no"/></source><link rel="edit" href="/no"/>'
    '<link href=\'/a\'/></entry><entry><link rel="alternate" href="/b"/></entry></feed>',
}


@pytest.mark.parametrize("name", LISTS_A_AND_B)
def test_every_form_gives_its_pages_and_nothing_else(name):
    listing = read(LISTS_A_AND_B[name])
    assert (sorted(listing.pages), listing.sitemaps, listing.cut) == ([A, B], {}, False)


def test_an_ampersand_is_read_whether_or_not_it_is_escaped():
    found = read(urlset(f"{A}?x=1&amp;y=2", f"{B}?x=1&copy=2")).pages
    assert list(found) == [f"{A}?x=1&y=2", f"{B}?x=1&copy=2"]


def test_a_feed_may_name_the_base_of_its_links():
    feed = '<feed xmlns="x" xml:base="/blog/"><entry><link href="a"/></entry></feed>'
    assert list(read(feed).pages) == [f"{SITE}/blog/a"]


def test_an_index_gives_sitemaps():
    listing = read(f"<sitemapindex><sitemap><loc>{A}</loc></sitemap></sitemapindex>")
    assert (listing.pages, list(listing.sitemaps)) == ({}, [A])


@pytest.mark.parametrize(
    "body",
    ["", "Not found", b"\x89PNG\0\xff", f"<!DOCTYPE html><html>\n{A}\n<pre>{BOTH}</pre>", b"\x1f\x8bxx"],
)
def test_what_is_no_sitemap_gives_none(body):
    assert read(body) is None


def test_prose_with_a_url_in_it_is_a_sitemap_only_where_one_is_expected():
    assert read(f"See\n{A}\n", strict=True) is None
    assert list(read(f"{A}\n", strict=True).pages) == [A]


@pytest.mark.parametrize(
    ("text", "when"),
    [
        ("2024-03-05T10:00+02:00", (2024, 3, 5, 8)),
        ("2024-03-05T08:00:00Z", (2024, 3, 5, 8)),
        ("2024-03", (2024, 3, 1)),
        ("Tue, 05 Mar 2024 08:00:00 GMT", (2024, 3, 5, 8)),
        ("0001-01-01", (1970, 1, 1)),
        ("yesterday", (1970, 1, 1)),
    ],
)
def test_dates_and_frequencies_are_hints(text, when):
    body = f"<urlset><url><lastmod>{text}</lastmod><loc>/a</loc><changefreq>Hourly</changefreq></url>"
    assert read(body).pages == {A: (datetime(*when, tzinfo=UTC).timestamp(), 24.0)}


def test_a_file_over_a_limit_is_cut():
    many = read("".join(f"{SITE}/{n}\n" for n in range(MAX_URLS + 5)))
    assert (len(many.pages), many.cut) == (MAX_URLS, True)
    padding = gzip.compress(b" " * 2**20) * (20 * MAX_BYTES // 2**20)
    bomb = read(gzip.compress(urlset(A).encode()) + padding + gzip.compress(urlset(B).encode()))
    assert (list(bomb.pages), bomb.cut) == ([A], True)


def test_a_file_cut_at_any_byte_gives_no_url_that_it_does_not_list():
    for body in (BOTH, LISTS_A_AND_B["RSS"], LISTS_A_AND_B["Atom"]):
        for size in range(len(body)):
            listing = read(body[:size])
            assert listing is None or listing.pages.keys() <= {A, B}
