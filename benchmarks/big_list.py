"""CPU for a whole crawl whose links scatter over a list of 5 million URLs, beside one of a small job."""

from benchmarks import egor
from benchmarks.start import write_job
from benchmarks.web import Web

_HOSTS, _PAGES = 200, 20_000


def _cpu_seconds(each: int, *, of: int) -> float:
    with Web(hosts=_HOSTS, pages=of) as web, egor.scratch() as job:
        write_job(job, web, fetched=0, waiting=each)
        cost = egor.run(egor.crawl("--job", job, "--max-pages", _PAGES))
        assert web.report().distinct == _PAGES
    print(f"{_HOSTS * each:,} URLs: {cost.cpu / _PAGES * 1000:.2f} ms a page, {cost.peak_mb:.0f} MB")
    return cost.cpu


def main() -> None:
    small, large = _cpu_seconds(100, of=100), _cpu_seconds(25_000, of=50_000)
    print(f"  {large / small:.2f} times the CPU")
