"""EGOR_SCOPE_RULES: the user's own functions, which a URL must pass."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

from egor_scrapy.errors import BadInput, EgorError, printable
from egor_scrapy.run.config.values import words


@dataclass(frozen=True, slots=True)
class ScopeRule:
    name: str
    allows: Callable[[str], object]

    def __call__(self, url: str) -> bool:
        try:
            return bool(self.allows(url))
        except Exception as error:
            raise EgorError(
                f"The scope rule {self.name} raised {printable(repr(error))} for {url}. "
                "Fix it, then run the same command: nothing is lost."
            ) from error


def _load(given: object) -> ScopeRule:
    wanted = "the import path of a function that takes a URL, such as myproject.rules.is_wanted"
    if isinstance(given, str):
        try:
            name, rule = given, resolve_name(given)
        except Exception as error:  # noqa: BLE001 - importing runs the user's code
            raise ValueError(f"{wanted}, in a module on PYTHONPATH ({error})") from None
    else:
        named = given if hasattr(given, "__qualname__") else type(given)
        name, rule = f"{named.__module__}.{getattr(named, '__qualname__', '')}", given
    if not callable(rule) or inspect.isclass(rule) or inspect.iscoroutinefunction(rule):
        raise ValueError(f"{wanted} ({name} is not a plain function)")
    return ScopeRule(name, rule)


def load_scope_rules(value: object) -> tuple[ScopeRule, ...]:
    if callable(value):
        value = [value]
    return tuple(map(_load, value if isinstance(value, list | tuple) else words(value)))


def refuse_if_forgotten(remembered: tuple[str, ...], *, given: bool) -> None:
    """Going on without a job's rules would fetch all that they kept out."""
    if remembered and not given:
        names = printable(",".join(remembered))
        raise BadInput(
            f"This job was crawled with scope rules, and a job never imports code by itself. "
            f"Set EGOR_SCOPE_RULES={names} again, or set it empty to go on without them."
        )
