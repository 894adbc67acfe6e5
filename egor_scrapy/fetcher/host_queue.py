"""What a fetcher knows of one host: its waiting tickets, and when it may next be asked."""

from dataclasses import dataclass, field
from math import inf

from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.rules.waits import NO_WAIT, HostWait


@dataclass(slots=True, eq=False)
class HostQueue:
    name: str
    delay: float
    concurrency: int
    queue: list[Ticket] = field(default_factory=list)  # short, and an empty deque takes 760 bytes
    turns: list[Ticket] = field(default_factory=list)
    wait: HostWait = NO_WAIT
    last_reply: float = -inf
    last_start: float = -inf  # counts while that turn is out
    crawl_delays: dict[str, float] = field(default_factory=dict)  # by origin
    looked_up: tuple[str, ...] = ()  # an answer that has just come, and so cannot have expired
    failures: int = 0  # in a row
    usual_latency: float | None = None
    closed_until: float = -inf  # it kept failing, and is put off
    is_dead: bool = False  # the failure that closed it was that it took no connection
    is_seed_host: bool = False
    waiting: bool = False  # in line, or parked
    streak: int = 0
    is_favoured: bool = False  # it is giving fruitful pages
    booked_at: float | None = None  # its time at its address
    may_book_at: float = -inf
    least_delay: float | None = None  # its own, once AutoThrottle moves `delay`

    @property
    def ready_at(self) -> float:
        last = max(self.last_reply, self.last_start) if self.turns else self.last_reply
        return self.wait.ready_at(last_reply=last, delay=self.delay)

    @property
    def pause(self) -> float:
        """The seconds that it is owed after its last reply."""
        if (last := self.last_reply) == -inf:
            return 0.0
        return round(self.wait.ready_at(last_reply=last, delay=self.delay) - last, 6)

    @property
    def start_at(self) -> float:
        return max(self.ready_at, self.may_book_at if self.booked_at is None else self.booked_at)
