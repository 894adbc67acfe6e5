import random

import pytest

from benchmarks.copies import edited, prose
from egor_scrapy.analysis.document import Document
from egor_scrapy.analysis.duplicates import near
from egor_scrapy.analysis.duplicates.groups import find_duplicates

TEMPLATE = prose("template", 600)


def groups_of(pages, threshold=0.75):
    """Pages are given by "host/path"."""
    documents = [
        Document(f"http://{name}", html.encode(), content_type="text/html; charset=utf-8")
        for name, html in pages.items()
    ]
    found = find_duplicates(documents, threshold, pytest.fail)
    return [(group.kind, sorted(url.removeprefix("http://") for url in group.urls)) for group in found]


def site(host, count, *, words=40, before=""):
    return {f"{host}/{n}": f"<div>{before} {TEMPLATE} {prose(n, words)}</div>" for n in range(count)}


def test_exact_and_near_copies_are_told_apart():
    first, second = prose(1, 300), prose(2, 300)
    pages = {"a/1": first, "b/1": first, "a/2": second, "a/2?print": edited(second, 0, 0.02), "b/2": second}
    assert groups_of(pages | {"a/3": prose(3, 300)}) == [
        ("near", ["a/2", "a/2?print", "b/2"]),
        ("exact", ["a/1", "b/1"]),
    ]


def test_the_threshold_says_how_near():
    pages = {"a/": prose(1, 400), "b/": edited(prose(1, 400), 0, 0.07)}
    assert groups_of(pages) == []
    assert groups_of(pages, 0.5) == [("near", ["a/", "b/"])]


@pytest.mark.parametrize("count", [3, 5, 12, 100])
@pytest.mark.parametrize("words", [10, 60])
def test_pages_that_share_only_a_template_are_no_duplicates(count, words):
    assert groups_of(site("a", count, words=words)) == []


def test_nor_are_hosts_that_share_only_a_theme():
    assert groups_of({f"host{n}/": f"{TEMPLATE} {prose(n, 40)}" for n in range(12)}) == []


def test_nor_are_pages_that_have_only_a_name_or_a_timetable_of_their_own():
    names = [
        f"{colour} {thing}" for colour in ("red", "green", "blue") for thing in ("cup", "hat", "pen", "mug")
    ]
    shop = {f"shop/{name}": f"<title>{name}</title><h1>{name}</h1>{TEMPLATE}" for name in names}
    times = {f"bus/{n}": TEMPLATE + " ".join(f" {hour}:{n + 10}" for hour in range(20)) for n in range(12)}
    assert groups_of(shop) == groups_of(times) == []


def test_a_banner_a_date_or_another_template_hides_no_copy():
    pages = site("a", 12, words=25) | site("b", 12, words=25, before=prose("banner", 50))
    for n in range(12):
        pages[f"c/{n}"] = f"{prose(n, 25)}<p>Fetched on Monday, {n + 1} May 2026 at {n}:30 by our good mirror"
    assert sorted(groups_of(pages)) == sorted(("near", [f"{host}/{n}" for host in "abc"]) for n in range(12))


def test_many_copies_on_one_host_are_no_template():
    pages = {
        f"a/{copy}/{n}": f"{TEMPLATE} {prose(n, 100)} copy {copy}" for copy in range(12) for n in range(10)
    }
    assert sorted(groups_of(pages)) == [("near", sorted(f"a/{c}/{n}" for c in range(12))) for n in range(10)]


def test_a_huge_group_takes_a_few_comparisons_for_each_page(monkeypatch):
    compared, real = [], near.resemblance
    monkeypatch.setattr(near, "resemblance", lambda *sets: compared.append(1) or real(*sets))
    text = prose(0, 200)
    pages = {f"a/{n}": f"{text} visitor {n}" for n in range(600)}
    assert groups_of(pages) == [("near", sorted(pages))]
    assert len(compared) < 3 * len(pages)


def test_a_chain_of_small_changes_does_not_join_its_ends():
    words = prose(0, 600).split()
    groups = groups_of({f"host{n:02}/": " ".join(words[20 * n : 20 * n + 200]) for n in range(20)})
    assert groups
    assert not any({"host00/", "host19/"} <= set(urls) for _, urls in groups)


def test_text_with_no_spaces_has_near_copies():
    text = "".join(map(chr, random.Random(0).choices(range(0x4E00, 0x5E00), k=300)))
    assert groups_of({"a/": text, "b/": text[:150] + "的" + text[150:]}) == [("near", ["a/", "b/"])]


def test_what_has_no_text_can_only_be_an_exact_copy():
    pages = {"a/1": "<img src=1>", "a/2": "<img src=2>", "b/1": "<img src=1>"}
    assert groups_of(pages) == [("exact", ["a/1", "b/1"])]
    assert groups_of({}) == []


def test_a_damaged_document_is_named_and_still_compared_by_its_bytes():
    said = []
    documents = [
        Document(f"http://{host}/", b"%PDF-1.4 torn", content_type="application/pdf") for host in "ab"
    ]
    assert [group.kind for group in find_duplicates(documents, 0.75, said.append)] == ["exact"]
    assert "http://a/" in said[0]


def test_the_page_to_keep_is_the_shallowest_then_secure_then_shortest():
    depths = {"https://a/": 2, "http://b/": 1, "https://c/long": 1, "https://d/x": 1}
    documents = [Document(url, b"same", depth=depth) for url, depth in depths.items()]
    (group,) = find_duplicates(documents, 0.75, pytest.fail)
    assert group.urls == ["https://d/x", "https://c/long", "http://b/", "https://a/"]


def test_the_same_words_are_copies_though_only_one_host_takes_some_for_its_template():
    shared, own = prose("shared", 100), prose("own", 20)
    pages = {f"a/{n}": f"{shared} {prose(n, 20)}" for n in range(3)}
    pages |= {"a/own": f"<p>{shared} {own}", "b/own": f"<div>{shared} {own}"}
    assert groups_of(pages) == [("near", ["a/own", "b/own"])]


def test_what_only_one_host_repeats_is_no_difference():
    pages = {f"a/{n}": f"{prose(n, 140)} {prose('notice', 60)}" for n in range(5)}
    assert groups_of(pages | {"b/0": "Mirrored: " + pages["a/0"]}) == [("near", ["a/0", "b/0"])]
