"""Warehouses that earlier releases wrote, with released_warehouse.py, open whole and go on where they stopped."""

import tarfile
from decimal import Decimal
from pathlib import Path

import pytest
import released_warehouse as released
from conftest import PROGRAM
from readers import inserted, table_rows
from released_warehouse import LANDING, LOAD_ORDERS, LOAD_PRICES, REFRESHED, land
from served import Server
from test_notifications import event_log

REFRESH_ALL = "USE shop.raw;" + "".join(f"REFRESH {name};" for name in REFRESHED)


@pytest.fixture(params=sorted((Path(__file__).parents[1] / "released").iterdir()), ids=lambda path: path.name)
def old(request, lakeload):
    with tarfile.open(request.param) as archive:
        archive.extractall(lakeload.folder, filter="tar")
    return lakeload


def column(lakeload, query, *args):
    return sorted(value for row in lakeload.sql(f"USE shop.raw; {query}", *args) for value in row.values())


def test_tables_history_and_rejects_are_as_they_were(old):
    assert column(old, "SELECT amount FROM orders") == [Decimal(n) for n in ("1.5", "2.75", "3.5", "4.5", "5.5")]
    assert column(old, "SELECT count(*) FROM orders VERSION AS OF 3") == [2]
    assert column(old, "SELECT path FROM load_history('orders')") == [f"{LANDING}/orders/{n}.csv" for n in range(1, 6)]
    assert column(old, "SELECT path FROM load_rejects('orders')") == [f"{LANDING}/orders/3.csv"]
    assert "positive" in old.error("INSERT INTO shop.raw.orders VALUES (9, -1, NULL)")


def test_grants_and_tokens_hold(old):
    assert column(old, "SELECT * FROM large", "--as", "ann") == [4, 5]
    assert "PERMISSION_DENIED" in old.error("SELECT * FROM shop.raw.orders", "--as", "ann")
    with Server(PROGRAM, old.warehouse) as server:
        reply = server.execute("SELECT current_user()", (old.folder / "token").read_text())
    assert reply["result"]["data_array"] == [["ann"]]


def test_reruns_load_nothing(old):
    assert inserted(old, LOAD_ORDERS) == 0
    # The history of that time does not say which sheet was read.
    for options in ("", "FORMAT_OPTIONS ('dataAddress' = 'Old')", "FORMAT_OPTIONS ('dataAddress' = '*')"):
        assert inserted(old, f"{LOAD_PRICES} {options}") == 0
    released.run(old, "load", "shop.raw.stock", f"{LANDING}/stock")
    old.sql(REFRESH_ALL)
    for table, count in {"orders": 5, "prices": 1, "stock": 1, "bronze": 2, "silver": 2, "people": 1}.items():
        assert column(old, f"SELECT count(*) FROM {table}") == [count], table


def test_new_and_corrected_files_load(old):
    land(old, "orders/3.csv", "id,amount\n3,3.25\n")
    # Enough loads to merge old parts of the history with new ones.
    for day in range(6, 12):
        land(old, f"orders/{day}.csv", f"id,amount\n{day},1\n")
        old.sql(LOAD_ORDERS)
    old.sql("VACUUM shop.raw.orders")
    assert inserted(old, LOAD_ORDERS) == 0
    assert sorted(row[0] for row in table_rows(old, "shop.raw.orders")) == list(range(1, 12))
    assert column(old, "SELECT amount FROM orders WHERE id = 3") == [Decimal("3.25")]
    assert column(old, "SELECT path FROM load_rejects('orders')") == []
    land(old, "stock/b.csv", "item,count\nink,4\n")
    released.run(old, "load", "shop.raw.stock", f"{LANDING}/stock")
    assert column(old, "SELECT count FROM stock") == [3, 4]


def test_streams_resume(old, spark):
    land(old, "clicks/2.json", '{"n": 3}\n')
    released.change_people(old, "INSERT INTO people VALUES (2, 'Bo')")
    old.sql(REFRESH_ALL)
    released.run_python_stream(spark)
    assert column(old, "SELECT n FROM silver") == [10, 20, 30]
    assert column(old, "SELECT n FROM total") == [60]
    assert column(old, "SELECT name FROM people") == ["Ada", "Bo"]
    assert column(old, "SELECT n FROM clicks") == ["1", "2", "3"]
    assert column(old, f"SELECT count(*) FROM cloud_files_state('{LANDING}/_checkpoint')") == [2]


def test_the_log_of_file_events_goes_on(old, moto):
    [(last,)] = event_log(old, "SELECT max(id) FROM events")
    released.pass_file_event(old, moto)
    assert event_log(old, "SELECT max(id) FROM events") == [(last + 1,)]


def test_a_dropped_table_comes_back(old):
    old.sql("DROP TABLE shop.raw.orders; UNDROP TABLE shop.raw.orders")
    assert inserted(old, LOAD_ORDERS) == 0
    assert column(old, "SELECT * FROM large", "--as", "ann") == [4, 5]
