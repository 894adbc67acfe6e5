"""Getting what a page in the browser asks for, from the planner."""

import asyncio
import secrets
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from egor_scrapy.job.protocol.carrier import Carrier
from egor_scrapy.job.protocol.rendering import FileRequest, HeldReply, Need, Supply

_CACHED_BYTES = 32 * 2**20


class FileClient:
    """The planner decides each time. The cache only spares it reading and sending a file again."""

    def __init__(self, carrier: Carrier) -> None:
        self._carrier = carrier
        self._cache: OrderedDict[str, HeldReply] = OrderedDict()
        self._cached_bytes = 0
        self._pages: dict[str, HeldReply] = {}  # in the browser, or waiting for it
        self._waiting: dict[str, set[asyncio.Future[Supply]]] = {}

    @contextmanager
    def holding(self, key: str, reply: HeldReply) -> Iterator[None]:
        """While a page is rendered, the job lacks it, and two such pages may ask for each other."""
        self._pages[key] = reply
        for waiter in self._waiting.get(key, ()):
            _resolve(waiter, Supply(0, reply))
        self._carrier.ask(Need(key), lambda _: None)
        try:
            yield
        finally:
            self._pages.pop(key, None)

    async def get(self, page: str, request: FileRequest, *, is_stranger: bool) -> Supply:
        """The Supply has a reply or a refusal."""
        key = request.url if request.method == "GET" and not is_stranger else ""  # "" for only the planner
        if reply := self._pages.get(key):
            return Supply(0, reply)
        cached = self._cache.get(key)
        waiter: asyncio.Future[Supply] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(key, set()).add(waiter)
        # A count would not do for the id: a fetcher that replaces a dead one may be sent its Supplies.
        need = Need(page, request, secrets.randbits(63), cached.serial if cached else 0, is_stranger)
        try:
            self._carrier.ask(need, lambda supply: _resolve(waiter, supply))
            supply = await waiter
        finally:
            self._waiting[key].remove(waiter)
            if not self._waiting[key]:
                del self._waiting[key]
        if not supply.refusal:
            supply.reply = supply.reply or cached
        if key and supply.reply and supply.reply.serial:
            self._keep(key, supply.reply)
        return supply

    def _keep(self, key: str, reply: HeldReply) -> None:
        if old := self._cache.pop(key, None):
            self._cached_bytes -= _size(old)
        self._cache[key] = reply
        self._cached_bytes += _size(reply)
        while self._cached_bytes > _CACHED_BYTES:
            self._cached_bytes -= _size(self._cache.popitem(last=False)[1])


def _size(reply: HeldReply) -> int:
    return len(reply.body) + 4096  # with its headers


def _resolve(waiter: asyncio.Future[Supply], supply: Supply) -> None:
    with suppress(asyncio.InvalidStateError):
        waiter.set_result(supply)
