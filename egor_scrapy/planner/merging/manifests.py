"""What a merged job takes from the manifests of its sources."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import asdict, replace

from egor_scrapy import files
from egor_scrapy.job.rereading import changed_rules
from egor_scrapy.job.seeds.intake import SEEDS_SHOWN
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store import steering
from egor_scrapy.job.store.manifest import Leases, Rereading
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.waits import NO_WAIT, HostWait
from egor_scrapy.web.warc.stream import stream_info

_NOT_CHOSEN = ("steered", "sent_names", "logs_in", "reader_version")


def _options_of(source: JobState) -> Options:
    return steering.steered(source.scope.options, steering.read_steering(source.job.path))


def differing_options(first: JobState, other: JobState) -> dict[str, tuple[object, object]]:
    """By name: the value that is kept, and the other's."""
    kept, theirs = asdict(_options_of(first)), asdict(_options_of(other))
    return {
        name: (value, theirs[name])
        for name, value in kept.items()
        if value != theirs[name] and name not in _NOT_CHOSEN
    }


def _rereading(sources: Sequence[JobState], options: Options) -> Rereading | None:
    """By the rules that differ most, as only one set can be named."""
    manifests = (source.job.manifest for source in sources)
    olds = (each.rereading.old if each.rereading else each.options for each in manifests)
    old = max(olds, key=lambda old: len(changed_rules(old, options)))
    return Rereading(old) if changed_rules(old, options) else None


def _holds(sources: Sequence[JobState]) -> dict[str, HostWait]:
    holds: dict[str, HostWait] = {}
    for source in sources:
        for host, wait in source.waits.by_host.items():
            old = holds.get(host, NO_WAIT)
            holds[host] = HostWait(max(old.until, wait.until), max(old.crawl_delay, wait.crawl_delay))
    return holds


def merged_fields(sources: Sequence[JobState]) -> dict[str, Any]:
    manifests = [source.job.manifest for source in sources]
    logs_in = any(each.options.logs_in for each in manifests)
    options = replace(_options_of(sources[0]), steered=0, logs_in=logs_in)
    quiet = [each.quiet_since for each in manifests if each.quiet_since is not None]
    seeds = dict.fromkeys(seed for each in manifests for seed in each.first_seeds)
    sessions = sorted({session for each in manifests for session in each.leases.sessions})
    return {
        "options": options,
        "first_seeds": list(seeds)[:SEEDS_SHOWN],
        "holds": _holds(sources),
        "revisits": manifests[0].revisits,
        "rereading": _rereading(sources, options),
        "quiet_since": max(quiet) if len(quiet) == len(manifests) else None,
        "leases": Leases(max(each.leases.seconds for each in manifests), sessions),
    }


def merged_info(sources: Sequence[JobState]) -> dict[str, str]:
    """The fields of the warcinfo record. Each has every value that a stream of the sources has."""
    values: dict[str, dict[str, None]] = {"description": {"Records of merged jobs": None}}
    for job in (source.job for source in sources):
        for stream in job.committed_streams():
            if stream.length:
                with suppress(FileNotFoundError, files.DamagedFile):  # copying its records tells of that
                    for name, value in stream_info(job.path / "streams" / stream.name, stream.length).items():
                        values.setdefault(name, {}).update(dict.fromkeys(value.split(" | ")))
    return {name: " | ".join(each) for name, each in values.items()}
