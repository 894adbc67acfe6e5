"""Seeds, from the command line and from files as people save them."""

from egor_scrapy.job.seeds.reader import SeedReader
from egor_scrapy.job.seeds.sources import split_sources

__all__ = ["SeedReader", "split_sources"]
