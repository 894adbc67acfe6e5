import random
from collections import defaultdict
from itertools import pairwise
from math import inf

import pytest

from egor_scrapy.fetcher.pacer import Pacer, Pacing
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.protocol.messages import Task
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.waits import HostWait


def queue(pacer, name, count):
    for number in range(count):
        url = f"http://{name}/{number}"
        pacer.add(pacer.host(name, 0), Ticket(Task(url, 0), url, name, Visit(url, 0)))


def play(pacer, *, address=lambda name: name, takes=lambda: 0.5, pause=0.0):
    """Runs every queue to its end on a pretended clock. Returns each host's (start, end) times."""
    now, out, spans = 0.0, {}, defaultdict(list)
    while now < inf:
        for ticket in [ticket for ticket, end in out.items() if end <= now]:
            del out[ticket]
            host = pacer.hosts[ticket.host]
            host.wait = host.wait.updated(until=now + pause)
            pacer.end_turn(ticket, now)
        while host := pacer.next_ready(now):
            if ticket := pacer.start_turn(host, (address(host.name),), now):
                ticket.on_wire, out[ticket] = True, now + takes()
                spans[host.name].append((now, out[ticket]))
        now = min([pacer.next_time, *out.values()])
    return spans


def most_at_once(spans):
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)


@pytest.mark.parametrize(
    ("crawl_delay", "pause", "second"), [(0, 0, 1.5), (3, 0, 3.5), (0.1, 0, 1.5), (3, 9, 9.5)]
)
def test_the_longest_pause_counts_and_runs_from_the_reply(crawl_delay, pause, second):
    queue(pacer := Pacer(Pacing(delay=1)), "a", 2)
    pacer.set_crawl_delay(pacer.hosts["a"], "http://a/", crawl_delay)
    assert [start for start, _ in play(pacer, pause=pause)["a"]] == [0, second]


def test_a_host_may_have_its_own_pace_and_holds_up_no_other():
    pacer = Pacer(Pacing(delay=1, by_host={"slow": (100, 1), "wide": (0, 3)}))
    for name in ("slow", "usual", "wide"):
        queue(pacer, name, 3)
    starts = {name: [start for start, _ in spans] for name, spans in play(pacer).items()}
    assert starts == {"slow": [0, 100.5, 201], "usual": [0, 1.5, 3], "wide": [0, 0, 0]}


def test_a_crawl_delay_means_one_request_at_a_time():
    pacer = Pacer(Pacing(delay=0, per_host=8))
    pacer.set_crawl_delay(pacer.host("a", 0), "http://a/", 0.1)
    queue(pacer, "a", 5)
    assert most_at_once(play(pacer)["a"]) == 1


@pytest.mark.parametrize("delay", [0, 0.3, 5])
@pytest.mark.parametrize("per_address", [1, 3])
def test_every_request_gets_its_turn_within_the_limits_of_host_and_address(delay, per_address):
    rng, pacer = random.Random(1), Pacer(Pacing(delay, 1, per_address))
    counts = {f"{address}{n}": rng.randint(1, 6) for address in "xy" for n in range(8)}
    for name, count in counts.items():
        queue(pacer, name, count)
    spans = play(pacer, address=lambda name: name[0], takes=lambda: rng.uniform(0.01, 2))
    assert {name: len(each) for name, each in spans.items()} == counts
    for each in spans.values():
        assert all(start >= end + delay for (_, end), (start, _) in pairwise(each))
    for address in "xy":
        assert most_at_once([s for name in spans if name[0] == address for s in spans[name]]) <= per_address


@pytest.mark.parametrize("delay", [0, 1])
def test_a_favoured_host_goes_before_the_others_at_its_address_and_none_is_left_out(delay):
    pacer = Pacer(Pacing(delay))
    for number in range(300):
        queue(pacer, f"new{number}", 1)
    queue(pacer, "giving", 10)
    pacer.hosts["giving"].is_favoured = True
    spans = play(pacer, address=lambda name: "shared")
    starts = sorted(start for each in spans.values() for start, _ in each)
    assert len(starts) == 310 and starts.index(spans["giving"][-1][0]) < 130
    assert all(later - earlier >= delay / 4 for earlier, later in pairwise(starts))
    assert starts[-1] <= 310 / 4


def test_idle_hosts_are_forgotten_but_not_one_that_is_owed_a_pause():
    pacer = Pacer(Pacing())
    pacer.host("owed", 0).wait = HostWait(500)
    for number in range(25_000):
        pacer.host(str(number), 100)
    assert len(pacer.hosts) <= 10_000 and pacer.host("owed", 100).ready_at == 500


def served_in_turn(pacer, *, each=0.01):
    """One request at a time, as when the CPU is the limit."""
    now, names = 0.0, []
    while now < inf:
        if (host := pacer.next_ready(now)) and (ticket := pacer.start_turn(host, (), now)):
            ticket.on_wire, now = True, now + each
            pacer.end_turn(ticket, now)
            names.append(host.name)
        else:
            now = pacer.next_time
    return names


@pytest.mark.parametrize("delay", [0, 1])
def test_a_host_is_served_again_before_many_others_have_opened_connections(delay):
    pacer = Pacer(Pacing(delay=delay))
    for number in range(1000):
        queue(pacer, f"host{number}", 3)
    places = defaultdict(list)
    for place, name in enumerate(served_in_turn(pacer)):
        places[name].append(place)
    assert [len(each) for each in places.values()] == [3] * 1000
    assert max(b - a for each in places.values() for a, b in pairwise(each)) <= 1 + 110 * delay


def test_a_host_with_a_long_queue_does_not_starve_the_others():
    pacer = Pacer(Pacing(delay=0))
    queue(pacer, "long", 500)
    queue(pacer, "short", 1)
    assert served_in_turn(pacer).index("short") < 70
