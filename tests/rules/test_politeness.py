import pytest

from egor_scrapy.rules import politeness
from egor_scrapy.rules.politeness import QuietHours, retry_after

NOW = 784111777.0  # Sun, 06 Nov 1994 08:49:37 GMT
HOUR, DAY = 3600, 86400


def test_back_offs_double_from_a_second_to_a_minute():
    assert [politeness.backoff(n) for n in (0, 1, 2, 3, 7, 10**6)] == [0, 1, 2, 4, 60, 60]


def test_two_bad_pages_are_forgiven_but_a_plea_to_wait_is_not():
    assert [politeness.failing_pause(n, 500) for n in (1, 2, 3, 4)] == [0, 0, 1, 2]
    assert [politeness.failing_pause(n, 429) for n in (1, 2, 3, 4)] == [1, 2, 4, 8]


def test_which_statuses_are_answers_and_which_may_pass():
    statuses = (200, 301, 400, 403, 404, 408, 410, 429, 500, 501, 503, 999)
    assert list(filter(politeness.is_answer, statuses)) == [200, 301, 404, 410]
    assert list(filter(politeness.is_retryable, statuses)) == [408, 429, 500, 503]


def test_only_a_host_that_is_slower_than_its_wont_gets_a_rest():
    cases = {(0.2, 0.01): 0, (3, 2): 0, (3, 1): 6, (50, 1): 30}
    assert {case: politeness.slow_pause(*case) for case in cases} == cases


def test_a_crawl_delay_is_a_day_at_most():
    assert [politeness.crawl_delay(asked) for asked in (None, 2.5, 1e12)] == [0, 2.5, DAY]


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        (b"120", 120),
        (b" 1.5 ", 1.5),
        (b"5, 5", 5),
        (b"9" * 400, DAY),
        (b"Sun, 06 Nov 1994 08:50:37 GMT", 60),
        (b"Sunday, 06-Nov-94 08:50:37 GMT", 60),
        (b"Sun Nov  6 08:50:37 1994", 60),
        (b"Sun, 06 Nov 1994 08:00:00 GMT", 0),
        (b"Sun, 06 Nov 99999 08:00:00 GMT", 0),
        *((junk, 0) for junk in (b"", b"-5", b"soon", b"nan", b"\xff")),
    ],
)
def test_retry_after(value, seconds):
    assert retry_after(value, date=None, now=NOW) == seconds


def test_a_date_is_counted_by_the_servers_own_clock():
    assert retry_after(b"Mon, 01 Jan 2001 00:00:30 GMT", date=b"Mon, 01 Jan 2001 00:00:00 GMT", now=NOW) == 30


def test_quiet_hours_may_cross_midnight():
    quiet = QuietHours.parse("22-6, 12:00-13:30")
    left = {0: 6, 5.5: 0.5, 6: 0, 12: 1.5, 13.5: 0, 21: 0, 22: 8}
    assert {hour: quiet.left(hour * HOUR) / HOUR for hour in left} == left


@pytest.mark.parametrize("text", ["8", "8-8", "25-3", "8:60-9", "night", "8-25"])
def test_quiet_hours_that_make_no_sense_are_refused(text):
    with pytest.raises(ValueError, match="such as"):
        QuietHours.parse(text)
