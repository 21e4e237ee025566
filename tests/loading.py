"""The ways to load a folder `in` into a table `t`, for tests that hold them to the same result."""

import io
import subprocess

import openpyxl
from conftest import PROGRAM
from readers import delta_rs_rows


def literal(text):
    return "'" + str(text).replace("\\", "\\\\").replace("'", "\\'") + "'"


def by_command(lakeload, options, file_format):
    command = [PROGRAM, "--warehouse", lakeload.warehouse, "load", "t", "in", "--option", f"format={file_format}"]
    command += [word for name, value in options.items() for word in ("--option", f"{name}={value}")]
    return subprocess.run(command, cwd=lakeload.folder, capture_output=True, encoding="utf-8", check=False)


def by_copy_into(lakeload, options, file_format, columns=""):
    """Without `columns`, as the documentation has a new table loaded."""
    if not columns:
        options = {"header": "true", "inferSchema": "true"} | options if file_format in ("csv", "excel") else options
    stated = ", ".join(f"{literal(name)} = {literal(value)}" for name, value in options.items())
    return lakeload.run(
        f"CREATE TABLE IF NOT EXISTS t {f'({columns})' if columns else ''}; "
        f"COPY INTO t FROM 'in' FILEFORMAT = {file_format} {f'FORMAT_OPTIONS ({stated})' if stated else ''} "
        + ("" if columns else "COPY_OPTIONS ('mergeSchema' = 'true')")
    )


def read_files(options, file_format):
    arguments = "".join(f", `{name}` => {literal(value)}" for name, value in options.items())
    return f"read_files('in', format => '{file_format}'{arguments})"


def by_query(lakeload, options, file_format):
    return lakeload.run(f"CREATE OR REPLACE TABLE t AS SELECT * FROM {read_files(options, file_format)}")


def by_stream(lakeload, options, file_format):
    return lakeload.run(
        f"CREATE OR REFRESH STREAMING TABLE t AS SELECT * FROM STREAM {read_files(options, file_format)}"
    )


WAYS = {"load": by_command, "copy into": by_copy_into, "read_files": by_query, "stream": by_stream}


def loaded_rows(lakeload):
    """As dicts, in a fixed order. A rescued column shows only where it holds something."""
    rows = delta_rs_rows(lakeload.location("t"))
    return in_order({name: value for name, value in row.items() if value or name != "_rescued_data"} for row in rows)


def in_order(rows):
    return sorted(rows, key=lambda row: [str(value) for _, value in sorted(row.items())])


def sheet(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()
