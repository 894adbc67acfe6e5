"""When several hosts of one address say 429 with a Retry-After, it holds for every host there.

RFC 6585 4 leaves open what a server counts its limit over, and a platform with a name for each of its
users counts over them all. Times are on whichever clock the holder uses.
"""

from collections.abc import Iterable, Mapping

SEVERAL = 3  # hosts, so that a site and its www cannot pause their neighbours
RECENT_SECONDS = 60.0  # a refusal counts for this long, or for as long as it asks
_MOST_ADDRESSES = 10_000


class AddressWaits:
    def __init__(self) -> None:
        self._until: dict[str, float] = {}
        self._refusals: dict[str, dict[str, tuple[float, float]]] = {}  # when, and the seconds asked, by host

    def note_refusal(self, address: str, host: str, seconds: float, now: float) -> float:
        """Returns the time until which this pauses the address, or 0. The shortest wait asked for counts."""
        earlier = self._refusals.pop(address, {}).items()
        recent = [(h, (at, s)) for h, (at, s) in earlier if h != host and now < at + max(s, RECENT_SECONDS)]
        refusals = self._refusals[address] = dict([*recent, (host, (now, seconds))][-SEVERAL:])
        if len(self._refusals) > _MOST_ADDRESSES:
            del self._refusals[next(iter(self._refusals))]
        if len(refusals) < SEVERAL:
            return 0.0
        self.hold({address: min(asked for _, asked in refusals.values())}, now)
        return self._until[address]

    def hold(self, seconds: Mapping[str, float], now: float) -> None:
        for address, left in seconds.items():
            self._until[address] = max(self._until.pop(address, 0.0), now + left)
            if len(self._until) > _MOST_ADDRESSES:
                del self._until[next(iter(self._until))]

    def until(self, addresses: Iterable[str]) -> float:
        """For a host with these addresses."""
        return max((self._until.get(each, 0.0) for each in addresses), default=0.0) if self._until else 0.0

    def seconds_left(self, now: float) -> dict[str, float]:
        """For each address that is paused, the latest last."""
        self._until = {address: until for address, until in self._until.items() if until > now}
        return {address: until - now for address, until in self._until.items()}
