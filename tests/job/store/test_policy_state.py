import shutil
from contextlib import closing

import pytest

from egor_scrapy.job.store import policy_state
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.options import Options
from tests.planner import rig

HOSTS = [f"https://{name}.example/" for name in "abc"]


def web(url):
    return url, {"links": tuple(f"{url[:18]}{number}" for number in range(20))}


def count(job, keys, *, save=True, version="1"):
    """Record a Visit for each key, and count it. Returns the table as it was found."""
    with closing(JobWriter(job)) as writer:
        table = writer.policy_state.table("counts", int, version)
        found = table.next_serial, dict(table.items())
        for key in keys:
            writer.record(Visit(key, 1.0), b"")
            table.put(key, (table.get(key) or 0) + 1)
        writer.commit()
        if save:
            writer.policy_state.save([table])
        return found


def test_a_table_larger_than_its_cache_comes_back_as_last_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(policy_state, "_CACHED_ROWS", 2)
    count(tmp_path, "abcab")
    count(tmp_path, "abcdef", save=False)
    assert count(tmp_path, "") == (6, {"a": 2, "b": 2, "c": 1})


def test_a_table_of_another_version_or_journal_or_a_damaged_one_starts_over(tmp_path):
    count(one := tmp_path / "one", "abc")
    for other, keys in (("same length", "abd"), ("shorter", "ab")):
        count(tmp_path / other, keys)
        shutil.copy(one / policy_state.NAME, tmp_path / other)
        assert count(tmp_path / other, "") == (1, {})
    assert count(one, "a", version="2") == (1, {})
    (one / policy_state.NAME).write_bytes(b"not a database" * 100)
    assert count(one, "", version="2") == (1, {})


@pytest.mark.parametrize("ending", ["clean", "killed", "file lost"])
def test_a_cap_that_is_set_later_counts_earlier_runs_and_reads_only_what_was_not_saved(
    tmp_path, monkeypatch, ending
):
    asked = rig.run(tmp_path, web, HOSTS, max_pages=7)
    with monkeypatch.context() as patch:
        if ending == "killed":
            patch.setattr(rig.Planner, "close", lambda planner: planner.job.commit())
        asked += rig.run(tmp_path, web, max_pages=4)
    if ending == "file lost":
        (tmp_path / policy_state.NAME).unlink()
    starts, visits = [], Journal.visits
    monkeypatch.setattr(Journal, "visits", lambda self, start=1: starts.append(start) or visits(self, start))
    asked += rig.run(tmp_path, web, options=Options(host_max_pages=10))
    assert [sum(url.startswith(host) for url in asked) for host in HOSTS] == [10, 10, 10]
    assert min(starts) == {"clean": 12, "killed": 8, "file lost": 1}[ending]
