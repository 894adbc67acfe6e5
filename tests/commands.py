"""Running Egor as a user does, in a process of its own, and reading what it left."""

import argparse
import io
import json
import os
import signal
import subprocess
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from warcio.archiveiterator import ArchiveIterator

from egor_scrapy.cli import urls
from tests.processes import ROOT, Python

TIME_LIMIT = 120
CRAWL_DEFAULTS = {"DOWNLOAD_DELAY": 0, "EGOR_ALLOWED_NETWORKS": "127.88.0.0/16"}


class Running(Python):
    """A command under way. Its output goes to files, so it never blocks on a pipe that nobody reads."""

    def __init__(self, arguments, folder: Path, **popen) -> None:
        self._out, self._err = folder / "stdout", folder / "stderr"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            defaults = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            super().__init__(["-m", *arguments], **defaults | popen)

    def output(self) -> str:
        return self._out.read_text("utf-8", "replace")

    def messages(self) -> str:
        return self._err.read_text("utf-8", "replace")

    def finish(self, *, check=True, timeout=TIME_LIMIT, input=None) -> subprocess.CompletedProcess:
        __tracebackhide__ = True
        command = " ".join(self.args[2:])
        try:
            self.communicate(input.encode() if isinstance(input, str) else input, timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"{command} ran for over {timeout} s:\n{self.messages()[-5000:]}") from None
        if check and self.returncode:
            raise AssertionError(f"{command} exited with {self.returncode}:\n{self.messages()[-5000:]}")
        return subprocess.CompletedProcess(self.args, self.returncode, self.output(), self.messages())


def egor(*args, check=True, timeout=TIME_LIMIT, input=None, **popen) -> subprocess.CompletedProcess:
    """Runs `egor ARGS` to its end. `env` adds to the environment."""
    __tracebackhide__ = True
    if input is not None:
        popen["stdin"] = subprocess.PIPE
    with start(*args, **popen) as running:
        return running.finish(check=check, timeout=timeout, input=input)


def start(*args, **popen):
    """`egor ARGS` in the background, until the `with` block ends."""
    return _started(["egor_scrapy", *args], **popen)


def scrapy_crawl(job, seeds, *args, check=True, timeout=TIME_LIMIT, **options) -> subprocess.CompletedProcess:
    """Runs `scrapy crawl egor` to its end. Upper case options are -s, the rest -a; None leaves one out."""
    __tracebackhide__ = True
    with start_scrapy_crawl(job, seeds, *args, **options) as running:
        return running.finish(check=check, timeout=timeout)


def start_scrapy_crawl(job, seeds, *args, fresh=False, **options):
    if isinstance(seeds, list | tuple):
        seeds = ",".join(map(str, seeds)) or None
    arguments = ["scrapy", "crawl", "egor", *args]
    for name, value in {"JOBDIR": job, "seeds": seeds, **CRAWL_DEFAULTS, **options}.items():
        if value is not None:
            arguments += ["-s" if name.isupper() else "-a", f"{name}={value}"]
    return _started(arguments, cwd=ROOT, fresh=fresh)


def start_scrapy(*args, cwd, fresh=False, **settings):
    """`scrapy ARGS` in a folder that is not Egor's project."""
    flags = [part for pair in (CRAWL_DEFAULTS | settings).items() for part in ("-s", "{}={}".format(*pair))]
    return _started(["scrapy", *args, *flags], cwd=cwd, fresh=fresh)


def wait_for(condition: Callable[[], object], seconds: float = 30):
    """The first true value of `condition`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.01)
    return value


def rows(job) -> dict[str, dict]:
    """What `egor urls JOB --json` prints, by URL. It runs in this process, as that is far quicker."""
    parser, printed = argparse.ArgumentParser(), io.BytesIO()
    urls.add_arguments(parser)
    with io.TextIOWrapper(printed) as stdout, redirect_stdout(stdout):
        urls.run(parser.parse_args([str(job), "--json"]))
        listed = [json.loads(line) for line in printed.getvalue().splitlines()]
    by_url = {row["url"]: row for row in listed}
    assert len(by_url) == len(listed), "a URL is listed twice"
    return by_url


@dataclass
class Record:
    type: str
    url: str | None
    headers: dict[str, str]  # the WARC headers, spelt as in the file
    status: int | None
    block: bytes = field(repr=False)
    member: bytes = field(repr=False)  # the whole record, unpacked

    @cached_property
    def body(self) -> bytes:
        """The payload with its chunking and compression undone, as far as warcio can."""
        return next(ArchiveIterator(io.BytesIO(self.member))).content_stream().read()


def records(job) -> list[Record]:
    """Every record of the job's streams. A torn gzip member or a wrong digest fails the test."""
    streams = sorted(Path(job, "streams").glob("*.warc.gz"))
    return [_record(member) for stream in streams for member in _members(stream)]


def _members(stream: Path) -> Iterator[bytes]:
    # warcio accepts a torn last record, so the members are unpacked here.
    with stream.open("rb") as file:
        data = b""
        while data := data or file.read(1 << 16):
            unpacker = zlib.decompressobj(wbits=31)
            parts = [unpacker.decompress(data)]
            while not unpacker.eof:
                data = file.read(1 << 16)
                assert data, f"{stream} ends inside a gzip member"
                parts.append(unpacker.decompress(data))
            data = unpacker.unused_data
            yield b"".join(parts)


def _record(member: bytes) -> Record:
    parsed = next(ArchiveIterator(io.BytesIO(member), check_digests="raise"))
    parsed.raw_stream.read()  # digests are checked as the end is reached
    headers = dict(parsed.rec_headers.headers)
    rest = member.partition(b"\r\n\r\n")[2]
    size = int(headers["Content-Length"])
    assert rest[size:] == b"\r\n\r\n", f"a gzip member is not exactly one record: {headers}"
    has_status = parsed.rec_type in ("response", "revisit") and parsed.http_headers
    status = int(parsed.http_headers.get_statuscode()) if has_status else None
    return Record(parsed.rec_type, headers.get("WARC-Target-URI"), headers, status, rest[:size], member)


@contextmanager
def _started(arguments, **popen) -> Iterator[Running]:
    with tempfile.TemporaryDirectory() as folder, Running(arguments, Path(folder), **popen) as running:
        try:
            yield running
        finally:
            # It leads a process group of its own, so this ends its fetchers too, and nothing else.
            with suppress(ProcessLookupError):
                os.killpg(running.pid, signal.SIGKILL)
