"""Revisit pages at an interval, and post each change to a webhook.

  egor watch crawls/news https://example.org/prices --every 1h --webhook https://example.org/hook
  egor watch crawls/news https://example.org/docs/ --prefix --every 1d --diff
  egor watch crawls/news --once
  egor watch crawls/news --list

The job keeps its subscriptions, and with no URL the command goes on with them.
With no webhook, changes are printed. The flags for the crawl are those of `egor crawl`.
"""

import argparse
import json
import sys
from collections.abc import Mapping
from functools import partial
from math import inf
from pathlib import Path

from egor_scrapy.cli.changes import show
from egor_scrapy.cli.crawl_flags import add_flags, read_flags
from egor_scrapy.cli.main import say, unwind_on_sigterm
from egor_scrapy.errors import BadInput, JobInUse, printable
from egor_scrapy.formatting import command, iso_time

_DEFAULT_EVERY = 3600.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("job", type=Path, metavar="JOB")
    add("url", nargs="?", metavar="URL", help="a page to subscribe to; a prefix if it ends in *")
    add("--prefix", action="store_true", help="watch every page whose URL begins with URL")
    add("--every", metavar="TIME", help="such as 15m, 1h (the default) or 7d")
    add("--webhook", metavar="URL", help="POST each change here as JSON; '' goes back to printing")
    add("--diff", action=argparse.BooleanOptionalAction, help="include how a changed page's text differs")
    add("--json", action="store_true", help="print JSON Lines")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--once", action="store_true", help="revisit every watched page now, deliver, and stop")
    instead("--for", dest="duration", metavar="TIME", help="stop after this long")
    instead("--list", action="store_true", help="show the subscriptions")
    instead("--remove", action="store_true", help="end the subscription to URL")
    add_flags(parser, feeds=False)


def _seconds(flag: str, text: str) -> float:
    from egor_scrapy.run.config.values import seconds

    try:
        if (value := seconds(text)) > 0:
            return value
    except ValueError:
        pass
    raise BadInput(f'{flag} cannot use "{printable(text)}". Give a time such as 90s, 15m, 1h or 7d.')


def _pattern(arguments: argparse.Namespace) -> str:
    from egor_scrapy.job.store.manifest import is_job, read_manifest
    from egor_scrapy.rules.keys import route_key
    from egor_scrapy.rules.options import Options
    from egor_scrapy.rules.urls import UrlForm

    options = read_manifest(arguments.job).options if is_job(arguments.job) else Options()
    if not (url := UrlForm(options.drop_params).url(arguments.url.removesuffix("*"))):
        raise BadInput(f'"{printable(arguments.url)}" is not a URL that begins with http:// or https://.')
    if (key := route_key(url, arguments.url.removesuffix("*").partition("#")[2])) != url:
        if (read_flags(arguments)[0].get("EGOR_RENDER") or options.render) != "off":
            url = key
        else:
            say("The URL is taken without its #route. Only a browser can go there: add --render auto.")
    return url + "*" if arguments.prefix or arguments.url.endswith("*") else url


def _subscribe(arguments: argparse.Namespace) -> None:
    from msgspec.structs import replace

    from egor_scrapy.job.store.folder import JobFiles
    from egor_scrapy.job.store.manifest import is_job
    from egor_scrapy.rules.urls import normalize
    from egor_scrapy.run.watch.subscriptions import Subscription, editing

    new = Subscription(_pattern(arguments), _DEFAULT_EVERY)
    every = None if arguments.every is None else _seconds("--every", arguments.every)
    if arguments.webhook and not normalize(arguments.webhook):
        raise BadInput("--webhook takes a URL that begins with http:// or https://.")
    if is_job(arguments.job) and (journal := JobFiles(arguments.job).journal).next_serial > 1:
        last = journal.next_serial - 1
        new = replace(new, delivered=last, delivered_time=journal.get(last).time)
    given = {"every": every, "webhook": arguments.webhook, "diff": arguments.diff}
    with editing(arguments.job) as subscriptions:
        kept = subscriptions.get(new.url, new)
        subscriptions[new.url] = replace(kept, **{k: v for k, v in given.items() if v is not None})


def _remove(arguments: argparse.Namespace) -> None:
    from egor_scrapy.run.watch.subscriptions import editing, read_subscriptions

    if not arguments.url:
        raise BadInput(f"--remove needs the URL: egor watch {arguments.job} URL --remove")
    pattern, saved = _pattern(arguments), read_subscriptions(arguments.job)
    if not (url := next((each for each in (pattern, pattern + "*") if each in saved), None)):
        raise BadInput(f"{pattern} is not watched. `egor watch {arguments.job} --list` shows what is.")
    with editing(arguments.job) as subscriptions:
        subscriptions.pop(url, None)
    say(f"{url} is no longer watched.")


def _list(job: Path, *, as_json: bool) -> None:
    from egor_scrapy.job.store.manifest import read_manifest
    from egor_scrapy.run.watch.subscriptions import read_subscriptions
    from egor_scrapy.run.watch.webhook import shown

    if not (subscriptions := read_subscriptions(job)):
        read_manifest(job)
        say(f"Nothing in {job} is watched.")
    for each in subscriptions.values():
        to, checked = each.webhook and shown(each.webhook), iso_time(each.checked) if each.checked else None
        row = {"url": each.url, "every": each.every, "webhook": to or None, "diff": each.diff}
        line = f"{each.url}  every {each.every:g} s  to {to or 'stdout'}  checked {checked or 'never'}"
        print(json.dumps(row | {"checked": checked}) if as_json else printable(line))


def _watch(arguments: argparse.Namespace, seconds: float) -> None:
    from egor_scrapy.cli.watch_pass import revisit
    from egor_scrapy.job.store.lock import JobLock, writer_of
    from egor_scrapy.run.watch.subscriptions import FOLDER, read_subscriptions
    from egor_scrapy.run.watch.watcher import Watcher
    from egor_scrapy.run.watch.webhook import poster_for

    def print_change(event: Mapping[str, object]) -> None:
        show(event, as_json=arguments.json)
        sys.stdout.flush()

    job, poster = arguments.job, poster_for(read_flags(arguments)[0])
    if not (subscriptions := read_subscriptions(job)):
        raise BadInput(f"Nothing in {job} is watched. Subscribe with: egor watch {job} URL --every 1h")
    try:
        lock = JobLock(job / FOLDER)
    except JobInUse:
        running = f"Process {writer_of(job / FOLDER)} is already watching {job}"
        if not arguments.url or arguments.once:
            raise JobInUse(f"{running}. Stop it first.") from None
        say(f"{running}, and will include this.")
        return
    say(f"Watching {', '.join(subscriptions) if len(subscriptions) < 4 else f'{len(subscriptions)} URLs'}")
    unwind_on_sigterm()
    watcher = Watcher(job, lock, partial(revisit, arguments), print_change, say, poster)
    try:
        watcher.once() if arguments.once else watcher.run_for(seconds)
    finally:
        lock.release()


def _refuse_agent(job: Path) -> None:
    from egor_scrapy.job.store.manifest import is_job, read_manifest

    if is_job(job) and read_manifest(job).share:
        merge = command("merge", job, "...", "--job", "DIR")
        raise BadInput(f"{job} is an agent's folder, which cannot be watched. Watch the merged job: {merge}")


def run(arguments: argparse.Namespace) -> None:
    if arguments.list:
        return _list(arguments.job, as_json=arguments.json)
    if arguments.remove:
        return _remove(arguments)
    seconds = inf if arguments.duration is None else _seconds("--for", arguments.duration)
    settings, spider_arguments = read_flags(arguments)
    if "recrawl" in spider_arguments:
        raise BadInput("A watch revisits only what is watched. Leave out -a recrawl.")
    if settings.keys() & {"EGOR_STAY", "EGOR_CONTINUOUS"}:
        raise BadInput("Each pass of a watch must end. Leave out --stay and EGOR_CONTINUOUS.")
    _refuse_agent(arguments.job)
    if arguments.url:
        _subscribe(arguments)
    elif arguments.prefix or {arguments.every, arguments.webhook, arguments.diff} != {None}:
        raise BadInput("--every, --webhook, --prefix and --diff belong to a subscription. Give its URL too.")
    return _watch(arguments, seconds)
