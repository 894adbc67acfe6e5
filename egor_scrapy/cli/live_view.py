"""What the live display shows. It is built of Text alone, so nothing in it is ever read as markup."""

from rich.console import Console, ConsoleOptions, RenderResult
from rich.progress_bar import ProgressBar
from rich.text import Text

from egor_scrapy import formatting
from egor_scrapy.errors import printable
from egor_scrapy.planner.progress import RunProgress
from egor_scrapy.planner.progress_hosts import Wait
from egor_scrapy.rules.outcomes import Reason, State

_WIDEST = 100
_MARGIN = 3  # so that the echo of Ctrl-C does not wrap the last line
_WIDE = 64  # from here on, there is room for more than the figures
_STYLES = {"Retry-After": "yellow", "back-off": "yellow", "Crawl-delay": "cyan", "robots.txt": "cyan"}


class LiveView:
    def __init__(self, status: RunProgress) -> None:
        self._status = status

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = max(min(options.max_width - _MARGIN, _WIDEST), 1)
        lines = [*self._head(console, width), *self._counts(), *self._hosts(width)]
        for line in lines[: max(console.height - 1, 1)]:
            line.truncate(width, overflow="crop" if options.ascii_only else "ellipsis")
            yield line

    def _head(self, console: Console, width: int) -> list[Text]:
        status = self._status
        total = status.done + status.to_do
        figures = f" {status.done:,} of {total:,}"
        head = _row(f"Depth {status.level}", style="bold")
        if (room := min(width - head.cell_len - len(figures), 50)) >= 5:
            end = head.cell_len + room
            for part in console.render(ProgressBar(max(total, 1), status.done, room, complete_style="green")):
                head.append(part.text, part.style)
            head.pad_right(end - head.cell_len)
        head.append(figures, "bold")
        clock, wide = _row("time", formatting.span(round(status.elapsed))), width >= _WIDE
        if status.seconds_left is not None:
            clock.append(" so far, " if wide else ", ")
            clock.append(
                f"{'about ' * wide}{formatting.span(max(round(status.seconds_left), 1))} left", "bold"
            )
            clock.append(" for the URLs known now" * wide)
        speed = f"{status.rate:,.1f} pages{' a second' if wide else '/s'}, {formatting.size(status.received)}"
        return [head, clock, _row("rate", speed + " received" * wide)]

    def _counts(self) -> list[Text]:
        summary, errors = self._status.summary, self._status.errors
        urls = _row("URLs", f"{summary.count(State.FETCHED):,} fetched, {summary.to_fetch:,} pending")
        urls.append(f", {summary.count(State.FAILED):,} failed")
        if deeper := summary.reasons[State.PENDING][Reason.DEPTH_LIMIT]:
            urls.append(f", {deeper:,} past the depth limit")
        lines = [urls]
        if summary.count(State.REFUSED):
            lines.append(_row("refused", summary.causes(State.REFUSED)))
        if errors:
            lines.append(_row("errors").append(", ".join(f"{cause} ({n:,})" for cause, n in errors), "red"))
        return lines

    def _hosts(self, width: int) -> list[Text]:
        status = self._status
        if status.stalled:
            return [_row("waiting").append(f"for {status.stalled}", "yellow")]
        if not (status.hosts or status.put_off):
            return []
        head = _row("waiting", f"for {formatting.counted(status.hosts, 'host')}")
        if status.put_off:
            head.append(f", and {status.put_off:,} put off", "yellow")
        longest = max((len(wait.host) for wait in status.waits), default=0)
        return [head, *(_host(wait, longest, width) for wait in status.waits)]


def _row(name: str, text: str = "", *, style: str = "dim") -> Text:
    return Text.assemble((f"{name:8} ", style), text)


def _host(wait: Wait, longest: int, width: int) -> Text:
    wide = width >= _WIDE
    room = max(min(longest, width - (52 if wide else 21)), 6)
    name = printable(wait.host)
    line = Text(f"{'':{9 if wide else 1}}{name if len(name) <= room else '..' + name[2 - room :]:{room}}  ")
    line.append(f"{wait.why:11} ", _STYLES.get(wait.why, ""))
    if not wide:
        return line.append(formatting.span(wait.waited if wait.until is None else wait.until), "dim")
    when = (
        f"for {formatting.span(wait.waited)}"
        if wait.until is None
        else f"next in {formatting.span(wait.until)}"
    )
    return line.append(f"{when:15} {wait.urls:>7,} left", "dim")
