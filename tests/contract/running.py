"""One of the spiders beside this file, under the add-on, in a network of its own."""

import json
import socket
from contextlib import contextmanager
from types import SimpleNamespace

from tests.commands import ROOT, _started
from tests.namespace import loopback_only
from tests.server import Web

SETTINGS = """
SPIDER_MODULES, LOG_LEVEL, CLOSESPIDER_TIMEOUT = [{module!r}], "WARNING", 60
DOWNLOAD_DELAY, EGOR_ALLOWED_NETWORKS, EGOR_CONTACT = 0, "127.88.0.0/16", ""
ADDONS = {{"egor_scrapy.Addon": 100}}
"""


@contextmanager
def sealed_web(answer, sites=2):
    """The sites, and `web.dead`: the URL of a socket that does not listen."""
    with loopback_only(), Web(sites, answer) as web, socket.socket() as dead:
        dead.bind(("127.88.0.9", 0))
        web.dead = f"http://127.88.0.9:{dead.getsockname()[1]}"
        yield web


def crawl(folder, name, *flags, module="tests.contract.spiders", path=(), **arguments):
    (folder / "project.py").write_text(SETTINGS.format(module=module))
    (feed := folder / "items.jsonl").unlink(missing_ok=True)
    given = [part for pair in arguments.items() for part in ("-a", "{}={}".format(*pair))]
    env = {"SCRAPY_SETTINGS_MODULE": "project", "PYTHONPATH": ":".join(map(str, [folder, ROOT, *path]))}
    env["PYTHONWARNINGS"] = "ignore"  # Scrapy and the add-ons call what their libraries have deprecated
    with _started(["scrapy", "crawl", name, "-o", feed, *given, *flags], cwd=folder, env=env) as run:
        done = run.finish()
    items = [json.loads(line) for line in feed.read_text().splitlines()]
    return SimpleNamespace(
        items=items,
        log=done.stderr,
        output=done.stdout,
        stats=json.loads((folder / "stats.json").read_text()),
    )
