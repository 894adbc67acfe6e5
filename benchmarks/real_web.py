"""Real pages behind nginx, with TLS, gzip and host names, in namespaces where no link leads out."""

import gzip
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, cycle
from pathlib import Path

from benchmarks.web import cores

PACKAGES = "nginx wget wget2 openssl iproute2 python3.11-doc postgresql-doc-15 apache2-doc"
_MANUALS = {
    "python.docs.test": Path("/usr/share/doc/python3.11/html"),
    "postgresql.docs.test": Path("/usr/share/doc/postgresql-doc-15/html"),
    "apache.docs.test": Path("/usr/share/doc/apache2-doc/manual/en"),
}
# "empty" is one page with no links: its cost is a crawler's start-up.
HOSTS = {
    "empty": ["empty.docs.test"],
    "docs": list(_MANUALS),
    "broad": [f"site-{number}.docs.test" for number in range(640)],
}
_ADDRESSES = {
    host: bytes([127, 1, number // 250, 1 + number % 250])
    for number, host in enumerate(host for hosts in HOSTS.values() for host in hosts)
}
_SMALL_SITE = (b"index.html", b"a.html", b"b.html")
_OWN_PAGE = re.compile(rb'(?<=href=")(?!\w+:|//)[^"#]+')
_ROBOTS_TXT = "User-agent: *\n" + "".join(f"Disallow: /private-{number}/\n" for number in range(12))
_INSIDE = "BENCHMARK_NAMESPACES"
_NGINX = """
daemon off; master_process off; user root; pid nginx.pid;
events { worker_connections 4000; }
http {
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; scgi_temp_path .; uwsgi_temp_path .;
    types { text/html html; }
    log_format hits '$connection $status $host $uri';
    access_log hits.log hits;
    server {
        listen 443 ssl; ssl_protocols TLSv1.3; ssl_certificate site.pem; ssl_certificate_key site.key;
        root sites/$host; gzip_static on;
    }
}
"""


@dataclass(frozen=True, slots=True)
class Served:
    pages: int  # distinct ones
    handshakes: int


class RealWeb:
    def __init__(self, folder: Path) -> None:
        self.authority, self._log = folder / "authority.pem", folder / "hits.log"
        self._sites = folder / "sites"

    def pages_of(self, host: str) -> list[str]:
        paths = sorted((self._sites / host).rglob("*.html"))
        return [f"https://{path.relative_to(self._sites)}" for path in paths]

    def take_served(self) -> Served:
        """What was served since the last call."""
        hits = [line.split(" ", 3) for line in self._log.read_text().splitlines()]
        os.truncate(self._log, 0)
        pages = {(host, path) for _, status, host, path in hits if status == "200" and path.endswith(".html")}
        return Served(len(pages), len({hit[0] for hit in hits}))


def enter_namespaces() -> None:
    """Start this program again with a network of its own, unless it has one."""
    programs = ("nginx", "wget", "wget2", "openssl", "ip", "unshare")
    os.environ["PATH"] += ":/usr/sbin"
    if not (all(map(shutil.which, programs)) and all(map(Path.is_dir, _MANUALS.values()))):
        sys.exit(f"This benchmark needs Debian 12's packages: apt-get install {PACKAGES}")
    if _INSIDE not in os.environ:
        user = ["--map-root-user"] if os.getuid() else []
        words = ["unshare", *user, "--net", "--mount", sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", words, os.environ | {_INSIDE: "1"})
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit(f"Unset {_INSIDE}: this network has more than loopback.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def _publish(path: Path, body: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(body)
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(body, 4))


def _for_small_site(page: bytes, host: str) -> bytes:
    """Its links within the manual now lead to the site's two other pages."""
    targets = cycle(_SMALL_SITE[1:])
    menu = b"".join(b'<a href="%b">%b</a>' % (name, host.encode()) for name in _SMALL_SITE)
    return _OWN_PAGE.sub(lambda _: next(targets), page) + menu


def write_sites(folder: Path) -> None:
    sites, pages = folder / "sites", []
    for host, manual in _MANUALS.items():
        for path in sorted(path for path in manual.rglob("*.html") if path.is_file()):
            pages.append(path.read_bytes())
            _publish(sites / host / path.relative_to(manual), pages[-1])
    mixed = (pages[number * 7919 % len(pages)] for number in count())
    for host in HOSTS["broad"]:
        for file in _SMALL_SITE:
            _publish(sites / host / file.decode(), _for_small_site(next(mixed), host))
    _publish(sites / HOSTS["empty"][0] / "index.html", b"<title>Empty</title>")
    for site in sites.iterdir():
        (site / "robots.txt").write_text(_ROBOTS_TXT)
    signed = "-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE"
    for name, more in (
        ("authority", "-addext keyUsage=keyCertSign"),
        ("site", f"{signed} -addext subjectAltName=DNS:*.docs.test"),
    ):
        words = f"req -x509 -newkey rsa:2048 -noenc -subj /CN={name} -out {name}.pem -keyout {name}.key"
        subprocess.run(
            ["openssl", *words.split(), *more.split()], cwd=folder, check=True, capture_output=True
        )


def _answer_names(listener: socket.socket) -> None:
    """RFC 1035 4.1. Each host has one A record, and no other name exists."""
    by_label = {
        b"".join(bytes([len(label)]) + label for label in host.encode().split(b".")): address
        for host, address in _ADDRESSES.items()
    }
    while True:
        query, asker = listener.recvfrom(512)
        end = query.index(0, 12)
        address, question = by_label.get(query[12:end].lower()), query[12 : end + 5]
        is_answered = address is not None and question.endswith(b"\0\1\0\1")
        record = bytes.fromhex("c00c 0001 0001 00000e10 0004") + address if address and is_answered else b""
        counts = bytes([0x81, 0x80 if address else 0x83, 0, 1, 0, is_answered, 0, 0, 0, 0])
        listener.sendto(query[:2] + counts + question + record, asker)


@contextmanager
def serving(folder: Path) -> Iterator[RealWeb]:
    """Serve what `write_sites` wrote. Call `enter_namespaces` first."""
    (folder / "nginx.conf").write_text(_NGINX)
    (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    subprocess.run(["mount", "--bind", folder / "resolv.conf", "/etc/resolv.conf"], check=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that nginx is stopped
    words = ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "error.log"]
    with socket.socket(type=socket.SOCK_DGRAM) as listener, subprocess.Popen(words) as nginx:
        try:
            os.sched_setaffinity(nginx.pid, {cores()[0]})
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**21)
            listener.bind(("127.0.0.1", 53))
            threading.Thread(target=_answer_names, args=[listener], daemon=True).start()
            time.sleep(1)
            yield RealWeb(folder)
        finally:
            nginx.kill()
