"""What `AgentExchange` does to Redis, done to dictionaries. A test holds the two to the same answers."""

from egor_scrapy.cluster.agents.messages import Reading

_KEPT_LEASES, _ENDED_SECONDS = 3, 7 * 24 * 3600


class MemoryRedis:
    def __init__(self, lease):
        self._lease, self.keys, self.expiries = lease, {}, {}

    @property
    def view(self):
        return self.keys.get("view")

    @property
    def presences(self):
        return self.keys.get("presences", {})

    def flush(self):
        self.keys, self.expiries = {}, {}

    def expire(self, now):
        """Returns the keys that have gone."""
        gone = [key for key, until in self.expiries.items() if until <= now]
        for key in gone:
            del self.keys[key], self.expiries[key]
        return gone

    def _set(self, key, value, until):
        self.keys[key], self.expiries[key] = value, until

    def exchange(self, agent, beat, now):
        keys, kept = self.keys, now + _KEPT_LEASES * self._lease
        if (proposal := beat.proposal) and proposal.replaces == (self.view.id if self.view else ""):
            keys["view"] = proposal.view
            if proposal.fences:
                self._set("fence", "", now + self._lease)
        self.expiries.pop(f"mail:{agent}", None)
        letters = list(keys.pop(f"mail:{agent}", {}).values())
        reading = Reading(view := self.view, "fence" in keys, self.presences, letters)
        if beat.presence:
            self._set("presences", self.presences | {agent: beat.presence}, kept)
        for receiver, letter in beat.letters:
            box = f"mail:{receiver}"
            self._set(box, keys.get(box, {}) | {(agent, bool(letter.visits)): letter}, kept)
        if view:
            self.expiries["view"] = now + _ENDED_SECONDS if view.ended else kept
        return reading
