"""How long a host is left alone. Each function takes the facts and the time, and keeps no state."""

import re
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

ASKS_TO_WAIT = frozenset({429, 503})
_DAY = 24 * 3600
_LONGEST_BACKOFF = 60.0
_FAILURES_FORGIVEN = 2  # a bad page or two is not a failing host
_NEVER_SLOW = 0.3  # seconds to the first byte
_LONGEST_SLOWDOWN = 30.0


def heeds_retry_after(status: int) -> bool:
    """RFC 9110 10.2.3: with a redirect, it is the least wait before the redirected request."""
    return status in ASKS_TO_WAIT or (300 <= status < 400 and status != 304)


def redirect_pause(retry_after: float) -> float:
    """For the host that a redirect leads to. With no limit, any site could put any other off."""
    return min(retry_after, _LONGEST_BACKOFF)


def is_retryable(status: int) -> bool:
    """Whether another try may get a better answer."""
    return status in (408, 429) or (500 <= status < 600 and status not in (501, 505))


def is_answer(status: int) -> bool:
    """Whether the URL is settled for good. A page that is gone is an answer, not an error."""
    return 200 <= status < 400 or status in (404, 410)


def backoff(failures: int) -> float:
    """1, 2, 4 ... seconds after the first, second, third ... failure."""
    return min(2.0 ** min(failures - 1, 16), _LONGEST_BACKOFF) if failures > 0 else 0.0


def failing_pause(failures_in_a_row: int, status: int) -> float:
    return backoff(failures_in_a_row - (0 if status in ASKS_TO_WAIT else _FAILURES_FORGIVEN))


def slow_pause(latency: float, usual: float) -> float:
    """A host that takes twice its usual time rests for twice as long as it worked."""
    return min(2 * latency, _LONGEST_SLOWDOWN) if latency > max(_NEVER_SLOW, 2 * usual) else 0.0


def usual_latency(latency: float, usual: float) -> float:
    """Falls fast and rises slowly, so that a host under strain is not soon taken for a slow one."""
    return usual + (latency - usual) * (0.5 if latency < usual else 0.02)


def throttled_delay(delay: float, *, target: float, status: int) -> float:
    """AutoThrottle's step: up to the target at once, or halfway down. An error never lowers it."""
    return max(target, (delay + target) / 2 if status == 200 else delay)


def crawl_delay(asked: float | None) -> float:
    """A day at most, like robots.txt itself. A longer one would keep us from ever seeing it mended."""
    return min(asked or 0.0, _DAY)


def _http_date(value: bytes | None) -> float | None:
    try:
        fields = parsedate_tz((value or b"").decode("latin-1"))
        return float(mktime_tz((*fields[:9], fields[9] or 0))) if fields else None
    except (ValueError, OverflowError, IndexError):
        return None


def retry_after(value: bytes, *, date: bytes | None, now: float) -> float:
    """The seconds that a Retry-After asks for, a day at most (RFC 9110 10.2.3).

    A date is counted from the reply's own Date where it has one, as the two clocks may differ.
    """
    if seconds := re.fullmatch(rb"\s*(\d+(?:\.\d*)?)\s*(?:[,s].*)?", value):
        return min(float(seconds[1]), _DAY)
    if (until := _http_date(value)) is None:
        return 0.0
    return min(max(until - (_http_date(date) or now), 0.0), _DAY)


@dataclass(frozen=True, slots=True)
class QuietHours:
    """Spans of each day in which nothing is fetched, as seconds since midnight."""

    spans: tuple[tuple[int, int], ...] = ()

    @classmethod
    def parse(cls, text: str) -> "QuietHours":
        spans = []
        for part in filter(None, map(str.strip, text.split(","))):
            span = re.fullmatch(
                r"(\d\d?)(?::([0-5]\d))?(?::([0-5]\d))?\s*-\s*(\d\d?)(?::([0-5]\d))?(?::([0-5]\d))?", part
            )
            numbers = [int(number or 0) for number in span.groups()] if span else [0] * 6
            start, end = (h * 3600 + m * 60 + s for h, m, s in (numbers[:3], numbers[3:]))
            if start == end or start >= _DAY or end > _DAY:
                raise ValueError("spans of local time, such as 08:00-18:00 or 22-6,12:00-13:30")
            spans.append((start, end))
        return cls(tuple(spans))

    def left(self, second_of_day: float) -> float:
        """Seconds to the end of the span that holds this time, or 0."""
        for start, end in self.spans:
            length = (end - start) % _DAY or _DAY
            if (gone := (second_of_day - start) % _DAY) < length:
                return length - gone
        return 0.0
