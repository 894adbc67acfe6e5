"""URLs that log in or out, as far as their words and parameters tell."""

import re
from urllib.parse import parse_qsl, unquote

from egor_scrapy.rules.urls import origin_of


def _whole_part(words: str) -> re.Pattern[str]:
    """A path segment, or a name or value in the query, with at most one word before: not a slug."""
    return re.compile(
        rf"(?:^|[/?&=:;]|%3a)(?:[a-z]{{1,12}}[-_.]?)??(?:{words})(?:\.[a-z]{{2,6}})?(?:$|[/?&=;#])",
        re.IGNORECASE,
    )


_OUT = _whole_part("(?:log|sign)[-_]?(?:out|off)|end[-_]?session|abmelden|deconnexion|cerrar[-_]?sesion")
_IN = _whole_part("(?:log|sign)[-_]?(?:in|on)|sessions?/new|oauth2?/authorize|anmelden|connexion")
_PROTOCOLS = (
    {"SAMLRequest"},
    {"wa", "wtrealm"},
    {"client_id", "redirect_uri"},
    {"client_id", "response_type"},
)
_WAY_BACK = re.compile(
    "next|return|continue|back|goto|destination|service|redirect_?(?:to|ur)", re.IGNORECASE
)


def logs_out(url: str) -> bool:
    return bool(_OUT.search(url[len(origin_of(url)) :]))


def logs_in(url: str) -> bool:
    origin = origin_of(url)
    is_login_host = origin.partition("://")[2].startswith(("login.", "signin.", "sso."))
    return (is_login_host or bool(_IN.search(url[len(origin) :]))) and not logs_out(url)


def _parameters(url: str) -> list[tuple[str, str]]:
    return parse_qsl(url.partition("?")[2])


def starts_sign_on(url: str) -> bool:
    """By the parameters that SAML, WS-Federation, OAuth and OpenID Connect prescribe."""
    names = {name for name, _ in _parameters(url)}
    return any(names >= required for required in _PROTOCOLS)


def return_parameter(target: str, page: str) -> str:
    """The name of the parameter in which a redirect's target carries the page's own URL or path, or ""."""
    path = unquote(page[len(origin_of(page)) :]).partition("?")[0]
    for name, value in _parameters(target):
        if re.sub(r"^(?:https?:)?//[^/]*", "", unquote(value)).partition("?")[0] == path:
            return name
    return ""


def names_way_back(parameter: str) -> bool:
    return bool(_WAY_BACK.search(parameter))


def is_same_place(url: str, other: str) -> bool:
    """Whether they differ only in scheme, `www.`, case or a last slash."""
    one, two = (re.sub(r"^https?://(?:www\.)?|/(?=\?|$)", "", each.lower()) for each in (url, other))
    return one == two
