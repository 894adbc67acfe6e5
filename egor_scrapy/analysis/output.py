"""Output files. Each appears only once it is complete, and none may replace a file of its job."""

import gzip
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from egor_scrapy.errors import BadInput
from egor_scrapy.files import sync_file, sync_folder
from egor_scrapy.job.store.folder import FOLDERS
from egor_scrapy.job.store.manifest import NAME, SPARE

# Beside the manifest and FOLDERS. Most belong to layers above this one, so they are spelled out.
_OTHERS = """
    agents.json bodies.sqlite cookies.jsonl damaged fetchers.json in-hand lock policies.sqlite qa.json
    repairing search.sqlite search-shadow.sqlite settings.json spider-state.json steering.jsonl suspects.json
    watch
"""
_OWN = (NAME, SPARE, *FOLDERS, *_OTHERS.split())


def refuse_own_file(job: Path, path: Path | None) -> None:
    if path and any(path.resolve().is_relative_to(job.resolve() / own) for own in _OWN):
        raise BadInput(f"{path} is among the job's own files. Name another place.")


@contextmanager
def drafted(path: Path, named_by: str = "with -o") -> Iterator[Path]:
    """A path to write at, in a folder of its own. It replaces `path` unless the block raises."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise BadInput(f"{path} is not an ordinary file. Name one {named_by}.")
    try:
        folder = tempfile.TemporaryDirectory(prefix=".egor-draft-", dir=target.parent)
    except OSError as error:
        raise BadInput(
            f"Cannot write in {target.parent}: {error.strerror}. Name another place {named_by}."
        ) from None
    with folder:
        yield (draft := Path(folder.name, target.name))
        sync_file(draft)
        draft.replace(target)
        sync_folder(target.parent)


@contextmanager
def opened(path: Path | None) -> Iterator[BinaryIO]:
    """For formats that are written from start to end. None is stdout."""
    if path is None:
        yield sys.stdout.buffer
    elif path.is_fifo() or path.is_char_device():
        with path.open("wb") as file:
            yield file
    else:
        with drafted(path) as draft:
            packed = path.suffix.lower() == ".gz"
            with cast(
                BinaryIO, gzip.open(draft, "wb", compresslevel=3) if packed else draft.open("wb")
            ) as out:
                yield out
