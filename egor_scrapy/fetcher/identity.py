"""The headers that say who is asking. Credentials go only where they belong, and into no record."""

from base64 import b64encode
from collections.abc import Mapping

from egor_scrapy.rules.urls import origin_of
from egor_scrapy.web.http.compression import ACCEPT_ENCODING
from egor_scrapy.web.http.secret_headers import is_secret

Header = tuple[bytes, bytes]


def _basic(user: str, password: str) -> Header:
    return b"Authorization", b"Basic " + b64encode(f"{user}:{password}".encode())


def holds_secrets(headers: list[Header]) -> bool:
    return any(is_secret(name) for name, _ in headers)


class Identity:
    def __init__(
        self,
        *,
        headers: Mapping[str, str | None],
        login: tuple[str, str] | None,
        login_domain: str,
        seed_logins: Mapping[str, tuple[str, str]],
        sends_referer: bool = True,
    ) -> None:
        """Secret `headers` and `login` are for `login_domain`, or else for hosts that a seed names."""
        given = {name.title().encode(): str(value).encode() for name, value in headers.items() if value}
        given.setdefault(b"Accept-Encoding", ACCEPT_ENCODING)
        if login:
            given.update([_basic(*login)])
        self.sends_referer = sends_referer and b"Referer" not in given
        self.public = [(name, value) for name, value in given.items() if not is_secret(name)]
        self._secret = [(name, value) for name, value in given.items() if is_secret(name)]
        self._domain = login_domain.lower().removeprefix(".")
        self._seed_logins = {origin: _basic(*login) for origin, login in seed_logins.items()}

    def change_agent(self, old: str, new: str) -> None:
        """One from DEFAULT_REQUEST_HEADERS stays."""
        before, after = (b"User-Agent", old.encode()), (b"User-Agent", new.encode())
        self.public = [after if header == before else header for header in self.public]

    def secrets_for(self, url: str, host: str, *, is_seed_host: bool) -> list[Header]:
        secrets = []
        if self._secret and (f".{host}".endswith(f".{self._domain}") if self._domain else is_seed_host):
            secrets += self._secret
        if self._seed_logins and (login := self._seed_logins.get(origin_of(url))):
            secrets.append(login)
        return secrets
