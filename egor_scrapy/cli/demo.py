"""Crawl a small site that comes with Egor, served on this machine.

  egor demo

It runs a few commands on that site, and shows what they print. It takes a few seconds, and needs
no network and no browser.
"""

import argparse
import logging
import subprocess
import sys
from contextlib import redirect_stderr
from itertools import count
from pathlib import Path

from egor_scrapy import formatting
from egor_scrapy.cli.crawl import crawl
from egor_scrapy.cli.main import fill_parser
from egor_scrapy.errors import EgorError

_SETTINGS = {
    "DOWNLOAD_DELAY": 0,
    "DOWNLOAD_TIMEOUT": 1,
    "RETRY_TIMES": 0,
    "HTTPPROXY_ENABLED": False,
    "EGOR_CONTACT": "demo",
}
_FIRST_PAGES = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--job", type=Path, metavar="DIR", help="the job's folder (default: crawls/demo)")


def _explain(text: str) -> None:
    print(f"\n# {text}", flush=True)


def _echo(*words: object) -> None:
    print(f"$ {formatting.command(*words)}", flush=True)


def _show(name: str, *words: object) -> None:
    _echo(name, *words)
    fill_parser(parser := argparse.ArgumentParser(), name)
    arguments = parser.parse_args(list(map(str, words)))
    with redirect_stderr(sys.stdout):  # here its messages are what is shown
        arguments.run(arguments)


def _crawl_a_part(url: str, job: Path) -> None:
    """In a child, as a process can run Twisted's reactor only once."""
    from egor_scrapy.children import python_command, python_environment

    _echo(*(words := ["crawl", url, "--job", str(job), "--max-pages", str(_FIRST_PAGES)]))
    words += [f"-s{name}={value}" for name, value in _SETTINGS.items()]
    command = [*python_command("egor_scrapy"), *words]
    child = subprocess.run(command, env=python_environment(), capture_output=True, text=True, check=False)
    if child.returncode:
        error = EgorError(child.stderr.strip().removeprefix("egor: ") or "The demo's crawl was killed.")
        error.exit_code = max(child.returncode, EgorError.exit_code)
        raise error


def _crawl_the_rest(job: Path) -> None:
    _echo("crawl", "--job", job)
    logging.getLogger("egor_scrapy.run.end_message").setLevel(logging.WARNING)  # the status says it all
    crawl(dict(_SETTINGS), {"job": job}, live=True)


def _show_corpus(url: str, job: Path) -> None:
    from egor_scrapy.analysis.export.folder import file_name

    _show("export", job, "--purpose", "ai-train", "--format", "markdown", "-o", corpus := job / "corpus")
    if (page := corpus / file_name(f"{url}news/sea-wall")).exists():  # a job's own rules may leave it out
        print(f"$ cat {page}\n{page.read_text(encoding='utf-8').rstrip()}")


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.analysis.job import Job
    from egor_scrapy.cli.demo_site import DemoSite

    # The site has a new port each time, so each demo gets a new job.
    folders = (Path("crawls", "demo" if number == 1 else f"demo-{number}") for number in count(1))
    job = arguments.job or next(folder for folder in folders if not folder.exists())
    with DemoSite() as site:
        print("# A small site on this machine, with broken links, a page that never answers, a part that")
        print("# robots.txt closes, and a calendar with no end. The demo crawls it with no delay.")
        _crawl_a_part(site.url, job)
        _explain("Stopped part way. Which URLs are piling up, and do such pages bring anything new?")
        _show("status", job, "--families", "--limit", 1)
        _explain("`egor set` could exclude the calendar, even in mid-crawl. Left alone, Egor ends it itself.")
        _crawl_the_rest(job)
    _show("status", job)
    _explain("A corpus in Markdown: metadata, no menus, and no page whose owner opts out of AI training.")
    _show_corpus(site.url, job)
    _explain("Every URL that Egor met has an answer. Try next:")
    refused = {row.reason: row.url for row in Job(job).urls("refused")}
    for words in (
        ("why", job, refused.get("trap-same-pages", site.url)),
        ("broken", job),
        ("report", job, "-o", "report.html"),
        ("search", job, "curlew"),
        ("crawl", "https://example.org/", "--depth", 2, "--contact", "you@example.org"),
    ):
        print(f"  {formatting.command(*words)}")
