"""`scrapy crawl`, with a plain message and an exit code where Scrapy has a traceback or `finished`."""

import argparse

from scrapy.commands.crawl import Command as ScrapyCrawl
from scrapy.exceptions import UsageError

from egor_scrapy.errors import EgorError, did_you_mean
from egor_scrapy.run.process import crawl_to_end
from egor_scrapy.run.scrapy_commands import report
from egor_scrapy.scrapy_internals import crawler_for_command


class Command(ScrapyCrawl):
    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.crawler_process is not None and self.settings is not None
        if len(args) != 1:
            raise UsageError
        if args[0] not in (names := self.crawler_process.spider_loader.list()):
            hint = did_you_mean(args[0], names, otherwise=f"The spiders are {', '.join(names)}.")
            raise UsageError(f'There is no spider "{args[0]}".{hint}')
        try:
            crawl_to_end(self.crawler_process, crawler_for_command(self, args[0]), opts.spargs)
        except EgorError as error:
            report(self, error)
        except KeyboardInterrupt:
            self.exitcode = 130
