"""When a run is complete, and the shadow view switches."""

import pytest

from egor_scrapy import Job
from egor_scrapy.errors import EgorError
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.manifest import read_manifest
from egor_scrapy.planner.recrawl.rates import Recrawl
from tests.planner.rig import run, running

URLS = [f"http://10.0.0.1/{name}" for name in "abc"]


def edition(word):
    return lambda url: (word, {})


def texts(job, *, shadow):
    return sorted(document.text for document in Job(job, shadow=shadow).documents())


def test_a_continuous_crawl_switches_the_shadow_after_each_whole_pass(tmp_path, monkeypatch):
    def wait(seconds):
        nonlocal now
        rig.time = now = now + seconds

    now = 1e9
    recrawl = Recrawl("due", 600, continuous=True, clock=lambda: now)
    monkeypatch.setattr("egor_scrapy.job.runs.monotonic", lambda: now)
    with running(job := tmp_path / "job", edition("first"), URLS, recrawl=recrawl) as rig:
        for _ in URLS:
            assert rig.step()
            wait(20)
        with pytest.raises(EgorError, match="no shadow view"):
            Job(job, shadow=True)
        rig.finish()
        for old, new in (("first", "second"), ("second", "third")):
            rig.web = edition(new)
            wait(540)
            for done in (1, 2, 3):  # they fall due 20 seconds apart, with nothing to do between
                assert rig.step()
                rig.planner.job.commit()
                assert texts(job, shadow=False).count(new) == done
                assert texts(job, shadow=True) == [old] * 3
                wait(10)
                assert not rig.step()
                wait(10)
            assert texts(job, shadow=True) == [new] * 3
    assert [each.end - each.first for each in read_manifest(job).runs] == [3, 3, 3]


def test_a_crawl_that_stays_for_seeds_has_a_shadow_whenever_it_waits(tmp_path):
    with running(job := tmp_path / "job", edition("first"), URLS[:1], stay=True) as rig:
        rig.finish()
        inbox.post(job, [(url, False) for url in URLS[1:]])
        rig.step()
        assert list(Job(job, shadow=True)) == URLS[:1]
        rig.finish()
        assert texts(job, shadow=True) == ["first"] * 3


@pytest.mark.parametrize(("cap", "complete"), [(2, False), (3, True)])
def test_a_cap_leaves_the_run_open_only_if_something_is_left(tmp_path, cap, complete):
    run(tmp_path, edition("first"), URLS, max_pages=cap)
    assert bool(read_manifest(tmp_path).shadow) is complete
