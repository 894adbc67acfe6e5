"""Everything that a job records about one URL. It takes a pass over the journal, and fetches nothing."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from egor_scrapy import formatting
from egor_scrapy.analysis.attempts import AttemptRow
from egor_scrapy.analysis.freshness import forecast
from egor_scrapy.analysis.lookup import best_known, spellings_of
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.why import left_out
from egor_scrapy.analysis.why.agents import other_agent
from egor_scrapy.analysis.why.refusals import RobotsLine, StoredRobots, in_words
from egor_scrapy.analysis.why.rendering import rendering_in_words
from egor_scrapy.analysis.why.traps import trap_evidence
from egor_scrapy.job.store.entry import EMBEDDED, FOR_SCRIPT, SEED, Entry, is_due
from egor_scrapy.job.store.owner import crawl_command, recrawl_in_short
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.summary import shown_reason
from egor_scrapy.job.url_row import as_row
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import host_of

_LEFT_TO_OTHERS = (Reason.ELSEWHERE, Reason.HELD_ELSEWHERE)
_LAST_DATE = 2**35  # a forecast may lie beyond what a date can hold


class Step(NamedTuple):
    url: str
    depth: int
    via: str  # seed, link, redirect, embed, sitemap, listed, request, script, nofollow, agent or "unknown"


def _via(parent: Visit, key: str, entry: Entry) -> str:
    if key == parent.redirect:
        return "redirect"
    if key in parent.embeds or (entry.flags & EMBEDDED and key not in parent.links):  # as `egor qa` adds
        return "embed"
    if entry.is_sitemap and key not in parent.links:
        return "sitemap"
    return "listed" if parent.is_sitemap else "link"


def path_to(job: Snapshot, key: str, entry: Entry) -> list[Step]:
    """The seed first."""
    steps, seen = [], set()
    while key not in seen:  # a redirect that sets a cookie may come back to where it began
        seen.add(key)
        asker = job.journal.get(entry.visit).asked_by if entry.flags & FOR_SCRIPT and entry.visit else ""
        if asker and (above := job.known.get(asker)):
            steps.append(Step(url_of(key), entry.depth, "script"))
            key, entry = asker, above
            continue
        parent = job.journal.get(entry.parent) if entry.parent else None
        if parent is None or parent.kind is Kind.START or (entry.flags & SEED and not entry.hops):
            steps.append(Step(url_of(key), entry.depth, "seed" if entry.flags & SEED else "unknown"))
            break
        if parent.agent:
            steps += [
                Step(url_of(key), entry.depth, "link"),
                Step(parent.agent, max(entry.depth - 1, 0), "agent"),
            ]
            break
        steps.append(Step(url_of(key), entry.depth, _via(parent, key, entry)))
        if parent.kind not in (Kind.PAGE, Kind.REREAD) or (above := job.known.get(parent.url)) is None:
            steps.append(Step(url_of(parent.url), parent.depth, "request"))
            break
        key, entry = parent.url, above
    else:
        steps[-1] = steps[-1]._replace(via="unknown")
    return steps[::-1]


@dataclass(slots=True)
class Explanation:
    url: str
    state: str = "unknown"
    depth: int | None = None
    status: int | None = None
    reason: str | None = None  # for an unknown URL: what a link to it would be refused for
    rule: str | None = None  # the reason in words
    robots: RobotsLine | None = None
    path: list[Step] = field(default_factory=list)
    attempts: list[AttemptRow] = field(default_factory=list)
    next: str = ""  # what will become of it, in words
    due: str | None = None  # if that has a time
    left_out: list[str] = field(default_factory=list)  # parts of a fetched page, in words
    rendering: list[str] = field(default_factory=list)  # in words
    agent: str | None = None  # another, which holds it or owns its site


def explain(job: Snapshot, typed: str) -> Explanation:
    spellings = spellings_of(job, typed)
    if found := best_known(job, spellings):
        return _known(job, *found)
    return _unknown(job, next((url for url in spellings if _has_origin(job, url)), spellings[0]))


def _has_origin(job: Snapshot, url: str) -> bool:
    return any(seed.split("/")[:3] == url.split("/")[:3] for seed in job.files.manifest.first_seeds)


def _unknown(job: Snapshot, url: str) -> Explanation:
    found, robots = Explanation(url), StoredRobots(job, url)
    if other := other_agent(job, url, None):
        return _left_to(found, *other)
    if reason := job.scope.refusal(url, hops=0, seed=False):
        found.reason, found.rule = reason.label, in_words(reason, url, job.options)
        found.next = "a link to it would be refused"
        return found
    held_back = left_out.HeldBackLinks(job, url)
    for serial, visit in job.journal.visits():
        robots.note(serial, visit)
        held_back.note(serial, visit)
    if line := robots.refusing_line():
        found.reason, found.rule, found.robots = Reason.ROBOTS.label, str(line), line
        found.next = "it would be refused, even as a seed"
        return found
    unsure = ["robots.txt, which has not been read"] * (not robots.answer) + list(job.options.scope_rules)
    condition = f", if {' and '.join(unsure)}, let it" if unsure else ""
    as_seed = crawl_command(job.path, seed=url)
    lift = f"to follow such links: {left_out.follow_all(job)}. To fetch it as a seed: {as_seed}"
    if held_back.shallowest:
        found.reason, found.rule = "nofollow", held_back.rule()
        found.path = path_to(job, *held_back.shallowest)
        found.path.append(Step(url, held_back.shallowest[1].depth + 1, "nofollow"))
        found.next = lift
    elif rule := left_out.may_lie_behind_nofollow(job):
        found.rule, found.next = rule, lift
    else:
        found.next = f"a link to it would be followed{condition}. To fetch it anyway: {as_seed}"
    return found


def _known(job: Snapshot, key: str, entry: Entry) -> Explanation:
    url, limit, state = url_of(key), job.options.deepest, State(entry.state)
    found = Explanation(url, state.label, entry.depth, entry.status or None, path=path_to(job, key, entry))
    found.reason = str(as_row(key, entry, limit)["reason"] or "") or None
    if (other := other_agent(job, key, entry)) and (
        entry.reason in _LEFT_TO_OTHERS or state is State.PENDING
    ):
        return _left_to(found, *other)
    robots, last = StoredRobots(job, url), Visit(key, 0.0)
    for serial, visit in job.journal.visits() if entry.visit else ():
        robots.note(serial, visit)
        if visit.url == key and visit.kind is Kind.PAGE:
            found.attempts.append(AttemptRow.of(last := visit))
        if serial == entry.visit:
            break
    reason = shown_reason(entry.state, entry.reason, entry.depth, limit)
    if reason is Reason.ROBOTS:
        # The latest attempt may have been put off, and then the one before it has the line.
        details = (each.detail for each in reversed(found.attempts) if each.reason == reason.label)
        found.robots = robots.refusing_line(next(details, None) or "")
        found.rule = str(found.robots or "robots.txt disallows it")
    elif state is State.REFUSED:
        found.rule = left_out.foreign_embed_rule(job, entry, reason)
        found.rule = found.rule or in_words(reason, url, job.options, last.detail) + trap_evidence(
            job, url, entry
        )
    elif reason is Reason.DEPTH_LIMIT:
        found.rule = f"its depth is {entry.depth}, and the job's limit is {limit}"
    elif reason is Reason.NOINDEX:
        found.rule = (
            "it asks robots not to keep it, so its body is not stored. EGOR_OBEY_NOINDEX=false stores it"
        )
    elif reason is Reason.TRUNCATED:
        found.rule = "it is cut short, as it was larger than DOWNLOAD_MAXSIZE"
    elif put_off := left_out.host_put_off(job, key, entry):
        found.rule = put_off
    found.rendering = rendering_in_words(job, key, entry)
    found.left_out = left_out.parts_left_out(job, entry)
    found.next, due = _next(job, key, entry, reason)
    found.due = formatting.iso_time(min(due, _LAST_DATE)) if due else None
    if other and state is State.FETCHED:
        (found.agent, found.next), found.due = other, None
    return found


def _left_to(found: Explanation, agent: str, rule: str) -> Explanation:
    found.agent, found.rule = agent, rule
    found.next = "`egor why` on that agent, or on the job that `egor merge` makes, says what became of it"
    return found


def _next(job: Snapshot, key: str, entry: Entry, reason: Reason) -> tuple[str, float | None]:
    if reason is Reason.DEPTH_LIMIT:
        return f"it is fetched by: {crawl_command(job.path, ('--depth', entry.depth))}", None
    if entry.flags & FOR_SCRIPT:
        return "it is asked for again when a page that needs it is rendered again", None
    now = time.time()
    if is_due(entry.state, entry.reason):
        if entry.state == State.REFUSED:
            return "the next crawl judges it again", now
        words = f"it is due: the next crawl asks for it{' again' * (entry.state != State.PENDING)}"
        if (hold := job.waits.by_host.get(host_of(key))) and hold.until > now:
            return (
                f"{words}, once its host's pause is over, in {formatting.span(hold.until - now)}",
                hold.until,
            )
        return words, now
    if reason is Reason.UNCONFIRMED:
        return "it is not sent again, as the server may have acted on it", None
    if entry.state == State.REFUSED:
        final = reason in (Reason.DROPPED, Reason.NO_HTTPS)
        return "it is not asked for again" if final else "it is judged again when that rule changes", None
    if (seen := forecast(job.files, key)) is None:
        return "no recrawl will revisit it", None
    policy, when = (
        job.files.manifest.revisits,
        f"in {formatting.span(seen.due - now)}" if seen.due > now else "now",
    )
    by = (
        f"a budget of {policy.budget:g} a day"
        if policy.budget
        else f"every {formatting.span(policy.interval)}"
    )
    words = f"`{recrawl_in_short(job.path, 'due')}` revisits it {when} ({by})"
    if seen.revisits:
        every, revisits = (
            formatting.span(86_400 / seen.changes_a_day),
            formatting.counted(seen.revisits, "revisit"),
        )
        words += f". After {revisits}, it is expected to change about every {every}"
    return words, seen.due
