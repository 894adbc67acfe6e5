"""A job in the formats that replay tools read."""

from egor_scrapy.analysis.replay.cdxj import write_cdxj
from egor_scrapy.analysis.replay.wacz import write_wacz

__all__ = ["write_cdxj", "write_wacz"]
