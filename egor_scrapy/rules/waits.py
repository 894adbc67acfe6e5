"""When a host may next be asked: for the pacer, the job's saved waits, the dispatcher and the display."""

import msgspec


class HostWait(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a host is owed beyond its usual delay. Times are on whichever clock the holder uses."""

    until: float = 0.0  # no request starts before this
    crawl_delay: float = 0.0  # as its robots.txt last gave it

    def ready_at(self, *, last_reply: float, delay: float) -> float:
        """`last_reply` is the latest time that the host was, or may have been, at work for us."""
        return max(self.until, last_reply + max(delay, self.crawl_delay))

    def updated(self, *, until: float = 0.0, crawl_delay: float | None = None) -> "HostWait":
        """A pause is never cut short. A Crawl-delay replaces the last, as a site may withdraw one."""
        return HostWait(max(self.until, until), self.crawl_delay if crawl_delay is None else crawl_delay)


NO_WAIT = HostWait()
