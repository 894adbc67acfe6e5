"""List the URLs of a job, or of a list file, in byte order.

  egor urls crawls/news --state failed --json
  egor urls existing.txt

With --json, each row has url, state, depth, status and reason.
"""

import argparse
import sys
from pathlib import Path

from egor_scrapy.cli import flags
from egor_scrapy.errors import BadInput


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB", help="a job, or a list file of `egor process`")
    flags.add_state(parser)
    flags.add_shadow(parser)
    parser.add_argument("--json", action="store_true", help="print JSON Lines")


def run(arguments: argparse.Namespace) -> None:
    import msgspec
    import numpy as np

    from egor_scrapy.job.bare_list import open_list
    from egor_scrapy.job.state import read_job
    from egor_scrapy.job.store.entry import to_entries
    from egor_scrapy.job.url_row import as_row
    from egor_scrapy.rules.keys import url_of

    states = flags.read_states(arguments)
    encoder = msgspec.json.Encoder()
    if arguments.job.is_file():
        if arguments.shadow:
            raise BadInput("--shadow is for a job, and this is a list file.")
        blocks, notes = open_list(arguments.job)
        limit = notes.options.deepest
    else:
        state = read_job(arguments.job, shadow=arguments.shadow)
        blocks, limit = state.known.blocks(), state.scope.options.deepest
    for urls, rows in blocks:
        if states:
            chosen = np.isin(rows["state"], states).nonzero()[0]
            urls, rows = [urls[at] for at in chosen], rows[chosen]
        if arguments.json:
            shown = [as_row(url, entry, limit) for url, entry in zip(urls, to_entries(rows), strict=True)]
            sys.stdout.buffer.write(encoder.encode_lines(shown))
        elif urls:
            sys.stdout.buffer.write("\n".join([*map(url_of, urls), ""]).encode())
