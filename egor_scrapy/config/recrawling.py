"""What a run is told about revisits."""

from egor_scrapy.errors import BadInput, printable
from egor_scrapy.rules.freshness import Recrawl


def read_recrawl(mode: object) -> Recrawl:
    if mode not in (None, "all"):
        raise BadInput(f"recrawl={printable(str(mode))} cannot be used: give all.")
    return Recrawl("all" if mode else "")
