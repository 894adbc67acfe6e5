import calendar
import random
import uuid
from datetime import date, timedelta

import pytest

from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.pages.links import PageReader
from egor_scrapy.web.pages.repeats import RepeatDetector

READER = PageReader(UrlForm(), agent="egor")


def crawl(site, start, limit=50, budget=2000):
    """How many pages a breadth-first crawl of `site`, a function from path to HTML, asks for."""
    same, queue = RepeatDetector(limit), ["http://h" + start]
    known = set(queue)
    for count, url in enumerate(queue, 1):
        page = READER.read(url, 200, {b"content-type": [b"text/html"]}, site(url[8:]).encode())
        new = sorted(set(page.links) - set(same.trapped(url, page)) - known)
        queue += new
        known.update(new)
        if count == budget:
            break
    return count


def link(href, text="more"):
    return f'<a href="{href}">{text}</a> '


def prose(seed):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("etaoinsr", k=5)) for _ in range(30))


def number(path):
    return int(path.rpartition("=")[2])


def years(path):
    return f"<h1>{number(path)}</h1>No events." + link(f"/cal?year={number(path) + 1}")


def months_and_days(path):
    rng, day = random.Random(path), date.fromisoformat(path[-10:])
    footer = f"Call 555 0100 2368. Made at {rng.randrange(24)}:{rng.randrange(60):02} in {rng.random():.3f} s"
    first = day.replace(day=1)
    if path.startswith("/day"):
        hours = "".join(f"<li>{hour:02}:00" for hour in range(24))
        near = "".join(link(f"/day/{day + timedelta(step)}") for step in (-1, 1))
        return f"<h1>{day:%A, %d %B %Y}</h1>{hours}{near}{link(f'/month/{first}')}{footer}"
    grid = "".join(
        f"<tr><th>{week[0].isocalendar().week}" + "".join(f"<td>{link(f'/day/{d}', d.day)}" for d in week)
        for week in calendar.Calendar().monthdatescalendar(day.year, day.month)
    )
    others = [(first + timedelta(step)).replace(day=1) for step in (-1, 31)]
    near = "".join(link(f"/month/{other}", f"{other:%b %Y}") for other in others)
    return f"<h1>{day:%B %Y}</h1><table>{grid}</table>{near}{footer}"


def weeks(path):
    monday = date.fromisoformat(path[-10:])
    days = "".join(f"<li>{monday + timedelta(n):%a %d/%m/%Y}" for n in range(7))
    return days + "".join(link(f"/week?of={monday + timedelta(step)}") for step in (-7, 7))


def echo(path):
    word = prose(path).split()
    return f"Nothing at {path}." + link(f"/{word[0]}/{word[1]}")


def tokens(path):
    rng = random.Random(path)
    token = uuid.UUID(int=rng.getrandbits(128))
    return f"Ticket {token} <img src='/p.gif?t={rng.random()}'>" + link(f"/t?k={token.hex}")


@pytest.mark.parametrize(
    ("site", "start", "most"),
    [
        (years, "/cal?year=2026", 70),
        (weeks, "/week?of=2026-01-05", 70),
        (months_and_days, "/month/2026-01-01", 400),
        (echo, "/a/b", 150),
        (tokens, "/t?k=1", 70),
    ],
)
def test_an_endless_family_ends(site, start, most):
    assert 50 < crawl(site, start) < most


def digits(n, base, count):
    return "<table>" + "".join(f"<td>{digit}" for digit in random.Random(n).choices(range(base), k=count))


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(prose, id="archive"),
        pytest.param(lambda n: digits(n, 10, 20), id="small table"),
        pytest.param(lambda n: digits(n, 2, 100), id="table of bits"),
        pytest.param(lambda n: f"Photo {n} <img src='/photo.php?id={n}'>", id="gallery"),
        pytest.param(lambda n: "".join(f"<li>Item {n * 10 + i}" for i in range(10)), id="listing"),
        pytest.param(lambda n: f"第1章{chr(0x4E00 + n)}的故事", id="no spaces"),
    ],
)
def test_a_long_series_with_real_content_is_no_trap(content):
    def site(path):
        return content(number(path)) + link(f"/list?page={min(number(path) + 1, 300)}")

    assert crawl(site, "/list?page=1") == 300


def test_look_alike_pages_from_an_index_keep_their_other_links():
    def site(path):
        if path == "/":
            return "".join(link(f"/item?id={n}") for n in range(400))
        return prose(path) if path.startswith("/story") else "An item" + link(f"/story?id={number(path)}")

    assert crawl(site, "/") == 801


def test_a_calendar_behind_a_long_archive_of_the_same_shape_ends_too():
    def site(path):
        return (prose(path) if number(path) < 300 else "") + years(path)

    assert 350 < crawl(site, "/cal?year=1") < 420


def test_links_to_other_hosts_are_never_trapped():
    same = RepeatDetector(2)
    for year in range(300):
        url = f"http://h/cal?year={year}"
        trapped = same.trapped(url, READER.read(url, 200, {}, (years(url) + link("http://g/")).encode()))
    assert trapped == ["http://h/cal?year=300"]


def test_a_limit_of_zero_is_off():
    assert crawl(years, "/cal?year=1", limit=0, budget=300) == 300
