from collections import Counter

from egor_scrapy.cluster.host_assignment import Dispatcher
from egor_scrapy.job.protocol.messages import Report, Task
from egor_scrapy.job.protocol.rendering import Render
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.urls import host_of


def dispatcher(*fetchers, delay=5.0):
    made = Dispatcher(lambda host: 8.0 if host == "slow.test" else delay)
    for fetcher in fetchers:
        made.join(fetcher)
    return made


def hand(dispatcher, *urls, now=0.0):
    """Gives the fetcher and the Task for each URL that goes out."""
    dispatcher.add([Task(url, 0) for url in urls])
    return {task.url: (name, task) for name, batch in dispatcher.hand_out(now).items() for task in batch}


def report(url, **fields):
    return Report(Visit(url, 0.0, **fields))


def test_hosts_are_shared_evenly_and_each_is_with_one_fetcher():
    out = hand(
        dispatcher("a", "b", "c", "d"), *(f"http://h{n}.test/{p}" for n in range(40) for p in range(3))
    )
    owners = {(host_of(url), name) for url, (name, _) in out.items()}
    assert Counter(name for _, name in owners) == dict.fromkeys("abcd", 10)


def test_a_host_comes_back_to_its_fetcher_with_no_wait():
    hosts, urls = dispatcher("a", "b"), [f"http://h{n}.test/" for n in range(8)]
    first = hand(hosts, *urls)
    assert all(hosts.accept(name, report(url), 1.0) for url, (name, _) in first.items())
    again = hand(hosts, *(url + "x" for url in reversed(urls)), now=1.0)
    assert [(again[url + "x"][0], again[url + "x"][1].wait) for url in urls] == [
        (first[u][0], 0) for u in urls
    ]


def test_hosts_found_to_share_an_address_come_together_once_their_tasks_are_back():
    hosts = dispatcher("a", "b")
    first = hand(hosts, "http://x.test/1", "http://x.test/2", "http://y.test/1", "http://y.test/2")
    x, y = first["http://x.test/1"][0], first["http://y.test/1"][0]
    assert x != y
    hosts.accept(x, report("http://x.test/1", address="192.0.2.1"), 1.0)
    hosts.accept(y, report("http://y.test/1", address="192.0.2.1"), 1.0)
    assert list(hand(hosts, "http://x.test/3", "http://y.test/3", now=1.0)) == ["http://x.test/3"]
    hosts.accept(y, report("http://y.test/2"), 2.0)
    name, task = hand(hosts, now=2.0)["http://y.test/3"]
    assert (name, task.wait) == (x, 5.0)


def test_whoever_takes_over_from_a_dead_fetcher_waits_what_the_host_is_owed():
    hosts = dispatcher("a")
    hand(hosts, "http://x.test/1", "http://x.test/2", "http://y.test/1", "http://z.test/1")
    hosts.accept("a", report("http://x.test/1", pause=60.0), 10.0)
    hosts.accept("a", report("http://z.test/1"), 10.0)
    hosts.leave("a", 11.0)
    assert hosts.is_waiting
    hosts.join("a")
    waits = {url: task.wait for url, (_, task) in hand(hosts, "http://z.test/2", now=12.0).items()}
    assert waits == {"http://x.test/2": 58.0, "http://y.test/1": 4.0, "http://z.test/2": 3.0}


def test_a_hand_over_keeps_a_hosts_own_delay_and_forgets_a_withdrawn_crawl_delay():
    hosts = dispatcher("a")
    hand(hosts, "http://slow.test/1", *(f"http://x.test/{n}" for n in range(3)))
    hosts.accept("a", report("http://x.test/0", pause=30.0, crawl_delay=30.0), 10.0)
    hosts.accept("a", report("http://x.test/1"), 40.0)
    hosts.leave("a", 41.0)
    hosts.join("b")
    waits = {url: (task.wait, task.crawl_delay) for url, (_, task) in hand(hosts, now=42.0).items()}
    assert waits == {"http://slow.test/1": (7.0, 0.0), "http://x.test/2": (4.0, 0.0)}


def test_a_late_or_repeated_report_does_not_count():
    hosts = dispatcher("a")
    hand(hosts, "http://x.test/")
    hosts.leave("a", 1.0)
    hosts.join("b")
    hand(hosts, now=1.0)
    assert [hosts.accept(name, report("http://x.test/"), 2.0) for name in "abb"] == [False, True, False]


def test_a_fetcher_that_joins_takes_a_share_of_busy_hosts():
    hosts, urls = dispatcher("a"), [f"http://h{n}.test/" for n in range(20)]
    hand(hosts, *urls)
    hosts.join("b")
    hand(hosts, *(url + "x" for url in urls))
    for url in urls:
        hosts.accept("a", report(url), 1.0)
    assert 9 <= len(hosts.hand_out(1.0)["b"]) <= 10


def test_a_host_stays_where_a_page_may_be_waiting_for_its_next_task():
    hosts, made = [f"http://h{n}.test/" for n in range(8)], dispatcher("a")
    made.add([Task(host, 0, render=Render.ALWAYS) for host in hosts])
    made.hand_out(0.0)
    made.join("b")
    assert [name for name, _ in hand(made, *(host + "app.js" for host in hosts)).values()] == ["a"] * 8
