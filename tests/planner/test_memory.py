import pytest

from egor_scrapy.errors import BadInput
from egor_scrapy.job.store.manifest import read_manifest
from egor_scrapy.planner import memory
from egor_scrapy.planner.orders.order import OrderOptions
from egor_scrapy.planner.orders.registry import make_order
from egor_scrapy.planner.recrawl.rates import Recrawl
from egor_scrapy.rules.options import Options
from egor_scrapy.run.config.ordering import selection_by
from tests.planner import rig

SEEDS = [f"https://a.example/{number}" for number in range(20)]


def web(url):
    return url, {}


def ranked():
    return {"selection": selection_by(make_order("pagerank", OrderOptions()))}


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (ranked(), "its order ranks 20 URLs.*--order breadth"),
        ({"recrawl": Recrawl("due")}, "follows 20 pages.*--all"),
        ({"recrawl": Recrawl("due", budget=5, by_rank=True)}, "20 pages, and --by-rank ranks 20 URLs"),
        ({"options": Options(max_collection=5)}, "ranks 20 URLs.*EGOR_MAX_COLLECTION=0"),
    ],
)
def test_a_run_that_cannot_fit_is_refused_and_changes_nothing(tmp_path, monkeypatch, run, words):
    monkeypatch.setattr(memory, "machine_memory", lambda: 1000)
    assert len(rig.run(tmp_path, web, SEEDS, options=Options(host_max_pages=99))) == 20
    before = read_manifest(tmp_path)
    with pytest.raises(BadInput, match=f"needs at least .* this machine has 1,000 bytes: .*{words}"):
        rig.run(tmp_path, web, **run)
    assert read_manifest(tmp_path) == before
    assert len(rig.run(tmp_path, web, recrawl=Recrawl("all"))) == 20


def test_seeds_that_are_still_in_the_inbox_count_and_stay_there(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(BadInput, match="ranks 20 URLs"):
        patch.setattr(memory, "machine_memory", lambda: 1000)
        rig.run(tmp_path, web, SEEDS, **ranked())
    assert len(rig.run(tmp_path, web, **ranked())) == 20


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/system.slice/egor.service", "system.slice/egor.service/memory.max"),
        ("0::/system.slice/egor.service", "system.slice/memory.max"),
        ("5:cpu:/\n4:memory:/docker/1f", "memory/memory.limit_in_bytes"),
        ("5:cpu:/\n4:memory:/slurm/job_7", "memory/slurm/job_7/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_a_container_or_a_service_counts_if_it_has_one(tmp_path, monkeypatch, groups, file):
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_GROUPS", own := tmp_path / "own")
    (limit := tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    limit.write_text("4096\n")
    assert memory.machine_memory() > 2**28  # a system with no groups
    own.write_text(groups + "\n")
    assert memory.machine_memory() == 4096
    limit.write_text("max\n")
    assert memory.machine_memory() > 2**28
