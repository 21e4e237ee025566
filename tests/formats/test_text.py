"""TEXT files."""

import os
import random

import pytest
from readers import table_rows

LOAD = "CREATE TABLE t (value STRING); COPY INTO t FROM 'in' FILEFORMAT = TEXT"


@pytest.mark.parametrize(("line_end", "last"), [("\n", ""), ("\r\n", "\r\n"), ("\r", "\r")])
def test_lines_come_back_equal_however_they_are_cut(lakeload, line_end, last):
    rng = random.Random(1)
    lines = [rng.choice(["", " ", '"é",', "x" * rng.randrange(400)]) for _ in range(200_000)] + ["end"]
    lakeload.write("in/a.log", "\ufeff" + line_end.join(lines) + last)
    lakeload.sql(LOAD, env=os.environ | {"LAKELOAD_THREADS": "3"})
    assert sorted(row[0] for row in table_rows(lakeload)) == sorted(lines)


@pytest.mark.parametrize(
    ("options", "values"),
    [("'wholeText' = 'true'", ["é;b\n"]), ("'lineSep' = ';'", ["é", "b\n"]), ("'wholeText' = 'false'", ["é;b"])],
)
def test_options(lakeload, options, values):
    lakeload.write("in/a.txt", "é;b\n".encode("latin-1"))
    lakeload.sql(f"{LOAD} FORMAT_OPTIONS ({options}, 'encoding' = 'latin1')")
    assert [row[0] for row in table_rows(lakeload)] == values
