"""Make no more requests for a job until `egor resume`.

  egor pause crawls/news

A running crawl stays, and finishes the requests that are under way. One that starts later waits too.
"""

import argparse

from egor_scrapy import formatting
from egor_scrapy.cli.main import say
from egor_scrapy.cli.steering import add_job, is_paused, steer

add_arguments = add_job


def run(arguments: argparse.Namespace) -> None:
    if is_paused(job := arguments.job):
        what = "is paused already"
    else:
        what = (
            "is paused" if steer(job, "pause") else "is paused. No crawl is running, and the next will wait"
        )
    say(f"{job} {what}. To go on: {formatting.command('resume', job)}")
