"""Egor: a batch web crawler on Scrapy. The names in `__all__` are its public library.

Each is imported on first use, so that a command or a reader of jobs does not pay for Scrapy.
"""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING

from egor_scrapy.version import VERSION

__version__ = VERSION
__all__ = [
    "Addon",
    "Crawler",
    "Document",
    "EgorError",
    "EgorSpider",
    "Job",
    "Link",
    "Order",
    "Row",
    "Unreadable",
]

if TYPE_CHECKING:
    from egor_scrapy.addon import Addon
    from egor_scrapy.analysis.document import Document, Link, Unreadable
    from egor_scrapy.analysis.job import Job, Row
    from egor_scrapy.api.crawler import Crawler
    from egor_scrapy.errors import EgorError
    from egor_scrapy.planner.orders import Order
    from egor_scrapy.spiders.egor import EgorSpider
else:
    _MODULES = {
        "Addon": "addon",
        "Crawler": "api.crawler",
        "Document": "analysis.document",
        "EgorError": "errors",
        "EgorSpider": "spiders.egor",
        "Job": "analysis.job",
        "Link": "analysis.document",
        "Order": "planner.orders",
        "Row": "analysis.job",
        "Unreadable": "analysis.document",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with warnings.catch_warnings():  # Scrapy and NumPy add filters when they are imported
            globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
