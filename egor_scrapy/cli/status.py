"""Show how far a job has come, also while it runs.

  egor status crawls/news
  egor status crawls/news --families

It counts the URLs in each state, with their reasons, and says whether a crawl is running.
With --families, a JSON row has family, pending, pages, fruitful, example and exclude.
"""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from egor_scrapy import formatting
from egor_scrapy.cli.flags import add_limit
from egor_scrapy.cli.status_cluster import agent_facts, agent_lines, fetcher_facts, fetcher_lines
from egor_scrapy.errors import printable
from egor_scrapy.rules.outcomes import State

if TYPE_CHECKING:
    from egor_scrapy.job.store.manifest import Manifest, Stream
    from egor_scrapy.job.summary import Summary
    from egor_scrapy.rules.left_out import LeftOut


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")
    parser.add_argument("--json", action="store_true", help="print one line of JSON, or one for each family")
    text = "list the URL shapes with most pending, their yield, and the pattern that stops each"
    parser.add_argument("--families", action="store_true", help=text)
    add_limit(parser, "with --families: list at most N", default=10)


def run(arguments: argparse.Namespace) -> None:
    if not arguments.families:
        print(describe(arguments.job, as_json=arguments.json))
        return
    from egor_scrapy.cli.status_families import family_lines

    for line in family_lines(arguments.job, arguments.limit, as_json=arguments.json):
        print(line)


class _JobFacts(NamedTuple):
    manifest: "Manifest"
    summary: "Summary"
    left_out: dict["LeftOut", int]
    streams: list["Stream"]
    waiting: int  # lists of seeds
    put_off_embeds: int = 0


def _read(path: Path) -> _JobFacts:
    from egor_scrapy.job.store.at_rest import manifest_at_rest
    from egor_scrapy.job.summary import Summary

    # Only the list can tell which of the refused URLs are embeds.
    if (manifest := manifest_at_rest(path)) and manifest.options.types != "all":
        summary = Summary.of({row[:3]: row[3] for row in manifest.tally}, manifest.options.deepest)
        return _JobFacts(manifest, summary, summary.left_out(manifest.left_out, {}), manifest.streams, 0)
    from egor_scrapy.job.left_out import LostEmbeds, left_out_of
    from egor_scrapy.job.state import read_job
    from egor_scrapy.job.store import inbox

    state = read_job(path)
    job, options = state.job, state.scope.options
    summary = Summary.of(job.known.tally, options.deepest)
    embeds, waiting = LostEmbeds(job.known, state.scope), len(inbox.waiting(path))
    left_out = left_out_of(summary, state.left_out, embeds)
    return _JobFacts(job.manifest, summary, left_out, job.committed_streams(), waiting, embeds.put_off)


def describe(path: Path, *, as_json: bool = False) -> str:
    from egor_scrapy.job.store.lock import writer_of
    from egor_scrapy.job.store.steering import paused_since, read_steering, settings_of, steered

    manifest, summary, left_out, streams, waiting, put_off_embeds = _read(path)
    options = steered(manifest.options, steers := read_steering(path))
    paused = paused_since(steers)
    writer, stored = writer_of(path), sum(s.length for s in streams)
    if as_json:
        facts = {
            "job": str(path),
            "running": writer is not None,
            "paused": bool(paused),
            "scope": options.scope_in_force,
            "depth_limit": options.depth_limit,
            "known": summary.known,
            **{state.label: summary.count(state) for state in State},
            "reasons": {s.label: {r.label: n for r, n in summary.reasons[s].items() if r} for s in State},
            "left_out": {row.name: count for row, count in left_out.items()},
            "streams": len(streams),
            "stream_bytes": stored,
            **fetcher_facts(path, writer),
            **agent_facts(path, manifest.share),
        }
        return json.dumps(facts)
    if writer:
        condition = f"running in process {writer}"
    elif manifest.recrawl:
        from egor_scrapy.job.store.owner import recrawl_in_short

        condition = f"stopped during a recrawl, which `{recrawl_in_short(path, 'all')}` goes on with"
    elif summary.to_fetch > put_off_embeds or waiting:
        condition = "stopped, with URLs left to fetch"
    elif manifest.share and not manifest.share.ended:
        condition = "stopped before the agents had finished"
    else:
        condition = "finished"
    if paused:
        condition = f"paused since {paused}, until `egor resume`; {condition}"
    rules = [f"scope {options.scope_in_force}", f"types {options.types}"]
    rules += [f"embeds {options.embeds_in_force}"] * (options.types == "all")
    rules.append("no depth limit" if options.depth_limit is None else f"depth limit {options.depth_limit}")
    rules += [f"allowed domain {domain}" for domain in options.allowed_domains]
    rules += [f"include {text}" for text in options.include] + [f"exclude {text}" for text in options.exclude]
    rules += [f"own rules for {formatting.counted(len(options.sites), 'site')}"] * bool(options.sites)
    rules += [f"{name} ignored" for name in options.ignored_directives]
    lines = [("job", f"{path}: {condition}"), ("seeds", " ".join(manifest.first_seeds))]
    changes = [f"{name}={value}" for name, value in settings_of(steers).items()]
    changes += ["the counts below are from before the last change"] * (options != manifest.options)
    lines += [
        ("rules", ", ".join(rules)),
        ("set", printable(", ".join(changes))),
        ("known", f"{summary.known:,}"),
    ]
    for state in (State.FETCHED, State.PENDING, State.FAILED, State.REFUSED):
        causes = summary.causes(state)
        lines.append((state.label, f"{summary.count(state):,}" + (f" ({causes})" if causes else "")))
    lines += [("left out", row.sentence(count)) for row, count in left_out.items()]
    lines.append(("streams", f"{len(streams):,} in {path / 'streams'}, {formatting.size(stored)}"))
    lines += fetcher_lines(path, writer) + agent_lines(path, manifest.share, writer)
    if waiting:
        lines.append(("inbox", f"{waiting} lists of seeds, not yet counted above"))
    return "\n".join(f"{name:8} {text}" for name, text in lines if text)
