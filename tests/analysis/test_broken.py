from egor_scrapy.analysis import broken
from egor_scrapy.analysis.broken import broken_links
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.rules.outcomes import Reason, State
from tests.planner import paperweb

A = "http://10.0.0.1/"
DEAD = "http://10.0.0.2/"
LINKS = {
    A: [A + "a", A + "b", A + "gone", A + "old", DEAD],
    A + "a": [A + "gone", A + "older", A + "slow", A + "loop"],
    A + "b": [A + "gone", A + "old", A + "moved"],
}
REDIRECTS = {A + "older": A + "old", A + "old": A + "gone", A + "moved": A + "a", A + "loop": A + "loop"}


def crawl(job, links, seeds, **limits):
    def answer(visit, _):
        if visit.url in REDIRECTS:
            visit.status, visit.redirect = 301, REDIRECTS[visit.url]
        elif visit.url.endswith("gone"):
            visit.status = 404
        elif visit.url.endswith("slow"):
            visit.state, visit.reason, visit.status = State.FAILED, Reason.TIMEOUT, 0
        elif visit.url == DEAD:
            visit.state, visit.reason, visit.status = State.PENDING, Reason.ROBOTS_UNREACHABLE, 0
            visit.cause, visit.detail = Reason.DNS, "no such name"

    every = {url: [] for url in [*seeds, *(link for each in links.values() for link in each)]} | links
    paperweb.crawl(job, every, seeds, "breadth", answer=answer, **limits)
    return Snapshot(job)


def test_each_broken_url_comes_with_the_pages_that_lead_to_it_even_if_all_hashes_collide(
    tmp_path, monkeypatch
):
    job = crawl(tmp_path, LINKS, [A, A + "seed-gone"])
    found = list(broken_links(job))
    assert [(each.url, each.status, each.cause, each.sources) for each in found] == [
        (A + "gone", 404, "http-status", [(A, A + "gone"), (A + "a", A + "gone"), (A + "b", A + "gone")]),
        (A + "seed-gone", 404, "http-status", []),
        (A + "slow", None, "timeout", [(A + "a", A + "slow")]),
        (DEAD, None, "dns", [(A, DEAD)]),
    ]
    monkeypatch.setattr(broken, "_MASK", 0)
    assert list(broken_links(job)) == found
    first = next(broken_links(job, most_sources=1))
    assert (first.linked_from, len(first.sources)) == (3, 1)


def test_a_link_counts_through_a_chain_of_redirects(tmp_path):
    job = crawl(tmp_path, {A: [A + "older"], A + "old": [], A + "gone": []}, [A])
    assert [(each.url, each.sources) for each in broken_links(job)] == [(A + "gone", [(A, A + "older")])]
