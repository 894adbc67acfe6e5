"""The README's chart: pages for each second of CPU, as bars."""

from collections.abc import Mapping
from pathlib import Path

_PATH = Path(__file__).resolve().parent.parent / "docs" / "speed.svg"
_WIDTH, _LEFT, _LONGEST, _ROW = 640, 170, 400, 26


def write_chart(rates: Mapping[str, Mapping[str, float]]) -> Path:
    most = max(rate for group in rates.values() for rate in group.values())
    title = "Real pages over TLS, for each second of CPU"
    parts, y = [f'<text x="16" y="28" font-size="16" font-weight="bold">{title}</text>'], 36
    for label, group in rates.items():
        y += _ROW
        parts.append(f'<text x="16" y="{y}" font-weight="bold">{label}</text>')
        for name, rate in group.items():
            y += _ROW
            length, colour = rate / most * _LONGEST, "#1f6fb2" if name == "Egor" else "#9aa4ad"
            parts += [
                f'<text x="{_LEFT - 10}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{_LEFT}" y="{y - 14}" width="{length:.1f}" height="18" fill="{colour}"/>',
                f'<text x="{_LEFT + length + 6:.1f}" y="{y}">{rate:.0f}</text>',
            ]
        y += 6
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y + 14}" role="img"'
    style = 'font-family="sans-serif" font-size="14" fill="#1c2226">'
    frame = [f"{head} {style}", f"<title>{title}</title>", '<rect width="100%" height="100%" fill="#fff"/>']
    _PATH.write_text("\n".join([*frame, *parts, "</svg>", ""]))
    return _PATH
