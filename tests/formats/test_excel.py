"""Workbooks that openpyxl writes, and the same as other programs lay them out."""

import datetime as dt
import io
import random
import re
import zipfile
from decimal import Decimal

import openpyxl
import pytest
from containers import zip_of
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from readers import table_rows, table_types


def load(options="'headerRows' = '1'"):
    return (
        f"CREATE TABLE IF NOT EXISTS t; COPY INTO t FROM 'in' FILEFORMAT = EXCEL FORMAT_OPTIONS ({options}) "
        "COPY_OPTIONS ('mergeSchema' = 'true')"
    )


def workbook(*rows, change=lambda book: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def edited(content, part, change):
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name).decode()) if name.endswith(part) else old.read(name))
    return saved.getvalue()


@pytest.mark.parametrize("from_1904", [False, True])
def test_random_cells_come_back_equal(lakeload, from_1904):
    rng = random.Random(1)
    draws = {
        "integer": lambda: rng.randint(-(2**31), 2**31 - 1),
        "double": lambda: float(f"{rng.uniform(-1, 1) * 10.0 ** rng.randint(-12, 20):.15g}"),
        "string": lambda: "s" + "".join(rng.choices('ab ,;"\n<&é😀', k=rng.randrange(9))),
        "boolean": lambda: rng.random() < 0.5,
        "date": lambda: dt.date(1905, 1, 1) + dt.timedelta(rng.randrange(80_000)),
        "timestamp": lambda: dt.datetime(1950, 1, 1) + dt.timedelta(milliseconds=rng.randrange(4 * 10**12)),
    }
    rows = [(n, *(draw() if rng.random() < 0.8 else None for draw in draws.values())) for n in range(3000)]
    epoch = (lambda book: setattr(book, "epoch", CALENDAR_MAC_1904)) if from_1904 else lambda book: None
    lakeload.write("in/a.xlsx", workbook(["id", *draws], *rows, change=epoch))
    lakeload.sql(load())
    assert table_types(lakeload) == {"id": "integer"} | {name: name for name in draws}
    assert [(*row[:-1], row[-1] and row[-1].replace(tzinfo=None)) for row in table_rows(lakeload)] == rows


def test_a_report_with_a_title_margins_and_empty_rows_fits_a_typed_table(lakeload):
    def format_empty_cells(book):
        book.active["H20"].number_format = "0.00"

    rows = [
        [None, "Orders"],
        [],
        [None, "Zip", "Price ", "day", "at"],
        [None, "0420", 12.5, "24.10.2026", dt.time(8, 30)],
    ]
    lakeload.write("in/a.xlsx", workbook(*rows, [], [None, 7, 3, dt.date(2026, 1, 2)], change=format_empty_cells))
    lakeload.sql("CREATE TABLE t (zip STRING, price DECIMAL(5,2), day DATE, at STRING)")
    lakeload.sql("COPY INTO t FROM 'in' FILEFORMAT = EXCEL")
    assert table_rows(lakeload) == [
        ("0420", Decimal("12.50"), dt.date(2026, 10, 24), "08:30:00"),
        ("7", Decimal("3.00"), dt.date(2026, 1, 2), None),
    ]


def test_options_for_text_cells_do_not_change_other_cells(lakeload):
    lakeload.write("in/a.xlsx", workbook(["n", "d"], [1.234, dt.date(2026, 1, 2)], ["1.234", "03/04/2026"]))
    lakeload.sql("CREATE TABLE t (n DOUBLE, d DATE);" + load("'locale' = 'de-DE', 'dateFormat' = 'dd/MM/yyyy'"))
    assert table_rows(lakeload) == [(1.234, dt.date(2026, 1, 2)), (1234.0, dt.date(2026, 4, 3))]


def test_a_sheet_and_a_range_are_chosen(lakeload):
    def add_sheet(book):
        sheet = book.create_sheet("Q1 '26")
        for row in (["x", "x", "x"], ["x", "a", "b"], ["x", 1, 2], ["x", 3, 4]):
            sheet.append(row)

    lakeload.write("in/a.xlsx", workbook(["first"], change=add_sheet))

    def read(address):
        return f"""SELECT * EXCEPT (_rescued_data) FROM read_files('in', dataAddress => "{address}")"""

    assert lakeload.sql(read("'Q1 ''26'!B2:C3")) == [{"a": 1, "b": 2}]
    assert lakeload.sql(read("q1 '26")) == [{"x": "x", "a": 1, "b": 2}, {"x": "x", "a": 3, "b": 4}]
    assert "only Sheet, Q1 '26" in lakeload.error(read("Q2"))
    assert lakeload.sql(load("'dataAddress' = 'Q2', 'ignoreMissingSheet' = 'true'"))[0]["num_inserted_rows"] == 0


def test_the_first_sheet_with_values_is_read_and_others_are_named(lakeload):
    def add_sheets(book):
        book.create_sheet().append(["a"])
        book.create_sheet().append(["b"])

    lakeload.write("in/a.xlsx", workbook(change=add_sheets))
    lakeload.sql(load("'headerRows' = '0'"))
    assert "dataAddress" in lakeload.notices
    assert table_rows(lakeload) == [("a",)]


def test_inline_rich_and_escaped_text_and_cells_without_places(lakeload):
    cells = (
        '<row><c t="inlineStr"><is><t>s</t></is></c><c t="str"><f>x</f><v>n</v></c></row>'
        '<row><c t="inlineStr"><is><r><t>a_x000D_</t></r><r><t>b</t></r><rPh><t>no</t></rPh></is></c>'
        "<c><f>1+1</f><v>0.10000000000000001</v></c></row>"
    )
    content = edited(workbook(), "sheet1.xml", lambda text: f"<worksheet><sheetData>{cells}</sheetData></worksheet>")
    lakeload.write("in/a.xlsx", content)
    lakeload.sql(load())
    assert table_rows(lakeload) == [("a\rb", 0.1)]


def with_numbers(cells):
    """A workbook with the column `n`, of pairs of a number as it is stored and its format."""

    def format_cells(book):
        for row, (_, code) in enumerate(cells, 2):
            book.active.cell(row, 1).number_format = code

    def store_numbers(text):
        return re.sub(r"<v>9000(\d+)</v>", lambda found: f"<v>{cells[int(found[1])][0]}</v>", text)

    rows = [[int(f"9000{i}")] for i in range(len(cells))]
    return edited(workbook(["n"], *rows, change=format_cells), "sheet1.xml", store_numbers)


def test_a_number_is_what_excel_takes_it_for(lakeload):
    cases = [
        ("29.020000000000003", "General", "29.02"),
        ("0.57999999999999996", "General", "0.58"),
        ("0.33333333333333331", "0.00", "0.333333333333333"),
        ("9.9999999999994316E-2", "0.00", "0.1"),
        ("-5.5511151231257827E-17", "#,##0.00", "0"),
        ("0.14999999999999147", "0%", "0.15"),
        ("3.14159", "0.00", "3.14159"),
        ("1E-12", "0.00", "1e-12"),
        ("2035", "00000", "02035"),
        ("0", "000", "000"),
        ("1234567", "00000", "1234567"),
        ("12345678", "000\\-00\\-0000", "012-34-5678"),
        ("12345678", "000-00-0000", "012-34-5678"),
        ("42", '"Nº "0000', "Nº 0042"),
        ("612345678", '0#" "##" "##" "##" "##', "06 12 34 56 78"),
        ("2035", "[<=99999]00000;00000\\-0000", "02035"),
        ("20351234", "[<=99999]00000;00000\\-0000", "02035-1234"),
        ("20.5", "00000", "20.5"),
        ("-7", "000", "-7"),
        ("1200", "0,000", "1200"),
        ("1", "00%", "1"),
        ("12", '0 "kg"', "12"),
    ]
    lakeload.write("in/a.xlsx", with_numbers([case[:2] for case in cases]))
    lakeload.sql("CREATE TABLE t (n STRING);" + load())
    assert [text for (text,) in table_rows(lakeload)] == [case[2] for case in cases]


def test_long_ids_keep_all_their_digits(lakeload):
    ids = [1234567890123456789, 9876543210123450, 7]
    lakeload.write("in/a.xlsx", with_numbers([(each, "General") for each in ids]))
    lakeload.sql(load())
    assert table_rows(lakeload) == [(each,) for each in ids]


def test_random_codes_and_sums_are_as_the_sheet_shows_them(lakeload):
    rng = random.Random(2)
    cells, shown = [], []
    for _ in range(500):
        groups = [rng.randint(1, 4) for _ in range(rng.randint(2, 3))]
        number = rng.randrange(10 ** rng.randint(1, sum(groups)))
        digits = iter(str(number).zfill(sum(groups)))
        cells.append((number, "-".join("0" * size for size in groups)))
        shown.append("-".join("".join(next(digits) for _ in range(size)) for size in groups))
        cents = [rng.randint(-(10**7), 10**7) for _ in range(rng.randint(1, 5))]
        cells.append((repr(sum(each / 100 for each in cents)), "0.00"))
        shown.append(f"{Decimal(sum(cents)) / 100:f}")
    lakeload.write("in/a.xlsx", with_numbers(cells))
    lakeload.sql("CREATE TABLE t (n STRING);" + load())
    assert [text for (text,) in table_rows(lakeload)] == shown


def merging(*ranges):
    return lambda book: [book.active.merge_cells(cells) for cells in ranges]


def test_merged_cells_each_have_the_value(lakeload):
    rows = [["region", "shop", "q1", "q2"], ["North", "A", 1, 2], [None, "B", 3], ["South", "C", 4], [None, "D"]]
    lakeload.write("in/a.xlsx", workbook(*rows, change=merging("A2:A3", "C3:D3", "A4:A9", "C4:D5")))
    lakeload.sql(load())
    assert table_rows(lakeload) == [
        ("North", "A", 1, 2),
        ("North", "B", 3, 3),
        ("South", "C", 4, 4),
        ("South", "D", 4, 4),
    ]
    read = "SELECT _c0 FROM read_files('in', dataAddress => 'A3:B3', header => false)"
    assert lakeload.sql(read) == [{"_c0": "North"}]


def test_cells_that_are_merged_only_for_looks_add_no_row_or_column(lakeload):
    rows = [["Sales"], ["name", None, "n"], ["a", None, 1], [], ["b", None, 2]]
    lakeload.write("in/a.xlsx", workbook(*rows, change=merging("A1:C1", "A2:B2", "A3:B4", "C3:C4", "A5:B5")))
    lakeload.sql("CREATE TABLE t (name STRING, n INT); COPY INTO t FROM 'in' FILEFORMAT = EXCEL")
    assert table_rows(lakeload) == [("a", 1), ("b", 2)]


def test_a_merged_footnote_is_no_record(lakeload):
    rows = [["id", "q", "n"], [1, 5, 1], [2, 6, 2], [], ["Source: office of statistics"]]
    lakeload.write("in/a.xlsx", workbook(*rows, change=merging("A5:C5")))
    assert "skipFooter" in lakeload.load("t", "in", status=1)
    lakeload.load("t", "in", "--option", "skipFooter=1")
    assert table_rows(lakeload) == [(1, 5, 1), (2, 6, 2)]


def test_text_named_xls_loads_as_text(lakeload):
    lakeload.write("in/a.xls", "n\ts\n1\ta\n")
    lakeload.load("alone", "in")
    lakeload.write("in/b.xlsx", workbook(["n", "s"], [2, "b"]))
    lakeload.write("in/c.XLS", workbook(["n", "s"], [3, "c"]))
    lakeload.load("t", "in")
    assert table_rows(lakeload, "alone") == [(1, "a")]
    assert table_rows(lakeload) == [(1, "a"), (2, "b"), (3, "c")]


def test_a_workbook_named_csv_is_a_workbook(lakeload):
    lakeload.write("in/a.csv", workbook(["n"], [1]))
    lakeload.load("t", "in")
    assert table_rows(lakeload) == [(1,)]


def test_an_old_workbook_is_refused_as_such(lakeload):
    lakeload.write("in/a.xls", b"\xd0\xcf\x11\xe0" + bytes(600))
    assert "it is an old .xls file" in lakeload.load("t", "in", status=1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (workbook(["n"], ["a\nb"], [], ["#N/A"])[:-100], "as an xlsx workbook"),
        (workbook(["n", "s"], [1, "a\nb"], [], ["#N/A"]), "row 4, column 1 (n): '#N/A' is not a valid INT"),
        (workbook(["n"], ["=1+1"]), "formula without its result"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "Save it as .xlsx"),
        (edited(workbook(["n"]), "sheet1.xml", lambda text: '<!DOCTYPE a [<!ENTITY e "x">]>' + text), "DOCTYPE"),
        ("n,s\n1,a\n", "If it is text, read it with the format CSV"),
        ("<html><table><tr><td>1</td></tr></table></html>", "it is HTML or XML"),
        (zip_of({"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": "<a/>"}), "OpenDocument"),
    ],
    ids=["cut", "misfit", "formula", "xls", "entities", "text", "html", "ods"],
)
def test_a_refusal_names_the_cause(lakeload, content, cause):
    lakeload.write("in/a.xlsx", content)
    assert cause in lakeload.error(f"CREATE TABLE t (n INT, s STRING); {load()}")
