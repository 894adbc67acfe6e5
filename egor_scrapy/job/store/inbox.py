"""The inbox: seeds and embeds on their way into a job, as list files. Any process may put one there."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np

from egor_scrapy import files, progress
from egor_scrapy.job.store.entry import COLUMNS, GUESSED_HTTPS, SEED, Entry, to_rows
from egor_scrapy.job.store.listfile import ListFile, ListWriter
from egor_scrapy.job.store.merge import merge_files

_SORTED_AT_ONCE = 400_000
_MERGED_AT_ONCE = 64
_EMBEDS = "-embeds.list"


def _write_sorted(seeds: dict[str, bool], path: Path) -> ListFile:
    urls = sorted(seeds)
    rows = np.zeros(len(urls), COLUMNS)
    rows["flags"] = SEED
    if any(seeds.values()):
        rows["flags"][np.fromiter(map(seeds.__getitem__, urls), bool, len(urls))] |= GUESSED_HTTPS
    with ListWriter(path) as writer:
        writer.add(urls, rows)
    return ListFile(path)


def post(job: Path, seeds: Iterable[tuple[str, bool]]) -> int:
    """Sort seeds (URL, whether its scheme was guessed) into the inbox, all or none. Returns their count."""
    seeds, inbox = progress.track(seeds, "Reading seeds"), job / "inbox"
    # Read before anything is made, so that a mistyped seed leaves no folder behind.
    if not (chunk := dict(islice(seeds, _SORTED_AT_ONCE))):
        return 0
    inbox.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f"sorting-{os.getpid()}-", dir=inbox) as scratch:
        paths = (Path(scratch, str(number)) for number in range(2**31))
        parts = []
        while chunk:
            parts.append(_write_sorted(chunk, next(paths)))
            chunk.clear()
            chunk.update(islice(seeds, _SORTED_AT_ONCE))
        while len(parts) > 1:
            parts = [*parts[_MERGED_AT_ONCE:], merge_files(parts[:_MERGED_AT_ONCE], next(paths))]
        _deliver(job, parts[0].path, ".list")
    return parts[0].count


def post_embeds(job: Path, offers: dict[str, Entry]) -> None:
    """Files that the job's pages need. Unlike seeds, they bring nothing into scope."""
    (inbox := job / "inbox").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f"sorting-{os.getpid()}-", dir=inbox) as scratch:
        with ListWriter(path := Path(scratch, "embeds")) as writer:
            writer.add(urls := sorted(offers), to_rows(map(offers.__getitem__, urls)))
        _deliver(job, path, _EMBEDS)


def _deliver(job: Path, path: Path, suffix: str) -> None:
    path.replace(job / "inbox" / f"{time.time_ns()}-{os.getpid()}{suffix}")
    for folder in (job / "inbox", job, job.resolve().parent):  # each may be new
        files.sync_folder(folder)


def holds_embeds(path: Path) -> bool:
    return path.name.endswith(_EMBEDS)


def waiting(job: Path) -> list[Path]:
    return sorted(job.glob("inbox/*.list"))


def remove_abandoned(job: Path) -> None:
    """Remove what a killed `post` left."""
    for scratch in job.glob("inbox/sorting-*"):
        try:
            os.kill(int(scratch.name.split("-")[1]), 0)
        except ProcessLookupError:
            shutil.rmtree(scratch, ignore_errors=True)
        except (PermissionError, ValueError):
            continue
