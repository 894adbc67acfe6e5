"""Change a job's delay, patterns, depth or caps, also while it runs.

  egor set crawls/news --delay 5 --exclude '/calendar/'
  egor set crawls/news --no-exclude '/calendar/' --depth 4
  egor set crawls/news

The job remembers each change. A pattern is added to the job's. With no flag, it lists the changes so far.
"""

import argparse
import shlex
from collections import defaultdict
from pathlib import Path
from typing import Any

from egor_scrapy.cli.main import say
from egor_scrapy.cli.steering import add_job, steer
from egor_scrapy.errors import BadInput, did_you_mean, printable

_VALUES = (
    "DOWNLOAD_DELAY",
    "depth",
    "EGOR_MAX_PAGES",
    "EGOR_MAX_BYTES",
    "EGOR_HOST_MAX_PAGES",
    "EGOR_HOST_MAX_BYTES",
    "EGOR_HOST_MAX_SECONDS",
    "EGOR_DOMAIN_MAX_PAGES",
    "EGOR_CONTACT",
    "EGOR_RENDER",
)
_PATTERNS = ("exclude", "include")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from egor_scrapy.run.config.table import TABLE

    add_job(parser)
    for name in (*_PATTERNS, *_VALUES):
        flag = TABLE[name].flag
        assert flag is not None
        word, metavar = flag.usage.split()
        if name in _VALUES:
            text = flag.help.partition(" (default")[0].replace(" (the default)", "")
            parser.add_argument(word, dest=name, metavar=metavar, help=text)
        else:
            many: dict[str, Any] = {"action": "append", "default": [], "metavar": metavar}
            parser.add_argument(word, help=f"add a pattern: {flag.help}; repeatable", **many)
            parser.add_argument(f"--no-{name}", help="take one away; repeatable", **many)


def _refuse_without_browser(job: Path) -> None:
    """Or the change would end a running crawl. Fetchers elsewhere have browsers of their own."""
    from egor_scrapy.run.config.written import last_settings
    from egor_scrapy.web.browser.program import find_browser

    if not (settings := last_settings(job)).keys() & {"REDIS_URL", "REDIS_HOST"}:
        find_browser(settings.get("EGOR_BROWSER") or "")


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.job.store.manifest import read_manifest
    from egor_scrapy.job.store.steering import read_steering, steered
    from egor_scrapy.run.config.config import read_value
    from egor_scrapy.run.config.table import TABLE

    job, given = arguments.job, vars(arguments)
    options = steered(read_manifest(job).options, steers := read_steering(job))
    fields: dict[str, dict[str, Any]] = defaultdict(dict)
    words = []
    for name in _PATTERNS:
        for pattern in given[f"no_{name}"]:
            if pattern not in (has := getattr(options, name)):
                hint = did_you_mean(pattern, has, otherwise="`egor status` lists them.")
                raise BadInput(printable(f'The job has no --{name} pattern "{pattern}".{hint}'))
            fields["remove"].setdefault(name, []).append(pattern)
            words += [f"--no-{name}", pattern]
        for pattern in read_value(name, given[name]):
            fields["add"].setdefault(name, []).append(pattern)
            words += [f"--{name}", pattern]
    for name in _VALUES:
        if given[name] is not None and (flag := (row := TABLE[name]).flag):
            fields["options" if row.option else "settings"][row.option or name] = read_value(
                name, given[name]
            )
            words += [flag.usage.split()[0], given[name]]
    if not words:
        for each in steers:
            print(printable(f"{each.time} {each}" if each.command else "(a lost line)"))
        say("No flag was given, so nothing was changed. See `egor set --help`.")
        return
    if given["EGOR_CONTACT"] is not None and not fields["settings"]["EGOR_CONTACT"]:
        raise BadInput("--contact is empty. Give a URL or an e-mail address.")
    if fields["options"].get("render", "off") != "off" and not options.renders:
        _refuse_without_browser(job)
    for _ in range(len(steers), options.steered):  # the file was lost, and the options count its lines
        steer(job, "")
    which = "running" if steer(job, "set", flags=shlex.join(words), **fields) else "next"
    say(printable(f"Set for the {which} crawl and later ones: {shlex.join(words)}"))
