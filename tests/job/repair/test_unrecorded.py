"""Pages that count as fetched and have no record, as a crawl with the stream pipeline off once wrote."""

from dataclasses import dataclass, field

import pytest

from egor_scrapy.job.repair.rebuild import repair
from egor_scrapy.job.repair.unrecorded import UnrecordedPages
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.outcomes import Reason, State
from tests.planner.simulation import Graph, add, crawl, fetched, problems

HOME, A, B = (f"http://192.0.2.1/{name}" for name in ("", "a", "b"))
LINKS = {HOME: (A,), A: (B,), B: ()}


@dataclass
class Unrecording(Graph):
    unrecorded: set = field(default_factory=set)

    def answer(self, task, tries):
        report = super().answer(task, tries)
        if task.url in self.unrecorded:
            report.records, report.visit.digest = b"", ""
        return report


@pytest.mark.parametrize("lost", [{A}, {HOME, A, B}], ids=["one", "all"])
def test_verify_finds_them_and_after_a_repair_only_they_are_fetched_again(tmp_path, lost):
    add(tmp_path, [HOME])
    crawl(tmp_path, Unrecording(LINKS, unrecorded=lost))
    (problem,) = problems(tmp_path)
    assert f"{len(lost)}, first {min(lost)}. Repair the job" in problem
    assert repair(tmp_path).pages_to_refetch == len(lost)
    assert problems(tmp_path) == []
    assert fetched(tmp_path) == LINKS.keys() - lost
    assert crawl(tmp_path, Graph(LINKS)).requests == dict.fromkeys(lost, 1)
    assert problems(tmp_path) == []
    assert fetched(tmp_path) == LINKS.keys()


BARE = Visit(A, 1.0, status=200)


@pytest.mark.parametrize(
    ("visits", "count"),
    [
        ([BARE, BARE], 1),
        ([Visit(A, 1.0, status=301)], 1),
        ([Visit(A, 0.0, status=200, length=9), BARE], 1),
        ([BARE, Visit(A, 2.0, State.PENDING, Reason.ROBOTS_UNREACHABLE)], 1),
        ([BARE, Visit(A, 2.0, status=200, length=9)], 0),
        ([Visit(A, 1.0, State.REFUSED, Reason.DROPPED, status=200)], 0),
        ([Visit(A, 1.0, State.FAILED, Reason.INTERNAL_ERROR, status=200)], 0),
        ([Visit(A, 1.0, kind=kind, status=200) for kind in (Kind.ROBOTS, Kind.ASIDE, Kind.START)], 0),
    ],
)
def test_only_a_page_whose_latest_answer_was_fetched_needs_a_record(visits, count):
    pages = UnrecordedPages()
    for visit in visits:
        pages.add(visit)
    pages.close()
    assert pages.count == count
