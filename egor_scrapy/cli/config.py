"""Print a job's settings as a config file, without secrets.

  egor config crawls/news > news.toml

It holds the seeds, the job's rules, and the settings of its last crawl. Run it with `egor crawl --config`.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from egor_scrapy.job.state import JobState


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")


def _seeds(state: "JobState") -> Iterator[str]:
    """Not where they redirect to, which is marked as a seed as well."""
    from egor_scrapy.job.store import inbox
    from egor_scrapy.job.store.entry import GUESSED_HTTPS, SEED, to_entries
    from egor_scrapy.job.store.listfile import ListFile
    from egor_scrapy.rules.keys import is_request_key

    waiting = (iter(ListFile(path)) for path in inbox.waiting(state.job.path))
    for blocks in (state.known.blocks(), *waiting):
        for urls, rows in blocks:
            places = (rows["flags"] & SEED).nonzero()[0]
            for place, entry in zip(places.tolist(), to_entries(rows[places]), strict=True):
                if entry.is_seed and not entry.hops and not is_request_key(url := urls[place]):
                    yield url.removeprefix("https://") if entry.flags & GUESSED_HTTPS else url


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.job.state import read_job
    from egor_scrapy.job.store.steering import read_steering, settings_of, steered
    from egor_scrapy.run.config.written import config_lines, last_settings

    state = read_job(job := arguments.job)
    options = steered(state.scope.options, steers := read_steering(job))
    for line in config_lines(_seeds(state), options, last_settings(job) | settings_of(steers)):
        print(line)
