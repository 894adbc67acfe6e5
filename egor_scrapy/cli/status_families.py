"""`egor status --families`."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path

from egor_scrapy.analysis.families import pending_families
from egor_scrapy.cli.main import say
from egor_scrapy.errors import printable
from egor_scrapy.job.state import read_job
from egor_scrapy.job.store.steering import read_steering, steered


def family_lines(job: Path, most: int, *, as_json: bool) -> Iterator[str]:
    state = read_job(job)
    state.change_options(steered(state.scope.options, read_steering(job)))
    if not (families := pending_families(state, most)):
        say("No URL is pending within the job's rules.")
    elif as_json:
        yield from (json.dumps(row._asdict()) for row in families)
    else:
        yield f"{'pending':>9} {'fetched':>9} {'fruitful':>8}  family, and how `egor set` stops it"
        for row in families:
            share = f"{row.fruitful / row.pages:.0%}" if row.pages else "-"
            yield printable(f"{row.pending:9,} {row.pages:9,} {share:>8}  {row.family}")
            yield printable(f"{'':32}--exclude {shlex.quote(row.exclude)}")
