"""The layout of DataFrame.show."""

from collections.abc import Sequence

_ESCAPES = str.maketrans({"\n": "\\n", "\r": "\\r", "\t": "\\t", "\f": "\\f", "\b": "\\b", "\v": "\\v", "\a": "\\a"})


def render(names: list[str], rows: Sequence[Sequence[str | None]], limit: int, vertical: bool) -> str:
    """A `limit` of 0 cuts no value."""
    lines = [[_cut(text, limit) for text in row] for row in (names, *rows)]
    if vertical:
        return _records(lines[0], lines[1:])
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    align = str.rjust if limit > 0 else str.ljust
    rule = "+" + "+".join("-" * width for width in widths) + "+"
    header, *body = ("|" + "|".join(map(align, line, widths)) + "|" for line in lines)
    return "\n".join([rule, header, rule, *body, rule])


def _cut(text: str | None, limit: int) -> str:
    shown = "NULL" if text is None else text.translate(_ESCAPES)
    if not 0 < limit < len(shown):
        return shown
    return shown[:limit] if limit < 4 else shown[: limit - 3] + "..."


def _records(names: list[str], rows: list[list[str]]) -> str:
    left = max(3, *map(len, names))
    right = max([3, *(len(text) for row in rows for text in row)])
    lines = []
    for number, row in enumerate(rows):
        lines.append(f"-RECORD {number}".ljust(left + right + 5, "-"))
        lines += [f" {name:{left}} | {text:{right}} " for name, text in zip(names, row, strict=True)]
    return "\n".join(lines) or "(0 rows)"
