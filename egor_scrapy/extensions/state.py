"""`spider.state`, kept in the job as JSON. Scrapy's own extension would load a pickle from there."""

import asyncio
import json
from pathlib import Path
from typing import Any, Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from egor_scrapy import files
from egor_scrapy.addon import Addon
from egor_scrapy.errors import BadInput, printable
from egor_scrapy.run.contract import warn_of
from egor_scrapy.run.differences import warn_of_difference
from egor_scrapy.run.relay import remote_carrier
from egor_scrapy.run.saved_values import CannotSave, from_data, to_data
from egor_scrapy.run.spider import JobSpider

NAME, _VERSION = "spider-state.json", 1
_SAVE_SECONDS = 5.0


def _read(path: Path) -> dict[Any, Any]:
    try:
        saved = json.loads(path.read_bytes())
        files.check_version(path, saved["version"], _VERSION)
        return {from_data(key): from_data(value) for key, value in saved["state"]}
    except FileNotFoundError:
        return {}
    except (ValueError, LookupError, TypeError, OSError) as error:
        raise BadInput(
            f"{path} cannot be read: {printable(str(error))}. Mend it, or delete it to go on with no state."
        ) from None


class SavedState:
    def __init__(self, crawler: Crawler, path: Path | None) -> None:
        """A fetcher in another process has no `path`."""
        self._crawler, self._path = crawler, path
        self._spider: Any = crawler.spider
        self._state = _read(path) if path else {}
        self._written = self._encoded(self._state)
        self._timer: asyncio.TimerHandle | None = None
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon, spider = crawler.get_addon(Addon), crawler.spider
        assert addon is not None
        if isinstance(spider, JobSpider) and hasattr(spider, "state"):
            raise NotConfigured  # a subclass has always had that name to itself
        if remote_carrier(crawler) and (addon.config.job_was_named or not hasattr(spider, "state")):
            return cls(crawler, None)
        if not addon.config.job_was_named:
            raise NotConfigured  # as in Scrapy, where `-a state=CA` works for that reason
        return cls(crawler, addon.config.job / NAME)

    def _open(self) -> None:
        self._spider.state = self._state
        if self._path and not self._path.exists() and self._path.with_name("spider.state").exists():
            warn_of(self._crawler, "pickled_state")
        self._save_later()

    def _save_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_SAVE_SECONDS, self._tick)

    def _tick(self) -> None:
        self._save_later()
        self._save()

    def _close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._save()

    def _save(self) -> None:
        if not isinstance(state := self._spider.state, dict):
            return
        if self._path is None:
            if state:
                warn_of(self._crawler, "state")
        elif (data := self._encoded(state)) != self._written:
            files.replace(self._path, data)
            self._written = data

    def _encoded(self, state: dict[Any, Any]) -> bytes:
        pairs = []
        for key, value in state.items():
            where = f"spider.state[{key!r}]"
            try:
                pairs.append([to_data(key, where), to_data(value, where)])
            except (CannotSave, RecursionError) as error:
                message = f"nothing is pickled, so the next run will lack a value: {printable(str(error))}."
                warn_of_difference(self._crawler, "unsaved_state", message)
        return json.dumps({"version": _VERSION, "state": pairs}).encode()
