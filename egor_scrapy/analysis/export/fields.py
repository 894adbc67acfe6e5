"""The fields of an exported page, and the text extractors that a user plugs in."""

from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from egor_scrapy.analysis.document import Document, DocumentWithText
from egor_scrapy.analysis.readers.content import Unreadable, clean, one_line
from egor_scrapy.analysis.stored import StoredPage
from egor_scrapy.errors import BadInput, did_you_mean

Row = dict[str, Any]
Extractor = Callable[[Document], str | None]
Kind = Literal["text", "number", "time", "words", "links", "json"]

FIELDS: dict[str, Kind] = {
    "url": "text",
    "status": "number",
    "type": "text",
    "depth": "number",
    "fetched_at": "time",
    "size": "number",
    "digest": "text",
    "title": "text",
    "language": "text",
    "text": "text",
    "main_text": "text",
    "markdown": "text",
    "links": "links",
    "words": "words",
    "stems": "words",
    "canonical": "text",
    "published": "text",
    "author": "text",
    "description": "text",
    "structured": "json",
    "headers": "json",
    "opt_outs": "words",
    "change": "text",  # only with a cursor
}
DEFAULT_FIELDS = ("url", "status", "type", "depth", "fetched_at", "title", "language", "text")


class RowSpec(NamedTuple):
    """How a page becomes a row."""

    fields: tuple[str, ...] = DEFAULT_FIELDS
    main_text: bool = False  # whether text, words and stems leave out the menus
    extractors: tuple[str, ...] = ()  # import paths
    seconds: float = 60  # for one document; 0 is no limit


def parse_fields(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(text.replace(",", " ").split()))
    for name in names or [""]:
        if name not in FIELDS:
            hint = did_you_mean(name, FIELDS)
            raise BadInput(f'There is no field "{name}".{hint} The fields are {", ".join(FIELDS)}.')
    return names


def load_extractor(path: str) -> Extractor:
    try:
        extractor: Extractor = resolve_name(path)
    except Exception as error:  # noqa: BLE001 (importing runs the user's code)
        raise BadInput(
            f"Cannot import the extractor {path}: {error!r}. Name a function as MODULE.FUNCTION, "
            "in a module that is installed or in this folder."
        ) from None
    if not callable(extractor):
        raise BadInput(f"The extractor {path} is not a function. Name one as MODULE.FUNCTION.")
    return extractor


def make_row(stored: StoredPage, spec: RowSpec, extractors: Sequence[Extractor]) -> Row:
    document = stored.load()
    row: Row = {
        "type": document.media_type,
        "size": len(document.body),
        "digest": stored.digest,
        "change": stored.change,
        "fetched_at": document.fetched_at,
    }
    if (text := _extracted(document, extractors)) is not None:
        try:
            row |= {"title": document.title, "links": document.links}
        except Unreadable:  # which may be why there is an extractor
            facts: Row = {"status": document.status, "depth": document.depth, "headers": document.headers}
            row["opt_outs"] = document.opt_outs
            document = Document(document.url, b"", **facts)
        document = DocumentWithText(document, text)
    elif spec.main_text and {"text", "words", "stems"}.intersection(spec.fields):
        document = DocumentWithText(document, document.main_text)
    row = {name: row[name] if name in row else getattr(document, name) for name in spec.fields}
    if "links" in row:
        row["links"] = [{"url": url, "text": text} for url, text in row["links"]]
    return row


def gone_row(url: str, fields: Sequence[str]) -> Row:
    row: Row = {name: [] if FIELDS[name] in ("words", "links") else None for name in fields}
    return row | {"url": url, "change": "gone"}


def _extracted(document: Document, extractors: Sequence[Extractor]) -> str | None:
    for extractor in extractors:
        try:
            text = extractor(document)
        except Unreadable:
            raise
        except Exception as error:
            raise Unreadable(f"the extractor raised {one_line(repr(error))[:200]}") from error
        if isinstance(text, str):
            return clean(text)
        if text is not None:
            raise Unreadable(f"the extractor returned {type(text).__name__}, and not str or None")
    return None
