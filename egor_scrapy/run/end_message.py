"""What a run says at its end."""

import logging
import os
import time
from collections.abc import Iterator, Mapping
from itertools import islice

from egor_scrapy import formatting
from egor_scrapy.job.left_out import LostEmbeds, left_out_of, missed_by_nofollow
from egor_scrapy.job.protocol.carrier import FINISHED
from egor_scrapy.job.store.owner import crawl_command, own_spider
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.summary import Summary
from egor_scrapy.planner.planner import Planner
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.left_out import MISSED_EMBEDS, NOFOLLOW
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.run.seed_redirects import redirect_warnings

logger = logging.getLogger(__name__)

_SHOWN = 5
_ENDINGS = {
    FINISHED: "Finished",
    "max_pages": "Stopped at this run's cap on pages",
    "max_bytes": "Stopped at this run's cap on bytes",
    "max_time": "Stopped at this run's cap on time",
    "closespider_timeout": "Stopped at this run's cap on time",
    "shutdown": "Stopped",
}


def log_ending(planner: Planner, reason: str) -> None:
    job, put_off = planner.job, planner.tasks.put_off
    summary = Summary.of(job.known.tally, planner.state.scope.options.deepest)
    ending = _ENDINGS.get(reason, f"Stopped ({reason})")
    requests = formatting.counted(planner.tasks.requests, "page request")
    took = time.monotonic() - planner.began
    logger.info(
        "%s after %s, %s and %s.", ending, requests, formatting.size(planner.received), formatting.span(took)
    )
    logger.info("The job has %s.", summary)
    embeds = LostEmbeds(job.known, planner.state.scope)
    _log_left_out(planner, summary, embeds)
    if 0 < summary.to_fetch == embeds.put_off:
        put_off = {}  # they have just been named, and hold no page back
    for line in planner.policies.summaries():
        logger.info("%s", line)
    for origin, visit in islice(put_off.items(), _SHOWN):
        logger.warning("%s is put off (%s): %s", origin, visit.reason.label, visit.detail)
    if len(put_off) > _SHOWN:
        logger.warning("So are %d more hosts.", len(put_off) - _SHOWN)
    for visit in planner.seeds.lost[:_SHOWN]:
        logger.warning("The seed %s %s", url_of(visit.url), _seed_outcome(visit))
    if any(visit.reason is Reason.CERTIFICATE for visit in planner.seeds.lost):
        logger.warning("If the site's certificate is from an authority of your own: -s EGOR_CA_FILE=FILE")
    for line in islice(redirect_warnings(job, planner.limits.watched), _SHOWN):
        logger.warning("%s", line)
    if reason == FINISHED and put_off:
        logger.warning("Only URLs of hosts that are put off are left. The next run tries them again.")
    elif reason == FINISHED and not job.manifest.share and (why := _why_so_little(planner, summary)):
        logger.info("%s", why)
    elif (ownership := planner.ownership) and ownership.ended and not ownership.share.view:
        pass  # an agent that came too late has nothing to go on with
    elif reason != FINISHED and job.manifest.recrawl:
        logger.info("To go on with the recrawl, run the same command.")
    elif reason != FINISHED and summary.to_fetch and own_spider(planner.job.path) is not None:
        logger.info("To go on, run the same command.")
    elif reason != FINISHED and summary.to_fetch:
        logger.info("To go on, run the same command, or: %s", crawl_command(job.path))
    if job.manifest.streams and summary.count(State.FETCHED):
        logger.info("The WARC files are in %s", job.path / "streams")
    steps = [(formatting.command(*words), text) for words, text in _next_steps(planner, summary)]
    for number, (command, text) in enumerate(steps):
        width = min(max(len(command) for command, _ in steps), 60)
        logger.info("%s %-*s  # %s", "     " if number else "Next:", width, command, text)


def _log_missed_embeds(embeds: LostEmbeds, put_off: Mapping[str, Visit]) -> None:
    for origin, count in embeds.missed.most_common(_SHOWN):
        cause = f" ({visit.reason.label}): {visit.detail}" if (visit := put_off.get(origin)) else ""
        logger.info("          %s at %s%s", f"{count:,}", origin, cause)
    if (more := len(embeds.missed) - _SHOWN) > 0:
        logger.info("          The rest are at %s.", formatting.counted(more, "other host"))


def _log_left_out(planner: Planner, summary: Summary, embeds: LostEmbeds) -> None:
    state = planner.state
    for row, count in left_out_of(summary, state.left_out, embeds).items():
        logger.info("Left out: %s", row.sentence(count))
        if row is MISSED_EMBEDS:
            _log_missed_embeds(embeds, planner.tasks.put_off)
        if row is NOFOLLOW and (missed := missed_by_nofollow(state.job, state.scope, count)) is not None:
            if missed:
                urls = formatting.counted(len(missed), "URL")
                logger.info("          That keeps out %s, such as %s", urls, url_of(min(missed, key=len)))
            else:
                logger.info("          That keeps no URL out: each is known by another link, or refused.")


def _seed_outcome(visit: Visit) -> str:
    if visit.state is State.FETCHED:
        return f"answered with status {visit.status}. Check its spelling."
    outcome = "refused" if visit.state is State.REFUSED else "not fetched"
    return f"was {outcome} ({visit.reason.label}): {visit.detail}"


def _why_so_little(planner: Planner, summary: Summary) -> str:
    """For a run that has finished with no page, or with just one."""
    fetched, deeper = summary.count(State.FETCHED), summary.reasons[State.PENDING][Reason.DEPTH_LIMIT]
    refused, runs = summary.causes(State.REFUSED), planner.job.manifest.runs
    if planner.outcomes[State.FETCHED]:
        if fetched > 1 or deeper or planner.seeds.lost or planner.state.scope.options.deepest == 0:
            return ""
        if planner.state.left_out[NOFOLLOW.name]:
            return "Only one page was fetched, as nofollow held its links back."
        if refused:
            return f"Only one URL was fetched, as the others were refused: {refused}."
        if summary.known > 1 or planner.state.scope.options.link_source == "requests":
            return ""
        return "Only one page was fetched: it has no links. " + (
            "If scripts make them: --render auto" if planner.state.scope.options.render == "off" else ""
        )
    if not summary.known:
        return "Nothing was fetched: the job has no seeds."
    if planner.outcomes[State.FAILED]:
        return f"Nothing was fetched: every URL that was due failed ({summary.causes(State.FAILED)})."
    if not fetched:
        return f"Nothing was fetched: every URL was refused ({refused})." if refused else ""
    if runs and runs[-1].kind != "crawl":
        return "Nothing was fetched: no page is due for a revisit."
    more = f" A greater --depth goes on to {formatting.counted(deeper, 'URL')}." if deeper else ""
    again = crawl_command(planner.job.path, recrawl="all")
    if own_spider(planner.job.path) is not None:
        more = f" A greater DEPTH_LIMIT goes on to {formatting.counted(deeper, 'URL')}." if deeper else ""
        again = "give the spider the argument recrawl=all"
    return f"Nothing was fetched: the job has every page that its rules allow.{more} To revisit them: {again}"


def _unused_name() -> str:
    """An export replaces its file, which might be a feed whose items no later run gives again."""
    name, number = "pages.jsonl", 1
    while os.path.lexists(name):
        name = f"pages-{(number := number + 1)}.jsonl"
    return name


def _next_steps(planner: Planner, summary: Summary) -> Iterator[tuple[tuple[object, ...], str]]:
    job, seeds = planner.job.path, planner.job.manifest.first_seeds
    if planner.job.manifest.share:
        yield ("status", job), "how far each agent is"
        yield ("merge", job, "...", "--job", "DIR"), "one job of all the agents' folders"
        return
    if not summary.count(State.FETCHED):
        if seeds:
            yield ("why", job, seeds[0]), "what became of the seed"
        return
    if any(count for change, count in planner.recrawler.revisits.items() if change):
        yield ("changes", job, "--diff"), "what has changed"
    else:
        yield ("export", job, "-o", _unused_name()), "the pages, with their text"
    yield ("broken", job), "broken links, and where they are"
    yield ("why", job, "URL"), "why a page is there, or is not"
