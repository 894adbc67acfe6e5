import pytest

from egor_scrapy.planner.traps.novelty import SeenText
from egor_scrapy.planner.traps.tables import MemoryTable
from egor_scrapy.web.pages.marks import PageMarker, is_whole, marks_in

PASSAGE = "the harbour wall was mended in spring after the storm had taken away its outer course of stones"


def is_new(first, second, urls=("http://h/a", "http://h/b")):
    seen = SeenText(MemoryTable)
    for url, html in zip(urls, (first, second), strict=True):
        body = html if isinstance(html, bytes) else f"<h1>The site</h1>{html}".encode()
        new = seen.add("h", PageMarker().marks(url, "text/html", body))
    return new


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Today is Monday, 5 January 2026", "Today is Friday, 19 June 2026"),
        ("At 2026-01-05T10:11:12", "At 2027-03-04T01:02:03"),
        ("Made in 0.123 s for visitor 51", "Made in 0.456 s for visitor 52"),
        ("Pages <a>1</a><a>2</a><a>3</a><a>4</a>", "Pages <a>6</a><a>7</a><a>8</a><a>9</a>"),
        ("<p>One thing<p>Another thing", "<p>Another thing<p>One thing"),
        ("<p>red, green, blue", "<p>blue, red"),
        ("2026年5月", "2031年11月"),
        ("<script>key='abc'</script><!-- one -->", "<script>key='xyz'</script><!-- two -->"),
        ("<img src='/p.gif?t=1'>", "<img src='/p.gif?t=2'>"),
    ],
)
def test_what_a_program_varies_is_not_new(first, second):
    assert not is_new(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("<li>Tides", "<li>Tides<li>Winds"),
        ("Rain <td>14.2<td>3<td>77", "Rain <td>9.1<td>8<td>12"),
        ("<img src='/scan/1.jpg'>", "<img src='/scan/2.jpg'>"),
        ("<iframe src=/view?leaf=1>", "<iframe src=/view?leaf=2>"),
        ('<script>{"t":"the first story"}</script>', '<script>{"t":"the other story"}</script>'),
        ("<p>Первая глава", "<p>Вторая глава"),
        ("<p>first words".encode("utf-16"), "<p>other words".encode("utf-16")),
    ],
)
def test_text_pictures_and_data_are_new(first, second):
    assert is_new(first, second)


def test_an_echo_of_the_url_is_not_new():
    assert not is_new("Nothing on cats", "Nothing on zürich", ("http://h/?q=cats", "http://h/?q=z%C3%BCrich"))


def test_each_site_has_its_own_text():
    seen, marks = SeenText(MemoryTable), PageMarker().marks("http://h/", "text/html", b"Hello")
    assert [seen.add(site, marks) for site in "aba"] == [True, True, False]


def test_a_page_is_read_whole_only_if_glances_keep_finding_nothing_new():
    marker, body = PageMarker(), f"{'<br>' * 500}<p>{PASSAGE}</p>".encode()
    assert [is_whole(marker.marks("http://h/", "text/html", body)) for _ in range(5)] == [False] * 4 + [True]
    assert not is_whole(marker.marks("http://another.example/", "text/html", body))


@pytest.mark.parametrize("piece", [b"<", b"<script", b"<!--", b"src=", b"1-", b'<script>:"a b ', b", ", b">"])
def test_any_markup_gives_a_bounded_number_of_marks(piece):
    body = piece * 50_000 + b"".join(b"<p>n %d" % n for n in range(3000))
    assert len(marks_in(PageMarker().marks("http://h/", "text/html", body))) <= 1024
