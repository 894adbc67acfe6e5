"""Searching the full-text index of an SQLite export, and keeping one beside a job."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from egor_scrapy.analysis.export.database import APPLICATION_ID, VERSION, job_state, write_database
from egor_scrapy.analysis.export.fields import RowSpec
from egor_scrapy.analysis.export.output import drafted
from egor_scrapy.analysis.export.row_reader import RowReader
from egor_scrapy.analysis.readers.content import one_line
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.errors import BadInput, Damaged, EgorError
from egor_scrapy.files import check_version

INDEX_NAME = "search.sqlite"
SHADOW_INDEX_NAME = "search-shadow.sqlite"
_TERM = re.compile(r'"([^"]*)"|([^\s"]+)')
_FIND = """
SELECT url, pages.title, snippet(search, 1, ?, ?, '…', 24), -rank
FROM search JOIN pages ON id = search.rowid WHERE search MATCH ? ORDER BY rank LIMIT ?
"""


class Hit(NamedTuple):
    url: str
    title: str
    snippet: str
    score: float  # BM25; more is better


def _as_query(words: str) -> str:
    """Every term becomes an FTS5 string, so none is parsed as an operator or a column."""
    terms = [phrase or word for phrase, word in _TERM.findall(one_line(words))]
    return " ".join(f'"{t}"' + "*" * t.endswith("*") for t in terms if any(map(str.isalnum, t)))


@contextmanager
def _opened(index: Path) -> Iterator[sqlite3.Connection]:
    foreign = BadInput(
        f"{index} is neither a job nor an index. Make one with `egor export JOB -o NAME.sqlite`."
    )
    try:
        with closing(sqlite3.connect(f"{index.resolve().as_uri()}?mode=ro", uri=True)) as db:
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise foreign
            check_version(index, db.execute("PRAGMA user_version").fetchone()[0], VERSION)
            yield db
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_NOTADB:
            raise foreign from None
        raise Damaged(f"Cannot search {index}: {error}. Delete it, and make it again from its job.") from None


def search(index: Path, words: str, *, limit: int, marks: tuple[str, str] = ("", "")) -> Iterator[Hit]:
    """The pages that have all of the words, best first. `marks` go round each match in a snippet."""
    with _opened(index) as db:
        if query := _as_query(words):
            for url, title, snippet, score in db.execute(_FIND, [*marks, query, limit or -1]):
                yield Hit(url, title, " ".join(snippet.split()), score)


def index_of(job: Path, say: Callable[[str], None], *, rebuild: bool = False, shadow: bool = False) -> Path:
    """The job's own index, rebuilt if it is missing, unreadable or out of date."""
    snapshot, index = Snapshot(job, shadow=shadow), job / (SHADOW_INDEX_NAME if shadow else INDEX_NAME)
    with suppress(EgorError), _opened(index) as db:
        state = db.execute("SELECT value FROM about WHERE name = 'job_state'").fetchone()
        if state == (job_state(snapshot),) and not rebuild:
            return index
    say(f"Indexing {job}")
    reader = RowReader(snapshot, say)
    with drafted(index) as draft:
        write_database(reader, RowSpec(fields=()), draft)
    say(f"Indexed {reader.summary} in {index}")
    return index
