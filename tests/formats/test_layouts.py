"""Titles, headers, footers and names: each way of loading finds the same table in a file, or says why not."""

import json
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from loading import WAYS, by_command, by_copy_into, by_stream, in_order, loaded_rows, sheet

HEADER = "day,item,amount\n"
BODY = "2026-10-02,pen,3.5\n2026-10-03,ink,9.25\n"
ROWS = [
    {"day": date(2026, 10, 2), "item": "pen", "amount": 3.5},
    {"day": date(2026, 10, 3), "item": "ink", "amount": 9.25},
]
CELLS = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
COLUMNS = "day DATE, item STRING, amount DOUBLE"
ALL_WAYS = WAYS | {"typed": lambda *arguments: by_copy_into(*arguments, columns=COLUMNS)}
each_way = pytest.mark.parametrize("way", ALL_WAYS.values(), ids=ALL_WAYS)


def write(lakeload, content, name="a"):
    is_sheet = isinstance(content, list)
    lakeload.write(f"in/{name}.{'xlsx' if is_sheet else 'csv'}", sheet(*content) if is_sheet else content)
    return "excel" if is_sheet else "csv"


SAME_TABLE = {
    "title": ("Sales\n" + HEADER + BODY, "above the header"),
    "title with a comma": ("Sales, October\n" + HEADER + BODY, "above the header"),
    "padded title": ("Sales,,\n,,\n" + HEADER + BODY, "above the header"),
    "keys and values": (
        '"Card:";"00**11";\n\n"From:";"01.10.2026";\n"day";"02.10.2026";\n\n' + (HEADER + BODY).replace(",", ";"),
        "above the header",
    ),
    "padded keys and values": ("Account,Giro,\nOwner,A. Muster,\n" + HEADER + BODY, "above the header"),
    "long preamble": ("".join(f"Line {i},{i}\n" for i in range(25)) + HEADER + BODY, "above the header"),
    "group names": ("When,What,\n" + HEADER + BODY, "above the header"),
    "merged group names": ("When,What,What\n" + HEADER + BODY, "above the header"),
    "header again": (HEADER + BODY.replace("\n", "\n\ufeff" + HEADER, 1) + HEADER, "comes again"),
    "header ends in a separator": ((HEADER.replace("\n", ",\n") + BODY).replace(",", ";"), ""),
    "spaces after separators": ((HEADER + BODY).replace("pen", '"pen"').replace(",", ", "), ""),
    "sheet with a title": ([["Sales, October"], [], ["Owner", "A. Muster"], *CELLS], "above the header"),
    "sheet with group names": ([[None, "What"], *CELLS], "above the header"),
    "sheet with the header again": ([*CELLS[:2], CELLS[0], CELLS[2]], "comes again"),
}


@each_way
@pytest.mark.parametrize(("content", "notice"), SAME_TABLE.values(), ids=SAME_TABLE)
def test_the_same_table(lakeload, way, content, notice):
    done = way(lakeload, {}, write(lakeload, content))
    assert done.returncode == 0, done.stderr
    assert notice in done.stderr if notice else done.stderr == ""
    assert loaded_rows(lakeload) == ROWS


@pytest.mark.parametrize("way", [WAYS["load"], WAYS["read_files"], WAYS["stream"]])
@pytest.mark.parametrize(
    "content",
    [
        "2026-10-24,Ann,3.50\n",
        '"10/24/2026","Shop A","$3.50"\n"10/25/2026","Shop B","$9.00"\n',
        "0,0\n0.01,0.008\n0.02,0\n",
        "00123,Ann\n00456,Bo\n",
        "18.09.2026\tShop A\t33,87\n19.09.2026\tShop B\t3,10\n",
        "INV-1001,Ann\nINV-1002,Bo\n",
        "ann@example.com,Ann\nbo@example.com,Bo\n",
        "Ann,open\nBo,open\nCy,open\n",
        "n/a,Ann,3.50\n7,Bo,4.00\n",
        [[date(2026, 10, 24), "Ann", 3.5]],
    ],
)
def test_a_first_row_of_data_is_never_taken_for_names(lakeload, way, content):
    file_format = write(lakeload, content)
    assert "header to 'false'" in way(lakeload, {}, file_format).stderr
    assert way(lakeload, {"header": "false"}, file_format).returncode == 0
    assert len(loaded_rows(lakeload)) == (content.count("\n") or 1)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("country,2024,2025\nNO,5.5,6.5\n", ["country", "2024", "2025"]),
        ("Source: the bank\n\ncountry,2024,2025\nNO,5.5,6.5\n", ["country", "2024", "2025"]),
        (",name,score\n0,Ann,5\n", ["_c0", "name", "score"]),
        ("col1,col2\nval1,val2\n", ["col1", "col2"]),
        ("id,sha256\n1,ab12cd34ef56ab78\n", ["id", "sha256"]),
        ("name,,note\nAnn,x,y\nBo,x,z\n", ["name", "_c1", "note"]),
    ],
)
def test_unusual_names_are_still_names(lakeload, content, names):
    done = by_command(lakeload, {}, write(lakeload, content))
    assert done.returncode == 0, done.stderr
    assert list(loaded_rows(lakeload)[0]) == names


def test_names_that_nothing_vouches_for_get_a_notice(lakeload):
    assert "set header" in by_command(lakeload, {}, write(lakeload, "Ames,Oslo\nBerg,Rome\n")).stderr
    assert by_command(lakeload, {}, write(lakeload, "Ames,Oslo\nCole,Lima\n", "b")).stderr == ""


def test_a_word_list_keeps_the_word_of_its_header(lakeload):
    by_command(lakeload, {}, write(lakeload, "word\ncat\nword\n"))
    assert loaded_rows(lakeload) == [{"word": "cat"}, {"word": "word"}]


FOOTERS = {
    "total": (HEADER + BODY + "TOTAL,,12.75\n", 1),
    "in another column and language": (HEADER + BODY + ",Summe:,12.75\n,,\n", 1),
    "with notes": (HEADER + BODY + '\nTotal sales,,12.75\n"Made by\nthe shop"\n', 2),
    "label at the end": (HEADER + BODY + 'Transactions Total,,"$12.75",\n', 1),
    "a note set apart": (HEADER + BODY + ",,\nPrices include tax,,\n", 1),
    "sheet": ([*CELLS, ["Grand Total", None, 12.75]], 1),
}


@each_way
@pytest.mark.parametrize(("content", "rows"), FOOTERS.values(), ids=FOOTERS)
def test_a_footer_is_no_record(lakeload, way, content, rows):
    file_format = write(lakeload, content)
    done = way(lakeload, {}, file_format)
    if way is by_stream:
        reasons = [row["reason"] for row in lakeload.sql("SELECT reason FROM load_rejects('t')")]
        assert len(reasons) == rows
        assert f"skipFooter to {rows}" in reasons[0]
    else:
        assert f"skipFooter to {rows}" in done.stderr
        assert way(lakeload, {"skipFooter": rows}, file_format).stderr.count("[") == 0
    assert loaded_rows(lakeload) == ROWS


@pytest.mark.parametrize("line", ['{},"a\nb",1\n', "{},a,1\n"])
def test_the_footer_of_a_file_that_is_split(lakeload, line):
    write(lakeload, "id,note,n\n" + "".join(map(line.format, range(900_000))) + "Total,,900000\nEnd of report\n")
    assert "skipFooter to 2" in by_command(lakeload, {}, "csv").stderr
    by_command(lakeload, {"skipFooter": 2}, "csv")
    assert lakeload.sql("SELECT count(*) AS rows, sum(n) AS n, max(id) AS id FROM t") == [
        {"rows": 900_000, "n": 900_000, "id": 899_999}
    ]


def test_sums_need_no_label(lakeload):
    write(lakeload, HEADER + BODY * 2 + ",,25.5\n")
    assert "skipFooter to 1" in by_command(lakeload, {}, "csv").stderr
    write(lakeload, HEADER + ",,1.5\n" + BODY * 2 + ",,2.5\n")
    assert by_command(lakeload, {}, "csv").returncode == 0


def test_sparse_last_rows_are_no_sums(lakeload):
    write(lakeload, "id,key,name,n\n" + "1,k1,Ann,2\n" * 4 + ",1345,,\n,A01,,\n")
    assert by_command(lakeload, {}, "csv").returncode == 0
    assert len(loaded_rows(lakeload)) == 6


def test_a_firm_may_be_called_total(lakeload):
    write(lakeload, "firm,litres\nTotal,5\nShell,7\nTotal Energies,8\n")
    assert by_command(lakeload, {}, "csv").returncode == 0
    write(lakeload, "firm,litres\nTotal,6\n", "b")
    assert "set it to 0" in by_command(lakeload, {}, "csv").stderr
    by_command(lakeload, {"skipFooter": 0}, "csv")
    assert len(loaded_rows(lakeload)) == 4


@pytest.mark.parametrize("select", ["*", "CAST(day AS DATE) AS day, item, amount"])
def test_where_leaves_out_rows_that_would_not_fit(lakeload, select):
    write(lakeload, HEADER + BODY.replace("\n", "\nSubtotal,,n/a\n", 1) + "TOTAL,,12.75\n")
    copy = f"COPY INTO t FROM (SELECT {select} FROM 'in' WHERE {{}}) FILEFORMAT = CSV"
    lakeload.sql(f"CREATE TABLE t ({COLUMNS})")
    assert "skipFooter" in lakeload.error(copy.format("day <> 'Subtotal'"))
    lakeload.sql(copy.format("lower(day) NOT LIKE '%total'"))
    assert loaded_rows(lakeload) == ROWS


def test_where_with_an_aggregate_or_the_file_name(lakeload):
    write(lakeload, HEADER + BODY)
    write(lakeload, HEADER + BODY, "b")
    lakeload.sql(
        "CREATE TABLE t (n BIGINT); COPY INTO t FROM (SELECT count(*) AS n FROM 'in' "
        "WHERE item = 'pen' OR _metadata.file_name = 'b.csv') FILEFORMAT = CSV"
    )
    assert loaded_rows(lakeload) == [{"n": 3}]


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("separator", ",;")
def test_short_rows_keep_their_values(lakeload, way, separator):
    write(lakeload, "a,b,c\n1,2\n3,4\n".replace(",", separator))
    way(lakeload, {"mode": "PERMISSIVE"}, "csv")
    assert loaded_rows(lakeload) == [{"a": 1, "b": 2, "c": None}, {"a": 3, "b": 4, "c": None}]


@pytest.mark.parametrize("content", ["a;b\n1\n2\n", '"a|b"\n"1|2"\n'])
def test_a_header_with_a_separator_is_not_one_column(lakeload, content):
    write(lakeload, content)
    assert "sep" in by_command(lakeload, {}, "csv").stderr
    assert by_command(lakeload, {"sep": ","}, "csv").returncode == 0


def test_an_address_may_span_lines(lakeload):
    write(lakeload, 'id,address\n1,"Main St\nOslo, Norway"\n')
    by_command(lakeload, {}, "csv")
    assert loaded_rows(lakeload) == [{"id": 1, "address": "Main St\nOslo, Norway"}]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (
            "1\tC:\\\\tmp\n2\t\\N\n3\ttwo\\\nlines\n4\ta\\\tb\n5\t\\\\N\n",
            ["C:\\tmp", None, "two\nlines", "a\tb", "\\N"],
        ),
        ('1\tC:\\dir\\\n2\t\\\\host\\share\n3\t"a \\"b\\""\n', ["C:\\dir\\", "\\\\host\\share", 'a "b"']),
    ],
    ids=["mysql", "spark"],
)
def test_backslashes_outside_quotes(lakeload, content, texts):
    write(lakeload, content)
    by_command(lakeload, {"header": "false", "escape": "\\", "nullValue": "\\N"}, "csv")
    assert [row["_c1"] for row in loaded_rows(lakeload)] == texts


def write_row(lakeload, name, file_format, row):
    path = lakeload.write(f"in/{name}.{file_format}", "")
    if file_format == "parquet":
        pq.write_table(pa.Table.from_pylist([row]), path)
    elif file_format == "excel":
        path.write_bytes(sheet(list(row), list(row.values())))
    else:
        lines = [json.dumps(row)] if file_format == "json" else [",".join(row), ",".join(map(str, row.values()))]
        path.write_text("\n".join(lines))


@pytest.mark.parametrize("file_format", ["csv", "excel", "json", "parquet"])
@pytest.mark.parametrize("in_one_run", [False, True])
def test_another_spelling_of_a_name(lakeload, file_format, in_one_run):
    write_row(lakeload, "a", file_format, {"order_id": 1, "n": 5})
    assert in_one_run or by_command(lakeload, {}, file_format).returncode == 0
    write_row(lakeload, "b", file_format, {"Order Id": 2, "n": 6, "n %": 7})
    notices = by_command(lakeload, {}, file_format).stderr
    assert "`order id` as the column order_id" in notices.lower()
    assert in_one_run or "Added the column `n %`." in notices
    assert loaded_rows(lakeload) == [{"order_id": 1, "n": 5, "n %": None}, {"order_id": 2, "n": 6, "n %": 7}]


def test_both_spellings_in_one_file_are_two_columns(lakeload):
    write(lakeload, "order_id,Order Id\n1,2\n")
    lakeload.sql("CREATE TABLE t (order_id INT)")
    by_command(lakeload, {}, "csv")
    assert loaded_rows(lakeload) == [{"order_id": 1, "Order Id": 2}]


@pytest.mark.parametrize("file_format", ["csv", "json"])
def test_a_stream_rescues_another_spelling(lakeload, file_format):
    write_row(lakeload, "a", file_format, {"order_id": 1, "n": 5})
    by_stream(lakeload, {}, file_format)
    write_row(lakeload, "b", file_format, {"Order Id": 2, "n": 6})
    by_stream(lakeload, {}, file_format)
    assert lakeload.sql("SELECT * EXCEPT (_rescued_data), _rescued_data:['Order Id'] AS id FROM t WHERE n = 6") == [
        {"order_id": None, "n": 6, "id": "2"}
    ]


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("in_one_run", [False, True])
def test_a_repeated_name_is_matched_by_its_occurrence(lakeload, way, in_one_run):
    write(lakeload, "id,tel,tel\n1,10,20\n")
    assert in_one_run or way(lakeload, {}, "csv").returncode == 0
    write(lakeload, "tel,tel,id\n30,40,2\n", "b")
    way(lakeload, {}, "csv")
    assert loaded_rows(lakeload) == [{"id": 1, "tel1": 10, "tel2": 20}, {"id": 2, "tel1": 30, "tel2": 40}]


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("in_one_run", [False, True])
def test_a_file_that_shares_no_column_is_an_error(lakeload, way, in_one_run):
    write(lakeload, HEADER + BODY)
    assert in_one_run or way(lakeload, {}, "csv").returncode == 0
    write(lakeload, "customer,age\nAnn,31\n", "b")
    assert "b.csv has none of the expected columns" in way(lakeload, {}, "csv").stderr


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 0)])
def test_files_without_a_header_must_have_one_width(lakeload, order):
    for name, content in zip(
        "ab", [["101,Ann,Oslo\n", "U,101,Ann,Lima\n"][i] for i in (order[0], 1 - order[0])], strict=True
    ):
        write(lakeload, content, name)
        if order[0] != order[1] or name == "b":
            done = by_command(lakeload, {"header": "false"}, "csv")
    assert "COPY_INTO_COLUMN_ARITY_MISMATCH" in done.stderr


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("file_format", ["csv", "json", "parquet"])
def test_a_files_own_column_wins_over_its_folder(lakeload, way, file_format):
    write_row(lakeload, "region=eu/a", file_format, {"id": 1, "region": "Bavaria"})
    write_row(lakeload, "region=us/b", file_format, {"id": 2})
    write_row(lakeload, "region=uk/c", file_format, {"id": 3, "region": "uk"})
    notice = way(lakeload, {}, file_format).stderr
    assert "own region" in notice
    assert "c." not in notice
    assert loaded_rows(lakeload) == in_order(
        [{"id": 1, "region": "Bavaria"}, {"id": 2, "region": "us"}, {"id": 3, "region": "uk"}]
    )
