"""What replaying pages found, and qa.json, which keeps that for the report."""

from collections import Counter
from pathlib import Path
from typing import Literal

import msgspec

from egor_scrapy import files
from egor_scrapy.formatting import counted

NAME = "qa.json"
FORMAT_VERSION = 1
_KEPT_PAGES, _KEPT_LACKS = 24, 1000
_MOST_SCREENSHOT_BYTES = 25_000  # so that all of them take under 1 MB of the report

Cause = Literal["refused", "failed", "pending", "never found"]


class Lack(msgspec.Struct, frozen=True):
    """Something that a page asked for and did not get."""

    url: str
    cause: Cause
    detail: str
    by_site: bool = False  # the site itself withholds it, so no polite crawl would hold it
    can_add: bool = False  # queuing it may bring it


class ReplayedPage(msgspec.Struct):
    url: str
    lacks: list[Lack]
    problem: str = ""  # with the page itself
    screenshot: bytes = b""  # JPEG

    @property
    def is_whole(self) -> bool:
        return not self.problem and all(lack.by_site for lack in self.lacks)


class MissingUrl(msgspec.Struct):
    lack: Lack
    pages: int
    example: str  # one of those pages


class QaVerdict(msgspec.Struct):
    time: float
    visits: int  # in the job at that time
    stored: int  # pages that could have been opened
    opened: int = 0
    whole: int = 0
    causes: dict[str, int] = {}  # counts of distinct URLs that are missing
    withheld: int = 0  # those that are `by_site`, which `causes` leaves out
    missing: list[MissingUrl] = []  # those that most pages lack
    pages: list[ReplayedPage] = []  # the worst
    format_version: int = FORMAT_VERSION

    def add(self, page: ReplayedPage) -> None:
        self.opened += 1
        self.whole += page.is_whole
        picture = page.screenshot if len(page.screenshot) <= _MOST_SCREENSHOT_BYTES else b""
        self.pages.append(msgspec.structs.replace(page, screenshot=picture))
        self.pages.sort(key=lambda each: (each.is_whole, -sum(not lack.by_site for lack in each.lacks)))
        del self.pages[_KEPT_PAGES:]

    def note_missing(self, missing: list[MissingUrl]) -> None:
        self.causes = dict(
            Counter(each.lack.cause for each in missing if not each.lack.by_site).most_common()
        )
        self.withheld = sum(each.lack.by_site for each in missing)
        self.missing = sorted(missing, key=lambda each: (each.lack.by_site, -each.pages))[:_KEPT_LACKS]

    def __str__(self) -> str:
        if not self.opened:
            return "The job holds no web page to open."
        words = f"{self.whole:,} of {counted(self.opened, 'web page')} replay{'s' * (self.whole == 1)} whole"
        words += f", in a sample of the job's {self.stored:,}." if self.opened < self.stored else "."
        if self.causes:
            causes = ", ".join(f"{count:,} {cause}" for cause, count in self.causes.items())
            words += f" Missing: {counted(sum(self.causes.values()), 'URL')} ({causes})."
        if self.withheld:
            words += f" The sites themselves withhold {counted(self.withheld, 'URL')}."
        return words


def write_verdict(job: Path, verdict: QaVerdict) -> None:
    files.replace(job / NAME, msgspec.json.encode(verdict))


def read_verdict(job: Path) -> QaVerdict | None:
    """It is only shown, and can be made again, so one that cannot be read counts as none."""
    try:
        found = msgspec.json.decode((job / NAME).read_bytes(), type=QaVerdict)
    except (OSError, msgspec.DecodeError):
        return None
    return found if found.format_version == FORMAT_VERSION else None
