"""Renders the findings as one HTML page, in which text from the web stays text.

Every value goes through `_finish`, which clips and escapes it. The page's policy lets nothing load, and lets
only its own style sheet and script apply, by their hashes.
"""

import re
import time
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup, escape

from egor_scrapy import formatting
from egor_scrapy.analysis.report import charts
from egor_scrapy.analysis.report.findings import Findings
from egor_scrapy.analysis.report.hostmap import SIDE
from egor_scrapy.analysis.report.url_counts import TRAPS
from egor_scrapy.job.store.owner import crawl_command
from egor_scrapy.job.store.visit import Change
from egor_scrapy.rules.outcomes import State
from egor_scrapy.version import VERSION

_TABLE_BYTES = 400_000  # there are ten tables, and the rest of the page is far under 500 kB
_LONGEST_TEXT, _LONGEST_LINK = 600, 2083
# Controls, halves of surrogate pairs, and the marks that would reorder the text around them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LINKABLE = re.compile(r"https?://[!-~]+")


def _template(name: str) -> str:
    return (files("egor_scrapy.analysis.report") / "templates" / name).read_text("utf-8")


def _clip(text: str, most: int = 160) -> str:
    return text if len(text) <= most else f"{text[: most * 3 // 4]}…{text[-(most // 4 - 1) :]}"


def _whole(text: str) -> Markup:
    """For a link or a command, which would be wrong if it were clipped."""
    return escape(_UNSAFE.sub("\ufffd", text))


def _finish(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return _whole(_clip(value, _LONGEST_TEXT))
    return f"{value:.6g}" if isinstance(value, float) else value


def _pause(seconds: float) -> str:
    """Rounded down, so that no pause looks longer than it was."""
    if seconds >= 600:
        return formatting.span(seconds // 60 * 60)
    micros = round(seconds * 1e6)
    return f"{micros // 100 / 10:g} ms" if micros < 10_000 else f"{micros // 1000 / 1000:.3f} s"


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(_template),
        autoescape=True,
        finalize=_finish,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.loopcontrols"],
    )
    environment.filters.update(
        clip=_clip,
        whole=_whole,
        jpeg=lambda data: Markup(f"data:image/jpeg;base64,{b64encode(data).decode()}"),
        number="{:,}".format,
        counted=formatting.counted,
        size=formatting.size,
        span=formatting.span,
        pause=_pause,
        date=lambda seconds: time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds)),
        command=lambda words: words if isinstance(words, str) else formatting.plain_command(*words),
        recrawl=lambda path: crawl_command(path, recrawl="all", egor=formatting.plain_command),
    )
    environment.tests["linkable"] = lambda url: len(url) <= _LONGEST_LINK and bool(_LINKABLE.fullmatch(url))
    environment.globals.update(
        charts=charts, State=State, Change=Change, TRAPS=TRAPS, SIDE=SIDE, TABLE_BYTES=_TABLE_BYTES
    )
    return environment


def render(findings: Findings) -> str:
    style, script = _template("report.css"), _template("report.js")
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}"
    policy += "; img-src data:" if findings.verdict else ""
    return (
        _environment()
        .get_template("report.html")
        .render(
            {name: getattr(findings, name) for name in Findings.__slots__},
            left_out=findings.left_out,
            progress=findings.traffic.timeline.progress(),
            name=findings.job.path.resolve().name,
            policy=Markup(f"{policy}; base-uri 'none'; form-action 'none'"),
            style=Markup(style),
            script=Markup(script),
            version=VERSION,
            now=time.time(),
        )
    )
