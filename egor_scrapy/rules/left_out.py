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
    embedded: bool = False  # of the URLs with those reasons, only refused ones that a page embeds count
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
CUT_LINKS = LeftOut(
    "links-cut", "page", "with more links than are taken from one", "For more: -s EGOR_MAX_LINKS=NUMBER",
    by_reader=True,
)  # fmt: skip
CUT_SITEMAPS = LeftOut(
    "sitemap-cut", "sitemap", "read only as far as 50,000 entries or 50 MB", "Give the rest as seeds",
    by_reader=True,
)  # fmt: skip
UNREAD_PDFS = LeftOut(
    "pdf-unread", "PDF", "damaged, locked or too large to give links",
    "The cause is among its attempts in `egor why`", by_reader=True,
)  # fmt: skip
FOREIGN_EMBEDS = LeftOut(
    "embeds-scope", "embedded file", "refused, for being on another site", "To take such files: --embeds any",
    reasons=(Reason.SCOPE, Reason.ALLOWED_DOMAINS), embedded=True,
)  # fmt: skip
DISALLOWED_EMBEDS = LeftOut(
    "embeds-robots", "embedded file", "refused by robots.txt",
    "With the owner's leave: -s ROBOTSTXT_OBEY=false", reasons=(Reason.ROBOTS,), embedded=True,
)  # fmt: skip
PRIVATE_EMBEDS = LeftOut(
    "embeds-address", "embedded file", "refused, for an address that is not public",
    "To allow a network: -s EGOR_ALLOWED_NETWORKS=NETWORK", reasons=(Reason.ADDRESS,), embedded=True,
)  # fmt: skip
_OWN_ROWS = {*FOREIGN_EMBEDS.reasons, *DISALLOWED_EMBEDS.reasons, *PRIVATE_EMBEDS.reasons}
OTHER_EMBEDS = LeftOut(
    "embeds-other", "embedded file", "refused by a pattern, a cap or a trap rule",
    "`egor urls --state refused` lists them, and `egor why` names each one's setting",
    reasons=tuple(reason for reason in Reason if reason not in _OWN_ROWS), embedded=True,
)  # fmt: skip
SHELLS = LeftOut("shells", "page", "found empty, for scripts to fill", "To run the scripts: --render auto")
UNRENDERED = LeftOut(
    "unrendered", "page", "kept as sent, as rendering failed",
    "`egor why` gives the cause; for a limit, raise EGOR_RENDER_SECONDS or EGOR_RENDER_MEMORY in a recrawl",
)  # fmt: skip
PART_RENDERED = LeftOut(
    "part-rendered", "page", "read before the scripts had finished",
    "`egor why` gives the limit, such as EGOR_RENDER_REQUESTS or EGOR_RENDER_SCROLLS",
)  # fmt: skip
SCRIPT_POSTS = LeftOut(
    "not-get", "script request", "not sent, for being no GET",
    "`egor why` on a page names them. To send POSTs that only read: --allow-post URL, in a recrawl",
)  # fmt: skip
SCRIPT_FILES = LeftOut(
    "script-files",
    "script request",
    "refused or failed",
    "`egor why` on a page gives the causes, and a recrawl asks again",
)
MISSED_EMBEDS = LeftOut(
    "embeds-missed", "embedded file", "that could not be fetched", "The next run tries again"
)  # fmt: skip

LEFT_OUT = (
    NOFOLLOW,
    NOINDEX,
    TRUNCATED,
    SHELLS,
    UNRENDERED,
    PART_RENDERED,
    SCRIPT_POSTS,
    SCRIPT_FILES,
    CUT_LINKS,
    CUT_SITEMAPS,
    UNREAD_PDFS,
    FOREIGN_EMBEDS,
    DISALLOWED_EMBEDS,
    PRIVATE_EMBEDS,
    OTHER_EMBEDS,
    MISSED_EMBEDS,
)
