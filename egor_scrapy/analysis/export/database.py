"""Rows as an SQLite database with a full-text index.

    pages   id, the fields, and anchors: the distinct texts of the links from other pages, one a line
    search  FTS5 over the title, text and anchors of `pages`, with Porter stems; its rowid is the id
    about   name and value; `job_state` tells whether the job has changed since

The header's application_id is "Egor", and its user_version is the format's.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from egor_scrapy.analysis.export.fields import FIELDS, RowSpec
from egor_scrapy.analysis.export.row_reader import RowReader
from egor_scrapy.analysis.export.tables import as_cell
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.errors import EgorError

APPLICATION_ID, VERSION = int.from_bytes(b"Egor"), 1
_MOST_ANCHORS = 1000  # of one page
_MOST_HOPS = 10

_ANCHORS_AND_INDEX = f"""
WITH RECURSIVE leads(url, target, hops) AS (
    SELECT url, target, 1 FROM redirects
    UNION SELECT leads.url, redirects.target, hops + 1
    FROM leads JOIN redirects ON redirects.url = leads.target WHERE hops < {_MOST_HOPS}
)
INSERT OR IGNORE INTO links SELECT leads.target, text FROM leads JOIN links ON links.target = leads.url;

UPDATE pages SET anchors = (
    SELECT coalesce(group_concat(text, char(10)), '')
    FROM (SELECT text FROM links WHERE target = pages.url LIMIT {_MOST_ANCHORS})
);
CREATE INDEX pages_by_url ON pages(url);
CREATE VIRTUAL TABLE search USING fts5(
    title, text, anchors, content=pages, content_rowid=id, tokenize='porter unicode61 remove_diacritics 2'
);
INSERT INTO search(search) VALUES('rebuild');
INSERT INTO search(search, rank) VALUES('rank', 'bm25(10, 1, 4)');
"""


def job_state(job: Snapshot) -> str:
    last = job.journal.next_serial - 1
    return f"{last} {job.journal.get(last).time if last else 0}"


def write_database(reader: RowReader, spec: RowSpec, draft: Path) -> None:
    """`draft` is in a folder of its own, which also takes a scratch file."""
    try:
        with closing(sqlite3.connect(draft)) as db:
            _fill(db, reader, spec, draft.with_name(draft.name + "-links"))
    except sqlite3.Error as error:
        raise EgorError(
            f"Cannot write {draft.name}: {error}. It needs room on the disk, and an SQLite with FTS5."
        ) from None


def _fill(db: sqlite3.Connection, reader: RowReader, spec: RowSpec, scratch: Path) -> None:
    fields = tuple(dict.fromkeys(["url", *spec.fields, "title", "text"]))
    columns = ", ".join(f"{name} {'INTEGER' if FIELDS[name] == 'number' else 'TEXT'}" for name in fields)
    db.execute("ATTACH ? AS scratch", [str(scratch)])
    for name in ("main", "scratch"):  # a draft that fails is thrown away, so it needs no journal
        db.executescript(f"PRAGMA {name}.journal_mode=OFF; PRAGMA {name}.synchronous=OFF;")
    db.executescript(f"""
        PRAGMA application_id={APPLICATION_ID}; PRAGMA user_version={VERSION};
        PRAGMA scratch.cache_size=-65536;
        CREATE TABLE pages(id INTEGER PRIMARY KEY, {columns}, anchors TEXT);
        CREATE TABLE about(name TEXT PRIMARY KEY, value TEXT);
        CREATE TABLE scratch.links(target TEXT, text TEXT, PRIMARY KEY(target, text)) WITHOUT ROWID;
        CREATE TABLE scratch.redirects(url TEXT PRIMARY KEY, target TEXT) WITHOUT ROWID;
    """)
    insert = f"INSERT INTO pages({', '.join(fields)}) VALUES({', '.join('?' * len(fields))})"
    form = reader.job.form
    with closing(reader.rows(spec._replace(fields=(*fields, "links")))) as rows:
        for row in rows:
            db.execute(insert, [as_cell(row[name]) for name in fields])
            links = {(link["url"], link["text"]) for link in row["links"] if link["text"]}
            targets = {url: form.url(url) or url for url in {url for url, _ in links}}
            db.executemany(
                "INSERT OR IGNORE INTO links VALUES(?, ?)", [(targets[url], text) for url, text in links]
            )
    db.executemany("INSERT OR REPLACE INTO redirects VALUES(?, ?)", reader.job.redirects())
    db.execute("INSERT INTO about VALUES('job_state', ?)", [job_state(reader.job)])
    db.executescript(_ANCHORS_AND_INDEX)
