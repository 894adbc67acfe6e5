"""A run follows its job's steering file: it changes the planner, and says what fetchers must know.

A change of the rules raises the edition. Fetchers then hand back every Task of an earlier edition that they
have not begun, and the planner judges each again. So no fetcher needs to know the rules.
"""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from egor_scrapy import formatting
from egor_scrapy.errors import printable
from egor_scrapy.job.protocol.messages import Directions
from egor_scrapy.job.store import steering
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.tasks import STEERED_LIMITS

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


class Steerer:
    def __init__(self, planner: Planner) -> None:
        self._planner, self._path, limits = planner, planner.job.path, planner.limits
        self.directions = Directions(first_contact=limits.contact)
        self.must_stop = False
        self._run = steering.run_mark(self._path)
        self._poll_at, self._size = 0.0, 0
        steers = steering.read_steering(self._path)
        self._seen = len(steers)
        remembered = steering.settings_of(steers)
        for name in sorted(remembered.keys() & limits.flagged):
            if (value := remembered.pop(name)) != getattr(limits, STEERED_LIMITS.get(name, "contact")):
                logger.warning("This run's own %s wins over the %s that `egor set` gave.", name, value)
        if remembered:
            shown = ", ".join(f"{name}={value}" for name, value in remembered.items())
            logger.info("From `egor set`: %s", printable(shown))
        self._take_settings(remembered)
        if since := steering.paused_since(steers):
            self.directions = replace(self.directions, paused=True)
            resume = formatting.command("resume", self._path)
            logger.warning("The job is paused since %s, and fetches nothing until: %s", since, resume)

    def _take_settings(self, settings: Mapping[str, Any]) -> None:
        self._planner.limits.steer(settings)
        delay = settings.get("DOWNLOAD_DELAY", self.directions.delay)
        contact = settings.get("EGOR_CONTACT", self.directions.contact)
        self.directions = replace(self.directions, delay=delay, contact=contact)

    def _follow_agent(self, lease_until: float, publish: Callable[[], None]) -> None:
        old = self.directions
        self.directions = replace(old, edition=self._planner.tasks.edition, lease_until=lease_until)
        if self.directions != old:
            publish()

    def poll(self, now: float, publish: Callable[[], None]) -> None:
        """Fetchers are told first, as judging a large list again takes a while."""
        if (ownership := self._planner.ownership) is not None:
            self._follow_agent(ownership.lease_until, publish)
        if now < self._poll_at:
            return
        self._poll_at = now + _POLL_SECONDS
        if self._size == (size := steering.size(self._path)):
            return
        planner, steers = self._planner, steering.read_steering(self._path)
        news, self._seen, self._size = steers[self._seen :], len(steers), size
        for steer in news:
            if steer.command not in ("", "stop") or steer.run == self._run:
                logger.info("Steered: %s", printable(str(steer)))
        self.must_stop = any(steer.run == self._run for steer in steers)
        self._take_settings(settings := steering.settings_of(news))
        options = steering.steered(old := planner.state.scope.options, steers)
        if options != old or "EGOR_MAX_PAGES" in settings:
            planner.tasks.note_new_rules()
        self.directions = replace(
            self.directions,
            paused=bool(steering.paused_since(steers)),
            edition=planner.tasks.edition,
            renders=options.renders,
        )
        publish()
        if options != old:
            planner.change_options(options)
