"""Front coding, list files, merges and the known list, each against a plain model."""

import random
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from egor_scrapy.job.store import frontcoding, listfile
from egor_scrapy.job.store.block_cache import BlockCache
from egor_scrapy.job.store.entry import Entry, Tally, is_due, to_entries, to_rows
from egor_scrapy.job.store.known import KnownList
from egor_scrapy.job.store.listfile import ListFile, ListWriter
from egor_scrapy.job.store.merge import merge_files, worth_merging
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.urls import origin_of
from tests.planner.simulation import shrink

# Origins that are prefixes of each other, or sort between each other's URLs but for the slash.
ORIGINS = ["http://a/", "http://a.b/", "http://a:8/", "http://a0/", "http://a-/", "https://a/"]
# As st.text(), which takes seconds to find out that UTF-8 has no surrogates.
ANY_TEXT = st.text(st.characters(exclude_categories=["Cs"]))


@pytest.fixture(autouse=True)
def small(monkeypatch):
    shrink(monkeypatch)


def written(path, model):
    with ListWriter(path) as writer:
        writer.add(sorted(model), to_rows(model[url] for url in sorted(model)))
    return ListFile(path)


def pairs(blocks):
    return [pair for urls, rows in blocks for pair in zip(urls, to_entries(rows), strict=True)]


def random_entries(rng, most):
    return {
        f"{rng.choice(ORIGINS)}{rng.randrange(30)}": Entry(
            rng.randrange(4), depth=rng.randrange(4), visit=rng.randrange(2**40)
        )
        for _ in range(rng.randrange(most))
    }


def test_the_example_is_coded_byte_for_byte():
    coded = b"\0\4aaaa" + b"\2\2ba" + b"\1\3bba" + b"\1\2ce" + b"\3\1r"
    assert frontcoding.encode(["aaaa", "aaba", "abba", "ace", "acer"]) == coded


def test_counts_are_varints_of_bytes():
    coded = b"\0\xc8\1" + "é".encode() * 100 + b"\xc7\1\1\xaa"
    assert frontcoding.encode(["é" * 100, "é" * 99 + "ê"]) == coded


@given(st.lists(ANY_TEXT | st.text("a\0é", max_size=200).map(lambda tail: "x" * 120 + tail)))
def test_any_strings_come_back_and_share_all_that_they_can(strings):
    strings.sort()
    assert strings == sorted(strings, key=str.encode)
    assert frontcoding.decode(frontcoding.encode(strings)) == strings
    if strings and 0 < len(last := strings[-1].encode()) < 128:
        assert frontcoding.encode([*strings, strings[-1] + "z"]).endswith(bytes([len(last), 1]) + b"z")


def test_a_cut_coding_is_refused_or_gives_the_first_strings():
    strings = ["a" * 200, "a" * 200 + "é", "b"]
    coded, outcomes = frontcoding.encode(strings), []
    for size in range(len(coded)):
        try:
            outcomes.append(frontcoding.decode(coded[:size]))
        except ValueError:
            continue
    assert outcomes == [[], strings[:1], strings[:2]]


@pytest.mark.parametrize("number", range(25))
def test_in_a_merge_the_last_file_wins(tmp_path, number):
    rng = random.Random(number)
    models = [random_entries(rng, rng.choice([3, 150])) for _ in range(rng.randint(1, 5))]
    merged = merge_files([written(tmp_path / str(n), m) for n, m in enumerate(models)], tmp_path / "out")
    model = {url: entry for each in models for url, entry in each.items()}
    assert pairs(merged) == sorted(model.items())
    wanted = sorted(random_entries(rng, 200))
    assert merged.find(wanted) == {url: model[url] for url in wanted if url in model}


def test_a_merge_decodes_only_the_blocks_that_it_touches(tmp_path, monkeypatch):
    old = written(tmp_path / "old", {f"http://a/{n:03}": Entry() for n in range(160)})
    new = written(tmp_path / "new", {"http://a/083": Entry(State.FETCHED)})
    decoded, decode = [], frontcoding.decode
    monkeypatch.setattr(frontcoding, "decode", lambda data: decoded.append(data) or decode(data))
    assert merge_files([old, new], tmp_path / "out").count == 160
    assert len(decoded) == 2


def test_merges_keep_files_few_and_rewrite_each_url_seldom():
    counts, rewritten = [], 0
    for _ in range(1024):
        counts.append(1)
        if taken := worth_merging(counts):
            counts[-taken:] = [sum(counts[-taken:])]
            rewritten += counts[-1]
        assert len(counts) <= 11
    assert rewritten < 1024 * 12


def test_a_file_with_fewer_columns_gives_zeros_for_the_rest():
    block = listfile.decode_block(b"\1" + frontcoding.encode(["http://a/"]), 1, [("state", "|u1")])
    assert pairs([block]) == [("http://a/", Entry(State.FETCHED))]


@pytest.mark.parametrize("number", range(25))
def test_the_known_list_is_a_dict_whatever_is_spilled_or_merged(tmp_path, number):
    rng, known, model, drawn = random.Random(number), KnownList(), {}, set()
    paths = (tmp_path / str(n) for n in count())
    for _ in range(50):
        step = rng.choice(["put", "put", "draw", "draw", "spill", "merge", "take in", "forget"])
        if step == "put":
            for url, entry in random_entries(rng, 25).items():
                known.put(url, entry, known.get(url))
                model[url] = entry
                drawn.discard(url)
        elif step == "spill":
            known.spill(next(paths))
        elif step == "merge" and known.files:
            old = known.files[rng.randrange(len(known.files)) :][: rng.randint(1, 3)]
            known.replace_files(old, merge_files(old, next(paths)))
        elif step == "take in":
            offered = random_entries(rng, 25)
            met = [
                url for group in known.take_in(written(next(paths), offered), next(paths)) for url in group
            ]
            assert sorted(met) == sorted(offered.keys() & model.keys())
            model = offered | model
        elif step == "forget":
            known.forget_draws()
            drawn.clear()
        elif step == "draw":
            origin, depth, most = rng.choice(ORIGINS), rng.randrange(4), rng.randint(1, 9)
            due = {u: e for u, e in model.items() if is_due(*e[:2]) and e.depth <= depth and u not in drawn}
            assert set(map(origin_of, due)) <= set(known.due_origins("", depth))
            due = {url: entry for url, entry in due.items() if origin_of(url) == origin}
            got = known.draw(origin, depth, most, lambda url, _: url not in drawn)
            assert got.items() <= due.items()
            assert [e.depth for e in got.values()] == sorted(e.depth for e in due.values())[:most]
            drawn.update(got)
    assert pairs(known.blocks()) == sorted(model.items())
    refused = {url for group in known.refusals(range(256)) for url in group}
    assert refused == {url for url, entry in model.items() if entry.state == State.REFUSED}
    tally = Tally()
    tally.count_rows(to_rows(model.values()))
    assert dict(known.tally) == dict(tally)


@pytest.mark.parametrize("restarts", [True, False], ids=["with restarts", "as version 1 jobs have them"])
@pytest.mark.parametrize("number", range(6))
def test_a_search_finds_what_decoding_finds(tmp_path, monkeypatch, number, restarts):
    rng, starts = random.Random(number), ["h a", "p a"] if number == 5 else ["http://a/", "https://a/"]
    monkeypatch.setattr(listfile, "BLOCK_URLS", rng.choice([17, 32, 100]))
    pieces = ["a", "b", "/", "é", "x" * 130 if number % 2 else "x" * 70]
    urls = sorted({rng.choice(starts) + "".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(900)})
    model = {url: Entry(*(rng.randrange(250) for _ in Entry._fields)) for url in urls[::2]}
    with monkeypatch.context() as patch:
        patch.setattr(frontcoding, "RUN", frontcoding.RUN if restarts else 10**6)
        file = written(tmp_path / "list", model)
    if restarts and number < 5 and not number % 2:
        monkeypatch.delattr(frontcoding, "decode")
    for wanted in [*([url] for url in urls[::7]), sorted(rng.sample(urls, 40)), urls[::3], urls]:
        assert file.find(wanted) == {url: model[url] for url in wanted if url in model}


def test_the_cache_of_blocks_evicts_the_least_recently_used_to_stay_within_its_size():
    cache = BlockCache(10)
    for key in "abc":
        cache.put(key, key.upper(), 4)
        cache.get("a")
    assert [cache.get(key) for key in "abc"] == ["A", None, "C"]
