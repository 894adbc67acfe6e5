"""Rows as an SQLite database with a full-text index.

    pages   id, the fields, and anchors: the distinct texts of the links from other pages, one a line
    search  FTS5 over the title, text and anchors of `pages`, with Porter stems; its rowid is the id
    folded  FTS5 over the same after `fold`, with no stems and no content: for prefixes and other scripts
    about   name and value; `job_state` tells whether the job has changed since, and `unicode` what folded it

A job's own index also keeps what an update needs: `links` counts the pages that link to a target with a
text, and `sources` has each page's links as zlib-compressed JSON.

The header's application_id is "Egor", and its user_version is the format's.
"""

import json
import sqlite3
import unicodedata
import zlib
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from egor_scrapy.analysis.export.fields import FIELDS, RowSpec
from egor_scrapy.analysis.export.row_reader import RowReader
from egor_scrapy.analysis.export.tables import as_cell
from egor_scrapy.analysis.folding import fold
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.errors import EgorError

APPLICATION_ID, VERSION = int.from_bytes(b"Egor"), 2
_MOST_ANCHORS = 1000  # of one page
_MOST_HOPS = 10

_COLUMNS, _FOLDED = "title, text, anchors", "fold(title), fold(text), fold(anchors)"
_FOLDED_TABLE = f"""fts5(
    {_COLUMNS}, content='', tokenize="unicode61 remove_diacritics 0 categories 'L* N* Co M*'"
)"""
_INDEXES = f"""
CREATE INDEX pages_by_url ON pages(url);
CREATE VIRTUAL TABLE search USING fts5(
    {_COLUMNS}, content=pages, content_rowid=id, tokenize='porter unicode61 remove_diacritics 2'
);
INSERT INTO search(search, rank) VALUES('rank', 'bm25(10, 1, 4)');
CREATE VIRTUAL TABLE folded USING {_FOLDED_TABLE};
"""
_LEADS = f"""
INSERT INTO leads WITH RECURSIVE chain(url, target, hops) AS (
    SELECT url, target, 1 FROM redirects
    UNION SELECT chain.url, redirects.target, hops + 1
    FROM chain JOIN redirects ON redirects.url = chain.target WHERE hops < {_MOST_HOPS}
) SELECT DISTINCT target, url FROM chain
"""
_ANCHORS = f"""(SELECT coalesce(group_concat(text, char(10)), '') FROM (
    SELECT text FROM links WHERE target = pages.url
    UNION SELECT text FROM leads JOIN links ON links.target = leads.url WHERE leads.target = pages.url
    ORDER BY 1 LIMIT {_MOST_ANCHORS}
))"""


def job_state(job: Snapshot) -> str:
    last = job.journal.next_serial - 1
    return f"{last} {job.journal.get(last).time if last else 0}"


def current_about(job: Snapshot) -> dict[str, str]:
    return {"job_state": job_state(job), "unicode": unicodedata.unidata_version}


def write_database(reader: RowReader, spec: RowSpec, draft: Path, *, updatable: bool = False) -> None:
    """`draft` is in a folder of its own, which also takes a scratch file."""
    fields = tuple(dict.fromkeys(["url", *spec.fields, "title", "text"]))
    columns = ", ".join(f"{name} {'INTEGER' if FIELDS[name] == 'number' else 'TEXT'}" for name in fields)
    home = "main" if updatable else "scratch"
    try:
        with closing(sqlite3.connect(draft)) as db:
            db.execute("ATTACH ? AS scratch", [f"{draft}-links"])
            for name in ("main", "scratch"):  # a draft that fails is thrown away, so it needs no journal
                db.executescript(f"PRAGMA {name}.journal_mode=OFF; PRAGMA {name}.synchronous=OFF;")
            db.executescript(f"""
                PRAGMA application_id={APPLICATION_ID}; PRAGMA user_version={VERSION};
                PRAGMA {home}.cache_size=-65536;
                CREATE TABLE pages(id INTEGER PRIMARY KEY, {columns}, anchors TEXT);
                CREATE TABLE about(name TEXT PRIMARY KEY, value TEXT);
                CREATE TABLE {home}.links(target, text, uses, PRIMARY KEY(target, text)) WITHOUT ROWID;
                CREATE TABLE {home}.sources(id INTEGER PRIMARY KEY, links BLOB);
                {_INDEXES}
            """)
            update_database(db, reader, spec._replace(fields=fields))
            db.commit()
    except sqlite3.Error as error:
        raise EgorError(
            f"Cannot write {draft.name}: {error}. It needs room on the disk, and an SQLite with FTS5."
        ) from None


def update_database(
    db: sqlite3.Connection, reader: RowReader, spec: RowSpec, gone: Iterable[int] = ()
) -> None:
    """Adds the reader's pages, and then takes out those with the ids in `gone`. The caller commits."""
    db.create_function("fold", 1, fold, deterministic=True)
    _add_pages(db, reader, spec)
    for page in gone:
        _index(db, page, remove=True)
        packed = db.execute("SELECT links FROM sources WHERE id = ?", [page]).fetchone()[0]
        links = json.loads(zlib.decompress(packed))
        db.executemany("UPDATE links SET uses = uses - 1 WHERE target = ? AND text = ?", links)
        db.executemany("DELETE FROM links WHERE target = ? AND text = ? AND uses = 0", links)
        for table in ("sources", "pages"):
            db.execute(f"DELETE FROM {table} WHERE id = ?", [page])
    db.execute("CREATE TEMP TABLE redirects(url TEXT PRIMARY KEY, target TEXT) WITHOUT ROWID")
    db.execute("CREATE TEMP TABLE leads(target TEXT, url TEXT, PRIMARY KEY(target, url)) WITHOUT ROWID")
    db.executemany("INSERT OR REPLACE INTO redirects VALUES(?, ?)", reader.job.redirects())
    db.execute(_LEADS)
    db.execute(
        f"CREATE TEMP TABLE stale AS SELECT id FROM pages WHERE anchors IS NULL OR anchors != {_ANCHORS}"
    )
    for (page,) in db.execute("SELECT id FROM stale"):
        _index(db, page, remove=True)
    db.execute(f"UPDATE pages SET anchors = {_ANCHORS} WHERE id IN stale")
    for (page,) in db.execute("SELECT id FROM stale"):
        _index(db, page)
    db.executemany("INSERT OR REPLACE INTO about VALUES(?, ?)", current_about(reader.job).items())


def fold_in_passing(db: sqlite3.Connection) -> None:
    """Gives a file of version 1 the table `folded`, for as long as it is open."""
    db.create_function("fold", 1, fold, deterministic=True)
    db.execute(f"CREATE VIRTUAL TABLE temp.folded USING {_FOLDED_TABLE}")
    db.execute(f"INSERT INTO folded(rowid, {_COLUMNS}) SELECT id, {_FOLDED} FROM pages")


def _add_pages(db: sqlite3.Connection, reader: RowReader, spec: RowSpec) -> None:
    fields, form = spec.fields, reader.job.form
    insert = f"INSERT INTO pages({', '.join(fields)}) VALUES({', '.join('?' * len(fields))})"
    with closing(reader.rows(spec._replace(fields=(*fields, "links")))) as rows:
        for row in rows:
            page = db.execute(insert, [as_cell(row[name]) for name in fields]).lastrowid
            found = {(link["url"], link["text"]) for link in row["links"] if link["text"]}
            targets = {url: form.url(url) or url for url in {url for url, _ in found}}
            links = sorted({(targets[url], text) for url, text in found})
            db.executemany(
                "INSERT INTO links VALUES(?, ?, 1) ON CONFLICT(target, text) DO UPDATE SET uses = uses + 1",
                links,
            )
            db.execute(
                "INSERT INTO sources VALUES(?, ?)", [page, zlib.compress(json.dumps(links).encode(), 1)]
            )


def _index(db: sqlite3.Connection, page: int, *, remove: bool = False) -> None:
    """A page is in the indexes once it has anchors. FTS5 removes a row by the values that it was given."""
    for table, values in (("search", _COLUMNS), ("folded", _FOLDED)):
        # Not INSERT ... SELECT, whose savepoint would make FTS5 write a segment for each page.
        row = db.execute(
            f"SELECT id, {values} FROM pages WHERE id = ? AND anchors NOT NULL", [page]
        ).fetchone()
        if row:
            command = "delete" if remove else None
            db.execute(
                f"INSERT INTO {table}({table}, rowid, {_COLUMNS}) VALUES(?, ?, ?, ?, ?)", [command, *row]
            )
