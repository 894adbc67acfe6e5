"""Other crawlers over the generated web, each on one core. Speeds are as the server saw them."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.web import Web, cores

SEEDS = "seeds.txt"

_BROAD_CRAWL = {
    "CONCURRENT_REQUESTS": 100,
    "COOKIES_ENABLED": False,
    "DEPTH_PRIORITY": 1,
    "DOWNLOAD_DELAY": 0,
    "LOG_LEVEL": "INFO",
    "REACTOR_THREADPOOL_MAXSIZE": 20,
    "REMOTE_CONTROL_ENABLED": False,
    "RETRY_ENABLED": False,
    "ROBOTSTXT_OBEY": True,
    "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue",
    "TELNETCONSOLE_ENABLED": False,
}


def stock_command(*words: str) -> list[str]:
    spider = Path(__file__).resolve().with_name("stock_spider.py")
    settings = [f"--set={name}={value}" for name, value in _BROAD_CRAWL.items()]
    return [
        sys.executable,
        "-m",
        "scrapy",
        "runspider",
        str(spider),
        "-a",
        f"seeds={SEEDS}",
        *settings,
        *words,
    ]


def stock_scrapy(web: Web, *, seconds: float = 30) -> float:
    return pages_per_second(web, stock_command(), seconds=seconds)


def wget_warc(web: Web, *, seconds: float = 30) -> float | None:
    """None if wget is not installed."""
    if not shutil.which("wget"):
        return None
    # No --span-hosts: wget forgets what it has seen at each seed, and would fetch the whole web for each.
    command = ["wget", "--no-config", "--no-verbose", "--recursive", "--level=inf", "--delete-after"]
    command += ["--no-directories", "--warc-file=crawl", f"--input-file={SEEDS}"]
    return pages_per_second(web, command, seconds=seconds)


def pages_per_second(web: Web, command: Sequence[str], *, seconds: float) -> float:
    """Runs a crawler to its end, or for `seconds`, in a scratch folder where SEEDS lists the home pages.

    Its start-up is not counted, nor is a page that it fetches again.
    """
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and not name.startswith("SCRAPY_")
    }
    web.reset()
    with TemporaryDirectory() as folder, Path(folder, "log").open("w+", errors="replace") as log:
        Path(folder, SEEDS).write_text("\n".join(web.homes()) + "\n")
        try:
            status = subprocess.run(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=seconds,
                preexec_fn=lambda: os.sched_setaffinity(0, {cores()[1]}),
            ).returncode
        except subprocess.TimeoutExpired:
            status = 0
        report = web.report()
        if status or report.distinct < 2:
            log.seek(0)
            raise RuntimeError(
                f"{command[0]} got {report.distinct} pages, exit {status}:\n{log.read()[-2000:]}"
            )
    return report.pages_per_second
