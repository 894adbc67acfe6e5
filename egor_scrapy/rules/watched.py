"""Which pages a watch is about."""

from collections.abc import Iterable


class Watched:
    """Made from normalised URLs. One that ends in "*" is a prefix."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = list(patterns)
        self.pages = {each for each in patterns if not each.endswith("*")}
        self.prefixes = tuple(each[:-1] for each in patterns if each.endswith("*"))

    def __contains__(self, url: str) -> bool:
        return url in self.pages or url.startswith(self.prefixes)
