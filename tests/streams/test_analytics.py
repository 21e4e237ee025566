"""read_api on Google Analytics' export, in the mock of BigQuery."""

import datetime
import json
import math
import re
from decimal import Decimal

import pytest
from conftest import ROOT
from deltalake import DeltaTable
from mock_api import read_api
from mock_bigquery import ACCOUNT, DATASET, EVENTS, PROJECT, USERS, MockBigQuery, field

REFRESH = "REFRESH STREAMING TABLE t"


@pytest.fixture
def bigquery(lakeload):
    with MockBigQuery() as mock:
        lakeload.sql(mock.connection())
        yield mock


def day(days_ago, name="events"):
    return f"{name}_{datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=days_ago):%Y%m%d}"


def events(names, **more):
    return [{"event_name": name} | more for name in names]


def export(name="events", **options):
    return read_api(table=f"{DATASET}.{name}", **options)


def names(lakeload, before=REFRESH, table="t"):
    return "".join(name for (name,) in lakeload.rows(f"{before}; SELECT event_name FROM {table}"))


def days_read(bigquery):
    return {request.path.split("/")[-2] for request in bigquery.requests if request.path.endswith("/data")}


def test_types(lakeload, bigquery):
    values = {
        "BOOLEAN": False,
        "FLOAT": -math.inf,
        "INTEGER": -(2**63),
        "NUMERIC": Decimal("-12345678901234567890123456789.123456789"),
        "BYTES": b"\xff\x00",
        "DATE": datetime.date(2026, 10, 24),
        "DATETIME": datetime.datetime(2026, 10, 24, 8, 30, 0, 5),
        "TIMESTAMP": datetime.datetime(1969, 12, 31, 23, 59, 59, 999_999, datetime.UTC),
        "STRING": "",
    }
    row = {f"a_{kind}": value for kind, value in values.items()}
    row["event_params"] = [{"key": "k", "value": {"string_value": None, "int_value": 7}}, {"key": "{", "value": None}]
    bigquery.put("events_20261024", [row, {}], [*(field(f"a_{kind}", kind) for kind in values), EVENTS[2]])
    lakeload.sql(f"CREATE TABLE t AS SELECT * FROM {read_api(table=f'{PROJECT}.{DATASET}.events')}")
    date = {"_table_date": datetime.date(2026, 10, 24)}
    rows = DeltaTable(lakeload.location("t")).to_pyarrow_table().to_pylist()
    assert rows == [row | date, dict.fromkeys(row) | {"event_params": []} | date]
    assert bigquery.oauth.claims["iss"] == ACCOUNT
    assert bigquery.oauth.claims["scope"].endswith("/bigquery.readonly")


def test_days_with_other_columns(lakeload, bigquery):
    bigquery.put(day(9), events("abcd"))
    bigquery.put(day(8), events("e", platform="web"), [*EVENTS, field("platform", "STRING")])
    for other in ("events_intraday", "users", "events_old"):
        bigquery.put(day(8, other), events("x"))
    assert lakeload.rows(f"SELECT count(*), max(platform) FROM {export()}") == [(5, "web")]
    start = datetime.date.fromisoformat(day(8)[-8:])
    assert lakeload.rows(f"SELECT event_name FROM {export(startValue=start)}") == [("e",)]
    assert "without their date" in lakeload.error(f"SELECT * FROM {export(day(8))}")
    assert "HTTP 404" in lakeload.error(f"SELECT * FROM {read_api(table='other.events')}")


def test_appends_wait_until_a_day_is_final(lakeload, bigquery):
    bigquery.put(day(9), events("ab"))
    bigquery.put(day(1), events("y"))
    assert names(lakeload, f"CREATE STREAMING TABLE t AS SELECT * FROM STREAM {export()}") == "ab"
    assert "left for later" in lakeload.notices
    bigquery.put(day(20), events("c", platform="web"), [*EVENTS, field("platform", "STRING")])
    bigquery.requests.clear()
    assert names(lakeload) == "abc"
    assert days_read(bigquery) == {day(20)}
    at_once = f"CREATE OR REFRESH STREAMING TABLE t AS SELECT * FROM STREAM {export(lookBack=0)}"
    assert names(lakeload, f"{at_once}; {REFRESH}") == "abcy"


def test_the_manual_s_example_replaces_a_day_that_is_written_anew(lakeload, bigquery):
    bigquery.put(day(9), events("a"))
    bigquery.put(day(1), events("bcdef"))
    script = re.search(r"^```sql analytics\n(.*?)^```", (ROOT / "docs/apis.md").read_text(), re.MULTILINE | re.DOTALL)[
        1
    ]
    own = f":key, host '{bigquery.url}', token_endpoint '{bigquery.url}/token'"
    lakeload.sql(script.replace(":key", own), "--param", f"key={bigquery.key}")
    refresh = "REFRESH STREAMING TABLE events"
    bigquery.requests.clear()
    assert (names(lakeload, refresh, "events"), days_read(bigquery)) == ("abcdef", set())
    for rewritten in ("xy", "pqrstuv"):
        bigquery.put(day(1), events(rewritten))
        assert names(lakeload, refresh, "events") == "a" + rewritten


def test_a_day_that_changes_during_its_read_is_not_loaded(lakeload, bigquery):
    bigquery.put(day(9), events("abcdef"))
    answer = bigquery.answer

    def rewrite(request):
        if "pageToken" in request.query:
            bigquery.put(day(9), events("fedcba"))
        return answer(request)

    bigquery.answer = rewrite
    assert "has changed while it was read" in lakeload.error(f"SELECT * FROM {export()}")


def test_users_keep_their_latest_day(lakeload, bigquery):
    bigquery.put(day(2, "users"), [{"user_id": "a", "revenue": 2}], USERS)
    bigquery.put(day(3, "users"), [{"user_id": "a", "revenue": 1}, {"user_id": "b", "revenue": 5}], USERS)
    flow = f"AUTO CDC INTO t FROM STREAM {export('users')} KEYS (user_id) SEQUENCE BY _table_date"
    assert lakeload.rows(f"CREATE STREAMING TABLE t; {flow}; SELECT user_id, revenue FROM t") == [("a", 2), ("b", 5)]


def test_a_pipeline_keeps_the_export_current(lakeload, bigquery):
    bigquery.put(day(9), events("a"))
    bigquery.put(day(1), events("bcd"))
    bigquery.put("other_20261024", events("x"))
    lakeload.sql(f"CREATE OR REFRESH INGESTION PIPELINE p FROM CONNECTION c SCHEMA {DATASET} INTO main.site")
    assert names(lakeload, "USE site", "events") == "abcd"
    bigquery.put(day(1), events("ef", platform="web"), [*EVENTS, field("platform", "STRING")])
    bigquery.put(day(2, "users"), [{"user_id": "a", "revenue": 1}], USERS)
    bigquery.put(day(1, "users"), [{"user_id": "a", "revenue": 2}], USERS)
    lakeload.sql("REFRESH INGESTION PIPELINE p")
    assert lakeload.rows("SELECT event_name, platform FROM site.events") == [("a", None), ("e", "web"), ("f", "web")]
    assert lakeload.rows("SELECT user_id, revenue FROM site.users") == [("a", 2)]
    bigquery.requests.clear()
    assert [row["num_written_rows"] for row in lakeload.sql("REFRESH INGESTION PIPELINE p")] == [0, 0]
    assert days_read(bigquery) == set()


def test_a_pipeline_s_file_that_appends(lakeload, bigquery):
    bigquery.put(day(9), events("aa"))
    bigquery.put(day(1), events("y"))
    table = {"source_catalog": PROJECT, "source_schema": DATASET, "source_table": "events"}
    table |= {"destination_catalog": "main", "destination_schema": "site"}
    definition = {"connection_name": "c", "objects": [{"table": table}]}
    definition["table_configuration"] = {"scd_type": "APPEND_ONLY", "exclude_columns": ["event_params"]}
    lakeload.write("p.json", json.dumps({"name": "p", "ingestion_definition": definition}))
    for _ in range(2):
        lakeload.pipeline("p.json")
    rows = lakeload.sql("SELECT * FROM site.events")
    assert [list(row) for row in rows] == [["event_name", "event_timestamp", "_table_date"]] * 2
