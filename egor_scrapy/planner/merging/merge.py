"""A merge: it checks its folders, builds the job as a draft, and puts that in place as a repair does."""

import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from egor_scrapy import files, formatting, progress
from egor_scrapy.errors import BadInput, EgorError, JobInUse
from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.repair import swap
from egor_scrapy.job.seeds.intake import take_inbox
from egor_scrapy.job.state import JobState, read_job
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.entry import to_entries
from egor_scrapy.job.store.listfile import ListFile
from egor_scrapy.job.store.lock import JobLock, writer_of
from egor_scrapy.job.store.manifest import REPAIRED, is_job
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.job.summary import Summary
from egor_scrapy.planner.merging.entries import EntryMerger
from egor_scrapy.planner.merging.manifests import differing_options, merged_fields, merged_info
from egor_scrapy.planner.merging.runs import JoinedRuns
from egor_scrapy.planner.merging.serials import MergedSerials
from egor_scrapy.planner.merging.visits import VisitCopier, in_time_order
from egor_scrapy.rules.outcomes import Reason, State

_COMMIT_VISITS = 1024
_LEFTOVERS = ("lock", swap.DRAFT, "lost+found")
_NOT_MERGED = ("cookies.jsonl", "spider-state.json", "watch/subscriptions.json", "steering.jsonl")


@dataclass(slots=True)
class Merged:
    summary: Summary
    shared_pages: int  # that several jobs had fetched
    missing_agents: list[str]
    pending_again: int  # URLs that were left to an agent, and that no job has taken
    differences: dict[Path, dict[str, tuple[object, object]]]  # see `differing_options`
    left_behind: list[Path]


def _check_sources(paths: Sequence[Path], out: Path) -> None:
    seen = set()
    for path in paths:
        if out.resolve().is_relative_to(folder := path.resolve()) and is_job(path):
            where = "one of" if out.resolve() == folder else f"inside {path}, one of"
            raise BadInput(f"{out} is {where} the jobs to merge. Give --job a new folder.")
        if folder in seen:
            raise BadInput(f"{path} is named twice. Name each job once.")
        if holder := writer_of(path):
            raise JobInUse(
                f"{path} is in use by process {holder}. Let it end, or run "
                f"`{formatting.command('stop', path)}`, and then merge."
            )
        seen.add(folder)


def _check_target(out: Path) -> None:
    if (out / REPAIRED).exists():
        raise BadInput(f"{out} is a job that lacks its last step. Run `{formatting.command('repair', out)}`.")
    if is_job(out):
        raise BadInput(
            f"{out} is already a job. To add to it, name it among the jobs, and give --job a new folder."
        )
    if out.exists() and (not out.is_dir() or any(path.name not in _LEFTOVERS for path in out.iterdir())):
        raise BadInput(f"{out} is not an empty folder. Give --job a new one.")


def merge_jobs(paths: Sequence[Path], out: Path) -> Merged:
    """Raises BadInput, JobInUse, NewerFormat and Damaged. Until it returns, `out` is no job."""
    _check_sources(paths, out)
    _check_target(out)
    sources = [read_job(path) for path in paths]
    out.mkdir(parents=True, exist_ok=True)
    lock = JobLock(out)
    try:
        _check_target(out)  # another process may have had the lock
        try:
            with closing(JobWriter(swap.new_draft(out), info=merged_info(sources))) as job:
                merged = _build(sources, job)
            swap.commit(out, [])
        except sqlite3.OperationalError as error:
            raise EgorError(
                f"Cannot use a temporary file: {error}. Make room, or set TMPDIR, then run the same command."
            ) from None
        finally:
            swap.new_draft(out)  # on a full disk, it would hold what room there was
        swap.finish(out)
        files.sync_folder(out.resolve().parent)
        return merged
    finally:
        lock.release()


def _build(sources: Sequence[JobState], job: JobWriter) -> Merged:
    job.amend(**merged_fields(sources))
    state = JobState(job)
    for source in sources:
        for marks in source.job.sites.blocks():
            state.add_marks(set(marks.urls), widens=False)
    with closing(MergedSerials()) as serials:
        runs = _copy_visits(sources, job, state, serials)
        entries = EntryMerger(sources, state, serials)
        if any(source.known.tally for source in sources):
            job.known.add_new(entries.blocks(), job.new_list_path())
        _copy_inboxes(sources, job, serials)
    take_inbox(job, state)
    state.merge()
    summary = Summary.of(job.known.tally, state.scope.deepest)
    is_due = summary.reasons[State.PENDING][Reason.NONE] or summary.reasons[State.FETCHED][Reason.DUE_AGAIN]
    records = runs.records(job.journal.next_serial, is_complete=not is_due)
    job.await_merge()
    save(job, state, last=True, runs=records, switch_shadow=bool(records) and not is_due)
    return Merged(
        summary,
        entries.shared_pages,
        _missing_agents(sources, set(entries.unclaimed)),
        entries.unclaimed.total(),
        {each.job.path: found for each in sources if (found := differing_options(sources[0], each))},
        [path for each in sources for name in _NOT_MERGED if (path := each.job.path / name).exists()],
    )


def _copy_visits(
    sources: Sequence[JobState], job: JobWriter, state: JobState, serials: MergedSerials
) -> JoinedRuns:
    """The lists lag behind these checkpoints, which does no harm in a draft."""
    jobs, journal = [source.job for source in sources], job.journal
    copier, runs = VisitCopier(jobs, job, serials, state.left_out), JoinedRuns(jobs)
    total = sum(each.journal.next_serial - 1 for each in jobs)
    for count, (source, old, visit) in enumerate(progress.track(in_time_order(jobs), "Merging", total), 1):
        runs.note(journal.next_serial, visit.time)
        copier.take(source, old, visit)
        if not count % _COMMIT_VISITS:
            job.commit()
            if journal.is_long:
                job.checkpoint()
    return runs


def _copy_inboxes(sources: Sequence[JobState], job: JobWriter, serials: MergedSerials) -> None:
    for number, source in enumerate(sources):
        for path in inbox.waiting(source.job.path):
            waiting = ListFile(path)  # so that damage is told of by its own name
            if not inbox.holds_embeds(path):
                shutil.copyfile(path, job.path / "inbox" / f"{number}-{path.name}")
                continue
            for urls, rows in waiting:
                offers = [e._replace(parent=serials.parent(number, e.parent)[0]) for e in to_entries(rows)]
                inbox.post_embeds(job.path, dict(zip(urls, offers, strict=True)))


def _missing_agents(sources: Sequence[JobState], holders: set[str]) -> list[str]:
    """Those of each crawl's latest view that are not here. One that was lost before is not missed."""
    shares = [source.share for source in sources if source.share]
    views = {share.members for share in shares}
    members = {name for view in views for name in view}
    dropped = {
        name
        for share in shares
        for other in shares
        if other.ended and not share.ended and {*other.members} & {*share.members}
        for name in {*share.members} - {*other.members}
    }
    return sorted((members - dropped | holders) - {share.agent for share in shares} - {""})
