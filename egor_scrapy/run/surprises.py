"""What the author of a spider would not expect of a run, said before anything is fetched."""

from scrapy.crawler import Crawler

from egor_scrapy import formatting
from egor_scrapy.job.summary import Summary
from egor_scrapy.planner.planner import Planner
from egor_scrapy.rules.outcomes import State
from egor_scrapy.run.config.config import Config, is_given
from egor_scrapy.run.differences import warn_of_difference


def warn_of_resuming(crawler: Crawler, config: Config, planner: Planner) -> None:
    """Call it before the feeds are set up."""
    job, settings = planner.job, crawler.settings
    summary = Summary.of(job.known.tally, planner.state.scope.options.depth_limit)
    if not (fetched := summary.count(State.FETCHED)):
        return
    if not config.limits.recrawl.mode:
        feeds = [str(name) for name, feed in settings.getdict("FEEDS").items() if feed.get("overwrite")]
        loss = ""
        if feeds:
            loss = f" The first new item overwrites {', '.join(feeds)}, with the earlier items: -o appends."
            if not (is_given(settings, "FEED_STORE_EMPTY") or settings.frozen):
                settings.set("FEED_STORE_EMPTY", False, "addon")
                loss += " A run with no item leaves a feed as it is."
        warn_of_difference(
            crawler,
            "resumed",
            f"this run resumes the job {config.job}, so no items come from the "
            f"{formatting.counted(fetched, 'page')} that it has.{loss} "
            "To run afresh, delete that folder or name another: -s JOBDIR=NEW",
        )
