"""Making a crawl one of several agents that meet over Redis."""

import time

from scrapy.settings import BaseSettings

from egor_scrapy.cluster.agents.agent import Agent
from egor_scrapy.cluster.agents.agreement import OtherRules
from egor_scrapy.cluster.agents.job_side import PlannerJob
from egor_scrapy.cluster.agents.membership import AgentSettings
from egor_scrapy.cluster.agents.news import AgentNews
from egor_scrapy.cluster.redis.agent_side import RedisAgent
from egor_scrapy.errors import BadInput, printable
from egor_scrapy.planner.planner import Planner
from egor_scrapy.run.config.config import Config
from egor_scrapy.run.config.setting import Sharing
from egor_scrapy.run.config.table import SETTINGS, TABLE
from egor_scrapy.run.redis_client import redis_client

_CONNECT_SECONDS = 5.0
_ALSO_ALIKE = ("EGOR_LEASE_SECONDS", "EGOR_MAX_PAGES", "EGOR_MAX_BYTES", "EGOR_STAY", "EGOR_CONTINUOUS")
_SHOWN = 5


def _common_settings(config: Config) -> dict[str, str]:
    """Those that fetchers would take from their planner, and those that say when the crawl is over."""
    shared = [name for name, row in SETTINGS.items() if row.sharing is Sharing.SHARED and not row.option]
    values = {name: str(config[name]).removesuffix(".0") for name in (*shared, *_ALSO_ALIKE)}
    return values | {"recrawl": config.limits.recrawl.mode}


def _label(name: str) -> str:
    """The flag that sets an option or a setting, or else its name."""
    row = TABLE.get(name) or next((row for row in TABLE.values() if row.option == name), None)
    return name if row is None else row.flag.usage.partition(" ")[0] if row.flag else row.name


def _shown(value: object) -> str:
    text = " ".join(map(str, value)) if isinstance(value, tuple) else "" if value is None else str(value)
    return printable(text[:200]) or "none"


def _refusal(other: OtherRules) -> BadInput:
    parts = [
        f"{_label(name)} is {_shown(mine)} here and {_shown(theirs)} there"
        for name, (mine, theirs) in list(other.differences.items())[:_SHOWN]
    ]
    return BadInput(
        f"The agent {printable(other.agent)} runs this crawl by other rules: {'; '.join(parts)}. "
        "Give every agent the same, or give another crawl another --name."
    )


def redis_agent(settings: BaseSettings, config: Config, planner: Planner) -> tuple[RedisAgent, AgentNews]:
    lease = config["EGOR_LEASE_SECONDS"]
    own = AgentSettings(lease, max(config["EGOR_AGENT_LOST_SECONDS"], lease), config["EGOR_AGENT_WAIT_FOR"])
    client = redis_client(settings, config["EGOR_CRAWL_NAME"], connect_seconds=_CONNECT_SECONDS)
    job = PlannerJob(planner, _common_settings(config))
    news = AgentNews(agent := Agent(job, own, time.time), own, planner.job.path)
    return RedisAgent(agent, job, news, client=client, lease=lease, refusal=_refusal), news
