"""A crawl's settings and arguments, checked and read once, before anything is opened."""

import hashlib
import logging
import os
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from scrapy import Spider
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from egor_scrapy.errors import BadInput, did_you_mean, printable
from egor_scrapy.job.seeds import split_sources
from egor_scrapy.job.store.manifest import is_job, read_manifest
from egor_scrapy.planner.recrawl.rates import DAY, Recrawl
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.directives import crawler_names
from egor_scrapy.rules.urls import normalize
from egor_scrapy.run.config.ordering import read_order, selection_by
from egor_scrapy.run.config.setting import ReadValue, Sharing
from egor_scrapy.run.config.table import ARGUMENTS, CHECKED, SETTINGS, TABLE
from egor_scrapy.run.config.values import one_of
from egor_scrapy.run.config.written import given_settings

logger = logging.getLogger(__name__)


def read_recrawl(mode: str, settings: Mapping[str, Any]) -> Recrawl:
    interval, budget = settings["EGOR_RECRAWL_INTERVAL"], settings["EGOR_RECRAWL_BUDGET"]
    by_rank, continuous = settings["EGOR_RECRAWL_BY_RANK"], settings["EGOR_CONTINUOUS"]
    if interval is not None and budget:
        raise BadInput(
            "An interval (--every, EGOR_RECRAWL_INTERVAL) and a budget (--budget, EGOR_RECRAWL_BUDGET) "
            "are two policies. Give one."
        )
    if by_rank and not budget:
        raise BadInput("Ranks share out a budget. Give one too: --budget N, or EGOR_RECRAWL_BUDGET.")
    if mode == "all" and not continuous and (interval is not None or budget):
        raise BadInput("recrawl=all revisits every page, whatever the interval or budget. Give recrawl=due.")
    mode = mode or ("due" if continuous else "")
    keeps_policy = interval is None and not budget
    return Recrawl(mode, DAY if interval is None else interval, budget, by_rank, continuous, keeps_policy)


def read_value(name: str, value: object, read: ReadValue | None = None) -> Any:
    read = read or TABLE[name].read
    assert read is not None
    try:
        return read(value)
    except ValueError as error:
        shown = name if TABLE[name].secret else f"{name}={printable(str(value))}"
        raise BadInput(f"{shown} cannot be used: give {error}" + "." * (str(error)[-1] not in ".?")) from None


def is_given(settings: BaseSettings, name: str) -> bool:
    """Whether the user set it, and not Scrapy or Egor."""
    return (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["addon"]


def check_arguments(names: Iterable[str], *, others_allowed: bool) -> None:
    """scrapyd's own arguments begin with "_". A subclass may take others, unless they look like typos."""
    for name in names:
        if name not in ARGUMENTS and not name.startswith("_"):
            for setting in (name.upper(), *[f"EGOR_{name.upper()}"] * (not others_allowed)):
                if setting in CHECKED:
                    raise BadInput(f"{name} is a setting, not an argument. Did you mean -s {setting}=...?")
            if not others_allowed or get_close_matches(name.lower(), ARGUMENTS, cutoff=0.85):
                every = f"The arguments are {', '.join(ARGUMENTS)}."
                hint = did_you_mean("seeds" if "url" in name else name, ARGUMENTS, otherwise=every)
                raise BadInput(f'There is no argument "{name}".{hint}')


def _check_setting_names(settings: BaseSettings) -> None:
    known = [*CHECKED, *(name for name in dir(default_settings) if name.isupper())]
    for name in map(str, settings):
        if name in known:
            continue
        if name.upper().startswith("EGOR"):
            hint = did_you_mean(name, CHECKED, quote="", otherwise="docs/settings.md lists them.")
            raise BadInput(f"There is no setting {name}.{hint}")
        if name in ARGUMENTS:
            raise BadInput(f"{name} is an argument, not a setting. Did you mean -a {name}=...?")
        if not is_given(settings, name):
            continue
        prefixed = [each for each in CHECKED if each == f"EGOR_{name.upper()}"]
        if close := prefixed or get_close_matches(name.upper(), known, 1, 0.9):
            logger.warning("Neither Egor nor Scrapy has a setting %s. Did you mean %s?", name, close[0])


def default_job(sources: list[str]) -> Path:
    """The same seeds always give the same folder, and other seeds another."""
    if "-" in sources:
        raise BadInput("Seeds from standard input need a job to be named: add --job DIR.")
    names = []
    for source in sorted(sources):
        if os.path.isfile(source):  # noqa: PTH113 - Path.is_file raises on a long URL
            names.append((Path(source).name.partition(".")[0], str(Path(source).resolve())))
        else:
            url = normalize(source if "://" in source else f"https://{source}") or ""
            address = url.partition("://")[2]
            names.append((address.partition("/")[0], address))
    name = re.sub(r"[^\w.]+", "-", names[0][0]).strip("-.")[:80] or "job"
    if len(names) > 1 or names[0][1] != names[0][0] + "/":
        name += "-" + hashlib.sha256(repr(names).encode()).hexdigest()[:6]
    return Path("crawls", name)


def _is_agents_job(job: Path) -> bool:
    return is_job(job) and read_manifest(job).share is not None


def _sent_names(settings: BaseSettings) -> tuple[str, ...]:
    headers = {name.lower(): value for name, value in settings.getdict("DEFAULT_REQUEST_HEADERS").items()}
    usual = settings["USER_AGENT"] if is_given(settings, "USER_AGENT") else "Egor"
    return tuple(crawler_names(str(headers.get("user-agent", usual) or "")))


class Config:
    """`config[NAME]` is the value of a setting in SETTINGS. Only the process that `plans` has an order."""

    def __init__(self, settings: BaseSettings, spider: Spider, *, plans: bool = True) -> None:
        _check_setting_names(settings)
        self._plans = plans
        self._flagged = frozenset(
            n for n in SETTINGS if settings.getpriority(n) == SETTINGS_PRIORITIES["cmdline"]
        )
        self.given = given_settings(settings)
        self._values = {
            name: read_value(name, settings.get(name, row.default)) for name, row in SETTINGS.items()
        }
        self.order = read_order(self._values) if plans else None
        self.host_slots = self._read_slots(settings)  # the delay and concurrency of single hosts
        self.sent_names = _sent_names(settings)
        self.arguments = [name for name in ARGUMENTS if getattr(spider, name, None) is not None]
        self.options = self._given_options(settings, spider)
        self.options["sent_names"] = self.sent_names
        if is_given(settings, "EGOR_SCOPE_RULES"):
            self.options["scope_rules"] = tuple(rule.name for rule in self._values["EGOR_SCOPE_RULES"])
        mode = getattr(spider, "recrawl", None)
        self._recrawl = read_recrawl(
            read_value("recrawl", mode, one_of(["all", "due"])) if mode else "", self._values
        )
        self._watched = tuple(getattr(spider, "_watched", ()))  # from `egor watch`
        seeds = getattr(spider, "seeds", None) or []
        self.seeds = split_sources(seeds) if isinstance(seeds, str) else list(map(str, seeds))
        named = getattr(spider, "job", None) or settings["JOBDIR"]
        self.job_was_named = bool(named)
        if named:
            self.job = Path(named).expanduser()
        else:
            self.job = default_job(self.seeds) if self.seeds else Path("crawls", spider.name)
        has_redis = bool(self["REDIS_URL"] or settings["REDIS_HOST"])
        if self["EGOR_AGENT"] and not has_redis:
            raise BadInput("Agents meet at a Redis. Give it: --redis redis://HOST:6379, or REDIS_URL.")
        self.is_agent = self["EGOR_AGENT"] or (plans and has_redis and _is_agents_job(self.job))
        self.uses_redis = has_redis and not self.is_agent  # to meet its fetchers, or its planner

    def _given_options(self, settings: BaseSettings, spider: Spider) -> dict[str, Any]:
        """The fields of the job's Options that this run sets. An argument wins over a setting."""
        options, from_arguments = {}, {}
        for name, row in TABLE.items():
            if not row.option:
                continue
            if not row.is_remembered:
                options[row.option] = self._values[name]
            elif name in ARGUMENTS:
                if (value := getattr(spider, name, None)) is not None:
                    from_arguments[row.option] = read_value(name, value)
            elif is_given(settings, name):
                options[row.option] = read_value(name, settings[name])
        if "obey_meta_robots" in options:  # it replaces the halves that the job remembers
            options = {"obey_noindex": None, "obey_nofollow": None} | options
        return options | from_arguments

    def __getitem__(self, name: str) -> Any:
        if not self._plans and TABLE[name].sharing in (Sharing.PLANNER, Sharing.JOB):
            raise KeyError(f"fetchers do not get {name}: see its row in the table of settings")
        return self._values[name]

    def _read_slots(self, settings: BaseSettings) -> dict[str, tuple[float, int]]:
        delay, per_host = self["DOWNLOAD_DELAY"], self["CONCURRENT_REQUESTS_PER_DOMAIN"]
        try:
            return {
                host: (float(slot.get("delay", delay)), max(int(slot.get("concurrency", per_host)), 1))
                for host, slot in settings.getdict("DOWNLOAD_SLOTS").items()
            }
        except (ValueError, TypeError, AttributeError):
            example = '{"example.org": {"delay": 5}}'
            raise BadInput(f"DOWNLOAD_SLOTS cannot be used: give JSON such as {example}.") from None

    @property
    def retry_times(self) -> int:
        return int(self["RETRY_TIMES"]) if self["RETRY_ENABLED"] else 0

    @property
    def limits(self) -> Limits:
        return Limits(
            recrawl=self._recrawl,
            watched=self._watched,
            contact=self["EGOR_CONTACT"],
            flagged=self._flagged,
            stay=self["EGOR_STAY"],
            scope_rules=self["EGOR_SCOPE_RULES"],
            delay=self["DOWNLOAD_DELAY"],
            host_delays={host: delay for host, (delay, _) in self.host_slots.items()},
            max_lag=self["EGOR_MAX_LAG"],
            round_size=self["EGOR_ROUND_SIZE"],
            retry_times=self.retry_times,
            max_pages=self["EGOR_MAX_PAGES"],
            max_bytes=self["EGOR_MAX_BYTES"],
            max_seconds=self["CLOSESPIDER_TIMEOUT"],
            put_off_seconds=self["EGOR_PUT_OFF_SECONDS"],
            selection=selection_by(self.order) if self.order else None,
        )
