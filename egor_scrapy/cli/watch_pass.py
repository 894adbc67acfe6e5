"""One pass of `egor watch`, in a process of its own.

Scrapy starts only once in a process, and all that a crawl held goes with it.
"""

import argparse
import logging
import signal
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection

from egor_scrapy import children, progress
from egor_scrapy.cli.crawl import crawl
from egor_scrapy.cli.crawl_flags import read_flags
from egor_scrapy.errors import EgorError
from egor_scrapy.job.store.steering import read_steering

_PASSES = count()
_LONGEST_POLL = 2_000_000  # seconds; poll(2) counts milliseconds in an int


def revisit(arguments: argparse.Namespace, patterns: list[str], seeds: list[str], left: float) -> bool:
    """Returns whether the pass finished within the seconds left."""
    settings, spider_arguments = read_flags(arguments)
    spider_arguments |= {"job": str(arguments.job), "seeds": seeds, "_watched": patterns}
    earlier = len(read_steering(arguments.job))
    command, env = children.python_command(__name__), children.python_environment()
    child, outcome = children.Child(command, channel=[children.CHANNEL], graceful=True, env=env), None
    with Connection(child.channel.detach()) as pipe:
        try:
            with suppress(EOFError, ConnectionError):
                pipe.send((settings, spider_arguments, arguments.verbose, next(_PASSES) == 0))
                if not pipe.poll(None if left > _LONGEST_POLL else left):
                    child.ask_to_stop()
                outcome = pipe.recv()
            child.wait()
        finally:
            code = child.stop(grace=None)
    if isinstance(outcome, EgorError):
        raise outcome
    if outcome is None and code not in (0, -signal.SIGTERM):
        raise EgorError(f"The crawl's process ended with code {code}. Run the same command to go on.")
    if outcome == "shutdown" and any(s.command == "stop" for s in read_steering(arguments.job)[earlier:]):
        raise KeyboardInterrupt  # or the next pass would begin at once
    return outcome not in (None, "shutdown")


def main() -> None:
    children.stop_with_parent()
    progress.turn_on()
    parent = Connection(children.channel_to_parent().detach())
    with parent, suppress(KeyboardInterrupt, EOFError, BrokenPipeError):
        settings, spider_arguments, verbose, is_first = parent.recv()
        if not verbose:
            logging.getLogger("egor_scrapy").setLevel(logging.WARNING)
        if not is_first:  # the first pass gave the warnings of a crawl's start
            logging.getLogger("egor_scrapy.run.start").setLevel(logging.ERROR)
        try:
            parent.send(crawl(settings, spider_arguments, verbose=verbose))
        except EgorError as error:
            parent.send(error)
        finally:
            progress.wipe()


if __name__ == "__main__":
    main()
