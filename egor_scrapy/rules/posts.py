"""Which POSTs a page's scripts may send."""

from collections.abc import Iterable


def allows_post(allowed: Iterable[str], method: str, url: str) -> bool:
    """Each of `allowed` is a prefix that ends in `*`, or a URL. One with no query stands for any query."""
    return method == "POST" and any(
        url.startswith(each[:-1]) if each.endswith("*") else each in (url, url.partition("?")[0])
        for each in allowed
    )
