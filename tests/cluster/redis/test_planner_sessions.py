from egor_scrapy.cluster.host_assignment import Dispatcher
from egor_scrapy.cluster.redis.fetcher_session import FetcherSession
from egor_scrapy.cluster.redis.fetcher_stats import FetcherCounter
from egor_scrapy.cluster.redis.planner_sessions import PlannerSessions
from egor_scrapy.job.protocol.messages import Report, Task
from egor_scrapy.job.protocol.wire import Results
from egor_scrapy.job.store.cluster_stats import Fetchers
from egor_scrapy.job.store.manifest import Leases
from egor_scrapy.job.store.visit import Visit

URL = "http://example.org/"


def fetched(**fields):
    return Results([Report(Visit(URL, 0.0, **fields), b"12345")])


def tell(sessions, session, now):
    return [task for _, message in sessions.outgoing(now) for task in session.receive(message, now)]


def at_work():
    dispatcher = Dispatcher(lambda _: 1.0)
    sessions = PlannerSessions(dispatcher, "epoch", 10.0, Leases(), 0.0)
    session = FetcherSession("epoch", "a", 1, lease=10.0, now=0.0)
    sessions.receive(session.next_message(Results(), 0.0), 0.0)
    assert sessions.outgoing(0.0) == [], "a lease was granted that the next run would not know of"
    assert sessions.checkpoint().leases == Leases(10.0, ["a/1"])
    sessions.on_saved(sessions.checkpoint())
    dispatcher.add([Task(URL, 0)])
    sessions.give("a", dispatcher.hand_out(0.0)["a"])
    assert [task.url for task in tell(sessions, session, 0.0)] == [URL]
    return sessions, session


def test_a_slow_planner_renews_the_lease_and_lets_the_backlog_hold_the_fetcher_back():
    sessions, session = at_work()
    assert sessions.receive(session.next_message(fetched(), 5.0), 5.0).reports
    tell(sessions, session, 5.0)
    assert session.holds(12.0) and session.backlog == 5
    sessions.on_saved(sessions.checkpoint())
    sessions.receive(session.next_message(Results(), 12.0), 12.0)
    tell(sessions, session, 12.0)
    assert session.backlog == 0


def test_a_grant_that_comes_after_the_lease_has_lapsed_does_not_revive_it():
    sessions, session = at_work()
    sessions.receive(session.next_message(Results(), 7.0), 7.0)
    tell(sessions, session, 8.0)
    assert not session.holds(8.0)


def test_a_late_page_is_not_taken_and_counts_as_overlap():
    (sessions, session), counter = at_work(), FetcherCounter(Fetchers(requests=4, pages=4))
    assert (sessions.expire(9.9), sessions.expire(10.0)) == ([], ["a"])
    late = session.next_message(fetched(), 11.0)
    for _ in range(2):
        counter.count(late, reports := sessions.receive(late, 11.0).reports)
        assert reports == []
    assert counter.snapshot({}, 11.0).overlap == 0.25
