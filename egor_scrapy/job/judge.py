"""Whether an entry of the known list is refused, by the rules that need only its URL and how it was found."""

from msgspec.structs import replace

from egor_scrapy.job.store.entry import EMBEDDED, FOR_SCRIPT, Entry
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.ownership import Share
from egor_scrapy.rules.scope import Scope

# Going deeper and moving a cap are the usual changes, and should not cost a pass over the refused URLs.
_NOT_ABOUT_URLS = (
    *("depth_limit", "skip_mirrors", "steered"),
    *("host_max_pages", "host_max_bytes", "host_max_seconds", "domain_max_pages"),
)
_PENDING, _REFUSED = int(State.PENDING), int(State.REFUSED)


class EntryJudge:
    """It is made anew when the options or the share change."""

    def __init__(self, scope: Scope, share: Share | None) -> None:
        self._scope, self._share = scope, share

    def refusal(self, url: str, entry: Entry) -> Reason:
        reason = self._refusal(url, entry)
        # Only a site's owner is sure to know of the seeds that bring it into scope.
        return Reason.NONE if reason is Reason.SCOPE and self.is_elsewhere(url) else reason

    def is_elsewhere(self, url: str) -> bool:
        """Whether its site is another agent's."""
        return self._share is not None and not self._share.owns(url)

    def _refusal(self, url: str, entry: Entry) -> Reason:
        if self._scope.has_site_depths and self._is_past_site_depth(url, entry):
            return self.refusal(url, entry._replace(depth=0)) or Reason.SITE_DEPTH
        if not entry.flags:
            return self._scope.refusal(url, hops=entry.hops, seed=False)
        seed, sitemap, embedded = entry.is_seed, entry.is_sitemap, bool(entry.flags & EMBEDDED)
        return self._scope.refusal(url, hops=entry.hops, seed=seed, sitemap=sitemap, embedded=embedded)

    def _is_past_site_depth(self, url: str, entry: Entry) -> bool:
        """An embedded file goes with its page, wherever it is kept."""
        return not entry.flags & (EMBEDDED | FOR_SCRIPT) and self._scope.is_past_site_depth(url, entry.depth)

    def judged(self, url: str, entry: Entry) -> Entry:
        """The entry as pending or as refused."""
        reason = self.refusal(url, entry)
        if reason == entry.reason and entry.state == (_REFUSED if reason else _PENDING):
            return entry
        return Entry(_REFUSED if reason else _PENDING, reason, *entry[2:])


def refusals_in_doubt(old: Options, options: Options) -> set[int]:
    """Those, besides URL_REFUSALS, that a change of options may lift."""
    changed = {
        Reason.CONTENT_TYPE: options.types != old.types,
        Reason.TRAP_SAME_PAGES: options.max_same_pages != old.max_same_pages,
        Reason.TRAP_PARAMETER: options.max_same_pages != old.max_same_pages,
        Reason.DOMAIN_CAP: options.domain_max_pages != old.domain_max_pages,
        Reason.SITE_CAP: options.sites != old.sites,
        Reason.SITE_DEPTH: options.depth_limit != old.depth_limit,
        Reason.HOST_CAP: options.host_caps != old.host_caps,
        Reason.COLLECTION_CAP: bool(old.max_collection) and not options.max_collection,
        Reason.SCOPE_RULE: True,  # their code may have changed
        Reason.MIRROR: not options.skip_mirrors,
    }
    return {reason for reason, differs in changed.items() if differs}


def differ_on_urls(old: Options, options: Options) -> bool:
    """Whether a change of options may lift any of URL_REFUSALS."""
    return replace(options, **{name: getattr(old, name) for name in _NOT_ABOUT_URLS}) != old
