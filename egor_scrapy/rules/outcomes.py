"""The states of a URL, and the reasons for them. The numbers are on disk: add to them, never change them."""

from enum import IntEnum


class _Labelled(IntEnum):
    @property
    def label(self) -> str:
        """The name that users see."""
        return self.name.lower().replace("_", "-")


class State(_Labelled):
    PENDING = 0
    FETCHED = 1
    FAILED = 2
    REFUSED = 3


class Reason(_Labelled):
    NONE = 0

    # Fetched, but not stored whole.
    NOINDEX = 1
    TRUNCATED = 2

    # Fetched before, and chosen by a recrawl. Only entries have it, never Visits.
    DUE_AGAIN = 5

    # Pending, and why it was not fetched yet.
    DEPTH_LIMIT = 10
    ROBOTS_UNREACHABLE = 11
    HOST_FAILING = 12
    HOST_ASKED_TO_WAIT = 13

    # Failed.
    HTTP_STATUS = 20
    DNS = 21
    CONNECT = 22  # no connection was made
    TLS = 23  # the handshake failed for another cause than the certificate
    CERTIFICATE = 24
    TIMEOUT = 25
    CONNECTION_LOST = 26  # closed or reset before the reply was whole
    BAD_REPLY = 27  # not HTTP
    PROXY = 28
    INTERNAL_ERROR = 29  # a callback, middleware or pipeline raised
    UNCONFIRMED = 30  # a POST that left and got no whole reply. Unlike other failures, it is not due again
    LOGIN_LOST = 35  # the reply asked for a login, in a job that logs in

    # Refused from the URL alone.
    SCOPE = 40
    ALLOWED_DOMAINS = 41
    NOT_INCLUDED = 42
    EXCLUDED = 43
    EXTENSION = 44
    TRAP_LONG_URL = 45
    TRAP_DEEP_PATH = 46
    TRAP_REPEATING_PATH = 47
    TRAP_REDIRECTS = 48
    TRAP_SAME_PAGES = 49
    HOST_CAP = 50
    DOMAIN_CAP = 51
    TRAP_PARAMETER = 52  # it differs from a page of the job only in a parameter that changes nothing
    LOG_OUT = 54  # it would end the session of a job that logs in
    COLLECTION_CAP = 55  # the collection is full of more important pages
    MIRROR = 56  # with --skip-mirrors: its original has the same page
    SITE_CAP = 57
    SITE_DEPTH = 58  # past its own site's limit, while another site goes deeper
    SCOPE_RULE = 59  # by a function of the user's, which only a crawl can call

    # Refused by a fetcher.
    ROBOTS = 60
    ADDRESS = 61
    CONTENT_TYPE = 62
    IGNORED = 63  # by a downloader middleware
    DROPPED = 64  # by an item pipeline
    NO_HTTPS = 65  # a seed with no scheme, which is tried over http instead

    # Left to another agent.
    ELSEWHERE = 70  # the owner of its site has been told of it
    HELD_ELSEWHERE = 71  # its site has come from an agent that holds the page
