"""Draws the chart that the README shows."""

from html import escape

WIDTH, LEFT, TOP, ROW = 720, 110, 56, 20
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .title { font-size: 15px; font-weight: 600 }
.page { fill: #fff } .bar { fill: #1f6feb } line { stroke: #1f2328; stroke-dasharray: 3 3 }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } line { stroke: #e6edf3 } .page { fill: #0d1117 } }
"""


def bar_chart(speeds: dict[str, float]) -> str:
    """`speeds` are each case's over its fastest peer."""
    unit = (WIDTH - LEFT - 50) / max(1, *speeds.values())
    bottom = TOP + ROW * len(speeds)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 12}" width="{WIDTH}">',
        f'<style>{STYLE}</style><rect class="page" width="100%" height="100%"/>',
        '<text class="title" x="12" y="22">Times as fast as the fastest of DuckDB, Polars and ClickHouse</text>',
    ]
    for row, (name, speed) in enumerate(sorted(speeds.items(), key=lambda item: -item[1])):
        y = TOP + ROW * row
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{escape(name)}</text>',
            f'<rect class="bar" x="{LEFT}" y="{y + 2}" width="{speed * unit:.0f}" height="{ROW - 5}" rx="2"/>',
            f'<text x="{LEFT + max(1, speed) * unit + 6:.0f}" y="{y + 14}">{speed:.1f}</text>',
        ]
    even = f"{LEFT + unit:.0f}"
    parts += [
        f'<line x1="{even}" x2="{even}" y1="{TOP - 4}" y2="{bottom}"/>',
        f'<text x="{even}" y="{TOP - 9}" text-anchor="middle">as fast</text>',
    ]
    return "\n".join([*parts, "</svg>\n"])
