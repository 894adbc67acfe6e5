"""A process that turns stored pages into rows. Whatever a document does to it, only that one is lost."""

import signal
from contextlib import suppress
from multiprocessing.connection import Connection

from egor_scrapy.analysis.export.fields import load_extractor, make_row
from egor_scrapy.children import channel_to_parent
from egor_scrapy.errors import EgorError


def main() -> None:
    """Gets a Recipe and says that it is ready. Then answers each page of each list with a row or an error."""
    parent = Connection(channel_to_parent().detach())
    # The alarm's default action ends the process even inside a C library. Timing here and not in the
    # parent also leaves out the time spent waiting for a slow reader of the output.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    with suppress(EOFError, ConnectionError):
        spec = parent.recv()
        try:
            extractors = [load_extractor(path) for path in spec.extractors]
        except EgorError as error:
            parent.send(error)
            return
        parent.send(None)
        while True:
            for stored in parent.recv():
                signal.setitimer(signal.ITIMER_REAL, spec.seconds)
                outcome: object
                try:
                    outcome = make_row(stored, spec, extractors)
                except EgorError as error:
                    outcome = error
                except (OSError, MemoryError) as error:
                    outcome = EgorError(f"it could not be loaded: {error!r}")
                signal.setitimer(signal.ITIMER_REAL, 0)
                parent.send(outcome)


if __name__ == "__main__":
    main()
