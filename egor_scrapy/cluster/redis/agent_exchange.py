"""An agent's exchange with Redis: one transaction, which writes a Beat and gives a Reading.

    NAME:agents:view        a hash: the view's `id`, and its `body`
    NAME:agents:fence       there for one lease after a view that fences
    NAME:agents:presences   a hash, by agent
    NAME:agents:mail:AGENT  a hash: from each other agent its latest letter, and its latest acknowledgement

The keys expire unless some agent renews them, so a crawl that is given up leaves nothing.
"""

from egor_scrapy import files
from egor_scrapy.cluster.agents.messages import Beat, Letter, Presence, Reading, View
from egor_scrapy.cluster.redis.client import RedisClient
from egor_scrapy.cluster.redis.messages import decode, encode

_KEPT_LEASES = 3
_ENDED_SECONDS = 7 * 24 * 3600  # for an agent that was away at the end
_PROPOSE = """
if (redis.call('HGET', KEYS[1], 'id') or '') == ARGV[1] then
    redis.call('HSET', KEYS[1], 'id', ARGV[2], 'body', ARGV[3])
    if ARGV[4] ~= '0' then redis.call('SET', KEYS[2], '', 'PX', ARGV[4]) end
end
"""


class AgentExchange:
    def __init__(self, client: RedisClient, agent: str, lease: float) -> None:
        self._redis, self._key, self._agent = client.blocking_client(), client.key, agent
        self._lease_milliseconds = round(lease * 1000)
        self._view: View | None = None

    def exchange(self, beat: Beat) -> Reading:
        """Raises what redis-py does. A Beat may be written twice."""
        view, fence, presences = (self._key("agents", name) for name in ("view", "fence", "presences"))
        mail, kept = self._key("agents", "mail", self._agent), _KEPT_LEASES * self._lease_milliseconds
        pipeline = self._redis.pipeline(transaction=True)
        if proposal := beat.proposal:
            arguments = proposal.replaces, proposal.view.id, encode(proposal.view)
            pipeline.eval(_PROPOSE, 2, view, fence, *arguments, self._lease_milliseconds * proposal.fences)
        pipeline.hget(view, "id").exists(fence).hgetall(presences).hvals(mail).delete(mail)
        if beat.presence:
            pipeline.hset(presences, self._agent, encode(beat.presence)).pexpire(presences, kept)
        for receiver, letter in beat.letters:
            box = self._key("agents", "mail", receiver)
            slot = self._agent + (" acknowledges" if letter.is_empty else "")
            pipeline.hset(box, slot, files.compress(encode(letter))).pexpire(box, kept)
        pipeline.pexpire(view, kept)
        outcomes = pipeline.execute(raise_on_error=False)
        for outcome in outcomes:
            if isinstance(outcome, Exception):  # redis-py would put the whole command into the error's text
                raise outcome
        view_id, is_fenced, present, letters = outcomes[bool(proposal) :][:4]
        if self._view is None or view_id != self._view.id.encode():
            # This one may be later still. That is safe, as no lease comes with a view that is new.
            body = self._redis.hget(view, "body")
            self._view = decode(body, View) if body and view_id else None
        if self._view and self._view.ended:
            self._redis.expire(view, _ENDED_SECONDS)
        return Reading(
            self._view,
            bool(is_fenced),
            {name.decode(): decode(data, Presence) for name, data in present.items()},
            [decode(files.decompress(data), Letter) for data in letters],
        )

    def close(self) -> None:
        self._redis.close()
