"""All that a crawl may drop or cut, one row each. The closing lines, `egor status` and the report show them.

To count something new, add a row. If it is what became of a URL, give the row its `reasons`. If it is a
part of one page, call `visit.leave_out(ROW, count)`: the page's next reading takes that count back.
"""

from dataclasses import KW_ONLY, dataclass

from egor_scrapy import formatting
from egor_scrapy.rules.outcomes import Reason


@dataclass(frozen=True, slots=True)
class LeftOut:
    name: str  # on disk and in JSON
    noun: str  # what is counted, in the singular
    what: str  # follows the noun, and suits any number
    remedy: str  # names the setting that lifts it
    _: KW_ONLY
    reasons: tuple[Reason, ...] = ()
    by_reader: bool = False  # reading the stored reply again gives the count afresh

    def sentence(self, count: int) -> str:
        return f"{formatting.counted(count, self.noun)} {self.what}. {self.remedy}."


NOFOLLOW = LeftOut(
    "nofollow", "link", "held back by nofollow", "To follow such links: -s EGOR_OBEY_NOFOLLOW=false",
    by_reader=True,
)  # fmt: skip
NOINDEX = LeftOut(
    "noindex", "page", "not stored, for saying noindex", "To store such pages: -s EGOR_OBEY_NOINDEX=false",
    reasons=(Reason.NOINDEX,),
)  # fmt: skip
TRUNCATED = LeftOut(
    "truncated", "file", "cut short at the limit on size", "For more: -s DOWNLOAD_MAXSIZE=SIZE, in a recrawl",
    reasons=(Reason.TRUNCATED,),
)  # fmt: skip

LEFT_OUT = (
    NOFOLLOW,
    NOINDEX,
    TRUNCATED,
)
