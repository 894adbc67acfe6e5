"""One pass of `egor watch`, in a process of its own.

Scrapy starts only once in a process, and all that a crawl held goes with it.
"""

import argparse
import logging
import multiprocessing
import os
import signal
import threading
from itertools import count
from math import inf
from multiprocessing.connection import Connection
from typing import Any

from egor_scrapy.cli.crawl import crawl
from egor_scrapy.cli.crawl_flags import read_flags
from egor_scrapy.errors import EgorError

_PASSES = count()


def _crawl_in_child(
    arguments: argparse.Namespace, more: dict[str, Any], left: float, out: Connection, number: int
) -> None:
    def stop_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join(None if left == inf else left)
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    if not arguments.verbose:
        logging.getLogger("egor_scrapy").setLevel(logging.WARNING)
    if number:  # what the start of a crawl warns of was said in the first pass
        logging.getLogger("egor_scrapy.run.start").setLevel(logging.ERROR)
    settings, spider_arguments = read_flags(arguments)
    try:
        out.send(crawl(settings, spider_arguments | more, verbose=arguments.verbose))
    except EgorError as error:
        out.send(error)
    except KeyboardInterrupt:
        pass


def revisit(arguments: argparse.Namespace, patterns: list[str], seeds: list[str], left: float) -> bool:
    """Returns whether the pass finished within the seconds left."""
    context = multiprocessing.get_context("fork")
    result, out = context.Pipe(duplex=False)
    more = {"job": str(arguments.job), "seeds": seeds, "_watched": patterns}
    child = context.Process(target=_crawl_in_child, args=(arguments, more, left, out, next(_PASSES)))
    child.start()
    out.close()
    try:
        outcome = result.recv()
    except EOFError:
        outcome = None
    except BaseException:
        child.terminate()
        raise
    finally:
        child.join()
        result.close()
    if isinstance(outcome, EgorError):
        raise outcome
    if outcome is None and child.exitcode not in (0, 128 + signal.SIGTERM):
        raise EgorError(
            f"The crawl's process ended with code {child.exitcode}. Run the same command to go on."
        )
    return outcome not in (None, "shutdown")
