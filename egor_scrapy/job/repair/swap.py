"""Putting a repaired or compacted job in place of the old one, safely against a kill.

The new files are made in `repairing/`, which counts for nothing. Renaming that to `repaired/` is the
commit point. From then on the job is refused until `finish` has moved each new file in, and what it
replaces to `damaged/N/`. `finish` can be repeated from any step. A compaction keeps nothing: what it
replaces goes into `repaired/` itself, which is removed last.
"""

import json
import shutil
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from egor_scrapy import files
from egor_scrapy.job.store.manifest import NAME, REPAIRED, REPLACED, SPARE

DRAFT, _PLAN = "repairing", "plan.json"


def new_draft(job: Path) -> Path:
    shutil.rmtree(job / DRAFT, ignore_errors=True)
    return job / DRAFT


def commit(job: Path, unwanted: list[Path]) -> None:
    """`unwanted` are files of the job that go aside with nothing in their place."""
    draft = job / DRAFT
    streams = [f"streams/{path.name}" for path in sorted(draft.glob("streams/*"))]
    plan = {
        "version": 1,
        "aside": next(name for n in count(1) if not (job / (name := f"damaged/{n}")).exists()),
        "unwanted": [str(path.relative_to(job)) for path in unwanted],
        "new": ["known", "journal", "links", *streams, SPARE, NAME],
    }
    _commit(job, plan)


def commit_compaction(job: Path, new: list[str]) -> None:
    (job / DRAFT / REPLACED).mkdir(parents=True)  # now, so that `finish` needs no room
    _commit(job, {"version": 1, "aside": f"{REPAIRED}/{REPLACED}", "unwanted": [], "new": new})


def _commit(job: Path, plan: Mapping[str, object]) -> None:
    draft = job / DRAFT
    files.sync_folder(draft / "streams")
    files.replace(draft / _PLAN, json.dumps(plan).encode())
    _move(draft, job / REPAIRED)


def _move(source: Path, target: Path) -> None:
    if source.exists():
        for folder in reversed(target.parents):
            if not folder.exists():
                folder.mkdir()
                files.sync_folder(folder.parent)
        source.replace(target)
        files.sync_folder(target.parent)
        files.sync_folder(source.parent)


def finish(job: Path) -> Path | None:
    """Returns the folder with the old files, if a repair was waiting to be finished."""
    ready = job / REPAIRED
    if not ready.exists():
        return None
    try:
        plan = json.loads((ready / _PLAN).read_bytes())
    except (FileNotFoundError, ValueError):
        raise files.damaged(ready, "it has no plan; move it out of the job") from None
    files.check_version(ready / _PLAN, plan["version"], 1)
    aside: Path = job / plan["aside"]
    for name in plan["unwanted"]:
        _move(job / name, aside / name)
    for name in plan["new"]:
        if (ready / name).exists():
            _move(job / name, aside / name)
            _move(ready / name, job / name)
    _move(ready, new_draft(job))
    new_draft(job)
    return aside if aside.exists() else None
