"""The file of `--cookies`: a Netscape cookies.txt, or the JSON of browser extensions and Playwright.

No message shows any part of it, but for the number of a line.
"""

import json
import logging
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from egor_scrapy import formatting
from egor_scrapy.errors import BadInput
from egor_scrapy.job.protocol.messages import SiteCookies
from egor_scrapy.web.http.cookies import CookieJars, site_key

logger = logging.getLogger(__name__)

_MOST_BYTES = 16 * 2**20
_FORMS = "Give a cookies.txt in Netscape's format, as `curl -c` and browser extensions write, or their JSON."
_LINE = re.compile(
    r"(?:#HttpOnly_ *)?(\S+)\t(TRUE|FALSE)\t(/[^\t]*)\t(TRUE|FALSE)\t"
    r"([^\t]*)\t([^\t]*)(?:\t([^\t]*))?",
    re.IGNORECASE,
)
_TIME = re.compile(r"(?:-?\d{1,20}(?:\.\d+)?(?:e\+?\d\d?)?)?", re.IGNORECASE)


class _Exported(NamedTuple):
    domain: str
    subdomains: bool
    path: str
    secure: bool
    expires: float  # 0 or less for a session's
    name: str
    value: str


def _from_lines(text: str, path: Path) -> Iterator[_Exported]:
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or (line.startswith("#") and not line.lower().startswith("#httponly_")):
            continue
        fields = line.split("\t") if line.count("\t") >= 5 else line.split(None, 6)  # pasting loses tabs
        if not (found := _LINE.fullmatch("\t".join(map(str.strip, fields)))):
            raise BadInput(f"{path}, line {number}: it does not have a cookie's seven fields. {_FORMS}")
        domain, subdomains, folder, secure, expires, name, value = found.groups("")
        if not _TIME.fullmatch(expires):
            raise BadInput(
                f"{path}, line {number}: the fifth field is no time in seconds since 1970. "
                "Write 0 there, or export the cookies again."
            )
        is_wide, is_secure = subdomains.upper() == "TRUE", secure.upper() == "TRUE"
        yield _Exported(domain, is_wide, folder, is_secure, float(expires or 0), name, value)


def _from_json(text: str, path: Path) -> Iterator[_Exported]:
    number = 0
    try:
        rows = json.loads(text)
        for row in rows["cookies"] if isinstance(rows, dict) else rows:
            number += 1
            if not (isinstance(row["name"], str) and type(row["value"]) in (str, int)):
                raise TypeError
            is_wide = not row.get("hostOnly", not row["domain"].startswith("."))
            expires = float(row.get("expirationDate") or row.get("expires") or row.get("expiry") or 0)
            folder, is_secure = row.get("path") or "/", bool(row.get("secure"))
            yield _Exported(
                row["domain"].strip(), is_wide, folder, is_secure, expires, row["name"], row["value"]
            )
    except json.JSONDecodeError as error:
        raise BadInput(f"{path}, line {error.lineno}: it is not JSON ({error.msg}). {_FORMS}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        fault = "is not a list of cookies with a domain, name, value and any expiry in seconds"
        raise BadInput(f"{path} {fault}{f': see number {number}' * bool(number)}. {_FORMS}") from None


def _read(path: Path) -> tuple[str, float]:
    try:
        with path.open("rb") as file:
            if len(data := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
                raise BadInput(f"{path} is over 16 MiB, which is too large for cookies. {_FORMS}")
        return data.decode(json.detect_encoding(data), "replace"), path.stat().st_mtime
    except OSError as error:
        raise BadInput(f"Cannot read cookies from {path}: {error.strerror}.") from None


def read_cookies(path: Path) -> dict[str, SiteCookies]:
    """By site. They are as new as the file, so those that a job has kept since then win."""
    (text, changed), now, jars = _read(path), time.time(), CookieJars()
    sites, expired, unusable = set(), 0, 0
    for each in (_from_json if text.lstrip().startswith(("[", "{")) else _from_lines)(text, path):
        if 0 < each.expires <= now:
            expired += 1
            continue
        host = re.sub(r"^([^:]*):\d+$", r"\1", each.domain.lstrip(".").lower())  # wget adds the port
        url = f"https://[{host.strip('[]')}]/" if ":" in host else f"https://{host}/"
        parts = [f"{each.name}={each.value}", f"path={each.path}", *["secure"] * each.secure]
        parts += [f"domain={host}"] * (each.subdomains and "." in host)
        parts += [f"max-age={int(min(each.expires - now, 10**9)) + 1}"] if each.expires > 0 else []
        is_whole = "=" not in each.name and not any(";" in part for part in parts)  # or it would be cut there
        if is_whole and jars.keep(url, ["; ".join(parts).encode(errors="replace")], now, given=True):
            sites.add(site_key(url, ""))
        else:
            unusable += 1
    if unusable:
        logger.warning(
            "%s: left out as not valid, or as repeats: %s.", path, formatting.counted(unusable, "cookie")
        )
    if not sites:
        why = "has only cookies that have expired" if expired else "has no cookies"
        raise BadInput(f"{path} {why}. Log in, and export them again.")
    if expired:
        logger.warning(
            "%s has %s that expired, and will not be sent.", path, formatting.counted(expired, "cookie")
        )
    return {site: SiteCookies(site, min(max(changed, 1.0), now), jars.dump(site)) for site in sites}
