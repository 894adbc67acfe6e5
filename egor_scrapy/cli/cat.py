"""Print one stored page.

  egor cat crawls/news https://example.org/report.pdf > report.pdf
  egor cat crawls/news https://example.org/ --text

Stored redirects are followed. Nothing is fetched.
"""

import argparse
import sys
from pathlib import Path

from egor_scrapy.cli import flags
from egor_scrapy.cli.main import say
from egor_scrapy.errors import BadInput, EgorError, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")
    parser.add_argument("url", metavar="URL", help="in any spelling; the scheme may be left out")
    flags.add_shadow(parser)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--text", action="store_true", help="print its text, and not its body")
    instead.add_argument("--main-text", action="store_true", help="the same, without menus and footers")
    parser.add_argument("--as-sent", action="store_true", help="for a rendered page: the reply, not the DOM")


def _for_terminal(body: bytes, content_type: str) -> str:
    from egor_scrapy.web.pages.encoding import decode_text

    text = decode_text(body, content_type.encode(errors="replace"))[0]
    if "\0" in text[:8192] or text.startswith("%PDF-"):
        raise BadInput("The page is not text. Send it to a file with `> FILE`, or add --text.")
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in text.splitlines())


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.analysis.document import Unreadable
    from egor_scrapy.analysis.lookup import look_up
    from egor_scrapy.analysis.readers.content import TEXT_WAS_CUT
    from egor_scrapy.analysis.snapshot import Snapshot
    from egor_scrapy.analysis.stored import as_sent

    page = look_up(job := Snapshot(arguments.job, shadow=arguments.shadow), arguments.url, say)
    document = (as_sent(job.files, page) if arguments.as_sent else page).load()
    if arguments.text or arguments.main_text:
        try:
            text = document.text if arguments.text else document.main_text
        except Unreadable as error:
            raise EgorError(printable(f"Cannot read {document.url}: {error}")) from None
        if not text:
            say(f"{document.url} has no text.")
        elif document.text_cut:
            say(printable(f"Cut {document.url}: {TEXT_WAS_CUT}"))
    elif sys.stdout.isatty():
        text = _for_terminal(document.body, document.content_type)
    else:
        sys.stdout.buffer.write(document.body)
        return
    if text:
        sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
