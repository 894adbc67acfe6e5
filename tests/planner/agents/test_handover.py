from contextlib import closing
from math import inf

from egor_scrapy.cluster.agents.job_side import PlannerJob
from egor_scrapy.job.state import read_job
from egor_scrapy.job.store.folder import JobWriter
from egor_scrapy.job.store.visit import Kind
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
