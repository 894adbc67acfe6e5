"""The policy that chooses which pages are rendered, and goes back to those that should have been.

With `auto` it learns for each family of URLs (rules/shapes.py), from a few pages at first and a thin sample
after. A page with scripts that was not rendered is on a list, in case its family turns out to need it.
It is then rendered from its stored reply.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from math import inf

import msgspec

from egor_scrapy import formatting
from egor_scrapy.job.mark_due import mark
from egor_scrapy.job.protocol.messages import Role, Task
from egor_scrapy.job.protocol.rendering import HeldReply, Render, was_left_waiting
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.policy import Policy
from egor_scrapy.planner.rendering.held import fresh_from, held_reply, may_have_scripts
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.keys import is_route_key, request_url
from egor_scrapy.rules.left_out import SHELLS
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.shapes import family_of
from egor_scrapy.rules.urls import host_of

_FIRST_SAMPLES, _SAMPLES_FOR_A_GAIN, _PAGES_FOR_A_SAMPLE = 3, 3, 40
_MOST_FALSE_SHELLS = 10
_MARKED_AT_ONCE = 1000


class FamilyYield(msgspec.Struct, array_like=True, gc=False):
    pages: int = 0  # that have scripts
    tried: int = 0
    gained: int = 0

    @property
    def room(self) -> float:
        """How many more of its pages are to be rendered, as things stand."""
        if self.gained >= max(2, self.tried / 10):
            return inf
        return (
            _FIRST_SAMPLES
            + _SAMPLES_FOR_A_GAIN * self.gained
            + self.pages // _PAGES_FOR_A_SAMPLE
            - self.tried
        )

    @property
    def trusts_shells(self) -> bool:
        return bool(self.gained) or self.tried < _MOST_FALSE_SHELLS


class RenderChoice(Policy):
    def __init__(self, job: JobWriter, state: JobState, limits: Limits) -> None:
        self._job, self._state, self._journal, self._limits = job, state, job.journal, limits
        self._options = state.scope.options
        self._families = job.policy_state.table("render families", FamilyYield)
        self._passed_over = job.policy_state.table("unrendered pages", bool)  # whether each is a shell
        self._put_off = job.policy_state.table("pages with put-off files", bool)
        self._held_elsewhere = job.policy_state.table("unrendered pages of other agents", bool)
        self.tables = self._families, self._passed_over, self._put_off
        if state.share is not None:
            self.tables += (self._held_elsewhere,)
        self.replay_from = min(table.next_serial for table in self.tables)
        self._chosen: dict[str, str] = {}  # the families of the samples that are out
        self._out: Counter[str] = Counter()
        self._unsampled: set[str] = set()  # families with room, and with pages that were passed over
        self._rendered = self._gained = 0  # in this run

    def _family(self, name: str) -> FamilyYield:
        return self._families.get(name) or FamilyYield()

    def _is_listed(self, url: str) -> bool:
        return self._passed_over.get(f"{family_of(url)} {url}") is not None

    def _takes_all(self, name: str) -> bool:
        """Going back to a page would call a spider's callback twice, so none of its pages is passed over."""
        mode = self._options.render_of(name.partition("/")[0])
        return mode == "always" or (mode == "auto" and self._options.has_callbacks)

    def _room(self, name: str) -> float:
        return inf if self._takes_all(name) else self._family(name).room - self._out[name]

    def replay(self, serial: int, visit: Visit) -> None:
        if visit.kind is Kind.HELD and not visit.is_static:
            self._held_elsewhere.put(f"{family_of(visit.url)} {visit.url}", True)
        if not visit.is_answer:
            return
        lacking = visit.lacking or {}
        if Reason.HOST_ASKED_TO_WAIT.label in lacking.values() or was_left_waiting(lacking):
            self._put_off.put(visit.url, True)
        elif visit.previous and self._put_off.get(visit.url):
            self._put_off.put(visit.url, None)
        if is_route_key(visit.url):
            return
        family = self._family(name := family_of(visit.url))
        was_listed = bool(visit.previous) and self._is_listed(visit.url)
        is_tried = visit.rendered or bool(visit.render_problem) or (was_listed and bool(visit.reused))
        if is_tried or may_have_scripts(visit):
            family.pages += not visit.previous
            if is_tried and (was_listed or not visit.previous):
                family.tried, family.gained = family.tried + 1, family.gained + visit.gained
            self._families.put(name, family)
        if not is_tried and may_have_scripts(visit):
            self._passed_over.put(f"{name} {visit.url}", SHELLS.name in (visit.left_out or ()))
        elif was_listed:
            self._passed_over.put(f"{name} {visit.url}", None)

    def start(self) -> None:
        for name, _ in self._families.items():
            self._go_back(name, shells=True)
        if not self._limits.watched:  # a file's host only asked for a pause, so these get another try
            self._mark(url for url, _ in self._put_off.items())

    def _mark(self, urls: Iterator[str]) -> bool:
        """Returns whether any is now due."""
        marked, urls = 0, (url for url in urls if self._options.render_of(host_of(url)) != "off")
        while some := list(islice(urls, _MARKED_AT_ONCE)):
            marked += len(mark(self._state, some))
        return bool(marked)

    def _go_back(self, name: str, *, shells: bool = False) -> bool:
        """Make as many of a family's earlier pages due as it has room for. Returns whether there were any."""
        room, shells = self._room(name), shells and self._family(name).trusts_shells
        if self._limits.watched or (room <= 0 and not shells):
            return False
        has_others = room == inf and self._fetch_again(name)
        rows = islice(self._passed_over.items(f"{name} "), None if shells or room == inf else int(room))
        urls = (key[len(name) + 1 :] for n, (key, is_shell) in enumerate(rows) if n < room or is_shell)
        return self._mark(urls) or has_others

    def _fetch_again(self, name: str) -> bool:
        """Pages that came with a site have their replies with another agent. No sample is worth a request."""
        state, has_any, keys = self._state, False, (key for key, _ in self._held_elsewhere.items(f"{name} "))
        while some := sorted(key[len(name) + 1 :] for key in islice(keys, _MARKED_AT_ONCE)):
            for url, entry in state.known.find(some).items():
                if entry.reason == Reason.HELD_ELSEWHERE and not self._journal.get(entry.visit).is_static:
                    state.put(url, state.judge.judged(url, entry), entry)
                    has_any = True
            state.job.bound_overlay()
        return has_any

    def on_idle(self) -> bool:
        """A family's last page may go out before it has had its samples."""
        names, self._unsampled = sorted(self._unsampled), set()
        return bool(sum(map(self._go_back, names)))

    def prepare(self, task: Task, entry: Entry) -> None:
        if task.role is Role.SITEMAP or self._options.render_of(host_of(task.url)) == "off":
            return
        serial = self._journal.last_answer(entry.visit)
        last = self._journal.get(serial) if serial else None
        if is_route_key(task.url):
            base = self._state.known.get(request_url(task.url)) or Entry()
            task.render = Render.ALWAYS
            task.held = self._held(self._journal.last_answer(base.visit), fresh_from(self._job, entry))
        else:
            name, least = family_of(task.url), self._least_to_reuse
            is_listed = entry.reason == Reason.DUE_AGAIN and self._is_listed(task.url)
            is_unfinished = last and entry.reason == Reason.DUE_AGAIN and was_left_waiting(last.lacking)
            if is_listed or is_unfinished or (last and last.for_script and entry.state == State.PENDING):
                task.held = self._held(serial, least)
            was_tried = last is not None and (last.rendered or bool(last.render_problem))
            task.render = self._choose(task.url, name, surely=was_tried or (is_listed and serial >= least))
        if task.held or (last and task.render >= Render.IF_SCRIPTS and may_have_scripts(last)):
            task.etag = task.modified = ""  # a 304 has nothing to render

    @property
    def _least_to_reuse(self) -> float:
        """In a recrawl, a page that is due is due for a request, unless this very recrawl has fetched it."""
        if self._limits.recrawl.continuous or self._limits.watched:
            return inf
        return max(self._job.manifest.recrawl, 1)

    def _held(self, serial: int, least: float) -> HeldReply | None:
        return (
            held_reply(self._job, serial)
            if serial >= least and self._journal.get(serial).holds_page
            else None
        )

    def _choose(self, url: str, name: str, *, surely: bool) -> Render:
        always = self._options.render_of(host_of(url)) == "always"
        if not (surely or always or self._room(name) > 0):
            return Render.IF_SHELL if self._family(name).trusts_shells else Render.NOT_NOW
        self._chosen[url] = name
        self._out[name] += 1
        return Render.ALWAYS if always else Render.IF_SCRIPTS

    def on_recall(self, url: str) -> None:
        if (name := self._chosen.pop(url, None)) is not None:
            self._out[name] -= 1
            if not self._out[name]:
                del self._out[name]

    def on_visit(self, serial: int, visit: Visit) -> None:
        if visit.kind is Kind.HELD:
            self.replay(serial, visit)
            if not visit.is_static and self._room(name := family_of(visit.url)) == inf:
                self._unsampled.add(name)
        if visit.kind is not Kind.PAGE:
            return
        was_chosen = visit.url in self._chosen
        self.on_recall(visit.url)
        self._rendered, self._gained = self._rendered + visit.rendered, self._gained + visit.gained
        self.replay(serial, visit)
        if visit.gained:
            self._on_gain(family_of(visit.url))
        elif visit.is_answer and self._options.render_of(host_of(visit.url)) != "off":
            self._on_passing(visit.url, was_chosen=was_chosen)

    def _on_passing(self, url: str, *, was_chosen: bool) -> None:
        if (room := self._room(name := family_of(url))) == inf:
            if not was_chosen and self._is_listed(url):  # its family was found to need it while it was out
                self._mark(iter([url]))
        elif room > 0 and (family := self._family(name)).pages > family.tried:
            self._unsampled.add(name)

    def _on_gain(self, name: str) -> None:
        family = self._family(name)
        if (
            not self._takes_all(name)
            and FamilyYield(family.pages, family.tried - 1, family.gained - 1).room < inf
        ):
            self._go_back(name)

    def summary(self) -> str:
        if not self._rendered:
            return ""
        pages = formatting.counted(self._rendered, "page")
        return f"Rendered {pages}; scripts added something new to {self._gained:,}."
