"""A job whose journal is empty: its manifest has all its counts, so they can be read without NumPy."""

from pathlib import Path

from egor_scrapy import files
from egor_scrapy.job.store.listindex import read_index
from egor_scrapy.job.store.manifest import Manifest, read_manifest


def manifest_at_rest(job: Path) -> Manifest | None:
    """None if Visits or seeds are waiting, or if a file is missing, as it may be while a crawl writes."""
    manifest = read_manifest(job)
    try:
        segments = {path.stem.lstrip("0"): path.stat().st_size for path in job.glob("journal/*")}
        if segments != {str(manifest.journal): files.HEADER.size} or any(job.glob("inbox/*")):
            return None
        for name in manifest.known + manifest.sites:
            with (path := job / "known" / name).open("rb") as file:
                read_index(path, file.fileno())
    except FileNotFoundError:
        return None
    return manifest
