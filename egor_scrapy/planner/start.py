"""The start of a run: the job is brought up to date, and its options and limits choose the policies."""

from collections.abc import Iterator

from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.rereading import finish_rereading, rereading_for
from egor_scrapy.job.seeds.intake import take_inbox
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.journal import SEGMENT_VISITS
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.agents.ownership import Ownership
from egor_scrapy.planner.cookies import CookieKeeper, forget_cookies
from egor_scrapy.planner.draw_filter import DrawFilter
from egor_scrapy.planner.host_caps import DomainCap, HostCaps, SiteCaps
from egor_scrapy.planner.login import Login
from egor_scrapy.planner.mirrors.skipper import MirrorSkipper
from egor_scrapy.planner.policy import Policy
from egor_scrapy.planner.recrawl.watch import WatchedOnly
from egor_scrapy.planner.suspects import Suspects
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.planner.traps.cutter import TrapCutter
from egor_scrapy.planner.unsaved import UnsavedRequests
from egor_scrapy.rules.options import Options


def bring_up_to_date(job: JobWriter, state: JobState, options: Options, limits: Limits) -> None:
    """With this run's options and seeds."""
    clock = limits.recrawl.clock
    finish_rereading(job, state, clock)  # one that a kill cut short, by the options that it had
    state.change_options(options, limits.scope_rules)
    if options.sitemaps and not job.manifest.options.sitemaps:
        state.add_usual_sitemaps()
    if rereading := rereading_for(job, options):
        save(job, state, rereading=rereading)
        finish_rereading(job, state, clock)
    if not options.keeps_cookies:
        forget_cookies(job.path)
    take_inbox(job, state)
    save(job, state, quiet_since=None)


def policies_for(
    job: JobWriter,
    state: JobState,
    options: Options,
    limits: Limits,
    draws: DrawFilter,
    *,
    ownership: Ownership | None,
    login: Login | None,
) -> Iterator[Policy]:
    """In the order in which they are asked."""
    yield Suspects(job)
    if ownership is not None:
        yield ownership
    if options.skip_mirrors:
        yield MirrorSkipper(state, draws.put_off)
    caps, journal = HostCaps(job, options), job.journal
    if any(options.host_caps) or journal.next_serial - (caps.replay_from or 1) <= 2 * SEGMENT_VISITS:
        yield caps
    if options.domain_max_pages:
        yield DomainCap(job, options)
    if any(site.max_pages for site in options.sites.values()):
        yield SiteCaps(job, options)
    if options.judges_yield:
        yield TrapCutter(job, state)
    if options.max_collection:  # after all others that refuse, as it keeps a place for what it admits
        from egor_scrapy.planner.recrawl.collection_cap import CollectionCap

        yield CollectionCap(job, state, limits.recrawl)
    if options.renders:
        from egor_scrapy.planner.rendering.choice import RenderChoice

        yield RenderChoice(job, state, limits)
    if options.has_callbacks:
        yield UnsavedRequests(state)
    if options.shares_cookies:
        yield CookieKeeper(job.path, keeps=options.keeps_cookies)
    if login is not None:
        yield login
    if limits.watched:
        yield WatchedOnly(state, limits.watched)
