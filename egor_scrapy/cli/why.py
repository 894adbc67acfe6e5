"""Say how a URL was found, what became of it, and when it is due.

  egor why crawls/news https://example.org/archive/2019

For a URL that the job does not know, it says what the rules would do with it. Nothing is fetched.
With --json, the one row has url, state, depth, status, reason, rule, robots, path, attempts, next, due,
left_out, rendering and agent.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from egor_scrapy.errors import printable

if TYPE_CHECKING:
    from egor_scrapy.analysis.why.explain import Explanation

_ENDS = 10  # of a longer list, this many are shown at each end
_VIA = {
    "link": "links to",
    "redirect": "redirects to",
    "embed": "embeds",
    "sitemap": "has the sitemap",
    "listed": "lists",
    "request": "a request for",
    "script": "asks for",
    "nofollow": "nofollow",
    "agent": "a page of the agent",
    "unknown": "from",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")
    parser.add_argument("url", metavar="URL", help="in any spelling; the scheme may be left out")
    parser.add_argument("--json", action="store_true", help="print one line of JSON")


def _shortened(lines: list[str]) -> list[str]:
    if (more := len(lines) - 2 * _ENDS) < 2:
        return lines
    return [*lines[:_ENDS], f"... and {more:,} more, which --json gives", *lines[-_ENDS:]]


def _parts(found: "Explanation") -> Iterator[tuple[str, list[str]]]:
    yield "url", [found.url]
    if found.depth is None and found.agent:
        yield "state", ["unknown to this agent"]
    elif found.depth is None:
        yield "state", ["unknown: it is no seed, and no link that the job has followed leads to it"]
    else:
        words = found.state + (f" ({found.reason})" if found.reason else "")
        yield (
            "state",
            [f"{words}, {f'status {found.status}, ' if found.status else ''}at depth {found.depth}"],
        )
    yield "rule", [found.rule] if found.rule else []
    vias = [_VIA.get(step.via, step.via) for step in found.path]
    width = max(map(len, vias), default=0)
    yield (
        "path",
        _shortened([f"{via:{width}} {step.url}" for via, step in zip(vias, found.path, strict=True)]),
    )
    yield "attempts", _shortened([attempt.line(with_url=False) for attempt in found.attempts])
    yield "browser", found.rendering
    yield "left out", found.left_out
    yield "next", [found.next]


def run(arguments: argparse.Namespace) -> None:
    from dataclasses import asdict

    from egor_scrapy.analysis.snapshot import Snapshot
    from egor_scrapy.analysis.why.explain import explain

    found = explain(Snapshot(arguments.job), arguments.url)
    if arguments.json:
        row = asdict(found)
        for name in ("path", "attempts"):
            row[name] = [each._asdict() for each in row[name]]
        print(json.dumps(row | {"robots": found.robots and found.robots._asdict()}))
        return
    for name, lines in _parts(found):
        for number, line in enumerate(lines):
            print(f"{'' if number else name:8} {printable(line)}")
