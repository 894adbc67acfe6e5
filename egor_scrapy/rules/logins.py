"""URLs that log in or out, as far as their words tell."""

import re

from egor_scrapy.rules.urls import origin_of


def _whole_part(words: str) -> re.Pattern[str]:
    """A path segment, or a name or value in the query, with at most one word before: not a slug."""
    return re.compile(
        rf"(?:^|[/?&=:;]|%3a)(?:[a-z]{{1,12}}[-_.]?)??(?:{words})(?:\.[a-z]{{2,6}})?(?:$|[/?&=;#])",
        re.IGNORECASE,
    )


_OUT = _whole_part("(?:log|sign)[-_]?(?:out|off)|end[-_]?session|abmelden|deconnexion|cerrar[-_]?sesion")
_IN = _whole_part("(?:log|sign)[-_]?(?:in|on)|sessions?/new|oauth2?/authorize|anmelden|connexion")


def logs_out(url: str) -> bool:
    return bool(_OUT.search(url[len(origin_of(url)) :]))


def logs_in(url: str) -> bool:
    origin = origin_of(url)
    is_login_host = origin.partition("://")[2].startswith(("login.", "signin.", "sso."))
    return (is_login_host or bool(_IN.search(url[len(origin) :]))) and not logs_out(url)
