"""Aligning URLs that may be one page in two places. A root is the URL of a host or a directory."""

from collections.abc import Iterator

from egor_scrapy.rules.urls import folder_of, origin_of


def roots_of(url: str) -> Iterator[str]:
    """Each root that holds a URL, from its host down."""
    folder, end = folder_of(url), len(origin_of(url))
    while end:
        yield folder[:end]
        end = folder.find("/", end) + 1


def name_of(url: str) -> str:
    """The end of a URL that stays when its page is copied: the file, or a directory with its index."""
    folder = folder_of(url)
    name = url[len(folder) :]
    if (not name or name.startswith("index.")) and folder != origin_of(url):
        return url[folder.rfind("/", 0, -1) + 1 :]
    return name


def aligned_roots(first: str, second: str) -> tuple[str, str]:
    """The highest roots under which two URLs are in directories of the same path."""
    first, second = folder_of(first), folder_of(second)
    while first.count("/") > 3 and second.count("/") > 3:
        cut, other_cut = first.rfind("/", 0, -1) + 1, second.rfind("/", 0, -1) + 1
        if first[cut:] != second[other_cut:]:
            break
        first, second = first[:cut], second[:other_cut]
    return first, second


def is_under(url: str, root: str, *, rival: str) -> bool:
    """A site may hold its own copy in a directory, and what is in there counts for the copy alone."""
    return url.startswith(root) and not (len(rival) > len(root) and url.startswith(rival))
