"""After a kill, nothing tells whether a POST that is still due had already left (RFC 9110 9.2.2)."""

import json
import logging

from egor_scrapy import formatting
from egor_scrapy.errors import printable
from egor_scrapy.job.store.entry import Entry, is_due
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.rules.keys import is_request_key, url_of
from egor_scrapy.web.http.messages import IDEMPOTENT

logger = logging.getLogger(__name__)

_SHOWN = 5


def warn_of_open_posts(job: JobFiles) -> None:
    """It takes a pass over the list."""
    count, first = 0, []
    for keys, rows in job.known.blocks():
        for at, key in enumerate(keys):
            if not is_request_key(key):
                continue
            entry = Entry._make(rows[at].tolist())
            saved = is_due(entry.state, entry.reason) and job.journal.saved_request(key, entry)
            if saved and (method := json.loads(saved)["method"]) not in IDEMPOTENT:
                count += 1
                if count <= _SHOWN:
                    first.append(f"{printable(method)} {url_of(key)}")
    if count:
        logger.warning(
            "The last run was killed with %s unanswered that may change something at the server. "
            "Each is sent now. If one was under way then, the server may get it twice: %s",
            formatting.counted(count, "request"),
            ", ".join(first) + " and more" * (count > _SHOWN),
        )
