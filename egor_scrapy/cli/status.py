"""Show how far a job has come, also while it runs.

  egor status crawls/news

It counts the URLs in each state, with their reasons, and says whether a crawl is running.
"""

import argparse
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from egor_scrapy import formatting
from egor_scrapy.cli.status_fetchers import fetcher_facts, fetcher_lines
from egor_scrapy.rules.outcomes import State

if TYPE_CHECKING:
    from egor_scrapy.job.store.manifest import Manifest, Stream


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")
    parser.add_argument("--json", action="store_true", help="print one line of JSON")


def run(arguments: argparse.Namespace) -> None:
    print(describe(arguments.job, as_json=arguments.json))


def _read(path: Path) -> tuple["Manifest", Mapping[tuple[int, int, int], int], list["Stream"], int]:
    """The manifest, the tally, the streams, and how many lists of seeds are waiting."""
    from egor_scrapy.job.store.at_rest import manifest_at_rest

    if manifest := manifest_at_rest(path):
        return manifest, {row[:3]: row[3] for row in manifest.tally}, manifest.streams, 0
    from egor_scrapy.job.state import read_job
    from egor_scrapy.job.store import inbox

    job = read_job(path).job
    return job.manifest, job.known.tally, job.committed_streams(), len(inbox.waiting(path))


def describe(path: Path, *, as_json: bool = False) -> str:
    from egor_scrapy.job.store.lock import writer_of
    from egor_scrapy.job.summary import Summary

    manifest, tally, streams, waiting = _read(path)
    options = manifest.options
    summary = Summary.of(tally, options.depth_limit)
    writer, stored = writer_of(path), sum(s.length for s in streams)
    if as_json:
        facts = {
            "job": str(path),
            "running": writer is not None,
            "scope": options.scope_in_force,
            "depth_limit": options.depth_limit,
            "known": summary.known,
            **{state.label: summary.count(state) for state in State},
            "reasons": {s.label: {r.label: n for r, n in summary.reasons[s].items() if r} for s in State},
            "streams": len(streams),
            "stream_bytes": stored,
            **fetcher_facts(path, writer),
        }
        return json.dumps(facts)
    if writer:
        condition = f"running in process {writer}"
    elif manifest.recrawl:
        condition = "stopped during a recrawl, which `egor recrawl` goes on with"
    else:
        condition = "stopped, with URLs left to fetch" if summary.to_fetch or waiting else "finished"
    rules = [f"scope {options.scope_in_force}", f"types {options.types}"]
    rules.append("no depth limit" if options.depth_limit is None else f"depth limit {options.depth_limit}")
    rules += [f"allowed domain {domain}" for domain in options.allowed_domains]
    rules += [f"include {text}" for text in options.include] + [f"exclude {text}" for text in options.exclude]
    lines = [("job", f"{path}: {condition}"), ("seeds", " ".join(manifest.first_seeds))]
    lines += [("rules", ", ".join(rules)), ("known", f"{summary.known:,}")]
    for state in (State.FETCHED, State.PENDING, State.FAILED, State.REFUSED):
        causes = summary.causes(state)
        lines.append((state.label, f"{summary.count(state):,}" + (f" ({causes})" if causes else "")))
    lines.append(("streams", f"{len(streams):,} in {path / 'streams'}, {formatting.size(stored)}"))
    lines += fetcher_lines(path, writer)
    if waiting:
        lines.append(("inbox", f"{waiting} lists of seeds, not yet counted above"))
    return "\n".join(f"{name:8} {text}" for name, text in lines if text)
