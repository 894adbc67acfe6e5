"""What a run says at its end."""

import logging
import shlex
from itertools import islice

from egor_scrapy.cluster.carrier import FINISHED
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.summary import Summary
from egor_scrapy.rules.outcomes import State
from egor_scrapy.store.visit import Change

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
    job, put_off = planner.job, planner.desk.put_off
    summary = Summary.of(job.known.tally, planner.ledger.scope.options.depth_limit)
    ending = _ENDINGS.get(reason, f"Stopped ({reason})")
    logger.info("%s after %s page requests. The job has %s.", ending, f"{planner.desk.requests:,}", summary)
    if revisited := sum((found := planner.recrawler.revisits).values()):
        counts = (revisited, found[Change.CHANGED], found[Change.GONE], found[Change.BACK])
        logger.info("Revisited %s: %s changed, %s gone, %s back.", *(f"{count:,}" for count in counts))
    if (collection := planner.recrawler.collection) and collection.replaced:
        logger.info("Let go to keep the collection within its cap: %s.", f"{collection.replaced:,}")
    if (mirrors := planner.desk.mirrors) and mirrors.refused:
        refused, saved = mirrors.refused, mirrors.saved
        behind = f", or about {saved:,} with the pages behind those" if saved > refused else ""
        logger.info("Skipping mirrors has saved %s requests%s.", f"{refused:,}", behind)
    for origin, visit in islice(put_off.items(), _SHOWN):
        logger.warning("%s is put off (%s): %s", origin, visit.reason.label, visit.detail)
    if len(put_off) > _SHOWN:
        logger.warning("So are %d more hosts.", len(put_off) - _SHOWN)
    for visit in planner.lost_seeds[:_SHOWN]:
        logger.warning(
            "The seed %s was %s (%s): %s", visit.url, _fate(visit.state), visit.reason.label, visit.detail
        )
    if reason == FINISHED and put_off:
        logger.warning("Only URLs of hosts that are put off are left. The next run tries them again.")
    elif reason != FINISHED and job.manifest.recrawl:
        logger.info("To go on with the recrawl, run the same command.")
    elif reason != FINISHED and summary.to_fetch:
        logger.info("To go on, run the same command, or: egor crawl --job %s", shlex.quote(str(job.path)))
    if job.manifest.streams:
        logger.info("The WARC files are in %s", job.path / "streams")


def _fate(state: State) -> str:
    return "refused" if state is State.REFUSED else "not fetched"
