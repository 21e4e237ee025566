"""A random table, saved in random styles and cut into files and runs, gives the clean table or an error."""

import csv
import io
import os
import random
import re
from datetime import date, timedelta
from decimal import Decimal

import pytest
from loading import by_command, by_copy_into, loaded_rows, sheet

SEEDS = range(int(os.environ.get("LAKELOAD_STYLE_SEEDS", "150")))
WORDS = ["pen", "ink", "Total", "a, b", "x;y", 'the "big" one', "two\nlines", "São", "name", "v1.5", "12 kg"]

# A column's type, and how to draw a value.
KINDS = {
    "count": ("BIGINT", lambda rng: rng.randrange(10 ** rng.randint(1, 7))),
    "amount": ("DECIMAL(12,2)", lambda rng: Decimal(rng.randint(-(10 ** rng.randint(2, 8)), 10**6)).scaleb(-2)),
    "weight": ("DECIMAL(9,3)", lambda rng: Decimal(rng.randrange(10 ** rng.randint(4, 7))).scaleb(-3)),
    "day": ("DATE", lambda rng: date(2026, 1, 1) + timedelta(rng.randrange(365))),
    "zip": ("STRING", lambda rng: f"{rng.randrange(10 ** rng.randint(4, 5)):05}"),
    "ref": ("STRING", lambda rng: f"{rng.randint(1, 99)}{rng.choice('E0')}{rng.randint(1, 99)}"),
    "name": ("STRING", lambda rng: rng.choice(WORDS)),
}


class Style:
    """How one file is saved. All files of a feed write numbers alike, as one program makes them."""

    def __init__(self, rng, has_decimal_comma, is_sheet):
        self.rng = rng
        self.has_decimal_comma = has_decimal_comma
        self.is_sheet = is_sheet
        self.separator = rng.choice(",;\t|")
        self.groups = rng.random() < 0.5
        self.negative = rng.choice(["-{}", "({})", "{}-", "\u2212{}"])
        self.day = rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y"])

    def text(self, value):
        if self.is_sheet and isinstance(value, date | int | Decimal):
            return format(value.normalize(), "f") if isinstance(value, Decimal) else str(value)
        if isinstance(value, date):
            return value.strftime(self.day)
        if not isinstance(value, int | Decimal):
            return value or ""
        text = format(abs(value), "," if self.groups else "")
        text = text.translate(str.maketrans(",.", ".,")) if self.has_decimal_comma else text
        return self.negative.format(text) if value < 0 else text

    def lines(self, names, rows):
        """The rows of cells, with whatever stands around them."""
        rng = self.rng
        names = rng.sample(names, len(names))
        header = [rng.choice([name, name, name.replace("_", " ").title()]) for name in names]
        above = rng.choice(
            [[], [], [["Report"]], [["Report, October"], []], [["Account", "Giro"], ["From", "01.10.2026"], []]]
        )
        body = [[row[name] for name in names] for row in rows]
        if rng.random() < 0.15:
            body.insert(rng.randint(1, len(body)), header)
        if rng.random() < 0.1:
            body.append(["Total", *[None] * (len(names) - 2), 99])
        return body if rng.random() < 0.05 else [*above, header, *body]

    def save(self, names, rows):
        lines = self.lines(names, rows)
        if self.is_sheet:
            return sheet(*lines)
        rng = self.rng
        out = io.StringIO()
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(out, delimiter=self.separator, quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"]))
        width = rng.choice([0, 0, len(names), len(names) + 1])
        writer.writerows([*map(self.text, line), *[""] * (width - len(line))] for line in lines)
        return out.getvalue()


def same(found, clean, written):
    """A code may be the number that spells it, and a STRING column has a value as it is written."""
    if isinstance(found, float):
        found = Decimal(repr(found))
    return found in (clean, written) or (isinstance(found, int) and str(found) == clean)


def run_feed(lakeload, seed):
    """Returns whether all files loaded."""
    rng = random.Random(seed)
    kinds = {f"the_{kind}": KINDS[kind] for kind in rng.sample(list(KINDS), rng.randint(2, 5))}
    names = ["row_id", *kinds]
    columns = ", ".join(["row_id INT", *(f"{name} {kind[0]}" for name, kind in kinds.items())])
    is_typed, is_sheet, has_decimal_comma = rng.random() < 0.3, rng.random() < 0.15, rng.random() < 0.5
    file_format = "excel" if is_sheet else "csv"
    clean = []
    loaded = 0
    for file in range(files := rng.randint(1, 4)):
        rows = [
            {"row_id": len(clean) + i}
            | {name: kind[1](rng) if rng.random() < 0.9 else None for name, kind in kinds.items()}
            for i in range(rng.choice([1, 2, 5, 50]))
        ]
        style = Style(rng, has_decimal_comma, is_sheet)
        clean += [(row, style) for row in rows]
        lakeload.write(f"in/{file}.{file_format}", style.save(names, rows))
        if file + 1 < files and rng.random() < 0.5:
            continue
        done = by_copy_into(lakeload, {}, file_format, columns) if is_typed else by_command(lakeload, {}, file_format)
        assert done.returncode == 0 or re.match(r"\[(?!INTERNAL)[A-Z_.]+\] ", done.stderr), done.stderr
        if done.returncode != 0:
            break
        loaded = len(clean)

    found = loaded_rows(lakeload) if loaded else []
    assert all(len(row) == len(names) for row in found)
    found = [{name.lower().replace(" ", "_"): value for name, value in row.items()} for row in found]
    assert sorted(row["row_id"] for row in found) == list(range(loaded))
    for row in found:
        expected, style = clean[row["row_id"]]
        assert all(same(row[name], expected[name], style.text(expected[name])) for name in names), (row, expected)
    return loaded == len(clean)


def test_the_clean_table_or_an_error(lakeload, tmp_path):
    whole = 0
    for seed in SEEDS:
        lakeload.folder = tmp_path / str(seed)
        lakeload.warehouse = lakeload.folder / "warehouse"
        try:
            whole += run_feed(lakeload, seed)
        except AssertionError as error:
            pytest.fail(f"seed {seed}: {error}")
    # Refusing everything would be no pass.
    assert whole > len(SEEDS) / 2
