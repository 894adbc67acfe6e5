"""List a job's URLs best first, with PageRank and counts of links.

  egor rank crawls/news --limit 20
  egor rank crawls/news --hosts --json

URLs that are not fetched are ranked too. With --json, each row has url, pagerank,
backlinks, forward_links, fetched and id; with --hosts, host and pages in place of url and fetched.
"""

import argparse
import sys
from pathlib import Path

from egor_scrapy.cli import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")
    flags.add_shadow(parser)
    parser.add_argument("--hosts", action="store_true", help="rank hosts, by the links between them")
    parser.add_argument(
        "--by", choices=["pagerank", "backlinks", "forward"], default="pagerank", help="what to sort by"
    )
    flags.add_limit(parser, "only the best N", default=0)
    parser.add_argument("--json", action="store_true", help="print JSON Lines")


def run(arguments: argparse.Namespace) -> None:
    import msgspec

    from egor_scrapy.analysis.graph.build import best_first, read_pages
    from egor_scrapy.cli.main import say
    from egor_scrapy.job.store.folder import JobFiles

    pages = read_pages(JobFiles(arguments.job, shadow=arguments.shadow))
    if not len(pages.graph):
        say(f"{arguments.job} knows no URL yet, so there is nothing to rank.")
        return
    name, by = "host" if arguments.hosts else "url", arguments.by.replace("forward", "forward_links")
    line = "{pagerank:11.9f} {backlinks:9d} {forward_links:7d}  {" + name + "}\n"
    if not arguments.json:
        print(f"{'pagerank':>11} backlinks forward  {name}")
    for rows in best_first(pages, hosts=arguments.hosts, by=by, top=arguments.limit or None):
        if arguments.json:
            sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(rows))
        else:
            sys.stdout.write("".join(map(line.format_map, rows)))
