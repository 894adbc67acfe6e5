"""Carries a fetcher's claims on addresses to Redis, where those of all agents and their workers meet.

    NAME:at:ADDRESS         a hash, by fetcher: the turns it holds, since when it waits, when that expires
    NAME:at:ADDRESS:429     a hash, by host: when it last said 429, and the seconds that it asked for
    NAME:at:ADDRESS:pause   there for as long as the address is paused
    NAME:agents:free:ID     a list of the addresses at which a turn has come free for a fetcher that waits

All times are Redis's. Fetchers that wait at an address are served in turn. No turn is granted without a
view, or behind a fence: a Redis that has restarted must first hear again of the turns that are held.
"""

import asyncio
import secrets
import time
from collections.abc import Callable
from math import ceil, inf
from pathlib import Path

from egor_scrapy.cluster.redis.client import FAILURES, RETRY_SECONDS, RedisClient
from egor_scrapy.cluster.redis.loops import Loops, best_effort, wait_and_clear
from egor_scrapy.errors import EgorError
from egor_scrapy.fetcher.shared_turns import RateLimit, SharedTurns, TurnClaim, TurnGrant
from egor_scrapy.rules.address_waits import RECENT_SECONDS, SEVERAL, AddressWaits

_LONGEST_PAUSE = 30 * 24 * 3600.0
# One argument, as RESP's framing would double the bytes. Returns the turns granted, or minus a pause in ms.
_CLAIM = """
local prefix, me, life, claims = ARGV[1], string.match(ARGV[2], '(%S+) (%d+)(.*)')
local time = redis.call('TIME')
local now, grants = time[1] * 1000 + time[2] / 1000, {}
local is_open = redis.call('EXISTS', prefix .. 'agents:view') > redis.call('EXISTS', prefix .. 'agents:fence')
for address, held, wanted, limit in string.gmatch(claims, ' (%S+) (%d+) (%d+) (%d+)') do
    local key, free, since, last, line = prefix .. 'at:' .. address, limit - held, now, now + life, {}
    local fields = redis.call('HGETALL', key)
    for at = 1, #fields, 2 do
        local holds, waits, expires = struct.unpack('ddd', fields[at + 1])
        if expires <= now then
            redis.call('HDEL', key, fields[at])
        elseif fields[at] ~= me then
            free, last = free - holds, math.max(last, expires)
            if waits > 0 then table.insert(line, {fields[at], waits}) end
        elseif waits > 0 then
            since = waits
        end
    end
    table.sort(line, function(a, b) return a[2] < b[2] end)
    local pause, granted = redis.call('PTTL', key .. ':pause'), 0
    wanted = pause > 0 and 0 or tonumber(wanted)
    if not is_open then free = 0 end
    if wanted > 0 and free > 0 and not (line[free] and line[free][2] < since) then
        granted, since = math.min(wanted, math.max(free - #line, 1)), now
    end
    if held + wanted > 0 then
        local waits = wanted > granted and since or 0
        redis.call('HSET', key, me, struct.pack('ddd', held + granted, waits, now + life))
        redis.call('PEXPIRE', key, math.ceil(last - now) + 1)
    else
        redis.call('HDEL', key, me)
    end
    for at = 1, math.min(free - granted, #line) do
        local list = prefix .. 'agents:free:' .. line[at][1]
        redis.call('LREM', list, 0, address)
        redis.call('RPUSH', list, address)
        redis.call('PEXPIRE', list, 1000)
    end
    table.insert(grants, pause > 0 and -pause or granted)
end
return grants
"""
_PAUSE = "if redis.call('PTTL', KEYS[1]) < 0 + ARGV[1] then redis.call('SET', KEYS[1], '', 'PX', ARGV[1]) end"


class RedisTurns:
    def __init__(
        self,
        client: RedisClient,
        *,
        connections: int,
        lease: float,
        on_ready: Callable[[], None],
        on_fault: Callable[[EgorError], None],
        job: Path,
    ) -> None:
        self._client, self._lease, self._on_ready = client, lease, on_ready
        self._id, self._script = secrets.token_urlsafe(6), client.redis.register_script(_CLAIM)
        self._changed, self._was_refused = asyncio.Event(), asyncio.Event()
        self.turns = SharedTurns(connections=connections, lease=lease, on_change=self._changed.set)
        self._loops = Loops(on_fault, job)

    def start(self) -> None:
        self._loops.repeat(self._claim, self._listen)

    async def _claim(self) -> None:
        turns = self.turns
        left = turns.next_time - time.monotonic()
        await wait_and_clear(self._changed, None if left == inf else max(left, 0.001))
        await asyncio.sleep(0)  # so the turn that ends and the one that follows it go together
        try:
            await self.turns.tell_rate_limits(self._tell)
            claims = turns.claims(sent_at := time.monotonic())
            grants = await self._send(claims, self._lease + turns.longest_delay) if claims else []
        except FAILURES as error:
            self._client.failed(error)
            turns.note_failure()
            await asyncio.sleep(RETRY_SECONDS)
            self._changed.set()
            return
        turns.grant(claims, grants, sent_at=sent_at, now=time.monotonic())
        if any(claim.wanted > grant.turns for claim, grant in zip(claims, grants, strict=True)):
            self._was_refused.set()
        if turns.has_resumed or any(claim.wanted for claim in claims):
            self._on_ready()

    async def _send(self, claims: list[TurnClaim], seconds: float) -> list[TurnGrant]:
        text = "".join(f" {each.address} {each.held} {each.wanted} {each.limit}" for each in claims)
        numbers = await self._script(args=[self._client.key(""), f"{self._id} {ceil(seconds * 1000)}{text}"])
        return [TurnGrant(max(number, 0), max(-number, 0) / 1000) for number in numbers]

    async def _listen(self) -> None:
        await wait_and_clear(self._was_refused)
        key = self._client.key("agents", "free", self._id)
        while self.turns.is_waiting:
            if found := await self._client.retry(lambda: self._client.redis.blpop([key], 1)):
                self.turns.ask_again(found[1].decode())

    async def _tell(self, limit: RateLimit) -> None:
        """The address is paused if this 429 and the latest of all fetchers together say so."""
        redis, key = self._client.redis, self._client.key("at", limit.address, "429")
        whole, micro = await redis.time()
        now, seconds = whole + micro / 1e6, min(limit.seconds, _LONGEST_PAUSE)
        found = (await redis.pipeline().hset(key, limit.host, f"{now} {seconds}").hgetall(key).execute())[1]
        rows = ((*value.split(), host) for host, value in found.items())
        said = sorted((float(at), float(asked), host.decode()) for at, asked, host in rows)
        waits, pipeline = AddressWaits(), redis.pipeline()
        for at, asked, host in said:
            waits.note_refusal(limit.address, host, asked, at)
        for *_, host in said[:-SEVERAL]:
            pipeline.hdel(key, host)
        pipeline.expire(key, ceil(max(RECENT_SECONDS, *(asked for _, asked, _ in said))))
        if (left := waits.until([limit.address]) - now) > 0:
            pipeline.eval(_PAUSE, 1, self._client.key("at", limit.address, "pause"), ceil(left * 1000))
        await pipeline.execute()

    async def _leave(self) -> None:
        await self.turns.tell_rate_limits(self._tell)
        claims, seconds = self.turns.last_claims(time.monotonic())
        if claims:
            await self._send(claims, seconds)

    async def close(self) -> None:
        await self._loops.stop()
        await best_effort(self._leave)
        await best_effort(self._client.close)
