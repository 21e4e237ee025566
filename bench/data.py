"""Generates a case's input files, and sums up rows so that outputs can be compared."""

import hashlib
import os
import shutil
from pathlib import Path

import duckdb
import polars as pl
from pyarrow import orc, parquet

from cases import Case, Column

SEED = 1
CHUNK_ROWS = 500_000
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lakeload" / "bench"


def duckdb_type(column: Column) -> str:
    if column.type == "STRUCT":
        return f"STRUCT({', '.join(f'{child.name} {duckdb_type(child)}' for child in column.children)})"
    return f"{duckdb_type(column.children[0])}[]" if column.children else column.type


def value_sql(column: Column, salt: str = "i") -> str:
    number = f"CAST(hash({salt}, '{column.name}', {SEED}) >> 1 AS BIGINT)"
    if column.type == "STRUCT":
        return f"struct_pack({', '.join(f'{child.name} := {value_sql(child, salt)}' for child in column.children)})"
    if column.children:
        return f"list_transform(range({number} % 4), lambda k: {value_sql(column.children[0], 'i * 4 + k')})"
    value = f"list_transform([{number}], lambda r: CAST({column.value} AS {column.type}))[1]"
    return f"CASE WHEN hash({number}) % 100 >= {column.null_percent} THEN {value} END"


def rows_sql(case: Case, start: int, end: int) -> str:
    columns = ", ".join(f"{value_sql(column)} AS {column.name}" for column in case.columns)
    return f"SELECT {columns} FROM range({start}, {end}) AS numbers(i)"


def select_list(case: Case) -> str:
    transforms = dict(case.transforms)
    return ", ".join(f"{transforms.get(column.name, column.name)} AS {column.name}" for column in case.columns)


def write_csv(case: Case, folder: Path) -> None:
    rows_per_file = -(-case.rows // case.files)
    for start in range(0, case.rows, CHUNK_ROWS):
        chunk = duckdb.connect().sql(rows_sql(case, start, min(start + CHUNK_ROWS, case.rows))).pl()
        if case.spoiled:
            is_spoiled = pl.int_range(start, start + chunk.height) % 100 == 99
            text = pl.when(is_spoiled).then(pl.lit("some")).otherwise(pl.col(case.spoiled).cast(pl.String))
            chunk = chunk.with_columns(text.alias(case.spoiled))
        row = start
        while row < start + chunk.height:
            number, offset = divmod(row, rows_per_file)
            part: pl.DataFrame = chunk.slice(row - start, rows_per_file - offset)
            with (folder / f"part-{number:05}.csv").open("ab") as file:
                part.write_csv(file, include_header=offset == 0, datetime_format="%Y-%m-%d %H:%M:%S")
            row += part.height


def write_xml(case: Case, rows: duckdb.DuckDBPyRelation, path: Path) -> None:
    """The generated text has no character that needs an escape."""
    fields = ", ".join(f"'<{column.name}>' || {column.name} || '</{column.name}>'" for column in case.columns)
    lines = rows.select(f"concat('<row>', {fields}, '</row>')").pl().to_series()
    path.write_text("\n".join(["<rows>", *lines, "</rows>"]), encoding="utf-8")


def write_files(case: Case, folder: Path) -> None:
    rows = duckdb.connect().sql(rows_sql(case, 0, case.rows))
    path = folder / f"part.{case.format}"
    match case.format:
        case "csv":
            write_csv(case, folder)
        case "csv.gz":
            rows.write_csv(str(path), compression="gzip")
        case "json" if all(column.null_percent > 90 for column in case.columns[1:]):
            # Such records leave their NULLs out.
            members = (f"""'"{column.name}":' || to_json({column.name})::VARCHAR""" for column in case.columns)
            lines = rows.select(f"'{{' || concat_ws(',', {', '.join(members)}) || '}}'")
            lines.write_csv(str(path), header=False, quotechar="")
        case "json":
            duckdb.execute(f"COPY ({rows_sql(case, 0, case.rows)}) TO ? (FORMAT json)", [str(path)])
        case "txt":
            rows.write_csv(str(path), header=False, quotechar="")
        case "xml":
            write_xml(case, rows, path)
        case "parquet":
            utc = pl.col(pl.Datetime).dt.replace_time_zone("UTC")
            parquet.write_table(rows.pl().with_columns(utc).to_arrow(), path, store_decimal_as_integer=True)
        case "orc":
            orc.write_table(rows.to_arrow_table(), path, compression="snappy")
        case "avro":
            rows.pl().write_avro(path, compression="snappy", name="row")


def input_folder(case: Case) -> Path:
    """The folder of the case's files, which are generated on first use."""
    # Another release of DuckDB may draw other numbers.
    recipe = f"{rows_sql(case, 0, case.rows)} {case.files} {case.format} {duckdb.__version__}{case.spoiled}"
    folder = CACHE / f"{case.format}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if not folder.exists():
        draft = folder.with_suffix(".tmp")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        write_files(case, draft)
        draft.rename(folder)
    return folder


def checksums(case: Case, source: str, parameters: list[list[str]]) -> dict[str, int]:
    """The row count, and for each column a sum that does not depend on the order of the rows."""
    sums = ["count(*)"]
    for column in case.columns:
        value = (
            f"epoch_us({column.name})"
            if column.type == "TIMESTAMP"
            else f"CAST({column.name} AS {duckdb_type(column)})"
        )
        sums.append(f"sum(hash({value}))")
    (row,) = duckdb.execute(f"SELECT {', '.join(sums)} FROM {source}", parameters).fetchall()
    return dict(zip(["the row count", *(column.name for column in case.columns)], row, strict=True))


def expected_checksums(case: Case) -> dict[str, int]:
    """From the generator itself, so that no reader is trusted."""
    rows = rows_sql(case, 0, case.rows) + (" WHERE i % 100 <> 99" if case.spoiled else "")
    return checksums(case, f"(SELECT {select_list(case)} FROM ({rows}))", [])


def output_checksums(case: Case, files: list[Path]) -> dict[str, int]:
    return checksums(case, f"read_parquet(?, hive_partitioning = {bool(case.partition_by)})", [list(map(str, files))])
