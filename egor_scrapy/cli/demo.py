"""Crawl a small site that comes with Egor, served on this machine.

egor demo
"""

import argparse
import shlex
import sys
from itertools import count
from pathlib import Path

from egor_scrapy.cli.crawl import crawl
from egor_scrapy.cli.main import say
from egor_scrapy.cli.status import describe

_NEXT = """
The site had broken links, redirects, a page that never answers, and a robots.txt that closes a part
of it. Every URL that Egor met has an answer. Try next:

  {egor} urls {job} --state failed --state refused --json
  {egor} verify {job}
  gzip -dc {job}/streams/*.warc.gz | less
  {egor} crawl https://example.org/ --depth 2 --contact you@example.org"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--job", type=Path, metavar="DIR", help="the job's folder (default: crawls/demo)")


def _command_name() -> str:
    """How the user can call Egor: through run.sh, if that is what made this environment."""
    script = Path(sys.prefix).parent / "run.sh"
    if not script.is_file():
        return "egor"
    return "./run.sh" if script.parent == Path.cwd() else shlex.quote(str(script))


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.cli.demo_site import DemoSite

    # The site has a new port each time, so each demo gets a new job.
    folders = (Path("crawls", "demo" if number == 1 else f"demo-{number}") for number in count(1))
    job = arguments.job or next(folder for folder in folders if not folder.exists())
    settings = {"DOWNLOAD_DELAY": 0.05, "DOWNLOAD_TIMEOUT": 1, "RETRY_TIMES": 1, "EGOR_CONTACT": "demo"}
    with DemoSite() as site:
        say(f"Serving a small site at {site.url} and crawling it.")
        crawl(settings | {"HTTPPROXY_ENABLED": False}, {"seeds": [site.url], "job": job})
    print(f"\n{describe(job)}")
    print(_NEXT.format(egor=_command_name(), job=shlex.quote(str(job))))
