from egor_scrapy.cluster.dispatch import Dispatcher
from egor_scrapy.cluster.redis.census import Census
from egor_scrapy.cluster.redis.roster import Roster
from egor_scrapy.cluster.redis.session import Session
from egor_scrapy.cluster.wire import Results
from egor_scrapy.planner.messages import Report, Task
from egor_scrapy.store.fetchers import Fetchers
from egor_scrapy.store.manifest import Leases
from egor_scrapy.store.visit import Visit

URL = "http://example.org/"


def fetched(**fields):
    return Results([Report(Visit(URL, 0.0, **fields), b"12345")])


def tell(roster, session, now):
    return [task for _, down in roster.outgoing(now) for task in session.hear(down, now)]


def at_work():
    dispatcher = Dispatcher(1.0)
    roster = Roster(dispatcher, "epoch", 10.0, Leases(), 0.0)
    session = Session("epoch", "a", 1, lease=10.0, now=0.0)
    roster.receive(session.say(Results(), 0.0), 0.0)
    assert roster.outgoing(0.0) == [], "a lease was granted that the next run would not know of"
    assert roster.marks().leases == Leases(10.0, ["a/1"])
    roster.saved(roster.marks())
    dispatcher.add([Task(URL, 0)])
    roster.give("a", dispatcher.hand_out(0.0)["a"])
    assert [task.url for task in tell(roster, session, 0.0)] == [URL]
    return roster, session


def test_a_slow_planner_renews_the_lease_and_lets_the_backlog_hold_the_fetcher_back():
    roster, session = at_work()
    assert roster.receive(session.say(fetched(), 5.0), 5.0).reports
    tell(roster, session, 5.0)
    assert session.holds(12.0) and session.backlog == 5
    roster.saved(roster.marks())
    roster.receive(session.say(Results(), 12.0), 12.0)
    tell(roster, session, 12.0)
    assert session.backlog == 0


def test_a_grant_that_comes_after_the_lease_has_lapsed_does_not_revive_it():
    roster, session = at_work()
    roster.receive(session.say(Results(), 7.0), 7.0)
    tell(roster, session, 8.0)
    assert not session.holds(8.0)


def test_a_late_page_is_not_taken_and_counts_as_overlap():
    (roster, session), census = at_work(), Census(Fetchers(requests=4, pages=4))
    assert (roster.expire(9.9), roster.expire(10.0)) == ([], ["a"])
    late = session.say(fetched(), 11.0)
    for _ in range(2):
        census.count(late, reports := roster.receive(late, 11.0).reports)
        assert reports == []
    assert census.take({}, 11.0).overlap == 0.25
