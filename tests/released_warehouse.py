"""Writes a warehouse with each kind of stored state, for test_released.py.

    PYTHONPATH=PACKAGE_FOLDER LAKELOAD_BIN=PROGRAM python tests/released_warehouse.py tests/released/VERSION.tar.xz

Run it once for each release, with that release's program and Python package. Never write an older archive again.
"""

import contextlib
import io
import os
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import openpyxl
import servers
from conftest import PROGRAM, Lakeload

sys.path.append(str(Path(__file__).parent / "streams"))
from test_notifications import MANAGED, Sqs, create_location, refresh

LANDING = "/Volumes/shop/raw/landing"

CATALOG = f"""
    CREATE CATALOG shop; CREATE SCHEMA shop.raw COMMENT 'as it came'; USE shop.raw;
    CREATE VOLUME landing;
    CREATE GROUP analysts WITH USER ann;
    GRANT USE CATALOG ON CATALOG shop TO analysts; GRANT USE SCHEMA ON SCHEMA raw TO analysts;
    CREATE TABLE orders (id INT NOT NULL, amount DECIMAL(6,2), source_file STRING)
      TBLPROPERTIES ('delta.checkpointInterval' = 3);
    ALTER TABLE orders ADD CONSTRAINT positive CHECK (amount > 0);
    CREATE TABLE prices (item STRING, price DOUBLE) PARTITIONED BY (item);
    CREATE VIEW large AS SELECT id FROM orders WHERE amount >= 4;
    GRANT SELECT ON VIEW large TO analysts;
    CREATE CONNECTION crm TYPE sqlite OPTIONS (path '{LANDING}/crm.sqlite')"""

LOAD_ORDERS = f"""
    COPY INTO shop.raw.orders FROM (SELECT *, _metadata.file_path AS source_file FROM '{LANDING}/orders')
    FILEFORMAT = CSV FORMAT_OPTIONS ('mode' = 'DROPMALFORMED') COPY_OPTIONS ('onChange' = 'replace')"""
LOAD_PRICES = f"COPY INTO shop.raw.prices FROM '{LANDING}/prices' FILEFORMAT = EXCEL"

REFRESHED = {
    "STREAMING TABLE bronze": f"SELECT * FROM STREAM read_files('{LANDING}/clicks', format => 'json')",
    "STREAMING TABLE silver": "SELECT n * 10 AS n FROM STREAM(bronze)",
    "STREAMING TABLE people": "SELECT * FROM STREAM read_database('crm', table => 'people', cursorColumn => 'id')",
    "MATERIALIZED VIEW total": "SELECT sum(n) AS n FROM silver",
}


def landing_of(lakeload):
    """The volume's folder on the disk."""
    (folder,) = (lakeload.warehouse / "volumes").iterdir()
    return folder


def land(lakeload, name, content):
    path = lakeload.write(landing_of(lakeload) / name, content)
    # Whole seconds survive every archive and file system.
    os.utime(path, (path.stat().st_mtime // 1,) * 2)


def change_people(lakeload, statement):
    with contextlib.closing(sqlite3.connect(landing_of(lakeload) / "crm.sqlite")) as database:
        database.executescript(statement)


def run_python_stream(spark):
    reader = spark.readStream.format("cloudFiles").option("cloudFiles.format", "json")
    writer = reader.option("cloudFiles.schemaLocation", f"{LANDING}/_schema").load(f"{LANDING}/clicks").writeStream
    writer.option("checkpointLocation", f"{LANDING}/_checkpoint").trigger(availableNow=True)
    writer.toTable("shop.raw.clicks").awaitTermination()


def write_loads(lakeload):
    for day in range(1, 6):
        land(lakeload, f"orders/{day}.csv", f"id,amount\n{day},{day}.50\n" + "x,1\n" * (day in (2, 3)))
        lakeload.sql(LOAD_ORDERS)
    land(lakeload, "orders/2.csv", "id,amount\n2,2.75\n")
    lakeload.sql(LOAD_ORDERS)

    book = openpyxl.Workbook()
    for sheet, row in [(book.active, ["pen", 1.5]), (book.create_sheet("Old"), ["ink", 9])]:
        sheet.append(["item", "price"])
        sheet.append(row)
    book.save(saved := io.BytesIO())
    land(lakeload, "prices/list.xlsx", saved.getvalue())
    lakeload.sql(f"{LOAD_PRICES} FORMAT_OPTIONS ('dataAddress' = 'Old')")

    land(lakeload, "stock/a.csv", "item,count\npen,3\n")
    run(lakeload, "load", "shop.raw.stock", f"{LANDING}/stock")


def write_streams(lakeload):
    from lakeload.spark import SparkSession  # noqa: PLC0415

    land(lakeload, "clicks/1.json", '{"n": 1}\n{"n": 2}\n')
    change_people(lakeload, "CREATE TABLE people (id INT, name TEXT); INSERT INTO people VALUES (1, 'Ada')")
    lakeload.sql("USE shop.raw;" + "".join(f"CREATE {name} AS {query};" for name, query in REFRESHED.items()))
    with SparkSession.builder.config("spark.sql.warehouse.dir", str(lakeload.warehouse)).getOrCreate() as spark:
        run_python_stream(spark)


def pass_file_event(lakeload, moto):
    """Leaves one more event in the warehouse's log, and nothing that names the emulator."""
    queue = Sqs(moto)
    env = os.environ | queue.env(queue.host)
    create_location(lakeload, queue)
    queue.land("in/a.json", b'{"id": 1}')
    lakeload.sql(refresh(f"{queue.bucket}/in", **MANAGED), env=env)
    lakeload.sql("DROP TABLE t; DROP EXTERNAL LOCATION l; DROP STORAGE CREDENTIAL k", env=env)


def run(lakeload, *args):
    return subprocess.check_output([PROGRAM, "--warehouse", lakeload.warehouse, *args], text=True)


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=int(member.mtime), deep=False)


def main(target):
    with tempfile.TemporaryDirectory() as folder, servers.moto(Path(folder)) as moto:
        lakeload = Lakeload(Path(folder))
        lakeload.sql(CATALOG)
        write_loads(lakeload)
        write_streams(lakeload)
        pass_file_event(lakeload, moto)
        lakeload.write("token", run(lakeload, "token", "create", "ann").strip())
        # The one absolute path that is stored. It is stale in any warehouse that was moved.
        note = landing_of(lakeload) / "_checkpoint/table"
        note.write_text(note.read_text().removeprefix(folder))
        with tarfile.open(target, "w:xz") as archive:
            for name in ("warehouse", "token"):
                archive.add(lakeload.folder / name, name, filter=anonymous)


if __name__ == "__main__":
    main(sys.argv[1])
