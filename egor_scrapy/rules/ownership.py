"""Which agent owns a site. By rendezvous hashing, it moves only to one that joins, or from one lost."""

from functools import lru_cache
from hashlib import blake2b

import msgspec

from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.rules.urls import host_of

Members = tuple[str, ...]  # the names of agents, sorted


def rank(name: str, key: str) -> bytes:
    """A key goes to the name that ranks highest for it."""
    return blake2b(f"{name} {key}".encode(), digest_size=8).digest()


@lru_cache(maxsize=20_000)
def _owner_of_site(members: Members, site: str) -> str:
    return max(members, key=lambda name: rank(name, site), default="")


def owner_of(members: Members, url: str) -> str:
    """Returns "" if there are no members."""
    return _owner_of_site(members, registered_domain(host_of(url)))


class Share(msgspec.Struct, frozen=True):
    """An agent's place in its crawl, as its job remembers it."""

    agent: str  # its name, which goes with the folder
    view: str = ""  # the id of the latest view that it has taken up
    members: Members = ()  # of that view
    run: int = 1
    ended: str = ""  # why, once that run is over
    # It may fetch the sites that it would own among these too. Its other sites are still being handed over.
    rivals: Members = ()
    # Each page that it holds is known as held to the site's owner among these.
    told: Members = ()

    def owner_of(self, url: str) -> str:
        """Until it has joined, it has every site, and may fetch none."""
        return owner_of(self.members, url) or self.agent

    def owns(self, url: str) -> bool:
        return self.owner_of(url) == self.agent

    def may_fetch(self, url: str) -> bool:
        return owner_of(self.rivals, url) == self.agent

    @property
    def has_handed_over(self) -> bool:
        return bool(self.members) and self.told == self.members

    @property
    def is_settled(self) -> bool:
        """Whether it may fetch every site that it owns."""
        return bool(self.members) and self.rivals == self.members

    def in_view(self, view: str, members: Members, *, previous: str) -> "Share":
        """What is still true in a later view. Nothing is, if the agent has missed one in between."""
        follows = bool(self.view) and previous == self.view and self.agent in members
        rivals = tuple(sorted({*self.rivals, *members})) if follows and self.rivals else ()
        # An agent forgets who holds the pages of a site that leaves it, so `told` lasts for one change.
        told = self.told if follows and self.members in (self.told, members) else ()
        return msgspec.structs.replace(self, view=view, members=members, rivals=rivals, told=told)
