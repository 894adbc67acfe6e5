"""The fingerprint of a recorded reply. The planner is lent this, as it cannot undo HTTP's encodings."""

from egor_scrapy.web.warc.http_block import split_reply


def fingerprint_of_block(block: bytes) -> str:
    from egor_scrapy.web.pages.fingerprint import fingerprint  # only a recrawl needs it

    return fingerprint(reply.head.headers, reply.body()) if (reply := split_reply(block)) else ""
