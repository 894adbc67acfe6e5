"""Running Egor over the generated web, and what that cost."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.web import NETWORK, cores

_OPEN_FILES = 1024  # the usual limit
_LONGEST_RUN = 1800


@dataclass(frozen=True, slots=True)
class Cost:
    began: float  # time.monotonic(), as the server counts too
    seconds: float
    peak_mb: float
    cpu: float  # seconds


def command(*words: object) -> list[str]:
    return [sys.executable, "-m", "egor_scrapy", *map(str, words)]


def crawl(*words: object, delay: float = 0, name: str = "crawl") -> list[str]:
    fixed = ["--contact", "benchmark", "-s", f"EGOR_ALLOWED_NETWORKS={NETWORK}", "-s", "HTTPPROXY_ENABLED=0"]
    return command(name, *words, "--delay", delay, *fixed)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="egor-benchmark-") as folder:
        yield Path(folder)


def write_seeds(folder: Path, urls: Iterable[str]) -> Path:
    with (path := folder / "seeds.txt").open("w") as file:
        file.writelines(f"{url}\n" for url in urls)
    return path


@contextmanager
def started(words: list[str], *, one_core: bool = True) -> Iterator[subprocess.Popen[bytes]]:
    """With the usual limit on open files. The process has ended well when the block ends."""

    def confine() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES, _OPEN_FILES))
        if one_core:
            os.sched_setaffinity(0, {cores()[1]})

    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, preexec_fn=confine
        )
        try:
            yield process
            process.wait(_LONGEST_RUN)
        finally:
            process.kill()
        if process.wait():
            log.seek(0)
            raise RuntimeError(f"egor {words[3]} exited with {process.returncode}:\n{log.read()[-2000:]}")


def run(words: list[str]) -> Cost:
    began, peak_kb, cpu = time.monotonic(), 0, os.times()
    with started(words) as process:
        # Not ru_maxrss, which starts from the size of the process that forked.
        while process.poll() is None and time.monotonic() - began < _LONGEST_RUN:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kb = max(peak_kb, int(status.partition("VmHWM:")[2].partition("kB")[0] or 0))
            time.sleep(0.02)
    used = sum(os.times()[2:4]) - sum(cpu[2:4])  # of children that have ended
    return Cost(began, time.monotonic() - began, peak_kb * 1024 / 1e6, used)
