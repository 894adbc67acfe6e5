"""What an agent has heard from the others. Silence is measured by its own clock, so theirs do not matter."""

from msgspec.structs import replace

from egor_scrapy.cluster.agents.messages import Presence, View
from egor_scrapy.rules.ownership import Members


class Peers:
    def __init__(self, me: str) -> None:
        self._me = me
        self.latest: dict[str, Presence] = {}  # it outlasts a loss of Redis
        self._heard_at: dict[str, float] = {}
        self._moving: set[str] = set()  # those that were seen to beat

    def note(self, presences: dict[str, Presence], now: float) -> None:
        for name, presence in presences.items():
            if name != self._me and presence != (old := self.latest.get(name)):
                self.latest[name], self._heard_at[name] = presence, now
                if old is not None:
                    self._moving.add(name)

    def forgive(self) -> None:
        """This agent was away, or Redis was, so the silence until now says nothing of the others."""
        self._heard_at.clear()
        self._moving.clear()

    def silence(self, name: str, now: float) -> float:
        return now - self._heard_at.setdefault(name, now)

    def others(self, view: View) -> list[str]:
        return [name for name in view.members if name != self._me]

    def in_view(self, view: View) -> dict[str, Presence]:
        """The other members that have taken the view up."""
        found = {name: self.latest.get(name) for name in self.others(view)}
        return {name: presence for name, presence in found.items() if presence and presence.view == view.id}

    def all_in(self, view: View) -> list[Presence] | None:
        present = self.in_view(view)
        return list(present.values()) if len(present) == len(self.others(view)) else None

    def of_run(self, run: int, members: Members) -> list[Presence]:
        """Lost agents too: what they have fetched has been spent, and the rest of their claims is free."""
        return [
            presence if name in members else replace(presence, claim=presence.requests, is_idle=True)
            for name, presence in self.latest.items()
            if presence.run == run
        ]

    def is_beating(self, name: str) -> bool:
        return name in self._moving and not self.latest[name].has_left
