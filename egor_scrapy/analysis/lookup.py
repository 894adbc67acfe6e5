"""The page that a typed URL leads to in a job, or the reason that there is none."""

from collections.abc import Callable

from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.stored import StoredPage
from egor_scrapy.errors import BadInput, EgorError, printable
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.url_row import as_row
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import origin_of


def look_up(job: Snapshot, typed: str, say: Callable[[str], None]) -> StoredPage:
    key, entry = _known(job, typed)
    seen = set()
    while answer := job.answer(key, entry):
        seen.add(key)
        url, target = url_of(key), answer[1].redirect
        onward = job.known.get(target) if target and target not in seen else None
        # A page that refreshes to another has a body, which is shown if the other was not fetched.
        stored = job.stored(*answer, entry)
        if stored and not (onward and onward.state == State.FETCHED):
            if stored.truncated:
                say(f"{url} is cut short, as it was larger than DOWNLOAD_MAXSIZE.")
            return stored
        if target in seen:
            raise EgorError(f"{url} redirects back to {url_of(target)}, so there is no page.")
        if not onward:
            break
        say(f"{url} redirects to {url_of(target)}")
        key, entry = target, onward
    raise EgorError(printable(f"{url_of(key)} is not stored: {_why_not(job, key, entry)}."))


def spellings_of(job: Snapshot, typed: str) -> list[str]:
    """The URLs that typed text may mean. A bare path is tried on the sites of the first seeds."""
    if typed.startswith("/") and not typed.startswith("//"):
        spellings = [origin_of(seed) + typed[1:] for seed in job.files.manifest.first_seeds]
    else:
        spellings = [typed] if "://" in typed else [f"https://{typed}", f"http://{typed}"]
    if not (urls := list(filter(None, map(job.key_of, spellings)))):
        raise BadInput(printable(f'"{typed}" is not an http or https URL.'))
    return urls


def best_known(job: Snapshot, spellings: list[str]) -> tuple[str, Entry] | None:
    """The first that is fetched, or else the first that is known."""
    found = filter(None, map(job.find, spellings))
    return max(found, key=lambda each: each[1].state == State.FETCHED, default=None)


def _known(job: Snapshot, typed: str) -> tuple[str, Entry]:
    if found := best_known(job, spellings_of(job, typed)):
        return found
    raise EgorError(printable(f"{job.path} has never met {typed}. `egor urls {job.path}` lists what it has."))


def _why_not(job: Snapshot, url: str, entry: Entry) -> str:
    reason = as_row(url, entry, job.options.deepest)["reason"]
    detail = job.journal.get(entry.visit).detail if entry.visit else ""
    cause = f" ({': '.join(str(each) for each in (reason, detail) if each)})" if reason else ""
    if entry.state == State.PENDING:
        return f"it has not been fetched yet{cause}"
    if entry.state == State.FAILED:
        again = ". The next crawl tries again" * (entry.reason != Reason.UNCONFIRMED)
        return f"fetching it failed{cause}{again}"
    if entry.state == State.REFUSED:
        return f"it was refused{cause}"
    if entry.visit and job.journal.get(entry.visit).is_sitemap and 200 <= entry.status < 300:
        return "it was fetched as a sitemap or feed, which is no page"
    if entry.reason == Reason.NOINDEX:
        return "it asks robots not to keep it (noindex)"
    return f"the server answered with status {entry.status}{cause}"
