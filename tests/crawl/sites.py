"""Sites with names, so that one crawl can hold many cases."""

import random
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path

from tests.commands import records, rows, scrapy_crawl
from tests.server import Answer, Hit, Web, site


def redirect(to: str, status: int = 302, **headers: str) -> Answer:
    return Answer(
        status=status, headers={"Location": to} | {n.replace("_", "-"): v for n, v in headers.items()}
    )


def disallow(path: str, more: str = "") -> str:
    return f"User-agent: *\nDisallow: {path}\n{more}"


def prose(seed: object) -> str:
    rng = random.Random(str(seed))
    return " ".join("".join(rng.choices("etaoinshrdlu", k=6)) for _ in range(80))


class Sites(Web):
    """A name gets the next free site when it is first used."""

    def __init__(self, **options) -> None:
        super().__init__(32, lambda hit: self._answers.get(hit.site, site({}))(hit), **options)
        self._numbers: dict[str, int] = {}
        self._answers: dict[int, Callable[[Hit], Answer]] = {}
        self.seeds: list[str] = []

    def number(self, name: str) -> int:
        return self._numbers.setdefault(name, len(self._numbers))

    def at(self, name: str, path: str = "/") -> str:
        return self.url(self.number(name), path)

    def serve(self, name: str, routes: Mapping | Callable[[Hit], Answer], *, seed: str | None = "/") -> None:
        self._answers[self.number(name)] = site(routes) if isinstance(routes, Mapping) else routes
        if seed:
            self.seeds.append(self.at(name, seed))

    def hits_of(self, name: str) -> list[Hit]:
        return [hit for hit in self.hits if hit.site == self._numbers[name]]

    def asked(self, name: str) -> list[str]:
        """The paths requested, sorted, with repeats, less robots.txt."""
        return sorted(hit.path for hit in self.hits_of(name) if hit.path != "/robots.txt")

    def pauses(self, name: str) -> list[float]:
        return [after.arrived - before.answered for before, after in pairwise(self.hits_of(name))]

    def crawl(self, job: Path, *args, **options) -> "Sites":
        """Run `scrapy crawl egor` from the seeds, and read what it left."""
        self.log = scrapy_crawl(job, self.seeds, *args, **options).stderr
        return self.read(job)

    def read(self, job: Path) -> "Sites":
        self.job, self.rows, self.records = job, rows(job), records(job)
        return self

    def fate(self, name: str, path: str = "/") -> str:
        return fate(self.rows[self.at(name, path)])

    def stored(self, name: str, path: str = "/") -> list:
        kinds = ("response", "revisit")
        return [each for each in self.records if each.type in kinds and each.url == self.at(name, path)]


def fate(row: dict) -> str:
    """Such as "fetched" or "refused robots"."""
    return " ".join(filter(None, (row["state"], row["reason"])))
