"""The policy that keeps cookies beyond one fetcher: a host may move to another, and a job may be resumed.

Fetchers report each site's cookies when they change, and each Task brings those of its site along. If the
job is to keep them, they go into cookies.jsonl before the Visit that came with them is committed.
"""

import json
import os
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

import msgspec

from egor_scrapy import files
from egor_scrapy.job.protocol.messages import SiteCookies, Task
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.planner.policy import Policy
from egor_scrapy.web.http.cookies import MAX_TOTAL_BYTES, site_key

NAME = "cookies.jsonl"
_VERSION = 1
_SPARE_LINES = 1000


def _append(path: Path, lines: list[bytes]) -> None:
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(b"".join(line + b"\n" for line in lines))


def forget_cookies(job: Path) -> None:
    (job / NAME).unlink(missing_ok=True)


class CookieKeeper(Policy):
    def __init__(self, job: Path, *, keeps: bool) -> None:
        self._path, self._keeps = job / NAME, keeps
        self._sites: OrderedDict[str, SiteCookies] = OrderedDict()
        self._bytes = self._lines = 0
        if keeps:
            self._load()
            self._rewrite()

    def _load(self) -> None:
        with suppress(FileNotFoundError):
            for line in self._path.read_bytes().splitlines():
                with suppress(msgspec.DecodeError):  # a crash may tear the last line
                    if isinstance(row := msgspec.json.decode(line, type=int | SiteCookies), int):
                        files.check_version(self._path, row, _VERSION)
                    else:
                        self._take(row)

    def _rewrite(self) -> None:
        (draft := self._path.with_suffix(".tmp")).unlink(missing_ok=True)
        _append(draft, list(map(msgspec.json.encode, (_VERSION, *self._sites.values()))))
        files.sync_file(draft)
        draft.replace(self._path)
        self._lines = len(self._sites)

    def _take(self, new: SiteCookies) -> None:
        old = self._sites.get(new.site)
        if old is None or old.changed < new.changed:
            self._sites[new.site] = new
            self._sites.move_to_end(new.site)
            self._bytes += new.size - (old.size if old else 0)
        while self._bytes > MAX_TOTAL_BYTES:
            self._bytes -= self._sites.popitem(last=False)[1].size

    def on_cookies(self, changes: list[SiteCookies]) -> None:
        for each in changes:
            self._take(each)
        if self._keeps:
            _append(self._path, list(map(msgspec.json.encode, changes)))
            self._lines += len(changes)
            if self._lines > 2 * len(self._sites) + _SPARE_LINES:
                self._rewrite()

    def prepare(self, task: Task, entry: Entry) -> None:
        if self._sites:
            jar = json.loads(task.request).get("jar", "") if '"jar"' in task.request else ""
            task.cookies = self._sites.get(site_key(task.url, jar))
