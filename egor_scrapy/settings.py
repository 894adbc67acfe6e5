"""Scrapy settings of the project. docs/settings.md lists what can be set here, or with -s NAME=VALUE.

The add-on puts Egor's scheduler, downloader, middlewares and pipelines in place, and sets their defaults.
"""

BOT_NAME = "egor"
SPIDER_MODULES = ["egor_scrapy.spiders"]
NEWSPIDER_MODULE = "egor_scrapy.spiders"
COMMANDS_MODULE = "egor_scrapy.commands"

ADDONS = {"egor_scrapy.addon.Addon": 100}

# Egor needs only asyncio, and is faster with no Twisted reactor. It also works with one.
TWISTED_REACTOR_ENABLED = False
ASYNCIO_EVENT_LOOP = "uvloop.Loop"

LOG_LEVEL = "INFO"

# Both would let whoever can reach their port run Python in the crawl's process.
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
