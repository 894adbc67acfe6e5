"""The part of `egor status` for a job that has used Redis."""

from pathlib import Path
from typing import Any

from egor_scrapy.errors import printable

_HOSTS_SHOWN = 3


def fetcher_facts(job: Path, writer: str | None) -> dict[str, Any]:
    from msgspec import to_builtins

    from egor_scrapy.job.store.fetcher_stats import FetcherRow, read_fetchers

    if (fetchers := read_fetchers(job)) is None:
        return {}
    rows = (
        fetchers.rows
        if fetchers.process == writer
        else [FetcherRow(row.name, row.pages) for row in fetchers.rows]
    )
    return {"fetchers": to_builtins(rows), "requests": fetchers.requests, "overlap": fetchers.overlap}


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
