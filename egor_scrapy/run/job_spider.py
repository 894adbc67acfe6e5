"""A job belongs to one spider. Another would mark its pages as fetched, and their items would never come."""

import logging
from pathlib import Path

from scrapy import Spider

from egor_scrapy import formatting
from egor_scrapy.errors import BadInput, printable
from egor_scrapy.job.mark_due import mark
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.owner import crawl_command, own_spider
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.options import Options
from egor_scrapy.run.spider import has_callbacks

logger = logging.getLogger(__name__)


def refuse_other_spider(job: Path, options: Options, spider: Spider) -> None:
    if options.spider and options.spider != spider.name:
        owner = f'the spider "{printable(options.spider)}"'
    elif not has_callbacks(type(spider)) and (  # the job's may be a subclass that kept the name "egor"
        options.has_callbacks if options.spider else own_spider(job) is not None
    ):
        owner = "a spider of your own"
    else:
        return
    raise BadInput(
        f'{job} is the job of {owner}, which would never get the pages that "{spider.name}" fetches. '
        "Name another job, or to hand this one over, as after renaming a spider: -s EGOR_CHANGE_SPIDER=true. "
        f"Or go on with it as it was started, such as by: {crawl_command(job)}"
    )


def reclaim_pages(state: JobState) -> None:
    """For another project's spider, in a job that names none, where Egor's spider may have been at work.

    Only Egor's notes what a page embeds, so those pages can be told. The ones that the other spider had
    asked for are due again.
    """
    journal = state.job.journal
    taken = {n: visit.url for n, visit in journal.visits() if visit.kind is Kind.PAGE and visit.embeds}
    if not taken:
        return
    state.merge()
    entries = state.known.find(sorted(set(taken.values())))
    due = mark(state, [url for url, entry in entries.items() if entry.parent not in taken])
    logger.warning(
        "Egor's own spider has run on this job, and gave no items for at least %s. %s that this spider had "
        "asked for will be fetched again. Others cannot be told, nor can the links that it followed: "
        "for exactly this spider's items, start afresh with -s JOBDIR=NEW",
        *(formatting.counted(len(entries), "page"), f"{len(due):,}"),
    )
