"""Other engines' views of a table."""

from pathlib import Path
from urllib.parse import unquote

import duckdb
import polars
import pytest
from deltalake import DeltaTable
from skips import NO_CORPUS

CORPUS = Path(__file__).resolve().parents[2] / "shared/corpus"


def corpus_files(*patterns):
    """Parameters for the public test files that match, or one skipped parameter where they are absent."""
    files = sorted(path for pattern in patterns for path in CORPUS.glob(pattern))
    absent = pytest.param(None, marks=pytest.mark.skip(reason=NO_CORPUS))
    return [pytest.param(path, id=path.name) for path in files] or [absent]


def delta_rs_rows(location, filters=None):
    return DeltaTable(location).to_pyarrow_table(filters=filters).to_pylist()


def polars_rows(location):
    return polars.read_delta(str(location)).to_dicts()


def duckdb_rows(location):
    """DuckDB's Delta extension is a download, so it reads the data files that the log lists."""
    files = [unquote(uri) if not Path(uri).exists() else uri for uri in DeltaTable(location).file_uris()]
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'")
    return connection.read_parquet(files, union_by_name=True).to_arrow_table().to_pylist()


def table_rows(lakeload, table="t"):
    """As tuples, in no particular order between data files."""
    return [tuple(row.values()) for row in delta_rs_rows(lakeload.location(table))]


def table_types(lakeload, table="t"):
    return {field.name: field.type.type for field in DeltaTable(lakeload.location(table)).schema().fields}


def inserted(lakeload, statement, **options):
    return lakeload.sql(statement, **options)[-1]["num_inserted_rows"]
