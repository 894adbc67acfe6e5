"""End a pause.

  egor resume crawls/news

It starts no crawl: `egor crawl --job JOB` does that.
"""

import argparse

from egor_scrapy.cli.main import say
from egor_scrapy.cli.steering import add_job, is_paused, steer

add_arguments = add_job


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.job.store.lock import writer_of
    from egor_scrapy.job.store.owner import crawl_command

    if was_paused := is_paused(job := arguments.job):
        steer(job, "resume")
    start = f"No crawl is running. To start one: {crawl_command(job)}"
    then = "Its crawl goes on." if writer_of(job) else start
    say(f"{job} {'is no longer' if was_paused else 'was not'} paused. {then}")
