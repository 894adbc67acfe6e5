"""Telling a file from a URL among the sources that a user names."""

import os
import re
from pathlib import Path

from egor_scrapy.errors import BadInput
from egor_scrapy.job.seeds.address import address, escaped, has_scheme, unwrapped

STDIN = "-"

_ANY_SCHEME = re.compile(r"[a-zA-Z][\w+.-]+:[/\\]|mailto:|https?//")
_HAS_USER = re.compile(r"[^/]*@|[^/]*:.*@")
# These end host names too, but on a command line a file is the likelier meaning.
_FILE_ENDINGS = (".md", ".zip", ".py", ".sh", ".data")
_LIST_NAME = re.compile(r"[^?=&]*\.(?:txt|csv|tsv|gz|lst|list)", re.IGNORECASE)


def split_sources(text: str) -> list[str]:
    """The sources in `FILE_OR_URL[,...]`. A comma inside a URL, or in a file's name, does not split."""
    pieces = text.split(",")
    sources: list[str] = []
    start = 0
    while start < len(pieces):
        end = _end_of_file_name(pieces, start)
        if end is None:
            end = start + 1
            while end < len(pieces) and _continues(",".join(pieces[start:end]).strip(), pieces, end):
                end += 1
        sources.append(",".join(pieces[start:end]).strip())
        start = end
    return [source for source in sources if source]


def file_of(source: str) -> Path | None:
    """The file that a source names, or None if it is to be read as a URL."""
    text = unwrapped(source)
    if has_scheme(text) or _ANY_SCHEME.match(text):
        return None
    is_host = address(text) is not None and ("/" in text or not text.lower().endswith(_FILE_ENDINGS))
    path = _path(source)
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        if is_host:
            return None  # a job's folder is often named for its site
        raise BadInput(f"{escaped(source)} is a folder. Name the seed files in it.")
    if _exists(source):
        return path
    if is_host or _HAS_USER.match(text):
        return None
    raise BadInput(
        f"{escaped(source[-300:])}: no such file. Check the name and the current folder; "
        "if it is a site, write it with http:// or https://."
    )


def _path(name: str) -> Path:
    # The shell leaves the ~ in `seeds=a.txt,~/b.txt` alone.
    return Path(os.path.expanduser(name) if name.startswith("~/") else name)  # noqa: PTH111


def _exists(name: str) -> bool:
    try:
        _path(name).stat()
    except PermissionError:
        return True  # opening it will give the cause
    except (OSError, ValueError):
        return False
    return bool(name)


def _end_of_file_name(pieces: list[str], start: int) -> int | None:
    for end in range(min(len(pieces), start + 10), start, -1):
        name = ",".join(pieces[start:end]).strip()
        if _exists(name) and not os.path.isdir(_path(name)):  # noqa: PTH112
            return end
    return None


def _continues(source: str, pieces: list[str], index: int) -> bool:
    """Whether the comma before `pieces[index]` is a part of the URL that `source` begins."""
    piece = pieces[index]
    if piece[:1].isspace() or not any(pieces[index:]):
        return False
    if has_scheme(source) and re.fullmatch(r"[^/]*//[^/:@]*:[^/@]*", source) and "@" in piece.split("/")[0]:
        return not has_scheme(piece)  # a comma in a password
    if not address(source) or not re.search(r"[/?]", source.split("//", 1)[-1]):
        return False
    if piece == STDIN or _ANY_SCHEME.match(piece) or _end_of_file_name(pieces, index):
        return False
    if "?" in source:
        return True  # as in ?sites=a.org,b.org
    return not (address(piece) or _LIST_NAME.fullmatch(piece))
