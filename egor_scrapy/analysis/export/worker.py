"""What an export's child processes run: they turn stored pages into rows."""

from typing import NamedTuple, Self

from egor_scrapy.analysis.export.fields import Extractor, Row, RowSpec, load_extractor, make_row
from egor_scrapy.analysis.readers.bounded import limit_time
from egor_scrapy.analysis.readers.content import NotInstalled, Unreadable
from egor_scrapy.analysis.stored import StoredPage
from egor_scrapy.errors import BadInput, Damaged, EgorError

_ERRORS = (NotInstalled, Unreadable, Damaged, BadInput, EgorError)  # each before its base
_FROM_TEXT = frozenset(["text", "main_text", "markdown", "words", "stems"])

_spec = RowSpec()
_extractors: list[Extractor] = []


class RowAnswer(NamedTuple):
    """A row or an error, as plain data."""

    row: Row | None = None
    kind: int = 0  # of _ERRORS
    message: str = ""

    @classmethod
    def of(cls, error: EgorError) -> Self:
        return cls(None, next(n for n, kind in enumerate(_ERRORS) if isinstance(error, kind)), str(error))

    @property
    def outcome(self) -> Row | EgorError:
        return _ERRORS[self.kind](self.message) if self.row is None else self.row


def prepare(spec: RowSpec) -> RowAnswer:
    global _spec, _extractors
    limit_time(0)  # this process has the spec's limit, and its own child ends with it
    if _FROM_TEXT.intersection(spec.fields):
        spec = spec._replace(fields=(*spec.fields, "text_cut"))
    try:
        _spec, _extractors = spec, [load_extractor(path) for path in spec.extractors]
    except EgorError as error:
        return RowAnswer.of(error)
    return RowAnswer({})


def read_row(stored: StoredPage) -> RowAnswer:
    try:
        return RowAnswer(make_row(stored, _spec, _extractors))
    except EgorError as error:
        return RowAnswer.of(error)
    except (OSError, MemoryError) as error:
        return RowAnswer.of(EgorError(f"it could not be loaded: {error!r}"))
