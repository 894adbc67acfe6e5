"""1,000 hosts of small pages at a delay of 5 s, where politeness allows 200 pages a second."""

from benchmarks import egor
from benchmarks.web import Web

_HOSTS, _PAGES, _DELAY = 1000, 12, 5.0


def main() -> None:
    with Web(hosts=_HOSTS, pages=_PAGES, kind="small") as web, egor.scratch() as folder:
        egor.run(egor.crawl(egor.write_seeds(folder, web.homes()), "--job", folder / "job", delay=_DELAY))
        report = web.report()
    # A host's first page needs no pause before it, so those are left out of the count.
    rate = (report.distinct - _HOSTS) / (report.last - report.first)
    allowed = _HOSTS / _DELAY
    print(
        f"{report.distinct:,} pages: {rate:.1f} a second, {rate / allowed:.1%} of the {allowed:.0f} allowed"
    )
    print(f"  shortest pause on any host: {report.shortest_pause:.3f} s")
