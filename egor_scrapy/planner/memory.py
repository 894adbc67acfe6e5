"""Refusing a run that cannot fit in memory. Only orders and recrawl policies need more as a job grows."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from egor_scrapy import formatting
from egor_scrapy.errors import BadInput
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.listfile import ListFile
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import State

# Bytes, from `python -m benchmarks start`. Its URLs are short, so a real job takes more.
_ORDER_A_URL, _RANKS_A_URL, _HISTORY_A_PAGE, _COLLECTION_A_PAGE = 300, 80, 400, 450
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class _MemoryUse(NamedTuple):
    size: int
    what: str
    remedy: str


def _limit_files() -> Iterator[Path]:
    """Of this process's control group, as systemd and Slurm make, and of those above, as a container's is."""
    with suppress(OSError):  # only Linux has them
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            for group in (own := Path(name.lstrip("/")), *own.parents):
                if not controllers:  # version 2
                    yield _GROUPS / group / "memory.max"
                elif controllers == "memory":
                    yield _GROUPS / "memory" / group / "memory.limit_in_bytes"


def machine_memory() -> int:
    """In bytes: the machine's, or the limit of a container or a service if that is less."""
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in _limit_files():
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            sizes.append(int(path.read_text()))
    return min(sizes)


def _needs(job: JobFiles, options: Options, limits: Limits) -> Iterator[_MemoryUse]:
    tally, recrawl = job.known.tally, limits.recrawl
    pages = sum(count for (state, _, _), count in tally.items() if state == State.FETCHED)
    urls = max([tally.total(), *(ListFile(path).count for path in inbox.waiting(job.path))])
    if limits.selection:
        yield _MemoryUse(urls * _ORDER_A_URL, f"its order ranks {urls:,} URLs", "crawl with --order breadth")
    if recrawl.mode == "due" or recrawl.continuous:
        yield _MemoryUse(
            pages * _HISTORY_A_PAGE, f"its recrawl policy follows {pages:,} pages", "recrawl with --all"
        )
        if job.manifest.revisits.by_rank if recrawl.keeps_policy else recrawl.by_rank:
            yield _MemoryUse(
                urls * _RANKS_A_URL, f"--by-rank ranks {urls:,} URLs", "give a policy without --by-rank"
            )
    if options.max_collection:
        what = f"the cap on the collection ranks {urls:,} URLs"
        size = urls * _RANKS_A_URL + pages * _COLLECTION_A_PAGE
        yield _MemoryUse(size, what, "lift the cap with -s EGOR_MAX_COLLECTION=0")


def refuse_if_too_large(job: JobFiles, options: Options, limits: Limits) -> None:
    needs = sorted(_needs(job, options, limits), reverse=True)
    if needs and (size := sum(need.size for need in needs)) > (memory := machine_memory()):
        raise BadInput(
            f"This run of {job.path} needs at least {formatting.size(size)} of memory, and this machine has "
            f"{formatting.size(memory)}: {', and '.join(need.what for need in needs)}. Nothing was fetched. "
            f"Use a larger machine, or {needs[0].remedy}."
        )
