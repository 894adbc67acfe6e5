"""pywb and wacz, from the environment that .ci/run makes for them."""

import http.client
import os
import shutil
import socket
import subprocess
from contextlib import closing, contextmanager, suppress
from functools import partial

import pytest

from egor_scrapy.analysis.export.cdxj import write_cdxj
from egor_scrapy.analysis.export.wacz import write_wacz
from tests.commands import ROOT, wait_for

TOOLS = ROOT / ".venv" / "replay" / "bin"
COLLECTIONS = ("indexed", "packed")


def tool(name, *arguments, **options):
    if not (TOOLS / "wayback").exists():
        reason = "pywb and wacz are not in .venv/replay; .ci/run installs them"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    done = subprocess.run([TOOLS / name, *arguments], capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def pywb(job, folder):
    """It serves the job from its CDXJ and from its WACZ. Gives a GET, which gives status, Location, body."""
    indexed = folder / "collections" / "indexed"
    shutil.copytree(job / "streams", indexed / "archive")
    (indexed / "indexes").mkdir()
    with (indexed / "indexes" / "index.cdxj").open("wb") as out:
        write_cdxj(job, out)
    write_wacz(job, folder / "a.wacz")
    for name in ("archive", "indexes"):
        (folder / "collections" / "packed" / name).mkdir(parents=True)
    tool("wb-manager", "add", "--unpack-wacz", "packed", "a.wacz", cwd=folder)
    with _serving(folder) as port:
        yield partial(_get, port)


@contextmanager
def pywb_proxy(job, folder):
    """Gives the address of a proxy that answers from the job's WACZ."""
    write_wacz(job, folder / "a.wacz")
    tool("wb-manager", "init", "packed", cwd=folder)
    tool("wb-manager", "add", "--unpack-wacz", "packed", "a.wacz", cwd=folder)
    with _serving(folder, "--proxy", "packed") as port:
        yield f"127.0.0.1:{port}"


def _get(port, path):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", path)
        reply = connection.getresponse()
        return reply.status, reply.headers["Location"], reply.read().decode()


@contextmanager
def _serving(folder, *flags):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def is_up():
        assert server.poll() is None, "pywb has ended"
        with suppress(ConnectionError):
            return _get(port, "/")

    # `wayback` also starts an inner server, on a free port of localhost.
    with subprocess.Popen(
        [TOOLS / "wayback", "-b", "127.0.0.1", "-p", str(port), *flags], cwd=folder
    ) as server:
        try:
            wait_for(is_up, 120)
            yield port
        finally:
            server.kill()
