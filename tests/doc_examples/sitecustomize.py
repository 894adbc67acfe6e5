"""Python imports this in every process of an example. It makes a crawl quick, and keeps it on loopback."""

import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import PathFinder

FORCED = {
    "DOWNLOAD_DELAY": 0,
    "DOWNLOAD_SLOTS": {},
    "EGOR_QUIET_HOURS": "",
    # The proxy of the environment is the test's, which answers for every other host with a refusal.
    "EGOR_PROXY": "",
    "HTTPPROXY_ENABLED": True,
}


def _only_loopback(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in (None, "localhost", "::1") and not str(host).startswith("127."):
        raise PermissionError(f"an example may not reach {host}")


def _hasten(module):
    update_settings = module.Addon.update_settings

    def update(addon, settings):
        settings.setdict(FORCED, "cmdline")
        settings.set("DOWNLOAD_TIMEOUT", 15, "project")
        update_settings(addon, settings)

    module.Addon.update_settings = update


class _OnImport(MetaPathFinder):
    """Importing Scrapy here and now would cost a second in each command that has no use for it."""

    def find_spec(self, name, path, target=None):
        if name != "egor_scrapy.addon":
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), _hasten(module))
        return spec


sys.addaudithook(_only_loopback)
if "egor_scrapy.addon" in sys.modules:  # as in a forked command
    _hasten(sys.modules["egor_scrapy.addon"])
else:
    sys.meta_path.insert(0, _OnImport())
