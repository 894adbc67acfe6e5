"""The report's headline: did the crawl work, and what is to be done next?"""

from pathlib import Path
from typing import Literal, NamedTuple

from egor_scrapy.analysis.qa.results import QaVerdict
from egor_scrapy.formatting import counted, plain_command
from egor_scrapy.job.store.owner import crawl_command
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.summary import Summary
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.outcomes import Reason, State


class Conclusion(NamedTuple):
    tone: Literal["good", "mixed", "bad", "open"]
    headline: str
    words: str
    command: tuple[object, ...] | str = ()  # what to type next: the words after `egor`, or all of it


def conclude(
    path: Path,
    summary: Summary,
    *,
    pages: int,
    files: int,
    gone: int,
    running: bool,
    has_inbox: bool,
    lost_seed: Visit | None,
    put_off_embeds: int = 0,
    verdict: QaVerdict | None = None,
) -> Conclusion:
    """`files` is how many of the pages to name apart, as being no web pages.

    `verdict` is given only if the job has not changed since.
    """
    failed, go_on = summary.count(State.FAILED), crawl_command(path, egor=plain_command)
    fetched = counted(pages, "page")
    if files:
        fetched = f"{counted(pages - files, 'web page')} and {counted(files, 'other file')}"
    left = summary.to_fetch + summary.reasons[State.FETCHED][Reason.DUE_AGAIN] - put_off_embeds
    facts = [f"{counted(left, 'URL')} still to fetch{_causes(summary)}."] if left else []
    if failed:
        facts.append(f"{counted(failed, 'URL')} failed ({summary.causes(State.FAILED)}).")
    if put_off_embeds:
        facts.append(f"{counted(put_off_embeds, 'embedded file')} on hosts that are put off.")
    if gone:
        facts.append(f"{counted(gone, 'URL')} answered 404 or 410.")
    if has_inbox:
        facts.append("Seeds that were added are not counted yet.")
    if deeper := summary.reasons[State.PENDING][Reason.DEPTH_LIMIT]:
        facts.append(f"{counted(deeper, 'URL')} past the depth limit.")
    if lacking := verdict.opened - verdict.whole if verdict else 0:
        facts.append(str(verdict))
    words = " ".join(facts)
    if running:
        words += " This is the job as last committed. For a later view:"
        return Conclusion("open", f"Still running, with {fetched} so far", words, ("report", path))
    if not (summary.known or has_inbox):
        return Conclusion("open", "Nothing to crawl yet", "It has no seeds. Add some:", ("add", path, "URL"))
    if not pages and lost_seed:
        url = url_of(lost_seed.url)
        words = f"The seed {url} {_outcome_in_words(lost_seed)}. For more:"
        return Conclusion("bad", "No page was fetched", words, ("why", path, url))
    if not pages and (left or has_inbox):
        return Conclusion("open", "Not started yet", f"{words} To start:", go_on)
    if not pages:
        return Conclusion("bad", "No page was fetched", f"The job has {summary}. For more:", ("urls", path))
    if left or has_inbox:
        return Conclusion("mixed", f"Stopped after {fetched}", f"{words} To go on:", go_on)
    if failed or put_off_embeds:
        headline = (
            f"Finished with {fetched}{',' * bool(files)} and {counted(failed + put_off_embeds, 'failure')}"
        )
        return Conclusion("bad" if failed > pages else "mixed", headline, f"{words} To try again:", go_on)
    if lacking:
        headline = f"Finished with {fetched}, but replay is not whole"
        return Conclusion("mixed", headline, f"{words} For what each lacks:", ("qa", path))
    return Conclusion("good", f"Finished with {fetched}", f"Nothing is left to fetch. {words}")


def _causes(summary: Summary) -> str:
    reasons = summary.reasons[State.PENDING].most_common()
    put_off = [f"{n:,} {reason.label}" for reason, n in reasons if reason and reason != Reason.DEPTH_LIMIT]
    return f" ({', '.join(put_off)})" if put_off else ""


def _outcome_in_words(visit: Visit) -> str:
    if visit.state is State.FETCHED:
        return f"redirects to {url_of(visit.redirect)}" if visit.redirect else f"answered {visit.status}"
    verb = {State.FAILED: "failed", State.REFUSED: "was refused", State.PENDING: "was put off"}[visit.state]
    return f"{verb} ({': '.join(filter(None, (visit.reason.label, visit.detail)))})"
