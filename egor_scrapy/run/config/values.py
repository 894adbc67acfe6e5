"""Readers for the text of a setting. Each raises ValueError with what it expected."""

import math
import re
from collections.abc import Callable, Iterable
from ipaddress import ip_address

from egor_scrapy.errors import did_you_mean
from egor_scrapy.rules.politeness import QuietHours
from egor_scrapy.rules.urls import DEFAULT_DROP_PARAMS, host_of, normalize

_SIZE_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_TIME_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def count(value: object) -> int:
    if not re.fullmatch(r"\d{1,18}", text := str(value).strip().replace("_", ""), re.ASCII):
        raise ValueError("a whole number, 0 or more")
    return int(text)


def count_or_none(value: object) -> int | None:
    return count(value) or None


def count_between(least: int, most: int) -> Callable[[object], int]:
    def read(value: object) -> int:
        if not (str(value).strip().isdecimal() and least <= count(value) <= most):
            raise ValueError(f"a whole number from {least} to {most:,}")
        return count(value)

    return read


def size(value: object) -> int:
    found = re.fullmatch(r"(\d{1,18}(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", str(value).strip().lower())
    if not found:
        raise ValueError("a number of bytes, such as 50000, 32M or 1G")
    return int(float(found[1]) * _SIZE_UNITS[found[2] or ""])


def page_memory(value: object) -> int:
    if (amount := size(value)) < 64 * 2**20:
        raise ValueError("a size of at least 64M")
    return amount


def seconds(value: object) -> float:
    found = re.fullmatch(r"((?:\d{1,12}(?:\.\d*)?|\.\d+)(?:e-\d+)?)\s*([smhd]?)", str(value).strip().lower())
    if not found:
        raise ValueError("seconds, such as 0.5 or 90, or a time such as 15m or 2h")
    return float(found[1]) * _TIME_UNITS[found[2]]


def seconds_or_inf(value: object) -> float:
    return math.inf if str(value).strip().lower() in ("inf", "infinity") else seconds(value)


def seconds_or_none(value: object) -> float | None:
    return None if value == "" else seconds(value)


def quiet_hours(value: object) -> QuietHours:
    return QuietHours.parse(line(value))


def lease(value: object) -> float:
    if not 1 <= (length := seconds(value)) <= 3600:
        raise ValueError("from 1 second to 1h")
    return length


def crawl_name(value: object) -> str:
    if not re.fullmatch(r"[\w.:-]{1,100}", text := str(value).strip()):
        raise ValueError("a name of letters, digits and . : - _")
    return text


def switch(value: object) -> bool:
    if (text := str(value)) not in ("1", "0", "True", "False", "true", "false"):  # as Scrapy reads them
        raise ValueError("true or false")
    return text.lower() in ("1", "true")


def line(value: object) -> str:
    if not (text := "" if value is None else str(value).strip()).isprintable():
        raise ValueError("one line of text")
    return text


def line_or_class(value: object) -> str:
    """A class stands for its import path, as in Scrapy's own settings."""
    return f"{value.__module__}:{value.__qualname__}" if isinstance(value, type) else line(value)


def words(value: object) -> tuple[str, ...]:
    parts = value if isinstance(value, list | tuple | set) else str(value or "").split(",")
    return tuple(word for part in parts for word in str(part).split())


def name_servers(value: object) -> tuple[str, ...]:
    for server in (servers := words(value)):
        with_port = re.fullmatch(r"\[(.*)\](?::\d{1,5})?|([^:]*):\d{1,5}", server)
        try:
            ip_address(with_port[1] or with_port[2] if with_port else server)
        except ValueError:
            raise ValueError("IP addresses, such as 192.0.2.53,[2001:db8::53]:5353") from None
    return servers


def one_of(choices: Iterable[str]) -> Callable[[object], str]:
    def read(value: object) -> str:
        if (text := str(value).strip().lower()) not in choices:
            raise ValueError(f"one of {', '.join(choices)}.{did_you_mean(text, choices)}")
        return text

    return read


def depth(value: object) -> int | None:
    if value is None or str(value).strip().lower() in ("none", "inf"):
        return None
    if not str(value).strip().isdecimal():
        raise ValueError('a whole number (0 is the seeds alone), or "none"')
    return count(value)


def url_prefixes(value: object) -> tuple[str, ...]:
    found = []
    for word in words(value):
        if (url := normalize(word.removesuffix("*"))) is None:
            raise ValueError("URLs, or prefixes that end in *, such as https://example.org/graphql")
        found.append(url + "*" * word.endswith("*"))
    return tuple(found)


def patterns(value: object) -> tuple[str, ...]:
    texts = tuple(map(str, filter(None, value if isinstance(value, list | tuple) else [value])))
    for text in texts:
        try:
            re.compile(text)
        except re.error as error:
            raise ValueError(rf"a regular expression, such as \.pdf$ or /docs/ ({error})") from None
    return texts


def domains(value: object) -> tuple[str, ...]:
    hosts = []
    for word in words(value):
        name = word.removeprefix("*").removeprefix(".")
        if not (url := normalize(name if "://" in name else f"http://{name}")):
            raise ValueError("domains, such as example.org,example.net")
        hosts.append(host_of(url))
    return tuple(hosts)


def drop_params(value: object) -> tuple[str, ...]:
    """The word "default" stands for the built-in list, and "-name" takes a name out."""
    names = [n for word in words(value) for n in (DEFAULT_DROP_PARAMS if word == "default" else [word])]
    removed = {name[1:].lower() for name in names if name.startswith("-")}
    return tuple(name for name in names if not name.startswith("-") and name.lower() not in removed)


def product_token(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z_-]+", text := str(value or "egor").partition("/")[0].strip()):
        raise ValueError("a name of letters, - and _, as robots.txt files use (RFC 9309 2.2.1)")
    return text


def proxy(value: object) -> str:
    if text := line(value):
        text = text if "://" in text else f"http://{text}"
        if not normalize(text):
            raise ValueError("an http or https proxy, such as http://proxy.example:3128")
    return text
