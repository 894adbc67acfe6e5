"""The part of `egor status` for a job that has used Redis."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from egor_scrapy.errors import printable

if TYPE_CHECKING:
    from egor_scrapy.rules.ownership import Share

_HOSTS_SHOWN = 3


def fetcher_facts(job: Path, writer: str | None) -> dict[str, Any]:
    from msgspec import to_builtins

    from egor_scrapy.job.store.cluster_stats import FetcherRow, Fetchers, read_stats

    if (fetchers := read_stats(job, Fetchers)) is None:
        return {}
    rows = (
        fetchers.rows
        if fetchers.process == writer
        else [FetcherRow(row.name, row.pages) for row in fetchers.rows]
    )
    return {"fetchers": to_builtins(rows), "requests": fetchers.requests, "overlap": fetchers.overlap}


def agent_facts(job: Path, share: "Share | None") -> dict[str, Any]:
    from msgspec import to_builtins

    from egor_scrapy.job.store.cluster_stats import Agents, read_stats

    if share is None:
        return {}
    return {"agent": share.agent, "agents": to_builtins((read_stats(job, Agents) or Agents()).rows)}


def agent_lines(job: Path, share: "Share | None", writer: str | None) -> list[tuple[str, str]]:
    if not (rows := agent_facts(job, share).get("agents")) or share is None:
        return []
    fetched, pending = (sum(row[name] for row in rows) for name in ("fetched", "pending"))
    when = "" if writer or share.ended else ", when this one last ran"
    lines = [("agents", f"{len(rows):,}, with {fetched:,} fetched and {pending:,} pending in all{when}")]
    for row in rows:
        name = printable(row["name"]) + " (this one)" * (row["name"] == share.agent)
        lines.append(
            ("agent", f"{name}: {row['state']}, {row['fetched']:,} fetched, {row['pending']:,} pending")
        )
    return lines


def fetcher_lines(job: Path, writer: str | None) -> list[tuple[str, str]]:
    if not (facts := fetcher_facts(job, writer)):
        return []
    lines = []
    for row in facts["fetchers"]:
        text = f"{row['name']}: {row['pages']:,} pages, "
        if row["active"]:
            names = ", ".join(row["host_names"][:_HOSTS_SHOWN] + ["..."] * (row["hosts"] > _HOSTS_SHOWN))
            text += f"{row['rate']:,.1f} a second, {row['hosts']:,} hosts" + (f" ({names})" if names else "")
        else:
            text += "gone"
        lines.append(("fetcher", printable(text)))
    return [*lines, ("overlap", f"{facts['overlap']:.4f} of {facts['requests']:,} requests over Redis")]
