"""The curves of a comparison as one SVG picture: a panel for each model, over a legend."""

from collections.abc import Iterator, Mapping
from itertools import cycle, product
from xml.sax.saxutils import escape

from egor_scrapy.analysis.graph.quality import CHANCE, IDEAL, MODELS, Curves

# Okabe and Ito's colours, which people with colour blindness can tell apart, less the yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_DASHES = ("none", "7 3", "2 2")
_BOUNDS = {IDEAL: ("#000000", "none"), CHANCE: ("#777777", "2 4")}
_SIDE, _LEFT, _GAP, _TOP = 290, 52, 62, 66
_WIDTH = _LEFT + 3 * _SIDE + 2 * _GAP + 24
_LEGEND_TOP, _LEGEND_LINE = _TOP + _SIDE + 66, 20


def _text(x: float, y: float, text: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}"{more}>{escape(text)}</text>'


def _line(points: list[tuple[float, float]], colour: str, dash: str = "none", width: float = 1.7) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    stroke = f'stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dash}"'
    return f'<polyline points="{path}" fill="none" {stroke}/>'


def _axes(left: int, title: str, pages: int) -> Iterator[str]:
    yield _text(left + _SIDE / 2, _TOP - 12, title, more=' font-weight="bold"')
    for fifth in range(6):
        x, y = left + _SIDE * fifth / 5, _TOP + _SIDE * (1 - fifth / 5)
        yield _line([(left, y), (left + _SIDE, y)], "#e2e2e2", width=1)
        yield _line([(x, _TOP), (x, _TOP + _SIDE)], "#e2e2e2", width=1)
        yield _text(left - 6, y + 4, f"{fifth * 20}%", "end")
        yield _text(x, _TOP + _SIDE + 17, f"{fifth * 20}%")
    yield _text(left + _SIDE / 2, _TOP + _SIDE + 36, f"share of the {pages:,} pages fetched")


def _distinct(curves: Mapping[str, Curves]) -> dict[str, Curves]:
    """Orders with the same curves would hide each other, so they share a line."""
    distinct = {}
    for name, each in curves.items():
        twins = [other for other in curves if other not in _BOUNDS and curves[other] == each]
        distinct[name if name in _BOUNDS else " = ".join(twins)] = each
    return distinct


def draw(title: str, steps: list[int], curves: Mapping[str, Curves]) -> str:
    curves = _distinct(curves)
    pens = cycle(product(_DASHES, _COLOURS))
    styles = {name: _BOUNDS.get(name) or next(pens)[::-1] for name in curves}
    parts = [_text(_LEFT, 24, title, "start", ' font-size="15" font-weight="bold"')]
    for place, (model, heading) in enumerate(MODELS.items()):
        parts += _axes(left := _LEFT + place * (_SIDE + _GAP), heading, steps[-1])
        for name in reversed(list(curves)):
            shares = zip(steps, getattr(curves[name], model), strict=True)
            points = [(left + _SIDE * step / steps[-1], _TOP + _SIDE * (1 - share)) for step, share in shares]
            parts.append(_line(points, *styles[name]))
    column = 56 + 7 * max(map(len, curves))
    columns, y = max((_WIDTH - _LEFT) // column, 1), _LEGEND_TOP
    for place, name in enumerate(curves):
        x, y = _LEFT + place % columns * column, _LEGEND_TOP + place // columns * _LEGEND_LINE
        parts += [_line([(x, y - 4), (x + 28, y - 4)], *styles[name], 2.4), _text(x + 34, y, name, "start")]
    size = f'width="{_WIDTH}" height="{y + 16}" viewBox="0 0 {_WIDTH} {y + 16}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    paper = '<rect width="100%" height="100%" fill="#ffffff"/>'
    return "\n".join([head, f"<title>{escape(title)}</title>", paper, *parts, "</svg>\n"])
