"""What agents keep in Redis. All of it can be made again from their folders.

An agent makes one exchange after another. Each is one transaction, which writes a Beat and gives a Reading.
"""

from dataclasses import dataclass, field

import msgspec

from egor_scrapy.job.store.steering import Steer
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.planner.agents.file_relay import FileMessage
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.ownership import Members


class CrawlRules(msgspec.Struct, frozen=True):
    """What all agents must agree on."""

    options: Options
    settings: dict[str, str] = {}  # by name, as text
    steers: list[Steer] = []  # `options` has taken them in


class View(msgspec.Struct, frozen=True):
    """Who shares the crawl. It changes only by compare-and-set, and Redis's is the one that counts."""

    id: str
    previous: str  # the id of the view that it was made from
    members: Members
    rules: CrawlRules
    run: int = 1
    awaited: int = 0  # nothing is fetched until so many members are present
    ended: str = ""  # why the run is over
    ended_at: float = 0.0  # seconds since 1970


class Presence(msgspec.Struct, frozen=True, array_like=True):
    """What an agent says of itself. It stays in Redis when the agent falls silent."""

    started: float  # when its process did, in seconds since 1970
    beat: int
    view: str
    run: int
    has_handed_over: bool = False
    is_idle: bool = False  # it has nothing to fetch, and all that it has sent is acknowledged
    has_left: bool = False  # its process has ended in good order
    requests: int = 0  # of pages, in this run
    claim: int = 0  # on the run's budget: those, and the ones that it may yet make
    received: int = 0  # bytes, in this run
    fetched: int = 0  # these two are of its job, to show
    pending: int = 0


class Letter(msgspec.Struct, frozen=True, omit_defaults=True):
    """For another agent or, with nothing in it, the acknowledgement of the letter of that id."""

    sender: str
    id: str
    view: str = ""
    visits: list[Visit] = []
    files: list[FileMessage] = []  # what pages in the browser ask for, and get

    @property
    def is_empty(self) -> bool:
        return not (self.visits or self.files)


@dataclass(frozen=True, slots=True)
class Proposal:
    view: View
    replaces: str  # it takes effect only if this is still the id of Redis's view; "" is for none
    fences: bool = False  # no lease is then renewed until those that were given before have run out


@dataclass(frozen=True, slots=True)
class Beat:
    presence: Presence | None = None
    letters: list[tuple[str, Letter]] = field(default_factory=list)  # each with its receiver
    proposal: Proposal | None = None


@dataclass(frozen=True, slots=True)
class Reading:
    view: View | None  # after the proposal
    is_fenced: bool
    presences: dict[str, Presence]  # the agent's own is the one before this Beat's
    letters: list[Letter]  # they are no longer in Redis
