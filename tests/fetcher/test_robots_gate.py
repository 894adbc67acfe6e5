import pytest

from egor_scrapy.fetcher.robots_gate import RobotsGate
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.protocol.messages import Task
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.outcomes import Reason, State

A, DAY = "http://a.test/", 24 * 3600
RULES = b"User-agent: *\nDisallow: /\n\nUser-agent: mine\nDisallow: /shut"


@pytest.fixture
def gate():
    return RobotsGate(agent="mine", retry_times=2, put_off_seconds=100)


def ticket(url, **task):
    return Ticket(Task(url, 0, **task), url, "a.test", Visit(url, 0))


def answer(gate, request, status=0, body=b"", *, now=0, **fields):
    visit = Visit(request.url, 0, **fields)
    if status:
        visit.note_status(status)
    return gate.learn(request.origin, visit, body, now)


def test_one_request_serves_all_that_wait_and_the_rules_last_a_day(gate):
    first, second = ticket(A + "1"), ticket(A + "2")
    request = gate.hold(first)
    assert (request.url, gate.hold(second), gate.known(A, 0)) == (A + "robots.txt", None, None)
    assert answer(gate, request, 200, RULES) == [first, second]
    known = gate.known(A + "x", DAY)
    assert known.refusal(A + "open") is None
    assert (known.refusal(A + "shut").reason, known.refusal(A + "shut").detail) == (
        Reason.ROBOTS,
        "Disallow: /shut",
    )
    assert gate.known(A, DAY + 1) is None and gate.known("https://a.test/", 0) is None


@pytest.mark.parametrize("status", [301, 401, 403, 404, 410])
def test_a_4xx_or_a_redirect_to_nowhere_leaves_the_site_open(gate, status):
    answer(gate, gate.hold(ticket(A)), status, RULES)
    assert gate.known(A, 0).refusal(A + "shut") is None


@pytest.mark.parametrize("status", [429, 500, 501, 503])
def test_a_5xx_is_retried_with_back_offs_and_then_closes_the_site_for_a_while(gate, status):
    request, waits = gate.hold(held := ticket(A)), []
    while not isinstance(request := answer(gate, request, status), list):
        waits.append(request.wait)
    assert (waits, request) == ([1, 2], [held])
    verdict = gate.known(A, 89).refusal(A)
    assert (verdict.state, verdict.reason) == (State.PENDING, Reason.ROBOTS_UNREACHABLE)
    assert gate.known(A, 91) is None


def test_the_file_at_the_end_of_a_redirect_rules_the_first_origin_alone(gate):
    request = answer(gate, gate.hold(ticket(A)), 302, redirect="http://b.test/rules")
    assert request.url == "http://b.test/rules"
    answer(gate, request, 200, RULES)
    assert gate.known(A, 0).refusal(A + "shut") and gate.known("http://b.test/", 0) is None


def test_endless_redirects_end_after_ten_with_the_site_open(gate):
    request, hops = gate.hold(ticket(A)), 0
    while not isinstance(request := answer(gate, request, 302, redirect=A + "robots.txt"), list):
        hops += 1
    assert hops == 10 and gate.known(A, 0).refusal(A) is None


def test_a_guessed_https_that_cannot_connect_is_not_retried(gate):
    failure = {"state": State.FAILED, "reason": Reason.CONNECT, "retryable": True}
    assert answer(gate, gate.hold(held := ticket(A, guessed=True)), **failure) == [held]
    assert gate.known(A, 0).refusal(A).cause is Reason.CONNECT


def test_a_bad_certificate_fails_the_pages_themselves(gate):
    answer(gate, gate.hold(ticket(A)), state=State.FAILED, reason=Reason.CERTIFICATE)
    verdict = gate.known(A, 0).refusal(A)
    assert (verdict.state, verdict.reason) == (State.FAILED, Reason.CERTIFICATE)


def test_a_reply_to_a_dropped_load_is_ignored_and_the_next_ticket_asks_again(gate):
    request = gate.hold(held := ticket(A))
    assert gate.drop_loads() == [held]
    assert answer(gate, request, 200) == [] and gate.hold(ticket(A))


def test_rules_are_still_known_after_more_hosts_than_memory_holds(gate):
    answer(gate, gate.hold(ticket(A)), 200, RULES)
    many = b"User-agent: *\n" + b"".join(b"Sitemap: /%d%b\n" % (n, b"x" * 100_000) for n in range(4))
    for number in range(80):
        answer(gate, gate.hold(ticket(f"http://{number}.test/")), 200, many)
    assert gate.known(A, DAY - 1).refusal(A + "shut").reason is Reason.ROBOTS
    assert gate.known(A, DAY + 1) is None
