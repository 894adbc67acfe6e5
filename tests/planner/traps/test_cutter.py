import calendar
import itertools
import random
import uuid
from datetime import date, timedelta
from urllib.parse import parse_qsl, urlencode

import pytest

from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.why.explain import explain
from egor_scrapy.job.repair.rebuild import repair
from egor_scrapy.job.repair.salvage import segments
from egor_scrapy.job.state import read_job
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason
from tests.planner import rig
from tests.planner.paperweb import best_first
from tests.planner.traps.sites import HOME, crawl, link, links, number, prose, web_of

COLOURS = [
    "red",
    "blue",
    "green",
    "black",
    "white",
    "grey",
    "pink",
    "brown",
    "orange",
    "purple",
    "beige",
    "silver",
]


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


def weeks_in_polish(path):
    monday = date.fromordinal(number(path))
    names = ["pon", "wto", "sro", "czw", "pia", "sob", "nie"]
    days = "".join(f"<li>{name} {(monday + timedelta(n)).day}" for n, name in enumerate(names))
    near = links(f"/week?of={number(path) + step}" for step in (-7, 7))
    return f"{prose(monday.month, 1)} {monday.year}{days}{near}"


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
        (weeks_in_polish, "/week?of=739000", 400),
        (echo, "/a/b", 150),
        (tokens, "/t?k=1", 70),
    ],
)
def test_an_endless_family_ends(tmp_path, site, start, most):
    assert 50 < len(crawl(tmp_path, site, start)) < most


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
def test_a_long_series_with_real_content_is_no_trap(tmp_path, content):
    def site(path):
        return content(number(path)) + link(f"/list?page={min(number(path) + 1, 300)}")

    assert len(crawl(tmp_path, site, "/list?page=1")) == 300


def test_look_alike_pages_from_an_index_keep_their_other_links(tmp_path):
    def site(path):
        if path == "/":
            return "".join(link(f"/item?id={n}") for n in range(400))
        return prose(path) if path.startswith("/story") else "An item" + link(f"/story?id={number(path)}")

    assert len(crawl(tmp_path, site, "/")) == 801


def test_a_calendar_behind_a_long_archive_of_the_same_shape_ends_too(tmp_path):
    def site(path):
        return (prose(path) if number(path) < 300 else "") + years(path)

    assert 350 < len(crawl(tmp_path, site, "/cal?year=1")) < 420


def test_a_limit_of_zero_is_off_and_frees_what_was_cut(tmp_path):
    assert len(crawl(tmp_path, years, "/cal?year=1")) < 70
    assert len(crawl(tmp_path, years, None, max_same_pages=0, budget=200)) == 200


def shop(address, chosen_in):
    """24 goods with prices, and 12 filters that add up and show their counts."""

    def site(path):
        if path.startswith("/item/"):
            return prose(path)
        chosen = chosen_in(path)
        goods = [n for n in range(24) if not chosen or COLOURS[n % 12] in chosen]
        rows = "".join(f"<li>{link(f'/item/{n}', prose(n, 4))} Price {n * 3}.99" for n in goods)
        more = "".join(link(address([*chosen, c]), f"{c} (2)") for c in COLOURS if c not in chosen)
        return f"<h1>{len(goods)} goods in {', '.join(chosen)}</h1>{rows}{more}"

    return site


def query(path):
    return parse_qsl(path.partition("?")[2])


SHOPS = {
    "one name": shop(
        lambda cs: "/shop?" + urlencode([("f", c) for c in cs]), lambda p: [v for _, v in query(p)]
    ),
    "a name each": shop(
        lambda cs: "/shop?" + urlencode([(c, "on") for c in cs]), lambda p: [n for n, _ in query(p)]
    ),
    "ids": shop(
        lambda cs: "/shop?f=" + "_".join(str(COLOURS.index(c)) for c in cs),
        lambda p: [COLOURS[int(n)] for _, value in query(p) for n in value.split("_")],
    ),
    "in the path": shop(lambda cs: "/shop/" + "/".join(cs), lambda p: p.split("/")[2:]),
}


@pytest.mark.parametrize("name", SHOPS)
def test_filters_that_add_up_end_with_all_the_goods(tmp_path, name):
    asked = crawl(tmp_path, SHOPS[name], "/shop")
    assert sum(path.startswith("/item/") for path in asked) == 24
    assert len(asked) < 600


def forum(address, topics=30):
    rng = random.Random(1)

    def site(path):
        session, topic = f"{rng.getrandbits(128):032x}", path.partition("topic")[2][1:].partition("&")[0]
        near = range(30) if not topic else (n % topics for n in range(int(topic), int(topic) + 30))
        return f"<p>{prose(topic)}<p>Read {rng.randrange(9999)} times" + links(
            address(n, session) for n in near
        )

    return site


def in_query(n, session):
    return f"/view?topic={n}&k={session}"


@pytest.mark.parametrize("address", [in_query, lambda n, session: f"/s/{session}/topic/{n}"])
@pytest.mark.parametrize("topics", [30, 80])
def test_a_new_session_id_in_each_reply_is_learnt(tmp_path, address, topics):
    asked = crawl(tmp_path, forum(address, topics))
    assert len({path.partition("topic")[2].partition("&")[0] for path in asked[1:]}) == topics
    assert len(asked) < 2 * topics + 250


def test_a_session_id_is_learnt_where_a_second_glance_at_a_copy_finds_more_text(tmp_path):
    small = forum(in_query)

    def site(path):
        topic = path.partition("&")[0]
        return "".join(f"<p>{prose(f'{topic} {n}')}</p>" for n in range(50)) + small(path)

    assert len(crawl(tmp_path, site, budget=400)) < 300


@pytest.mark.parametrize(
    "html",
    [
        links(f"{name}/" for name in COLOURS[:8]),
        '<link rel="stylesheet" href="a/s.css"><script src="b/a.js"></script><img src="pic/logo.png">',
    ],
)
def test_a_soft_404_with_relative_addresses_ends(tmp_path, html):
    assert len(crawl(tmp_path, lambda path: f"Sorry, there is no page at {path}" + html, types="all")) < 400


def test_pagination_past_the_end_and_sort_orders_end(tmp_path):
    def site(path):
        if path.startswith("/item/"):
            return prose(path)
        given = dict(query(path))
        page, order = int(given.get("page", 0)), given.get("sort", "a")
        items = random.Random(order).sample(range(200), 200)[page * 10 : page * 10 + 10]
        pager = "".join(link(f"/list?sort={order}&page={n}", n) for n in range(max(page - 2, 0), page + 4))
        rows = "".join(link(f"/item/{n}", prose(n, 5)) for n in items)
        return f"Items {page * 10}-{page * 10 + 9} of 200{rows}{pager}" + links(
            f"/list?sort={o}" for o in "abcdef"
        )

    asked = crawl(tmp_path, site, "/list")
    assert sum(path.startswith("/item/") for path in asked) == 200
    assert len(asked) < 550


def test_many_small_barren_families_of_one_script_are_thinned_and_a_real_one_is_not(tmp_path):
    def site(path):
        if path == "/":
            views = (f"/w?title={n}&{colour}=1&days=7" for colour in COLOURS for n in range(120))
            return links([*views, *(f"/w?title={n}&with=1&oldid=7" for n in range(60))])
        return prose(path) if "oldid" in path else "No changes"

    asked = crawl(tmp_path, site)
    assert sum("oldid" in path for path in asked) == 60
    assert len(asked) < 800


def test_look_alike_subdomains_end(tmp_path):
    def site(url):
        n = int(url[8:].partition(".")[0]) if url != "/" else 1
        return f"u{n} is for sale" + links(f"http://u{2 * n + k}.h.example/" for k in (0, 1))

    assert 50 < len(crawl(tmp_path, site)) < 250


def listings(address, releases=60):
    """Releases, each with two folders of two folders of one file."""

    def site(path):
        parts = [part for part in path.removeprefix(address).split("/") if part]
        if len(parts) == 4:
            return path.encode()
        names = [[f"1.{n}/" for n in range(releases)], ["linux/", "mac/"], ["arm/", "x86/"], ["notes.pdf"]][
            len(parts)
        ]
        return f"<h1>Index of {path}</h1>" + "".join(
            link(path + name, name) + "2021-03-04 10:15" for name in names
        )

    return site


@pytest.mark.parametrize("order", ["breadth", "backlinks"])
@pytest.mark.parametrize("address", ["/pub/", "/browse?repo=main&dir=/"])
def test_look_alike_listings_lose_no_file(tmp_path, address, order):
    selection = None if order == "breadth" else best_first(order)
    assert len(crawl(tmp_path, listings(address), address, selection=selection)) == 1 + 60 + 120 + 240 + 240


@pytest.mark.parametrize("tag", ['<a href="/scan/{}.pdf">Scan</a>', '<img src="/scan/{}.jpg">'])
def test_a_scanned_book_loses_no_leaf(tmp_path, tag):
    def site(path):
        if path.startswith("/scan/"):
            return path.encode()
        return (
            f"Leaf {number(path)}" + tag.format(number(path)) + link(f"/leaf?n={min(number(path) + 1, 300)}")
        )

    assert "/leaf?n=300" in crawl(tmp_path, site, "/leaf?n=1")


@pytest.mark.parametrize(
    "tag",
    [
        '<img src="/scan/Leaf no {}.jpg">',
        '<img srcset="/scan/{}.jpg 2x">',
        '<img src="/blank.gif" data-original="/scan/{}.jpg">',
        '<img src="/resize?url=%2Fscan%2F{}.jpg&amp;w=640">',
        '<svg><image href="/scan/{}.png"/></svg>',
    ],
)
def test_a_picture_counts_however_it_is_named_and_though_it_is_not_fetched(tmp_path, tag):
    def site(path):
        return tag.format(number(path)) + link(f"/leaf?n={min(number(path) + 1, 100)}")

    assert len(crawl(tmp_path, site, "/leaf?n=1", types="html")) == 100


@pytest.mark.parametrize(("count", "days"), [(1, 200), (2, 400), (3, 900)])
def test_daily_readings_are_no_calendar(tmp_path, count, days):
    def site(path):
        rng, day = random.Random(path), date.fromisoformat(path[-10:])
        readings = "".join(f"<p>{name} gauge {rng.randrange(32, 60)} cm" for name in COLOURS[:count])
        following = min(day + timedelta(1), date(2020, 1, 1) + timedelta(days - 1))
        return f"<h1>{day:%d %B %Y}</h1>{readings}" + link(f"/day/{following}")

    assert len(crawl(tmp_path, site, "/day/2020-01-01")) == days


def test_a_calendar_with_a_hit_counter_still_ends(tmp_path):
    hits = itertools.count(70_000)
    assert (
        len(crawl(tmp_path, lambda path: f"{years(path)} You are visitor {next(hits)}", "/cal?year=1")) < 600
    )


def test_the_untranslated_copies_of_a_manual_are_all_fetched(tmp_path):
    def site(path):
        if path == "/":
            return links(f"/manual/{language}/0.html" for language in ("da", "de", "en", "es", "fr", "ja"))
        n = int(path.rpartition("/")[2][:-5])
        return prose(n) + links(f"{k}.html" for k in range(4 * n + 1, min(4 * n + 5, 120)))

    assert len(crawl(tmp_path, site)) == 1 + 6 * 120


def test_a_family_comes_back_when_a_sample_is_fruitful(tmp_path):
    def site(path):
        if path == "/":
            return links(f"/user?id={n}" for n in range(1000, 1900))
        return prose(path) if number(path) >= 1600 else "This account is closed"

    assert {f"/user?id={n}" for n in range(1600, 1900)} <= set(crawl(tmp_path, site))


def test_a_parameter_that_proves_to_matter_is_no_longer_dropped(tmp_path):
    def site(path):
        if path == "/":
            return links(f"/item?id={n}&tab={tab}" for n in range(100, 400) for tab in ("a", "b", "c", "d"))
        n = int(query(path)[0][1])
        return prose(path if n >= 200 else n)

    wanted = {f"/item?id={n}&tab={tab}" for n in range(200, 400) for tab in "abcd"}
    assert wanted <= set(crawl(tmp_path, site))


def test_the_count_outlasts_a_run_without_a_pass_over_the_journal(tmp_path, monkeypatch):
    asked = crawl(tmp_path, years, "/cal?year=1", budget=20)
    starts, visits = [], Journal.visits
    monkeypatch.setattr(Journal, "visits", lambda self, start=1: starts.append(start) or visits(self, start))
    for _ in range(5):
        asked += crawl(tmp_path, years, None, budget=20)
    assert 50 < len(asked) < 90
    assert min(starts) > 20


@pytest.mark.parametrize("lost", [False, True])
def test_a_kill_loses_neither_the_count_nor_a_page(tmp_path, lost):
    def site(path):
        if path == "/":
            return links(["/pub/", "/cal?year=1"])
        return years(path) if path.startswith("/cal") else listings("/pub/")(path)

    asked = []
    for seeds in ([HOME + "/"], [], []):
        with pytest.raises(InterruptedError), rig.running(tmp_path, web_of(site), seeds) as run:
            for _ in itertools.takewhile(lambda _: run.step(), range(130)):
                pass
            run.planner.job.commit()
            asked += run.asked
            raise InterruptedError
        for file in tmp_path.glob("policies.sqlite*") if lost else ():
            file.unlink()
    asked += crawl(tmp_path, site, None)
    assert sum(url.endswith(".pdf") for url in asked) == 240
    assert sum("/cal" in url for url in asked) < 80


@pytest.mark.parametrize(
    ("site", "start", "reason", "evidence"),
    [
        (years, "/cal?year=1", Reason.TRAP_SAME_PAGES, "pages like h.example/cal?year, "),
        (forum(in_query), "/", Reason.TRAP_PARAMETER, "At h.example/view, k has made no difference "),
    ],
)
def test_why_gives_the_evidence_and_the_closing_lines_a_count(tmp_path, site, start, reason, evidence):
    with rig.running(tmp_path, web_of(site), [HOME + start]) as run:
        run.finish()
        (line,) = run.planner.policies.summaries()
    known = read_job(tmp_path).known
    cut = {url for part in known.refusals({Reason.TRAP_SAME_PAGES, Reason.TRAP_PARAMETER}) for url in part}
    assert line.startswith(f"Traps: {len(cut):,} URL")
    assert (
        evidence
        in explain(Snapshot(tmp_path), min(url for url in cut if known.get(url).reason == reason)).rule
    )


def test_what_a_sitemap_lists_is_never_cut(tmp_path):
    listed, pages = tuple(f"{HOME}/cal?year={n}" for n in range(100, 200)), web_of(lambda path: "No events")

    def web(url):
        if url.endswith(".xml"):
            return "", {"links": listed}
        return "", pages(url)[1] | {"sitemaps": (HOME + "/map.xml",)}

    assert set(listed) <= set(
        rig.run(tmp_path, web, [HOME + "/"], options=Options(sitemaps=True, max_same_pages=2))
    )


def test_a_spiders_own_requests_are_never_cut(tmp_path):
    assert len(crawl(tmp_path, years, "/cal?year=1", link_source="requests", budget=200)) == 200


def test_the_cap_on_a_domain_counts_all_its_hosts_over_all_runs(tmp_path):
    def web(url):
        return "", {"links": tuple(f"http://{name}.{site}.example/" for name in COLOURS for site in "ab")}

    def run(cap, seeds=()):
        return rig.run(tmp_path, web, seeds, options=Options(scope="web", domain_max_pages=cap))

    assert len(run(5, ["http://red.a.example/"])) == 10
    assert read_job(tmp_path).known.get("http://white.b.example/").reason == Reason.DOMAIN_CAP
    assert (len(run(5)), len(run(7))) == (0, 4)


def test_a_repair_that_moves_serials_keeps_each_pages_parent(tmp_path):
    with rig.running(tmp_path, web_of(years), [HOME + "/cal?year=1"]) as run:
        for _ in range(40):
            run.step()
            run.planner.job.commit()
    (stream,) = tmp_path.glob("streams/*")
    for path in (segments(tmp_path)[0], stream):
        data = path.read_bytes()
        third = len(data) // 3
        path.write_bytes(data[:third] + bytes(third // 2) + data[third + third // 2 :])
    assert repair(tmp_path).visits_lost
    journal = read_job(tmp_path).job.journal
    pairs = [(journal.get(v.parent).url, v.url) for _, v in journal.visits() if v.parent and "=" in v.url]
    assert len(pairs) > 10
    assert {number(url) - number(parent) for parent, url in pairs} == {1}
