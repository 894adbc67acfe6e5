from contextlib import closing
from math import inf

import pytest
from msgspec.structs import replace

from egor_scrapy.cluster.agents.job_side import PlannerJob
from egor_scrapy.cluster.agents.messages import Letter
from egor_scrapy.job.state import read_job
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.ownership import Share, owner_of
from tests.planner.rig import running


def test_a_page_that_came_after_the_move_is_on_disk_before_its_new_owner_is_told(tmp_path):
    """Or a kill would lose it for good, as the new owner never fetches a page that is held elsewhere."""
    alone, both = ("a",), ("a", "b")
    url = next(url for n in range(99) if owner_of(both, url := f"http://site{n}.test/") == "b")
    share = Share("a", "1", alone, rivals=alone, told=alone)
    with running(tmp_path / "job", lambda _: ("text", {}), [url]):
        pass
    with closing(JobWriter(tmp_path / "job")) as writer:
        writer.amend(share=share)
    with running(tmp_path / "job", lambda _: ("text", {})) as rig:
        job = PlannerJob(rig.planner, {})
        job.set_lease(inf, 0.0)
        job.allow(inf)
        [task] = rig.planner.next_batch(100.0)
        job.move(share.in_view("2", both, previous="1"))
        rig.answer(task)
        assert not job.has_handed_over()
        assert [visit.url for visit in job.parcel_for("b").visits if visit.kind is Kind.HELD] == [url]
        assert read_job(tmp_path / "job").known.get(url).state == State.FETCHED


@pytest.mark.parametrize("cap", ["host_max_pages", "domain_max_pages"])
@pytest.mark.parametrize("then, left", [("go on", 2), ("restart", 2), ("lose the holder", 5)])
def test_a_cap_counts_the_pages_that_came_with_a_site_until_their_holder_is_lost(tmp_path, cap, then, left):
    alone, both = ("a",), ("a", "b")
    home = next(url for n in range(99) if owner_of(both, url := f"http://site{n}.test/") == "a")
    urls, options = [f"{home}{n}" for n in range(9)], Options(**{cap: 5})
    with closing(JobWriter(tmp_path)) as writer:
        writer.amend(share=Share("a", "1", both, told=both))

    def leased(rig):
        job = PlannerJob(rig.planner, {})
        job.set_lease(inf, 0.0)
        job.allow(inf)
        return job

    with running(tmp_path, lambda _: ("text", {}), urls, options=options) as rig:
        job = leased(rig)
        held = [Visit(url, 0.0, kind=Kind.HELD, requested=False, status=200) for url in urls[:3]]
        job.receive([Letter("b", "1", "1", held)])
        job.save(replace(job.share, rivals=both))
        if then == "lose the holder":
            job.move(job.share.in_view("2", alone, previous="1"))
        asked = [] if then == "restart" else rig.finish()
    with running(tmp_path, lambda _: ("text", {}), options=options) as rig:
        leased(rig)
        assert len(asked + rig.finish()) == left
