"""Each load error's advice is taken from its own words and applied, and must give the right rows."""

import re
from datetime import UTC, date, datetime

import pytest
from loading import by_command, by_copy_into, loaded_rows

AMOUNTS = "id INT, n DOUBLE"

# The content, the table's columns if it has any, a pattern for the advice, and the rows. The pattern's groups are an
# option and its value.
CASES = {
    "header": ("1,2.5\n", "", r"option (header) to '(false)'", [(1, 2.5)]),
    "title above data": ("Sales\na,b\nc,d\n", "", r"set (skipRows) to (\d+);", [("c", "d")]),
    "keys as wide as the table": (
        "Account,Giro\nOwner,Ann\n\nid,n\n1,2.5\n",
        "",
        r"set (skipRows) to (\d+);",
        [(1, 2.5)],
    ),
    "names that a tool made up": (
        "Column1,Column2,Column3\nSales,,\nid,a,b\n1,2,3\n",
        "",
        r"set (skipRows) to (\d+);",
        [(1, 2, 3)],
    ),
    "no title after all": ("a,,\nb,c,1\n", "", r"starts here, set (skipRows) to (\d+)", [("b", "c", 1)]),
    "a table above": (
        "kind,count,sum\npen,1,2.5\nink,2,3.5\n\nid,a,b,c\n1,2,3,4\n",
        "",
        r"set (skipRows) to (\d+);",
        [(1, 2, 3, 4)],
    ),
    "total": ("id,n\n1,2.5\nTotal,2.5\n", AMOUNTS, r"set (skipFooter) to (\d+)", [(1, 2.5)]),
    "note": ("id,n\n1,2.5\nEnd of list\nPage one\n", AMOUNTS, r"set (skipFooter) to (\d+)", [(1, 2.5)]),
    "short row": ("id,n\n1\n2,2.5\n", AMOUNTS, r"set (mode) to '(\w+)'", [(1, None), (2, 2.5)]),
    "comment": ("id,n\n1,2.5\n# done\n", AMOUNTS, r"set (comment) to '(.)'", [(1, 2.5)]),
    "quote as text": (
        'id,item,n\n1,"pen,5\n2,ink,6\n3,disk 5",7\n',
        "",
        r"set (quote) to '()'",
        [(1, '"pen', 5), (2, "ink", 6), (3, 'disk 5"', 7)],
    ),
    "quote as meant": (
        'id,item,n\n1,"pen,5\n2,ink",7\n',
        "",
        r"set (multiLine) to '(true)'",
        [(1, "pen,5\n2,ink", 7)],
    ),
    "open quote": ('id,item\n1,"pen\n2,ink\n', "", r"set (quote) to '()'", [(1, '"pen'), (2, "ink")]),
    "escaped quote": ('id,item\n1,"a \\"b\\" c"\n', "", r"set (escape) to '(\\)\\'", [(1, 'a "b" c')]),
    "escaped separator": ("id,item\n1,a\\,b\n", "", r"set (escape) to '(\\)\\'", [(1, "a,b")]),
    "space before a quote": (
        'id,item\n1, "a, b"\n',
        "",
        r"set (ignoreLeadingWhiteSpace) to '(true)'",
        [(1, "a, b")],
    ),
    "one column": ('"a;b"\nx\n', "", r"set (sep) to '(.)'", [("x",)]),
    "point": ("id;n\n1;1.200\n", "", r"Set (locale), for example to '([\w-]+)'", [(1, 1.2)]),
    "groups": ("id;n\n1;1.200\n", AMOUNTS, r"Set (locale), .*? or '([\w-]+)'", [(1, 1200)]),
    "no value": ("id,n\n1,n/a\n", AMOUNTS, r"(?=.*set (nullValue) to it).*?: '(.*?)'", [(1, None)]),
    "day first": (
        "id,n\n1,03/10/2026\n",
        "id INT, n DATE",
        r"Set (dateFormat), for example to '(.*?)'",
        [(1, date(2026, 10, 3))],
    ),
    "zone": (
        "id,n\n1,2026-07-01 10:00:00 BST\n",
        "",
        r"Set (timeZone) .* such as '(.*?)'",
        [(1, datetime(2026, 7, 1, 9, tzinfo=UTC))],
    ),
    "encoding": ("id,n\n1,é\n".encode("cp1252"), "", r"Set (encoding) .* such as '(.*?)'", [(1, "é")]),
    "utf-16": ("id,n\n1,a\n".encode("utf-16-le"), "", r"Set (encoding), for example to '(.*?)'", [(1, "a")]),
}


@pytest.mark.parametrize(("content", "columns", "advice", "rows"), CASES.values(), ids=CASES)
def test_the_option_that_an_error_names_gives_the_right_rows(lakeload, content, columns, advice, rows):
    def load(options):
        return by_copy_into(lakeload, options, "csv", columns) if columns else by_command(lakeload, options, "csv")

    lakeload.write("in/a.csv", content)
    refused = load({})
    assert refused.returncode == 1
    option = re.search(advice, refused.stderr)
    assert option, refused.stderr
    done = load({option[1]: option[2]})
    assert done.returncode == 0, done.stderr
    assert [tuple(row.values()) for row in loaded_rows(lakeload)] == rows


@pytest.mark.parametrize("value", ["12 kg", "5%", "1.5x", "50.00--", "<0.5"])
def test_a_value_is_never_said_to_be_no_value(lakeload, value):
    lakeload.write("in/a.csv", f"id,n\n1,{value}\n")
    message = by_copy_into(lakeload, {}, "csv", AMOUNTS).stderr
    assert "nullValue" not in message
    lakeload.sql("ALTER TABLE t ALTER COLUMN n TYPE " + re.search(r"make the column a (\w+)", message)[1])
    by_copy_into(lakeload, {}, "csv", AMOUNTS)
    assert loaded_rows(lakeload) == [{"id": 1, "n": value}]


@pytest.mark.parametrize("last", ["3,pe", "Ann,pen,1", "3"])
def test_a_record_that_is_cut_short_is_never_said_to_be_a_footer(lakeload, last):
    lakeload.write("in/a.csv", f"who,item,n,m\n1,ink,2,3\n{last}")
    message = by_command(lakeload, {}, "csv").stderr
    assert "PERMISSIVE" in message
    assert "skipFooter" not in message


def test_files_without_a_header_load_by_position(lakeload):
    lakeload.write("in/a.csv", "1,2.5\n")
    clause = re.search(r"write (BY POSITION)", by_copy_into(lakeload, {}, "csv", AMOUNTS).stderr)[1]
    lakeload.sql(f"COPY INTO t {clause} FROM 'in' FILEFORMAT = CSV")
    assert loaded_rows(lakeload) == [{"id": 1, "n": 2.5}]


def test_a_new_column_loads_with_the_copy_option(lakeload):
    lakeload.write("in/a.csv", "id,n,note\n1,2.5,x\n")
    clause = re.search(r"COPY_OPTIONS \(.*?\)", by_copy_into(lakeload, {}, "csv", AMOUNTS).stderr)[0]
    lakeload.sql(f"COPY INTO t FROM 'in' FILEFORMAT = CSV {clause}")
    assert loaded_rows(lakeload) == [{"id": 1, "n": 2.5, "note": "x"}]
