from egor_scrapy.job.host_waits import HostWaits
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.waits import HostWait

URL, HOST = "http://a.test/", "a.test"


def test_a_crawl_delay_is_kept_until_a_reply_comes_without_it():
    waits = HostWaits({})
    waits.note(Visit(URL, 100, pause=50, crawl_delay=50))
    waits.note(Visit(URL, 101, requested=False))
    assert waits.owed(HOST, now=110, taken_over=105, delay=1) == (40, 50)
    waits.note(Visit(URL, 151))
    assert waits.by_host == {}


def test_a_later_reply_does_not_cut_a_back_off_short():
    waits = HostWaits({HOST: HostWait(200)})
    waits.note(Visit(URL, 100))
    assert waits.owed(HOST, now=110, taken_over=0, delay=1) == (90, 0)


def test_runs_that_leave_a_host_alone_do_not_renew_its_crawl_delay():
    waits = HostWaits({HOST: HostWait(1000, 900)})
    assert waits.owed(HOST, now=1100, taken_over=1050, delay=1) == (0, 900)


def test_after_a_kill_a_host_that_may_have_been_asked_is_owed_a_whole_delay():
    waits = HostWaits({HOST: HostWait(1000, 900), "b.test": HostWait(1200, 900)})
    waits.assume_asked(waits.by_host, 1100)
    owed = [waits.owed(host, now=1100, taken_over=1100, delay=8)[0] for host in (HOST, "b.test", "c.test")]
    assert owed == [900, 100, 8]


def test_an_address_that_three_hosts_have_paused_is_saved():
    waits = HostWaits({})
    for host, seconds in (("a", 900), ("a", 900), ("b", 500), ("c", 700)):
        assert not waits.owed_by_address(100)
        waits.note(Visit(f"http://{host}.test/", 100, status=429, retry_after=seconds, address="192.0.2.1"))
    again = HostWaits(waits.by_host)
    assert (again.owed_by_address(200), again.owed_by_address(600)) == ({"192.0.2.1": 400}, {})


def test_a_redirect_pauses_another_host_for_a_minute_at_most():
    waits = HostWaits({})
    waits.note(Visit("http://a.test/", 100, status=302, retry_after=3600, redirect="http://b.test/"))
    assert waits.owed("b.test", now=110, taken_over=0, delay=1) == (50, 0)
