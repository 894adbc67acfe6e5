"""The part of a run that revisits."""

from egor_scrapy.planner.again import mark_all
from egor_scrapy.planner.desk import Desk
from egor_scrapy.planner.seeding import save
from egor_scrapy.rules.freshness import Recrawl
from egor_scrapy.store.job import JobWriter


class Recrawler:
    def __init__(self, job: JobWriter, desk: Desk, recrawl: Recrawl, now: float) -> None:
        if recrawl.mode and not job.manifest.recrawl:
            mark_all(desk.ledger)
            save(job, desk.ledger, recrawl=job.journal.next_serial)
