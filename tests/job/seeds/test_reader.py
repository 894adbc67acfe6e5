import gzip
import io
import sys
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from egor_scrapy.errors import BadInput
from egor_scrapy.job.seeds import SeedReader, decoding, split_sources
from egor_scrapy.rules.urls import UrlForm, origin_of

A, B = "https://a.example/", "https://b.example/café?x=1,2"
BOTH = [A, "https://b.example/caf%C3%A9?x=1,2"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(*sources):
    warnings = []
    return [url for url, _ in SeedReader(UrlForm(), warnings.append).read(sources)], warnings


def saved(content, name="seeds.txt"):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content.encode() if isinstance(content, str) else content)
    return name


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding",
    ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"],
)
def test_every_encoding_and_line_end_gives_the_same_seeds(encoding, end):
    content = f"# mine{end}{end}{A}{end}{B}".encode(encoding)
    assert read(saved(content)) == read(saved(gzip.compress(content))) == (BOTH, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("path", ["€", "ÀÉÎÕÜàéîõü", "Москва", "日本語😀", "a\u200b", "?&&&===%%%"])
def test_a_url_need_not_look_like_prose(encoding, path):
    assert read(saved((A + path).encode(encoding))) == ([UrlForm().url(A + path.strip("\u200b"))], [])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-be", "utf-32"])
def test_a_long_file_may_be_cut_into_pieces_anywhere(encoding, monkeypatch):
    urls = [A + "plain"] * 9 + [A + "é€" * size for size in range(1, 8)]
    for size in (128, 132, 136, 140):
        monkeypatch.setattr(decoding, "_PIECE", size)
        assert read(saved("\r\n".join(urls).encode(encoding))) == (list(map(UrlForm().url, urls)), [])


def test_a_list_joined_from_two_encodings_has_its_garbled_lines_reported():
    urls, warnings = read(saved(f"{A}é\n".encode() + B.encode("cp1252")))
    assert urls == BOTH[1:]
    assert "line 1" in warnings[0] and "mixes UTF-8 with Windows-1252" in warnings[0]


@pytest.mark.parametrize(
    "content",
    [
        f"  {A}  # first\n\u00a0{B}\u200b\n",
        f'- <{A}>\n2. "{B}",\n',
        f"• “{A}”\n* [Café - menu]({B})\n",
        f"{A} {B}\n",
        f"{A}\n{B}\n".replace("é", "e\u0301"),
        f"\t{A}\n\t\t{B}\n",
        f"{A} the first\n{B} - the second\n",
        "A.Example\nHTTPS://b.example:443/café?x=1,2#top\n",
        f"URL\n{A}\n{B}\n",
        f'"url"\n"{A}"\n"{B}"\n',
        f'Export of 1 May\n\nName;URL\nFirst;{A}\n;\nCafé;"{B}"\n',
        f'Exported from,tool.example\nName,URL\nFirst,{A}\nCafé,"{B}"\n',
        f"sep=|\nname|link\nFirst|{A}\nCafé|{B}\n",
        f"First\t{A}\nCafé\t{B}\n",
        f'{A},First\n"{B}",Second\n',
        f"{A};First\n{B};Second\n",
        f"name,url\nFirst,{A}\nCafé,{B}\n",
        f'#,url,note\n1,{A},"two\nlines"\n2,"{B}",\n',
        f'Nom,Adresse\nBooking.com,{A}\nSite.org,"{B}"\n',
        f'Logo,WEBSITE,Mail\n{A}a.png,{A},x@a.example\n{A}b.png,"{B}",y@b.example\n',
        f"| Name | URL |\n| First | {A} |\n| Café | {B} |\n",
        f'<!DOCTYPE NETSCAPE-Bookmark-file-1>\n<DT><A HREF="{A}">a</A><A HREF="place:x"><A HREF="{B}">',
        f'<base href="https://b.example/x"><![x]><!-- <a href="/no"> --><a href={A}><a href="café?x=1,2">',
        f"<?xml version='1.0'?><urlset><url><loc>{A}</loc></url><loc><![CDATA[{B}]]></loc></urlset>",
    ],
)
def test_lists_tables_and_pages_give_the_same_seeds(content):
    assert read(saved(content)) == (BOTH, [])


@pytest.mark.parametrize("name", ["seeds.txt", "seeds.csv"])
@pytest.mark.parametrize(
    "paths", [["?x=1,2"], ["@1.5,2.5", "@3.5,4.5"], ["0,1,a.html", "0,2,b.html"], ["a,b", "c"], ["a;v=1"]]
)
def test_a_list_whose_urls_hold_separators_is_not_a_table(name, paths):
    urls = [A + path for path in paths]
    assert read(saved("\n".join(urls), name)) == (urls, [])


def test_a_title_with_a_comma_does_not_make_a_table():
    assert read(saved(f"Seeds, May 2024\n{B}\n"))[0] == BOTH[1:]


def test_a_url_that_may_have_been_cut_at_a_comma_is_reported():
    urls, warnings = read(saved(f"url,name\n{A},First\n{B},Second\n"))
    assert urls == [A]
    assert "line 3: the row has more cells" in warnings[0]


def test_urls_that_share_a_line_are_parted_except_in_a_query():
    urls, _ = read(saved(f"{A}\n{A}\n{A}\n{A}x,{A}y\n{A}?u=1,{A}\n"))
    assert urls[3:] == [f"{A}x", f"{A}y", f"{A}?u=1,{A}"]


def test_a_ranking_of_domains_has_its_schemes_guessed():
    seeds = SeedReader(UrlForm(), pytest.fail).read([saved("1,a.example\n2,example.org\n"), "http://c.test"])
    assert list(seeds) == [(A, True), ("https://example.org/", True), ("http://c.test/", False)]


def test_several_url_columns_need_a_heading():
    with pytest.raises(BadInput, match=r'several columns \("From", "To"\)'):
        read(saved(f"From,To\n{A},{A}x\n"))


def test_a_quote_left_open_in_a_table_is_reported():
    _, warnings = read(saved(f'url,name\n{A},"First\n{A}x,Second\n'))
    assert "line 2: a quote" in warnings[0]


def test_a_page_keeps_its_ampersands_and_its_encoding_and_reports_relative_links():
    page = f'<meta charset="windows-1250"><a href="{A}č?a&copy=2&amp;b">\n<a href="docs.html">'
    assert read(saved(page.encode("cp1250"))) == (
        [A + "%C4%8D?a&copy=2&b"],
        ['seeds.txt, line 2: "docs.html" is relative, and the page has no <base href>; skipped'],
    )


@pytest.mark.parametrize(
    "line",
    [
        *[
            "htp://example.org",
            "ftp://example.org",
            "http://https://example.org",
            "https://",
            "Sites to crawl",
        ],
        *["word", "42", "3.14", "1.2.3", "12:30", "me@example.org", "mailto:me@example.org", "notes.txt"],
    ],
)
def test_a_bad_line_is_reported_with_its_number_and_skipped(line):
    assert read(saved(f"{A}\n\n{line}\n")) == (
        [A],
        [f'seeds.txt, line 3: "{line}" is not an http or https URL; skipped'],
    )


def test_reports_are_safe_for_a_terminal_and_end_in_a_count():
    _, warnings = read(saved(f"{A}\n" + f"\x1b[2J{'x' * 500}\n" * 25))
    assert all(warning.isprintable() and len(warning) < 200 for warning in warnings)
    assert warnings[20:] == ["5 more skipped, 25 in all"]


def test_credentials_are_set_aside_and_never_shown():
    warnings = []
    reader = SeedReader(UrlForm(), warnings.append)
    bad = "htp://me:secret@x.example\nhttps://me:secret/x@x.example\nme:secret@nowhere\nhttp://me:secret"
    assert list(reader.read(["https://me:p%40ss@a.example", saved(bad)])) == [(A, False)]
    assert reader.credentials == {origin_of(A): ("me", "p@ss")}
    assert len(warnings) == 5
    assert "secret" not in "".join(warnings)


def test_stdin_may_be_packed(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(f"{A}\n{B}".encode()))))
    assert read("-") == (BOTH, [])


@pytest.mark.parametrize("name", ["seeds.txt", "lists/a.csv", "./example.org", "seeds", "seeds.md", "a.dat"])
def test_a_missing_file_is_never_taken_for_a_host(name):
    with pytest.raises(BadInput, match="no such file"):
        next(SeedReader(UrlForm(), pytest.fail).read([A, name]))


@pytest.mark.parametrize("host", ["example.org/list.txt", "localhost:8000/", "127.0.0.1:81/", "[::1]:81/"])
def test_a_host_needs_no_scheme(host):
    assert read(host) == ([f"https://{host}"], [])


def test_what_cannot_be_read_is_refused_with_the_remedy():
    with zipfile.ZipFile("book.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", "")
    warc = b"WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: https://example.org/\r\n\r\n"
    with zipfile.ZipFile("site.wacz", "w") as wacz:
        wacz.writestr("archive/data.warc.gz", gzip.compress(warc))
    for source, remedy in [
        (".", "is a folder"),
        (saved(warc, "stream.data"), "stream.data is a WARC file"),
        (saved(gzip.compress(warc) * 2, "a.warc.gz"), "is a WARC file.*egor import.*egor links"),
        ("site.wacz", "is a WACZ file"),
        (saved(f'["{A}", "{A}"]', "list.json"), "is JSON"),
        ("book.xlsx", "Save it as CSV"),
        (saved(bytes(range(256)), "binary"), "not a text file"),
        (saved(gzip.compress(A.encode())[:-4], "cut.gz"), "damaged or unfinished gzip"),
        (saved("# nothing\n", "empty.txt"), "No usable seed in empty.txt"),
    ]:
        with pytest.raises(BadInput, match=remedy):
            read(source)


@pytest.mark.parametrize(
    "sources",
    [
        [B, A, "a.txt"],
        [A + "a,b,c", "example.org", "localhost:8000", "-"],
        [A, "missing.txt"],
        [B, "May, June.txt", "https://me:a,b@a.example"],
        ["example.org/?sites=a.org,b.org"],
    ],
)
def test_only_commas_between_sources_split(sources):
    saved("", "May, June.txt")
    saved("", "a.txt")
    assert split_sources(",".join(sources)) == split_sources(", ".join(sources) + ",") == sources


def test_an_endless_line_takes_no_memory():
    name = saved(gzip.compress(b"x" * 30_000_000 + f"\n{A}".encode(), 1))
    tracemalloc.start()
    try:
        urls, warnings = read(name)
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()
    assert urls == [A]
    assert "too long" in warnings[0]


PARTS = [
    A,
    B,
    "url",
    "sep=",
    "a.test",
    "me:pw@",
    "<a href=",
    "<base href=",
    "<![",
    "&#",
    *",;|\t\n\r\0\"#<>' ",
]
FRAGMENTS = st.sampled_from([part.encode() for part in PARTS] + [b"\x1f\x8b", b"\xff\xfe"])


@given(content=st.lists(FRAGMENTS | st.binary(max_size=4), max_size=30).map(b"".join) | st.binary())
def test_any_bytes_give_seeds_or_a_named_error(content):
    try:
        urls, warnings = read(saved(content))
    except BadInput:
        return
    assert urls
    assert all(UrlForm().url(url) == url for url in urls)
    assert all(warning.isprintable() for warning in warnings)


def test_a_route_is_a_seed_for_a_browser_and_is_else_dropped_with_one_warning():
    name = saved(f"{A}#/one\n{A}?x#!two\n{A}#top\n")
    with_routes = [url for url, _ in SeedReader(UrlForm(), pytest.fail, routes=True).read([name])]
    assert with_routes == [A, A + "#/one", A + "?x", A + "?x#!two", A]
    urls, [warning] = read(name)
    assert urls == [A, A + "?x", A] and "#/one" in warning and "--render auto" in warning
