"""Which pages a run revisits."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Recrawl:
    mode: str = ""  # "all", "due", or none
