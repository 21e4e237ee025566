"""The other engines. Each has a few ways to do the job, and is credited with the fastest."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import chdb
import duckdb
import polars as pl
from deltalake import WriterProperties

from cases import Case, Column
from data import duckdb_type, select_list

# Reads the case's files from the first folder, and writes Snappy Parquet into the second.
Loader = Callable[[Case, Path, Path], None]

SNAPPY_DELTA = {"writer_properties": WriterProperties(compression="SNAPPY")}

POLARS_TYPES: dict[str, pl.DataType] = {
    "BOOLEAN": pl.Boolean(),
    "INT": pl.Int32(),
    "BIGINT": pl.Int64(),
    "DOUBLE": pl.Float64(),
    "DECIMAL(10,2)": pl.Decimal(10, 2),
    "STRING": pl.String(),
    "DATE": pl.Date(),
    "TIMESTAMP": pl.Datetime("us"),
}

CLICKHOUSE_TYPES = {
    "BOOLEAN": "Bool",
    "INT": "Int32",
    "BIGINT": "Int64",
    "DOUBLE": "Float64",
    "DECIMAL(10,2)": "Decimal(10,2)",
    "STRING": "String",
    "DATE": "Date32",
    "TIMESTAMP": "DateTime64(6, 'UTC')",
}


CLICKHOUSE_FORMATS = {"json": "JSONEachRow", "parquet": "Parquet", "avro": "Avro", "orc": "ORC", "txt": "LineAsString"}


def backslash_literal(text: object) -> str:
    """A string literal for ClickHouse or Lakeload."""
    return "'" + str(text).replace("\\", "\\\\").replace("'", "\\'") + "'"


def scan_with_duckdb(case: Case) -> str:
    columns = "{" + ", ".join(f"{column.name}: '{duckdb_type(column)}'" for column in case.columns) + "}"
    csv = "" if case.infers else f", auto_detect = false, columns = {columns}, ignore_errors = {bool(case.spoiled)}"
    return {
        "json": f"read_json($files, format = 'newline_delimited', columns = {columns})",
        "parquet": "read_parquet($files)",
        "txt": f"read_csv($files, header = false, auto_detect = false, quote = '', sep = chr(1), columns = {columns})",
    }.get(case.format, f"""read_csv($files, header = true, escape = '"'{csv})""")


def load_with_duckdb(case: Case, source: Path, output: Path, *, file_per_thread: bool) -> None:
    layout = f"PARTITION_BY {case.partition_by}" if case.partition_by else f"PER_THREAD_OUTPUT {file_per_thread}"
    with duckdb.connect(config={"preserve_insertion_order": False}) as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(
            f"COPY (SELECT {select_list(case)} FROM {scan_with_duckdb(case)}) TO $output "
            f"(FORMAT parquet, COMPRESSION snappy, {layout})",
            {"files": str(source / "*"), "output": str(output / "out.parquet")},
        )


def polars_type(column: Column) -> pl.DataType:
    if column.type == "STRUCT":
        return pl.Struct({child.name: polars_type(child) for child in column.children})
    return pl.List(polars_type(column.children[0])) if column.children else POLARS_TYPES[column.type]


def polars_schema(case: Case) -> dict[str, pl.DataType]:
    return {column.name: polars_type(column) for column in case.columns}


def scan_with_polars(case: Case, source: Path) -> pl.LazyFrame:
    schema = polars_schema(case)
    match case.format:
        case "json":
            return pl.scan_ndjson(source / "*", schema=schema)
        case "parquet":
            return pl.scan_parquet(source / "*")
        case "avro":
            return pl.read_avro(source / "part.avro").lazy()
        case "txt":
            return pl.scan_csv(source / "*", schema=schema, has_header=False, separator="\x01", quote_char=None)
    return pl.scan_csv(source / "*", schema=None if case.infers else schema, try_parse_dates=case.infers)


def stream_with_polars(case: Case, source: Path, output: Path) -> None:
    target = pl.PartitionBy(output, key=case.partition_by) if case.partition_by else output / "out.parquet"
    scan_with_polars(case, source).sink_parquet(target, mkdir=True, compression="snappy", maintain_order=False)


def collect_with_polars(case: Case, source: Path, output: Path) -> None:
    scan_with_polars(case, source).collect().write_parquet(
        output / "out.parquet", compression="snappy", partition_by=case.partition_by or None
    )


def stream_to_delta(case: Case, source: Path, output: Path) -> None:
    scan_with_polars(case, source).sink_delta(output, delta_write_options=SNAPPY_DELTA)


def collect_to_delta(case: Case, source: Path, output: Path) -> None:
    scan_with_polars(case, source).collect().write_delta(output, delta_write_options=SNAPPY_DELTA)


def clickhouse_type(column: Column) -> str:
    if column.type == "STRUCT":
        return f"Tuple({', '.join(f'{child.name} {clickhouse_type(child)}' for child in column.children)})"
    if column.children:
        return f"Array({clickhouse_type(column.children[0])})"
    return f"Nullable({CLICKHOUSE_TYPES[column.type]})" if column.null_percent else CLICKHOUSE_TYPES[column.type]


def load_with_chdb(case: Case, source: Path, output: Path, *, parallel_parsing: bool) -> None:
    structure = ", ".join(f"{column.name} {clickhouse_type(column)}" for column in case.columns)
    files = backslash_literal(source / f"*.{case.format}")
    reader = CLICKHOUSE_FORMATS.get(case.format, "CSVWithNames")
    columns = "" if case.infers else ", " + backslash_literal(structure)
    key = case.partition_by
    target = backslash_literal(output / (f"{key}={{_partition_id}}/out.parquet" if key else "out.parquet"))
    # Without precise_float_parsing, some doubles are off in their last digit.
    chdb.query(
        f"INSERT INTO FUNCTION file({target}, Parquet) {key and 'PARTITION BY ' + key} "
        f"SELECT * FROM file({files}, {reader}{columns}) "
        "SETTINGS output_format_parquet_compression_method = 'snappy', precise_float_parsing = 1, "
        f"input_format_allow_errors_ratio = {int(bool(case.spoiled))}, max_partitions_per_insert_block = 0, "
        f"output_format_parquet_write_bloom_filter = 0, input_format_parallel_parsing = {int(parallel_parsing)}"
    )


PEERS: dict[str, list[Loader]] = {
    "duckdb": [partial(load_with_duckdb, file_per_thread=choice) for choice in (False, True)],
    "polars": [stream_with_polars, collect_with_polars],
    "chdb": [partial(load_with_chdb, parallel_parsing=choice) for choice in (True, False)],
    "polars-delta": [stream_to_delta, collect_to_delta],
}


def can_run(peer: str, case: Case) -> bool:
    """DuckDB's Avro reader is a download, only ClickHouse reads ORC, and Polars cannot drop a bad row."""
    if case.transforms:
        return peer == "duckdb"
    if peer == "polars-delta":
        return case.name == "typed"
    if peer == "polars" and case.spoiled:
        return False
    return case.format not in {"duckdb": ("avro", "orc"), "chdb": ()}.get(peer, ("orc",))
