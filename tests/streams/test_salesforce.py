"""read_api on Salesforce's mock, which simple-salesforce also writes to and reads."""

import csv
import datetime
import io
import json
import random
import re

import pytest
from conftest import ROOT
from deltalake import DeltaTable
from mock_api import CLIENT_ID, CLIENT_SECRET, REFRESH_TOKEN, create_connection, private_key, read_api
from mock_salesforce import DAY, SYSTEM_FIELDS, MockSalesforce, spelled

REFRESH = "REFRESH STREAMING TABLE t"
TEXTS = [
    'a "b", c',
    "two\nlines\r\nand a third",
    "C:\\dir\\",
    '\\"',
    " padded ",
    "null",
    "#N/A",
    "007",
    "Name",
    "日本 🙂",
]


@pytest.fixture
def org(lakeload):
    with MockSalesforce() as mock:
        lakeload.sql(mock.connection())
        yield mock


def accounts(**options):
    return read_api(object="Account", **options)


def define(scd=1, **options):
    flow = f"AUTO CDC INTO t FROM STREAM {accounts(**options)} KEYS (Id) APPLY AS DELETE WHEN IsDeleted"
    return f"CREATE OR REFRESH STREAMING TABLE t; {flow} SEQUENCE BY SystemModstamp STORED AS SCD TYPE {scd}"


def names(lakeload, before=REFRESH):
    return sorted(row["Name"] for row in lakeload.sql(f"{before}; SELECT Name FROM t"))


def used_bulk(org):
    return any(request.path.endswith("/results") for request in org.requests)


@pytest.mark.parametrize("bulk", [True, False])
def test_values_are_those_that_simple_salesforce_reads(lakeload, org, bulk):
    org.page_size = 2
    client = org.client()
    full = {"AnnualRevenue": 1.25e21, "NumberOfEmployees": -3, "Active__c": True, "Renewal__c": "2026-10-24"}
    client.Account.create(full | {"LastCall__c": "2026-10-24T08:30:00.120+0000"})
    for text in TEXTS:
        client.Account.create({"Name": text, "Description": text})
    client.Account.delete(client.Account.create({"Name": "gone"})["id"])
    lakeload.sql(f"CREATE TABLE t AS SELECT * FROM {accounts(bulk=bulk)}")
    assert used_bulk(org) == bulk
    table = DeltaTable(lakeload.location("t")).to_pyarrow_table().sort_by("Id")
    described = {field["name"]: field["type"] for field in client.Account.describe()["fields"]}
    assert table.column_names == [name for name, kind in described.items() if kind != "address"]
    parsers = {"date": datetime.date.fromisoformat, "datetime": datetime.datetime.fromisoformat}
    soql = f"SELECT {', '.join(table.column_names)} FROM Account"
    assert table.to_pylist() == [
        {name: one[name] and parsers.get(described[name], lambda same: same)(one[name]) for name in table.column_names}
        for one in client.query_all(soql)["records"]
    ]
    pages = client.bulk2.Account.query(soql, wait=0)
    in_bulk = [row["Name"] or None for page in pages for row in csv.DictReader(io.StringIO(page, newline=""))]
    assert table["Name"].to_pylist() == in_bulk


@pytest.mark.parametrize("scd", [1, 2])
def test_a_replica_follows_random_changes(lakeload, org, scd):
    org.page_size = 5
    chance, client, live, binned = random.Random(scd), org.client(), [], []
    for turn in range(10):
        for _ in range(15):
            org.advance(chance.choice([1, 1, 30, 400]))
            action = chance.choice(["create", "create", "update", "delete", "purge", "undelete"])
            if action == "undelete" and binned:
                live.append(binned.pop())
                org.undelete("Account", live[-1])
            elif action == "create" or not live:
                live.append(client.Account.create({"Name": str(chance.random())})["id"])
            elif action == "delete":
                binned.append(live.pop(chance.randrange(len(live))))
                client.Account.delete(binned[-1])
            elif action == "purge":
                org.delete("Account", live.pop(chance.randrange(len(live))), for_good=True)
            else:
                client.Account.update(chance.choice(live), {"Name": str(chance.random())})
        # The log of deletes shows whole minutes.
        org.advance(60)
        current = "SELECT Id, Name FROM t" + (" WHERE __END_AT IS NULL" if scd == 2 else "")
        rows = lakeload.rows(f"{REFRESH if turn else define(scd, bulk=True)}; {current}")
        assert rows == [(one["Id"], one["Name"]) for one in client.query_all("SELECT Id, Name FROM Account")["records"]]
    now = datetime.datetime.fromtimestamp(org.now(), datetime.UTC)
    logged = client.Account.deleted(now - datetime.timedelta(days=1), now)["deletedRecords"]
    assert {one["id"] for one in logged} > set(binned)


def test_late_commits_new_fields_and_idle_refreshes(lakeload, org):
    org.insert("Account", Name="a")
    lakeload.sql(define())
    version = DeltaTable(lakeload.location("t")).version()
    lakeload.sql(REFRESH)
    assert DeltaTable(lakeload.location("t")).version() == version
    org.objects["Account"].fields["Tier__c"] = "int"
    org.insert("Account", Name="late", Tier__c=2, SystemModstamp=spelled(org.now() - 300))
    assert lakeload.rows(f"{REFRESH}; SELECT Name, Tier__c FROM t") == [("a", None), ("late", 2)]


def test_keys_mark_a_deleted_row(lakeload, org):
    binned, gone = org.insert("Account", Name="binned"), org.insert("Account", Name="gone")
    lakeload.sql(f"CREATE STREAMING TABLE t AS SELECT * FROM STREAM {accounts(primaryKeys='Id')}")
    org.delete("Account", binned)
    org.delete("Account", gone, for_good=True)
    org.advance(120)
    assert lakeload.rows(f"{REFRESH}; SELECT Id, Name, IsDeleted FROM t") == [
        (binned, "binned", True),
        (gone, None, True),
    ]


def test_appends_take_each_version_once_it_is_settled(lakeload, org):
    key = org.insert("Account", Name="a")
    org.advance(700)
    org.insert("Account", Name="b")
    assert names(lakeload, f"CREATE STREAMING TABLE t AS SELECT * FROM STREAM {accounts()}") == ["a"]
    org.insert("Account", Name="late", SystemModstamp=spelled(org.now() - 300))
    org.delete("Account", key)
    org.advance(700)
    assert names(lakeload, f"{REFRESH}; {REFRESH}") == ["a", "a", "b", "late"]
    assert lakeload.rows("SELECT Id FROM t WHERE IsDeleted") == [(key,)]


@pytest.mark.parametrize("purges", [False, True])
def test_deletes_that_salesforce_has_forgotten_are_an_error(lakeload, org, purges):
    key = org.insert("Account", Name="gone")
    org.insert("Account", Name="stays")
    lakeload.sql(define())
    org.delete("Account", key, for_good=True)
    org.advance(3600 if purges else 16 * DAY)
    if purges:
        org.purge_delete_log()
    org.advance(120)
    assert "SOURCE_DELETES_MISSED" in lakeload.error(REFRESH)
    assert names(lakeload, f"{REFRESH} FULL") == ["stays"]
    org.advance(120)
    assert names(lakeload) == ["stays"]
    org.advance(16 * DAY)
    lakeload.sql(define(ignoreMissedDeletes=True))
    assert "Their rows stay" in lakeload.notices


def test_more_deletes_than_one_reply_takes(lakeload, org):
    org.page_size = 3
    keys = [org.insert("Account", Name="x") for _ in range(80)]
    lakeload.sql(define())
    for key in keys[1:]:
        org.delete("Account", key, for_good=True)
        org.advance(30)
    org.advance(60)
    assert names(lakeload) == ["x"]


def test_bulk_is_for_large_objects_that_it_takes(lakeload, org):
    count = f"SELECT count(DISTINCT Id) FROM {accounts()}"
    assert lakeload.rows(f"SELECT Id FROM {accounts(bulk=True)}") == []
    org.requests.clear()
    for _ in range(10_000):
        org.insert("Account")
    assert (lakeload.rows(count), used_bulk(org)) == ([(10_000,)], False)
    org.insert("Account")
    org.refuses_bulk = True
    assert (lakeload.rows(count), used_bulk(org)) == ([(10_001,)], False)
    org.refuses_bulk = False
    assert (lakeload.rows(count), used_bulk(org)) == ([(10_001,)], True)
    org.last_job_state = "Failed"
    assert "QUERY_TIMEOUT" in lakeload.error(count)


def test_more_fields_than_a_url_holds(lakeload, org):
    fields = [f"A_rather_long_name_of_a_field_{n}__c" for n in range(600)]
    org.define("Wide__c", SYSTEM_FIELDS | dict.fromkeys(fields, "int"))
    for row in range(3):
        org.insert("Wide__c", **{name: 1000 * row + n for n, name in enumerate(fields)})
    rows = lakeload.sql(f"SELECT * FROM {read_api(object='wide__c')} ORDER BY Id")
    assert [[row[name] for name in fields] for row in rows] == [
        [1000 * row + n for n in range(600)] for row in range(3)
    ]


def test_a_stream_leaves_formulas_out(lakeload, org):
    org.define("Account", SYSTEM_FIELDS | {"Name": "string", "Loud__c": "string"}, {"Loud__c": lambda _: "A"})
    org.insert("Account", Name="a")
    assert lakeload.rows(f"SELECT Loud__c FROM {accounts()}") == [("A",)]
    assert "Loud__c" not in lakeload.sql(f"{define()}; SELECT * FROM t")[0]
    assert "Loud__c" in lakeload.notices
    assert lakeload.rows(f"DROP TABLE t; {define(includeFormulaFields=True)}; SELECT Loud__c FROM t") == [("A",)]


def test_limits_and_wrong_names(lakeload, org):
    org.define("Status", {"Id": "id"})
    assert "ends in __c" in lakeload.error(f"SELECT * FROM {read_api(object='Invoice')}")
    assert "a name such as" in lakeload.error(f"SELECT * FROM {read_api(object='Account WHERE x')}")
    assert "Read it whole" in lakeload.error(
        f"CREATE STREAMING TABLE t AS SELECT * FROM STREAM {read_api(object='Status')}"
    )
    org.used = 14_500
    assert "raise maxApiUsage" in lakeload.error(f"SELECT * FROM {accounts()}")
    assert lakeload.sql(f"SELECT * FROM {accounts(maxApiUsage=100)}") == []
    org.used = org.allowed
    assert "over its limit" in lakeload.error(f"SELECT * FROM {accounts()}")


def test_signing_in(lakeload, org):
    org.insert("Account", Name="a")
    session = org.client(username="ann@acme.org", consumer_key=CLIENT_ID, privatekey=private_key()).session_id
    expected, org.oauth.claims = org.oauth.claims, None
    for n, options in enumerate(
        [
            {"bearer_token": session},
            {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "refresh_token": REFRESH_TOKEN},
            {"client_id": CLIENT_ID, "user": "ann@acme.org", "private_key": private_key()},
        ]
    ):
        script = f"{org.connection(f'c{n}', **options)}; SELECT Name FROM {read_api(f'c{n}', object='Account')}"
        assert lakeload.rows(script) == [("a",)]
    assert all(org.oauth.claims[name] == expected[name] for name in ("iss", "sub", "aud"))
    wrong = org.connection("wrong", client_id=CLIENT_ID, client_secret="hush-wrong")
    error = lakeload.error(f"{wrong}; SELECT * FROM {read_api('wrong', object='Account')}")
    assert "invalid_client" in error
    assert "hush" not in error
    assert "needs client_id" in lakeload.error(create_connection("salesforce", "none", instance_url=org.url))


def test_the_manual_s_example_follows_changes_within_one_second(lakeload, org):
    second = spelled(org.now())
    keys = [org.insert("Account", Name="a", SystemModstamp=second) for _ in range(20)]
    page = (ROOT / "docs/apis.md").read_text().replace("https://acme.my.salesforce.com", org.url)
    script, pipeline = re.findall(r"^```sql salesforce\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    lakeload.sql(script, "--param", f"client_id={CLIENT_ID}", "--param", f"client_secret={CLIENT_SECRET}")
    assert lakeload.rows("SELECT DISTINCT Name FROM accounts") == [("a",)]
    for key in keys:
        org.update("Account", key, Name="b", SystemModstamp=second)
    assert lakeload.rows("REFRESH STREAMING TABLE accounts; SELECT Name FROM accounts") == [("b",)] * 20
    org.define("Opportunity", SYSTEM_FIELDS)
    assert [row["num_written_rows"] for row in lakeload.sql(pipeline)] == [20, 0]


def ingest(objects, options=""):
    return f"CREATE OR REFRESH INGESTION PIPELINE p FROM CONNECTION c {objects} INTO main.crm {options}"


def test_a_pipeline_keeps_all_objects_current(lakeload, org):
    org.define("Status", {"Id": "id", "Label": "string"}, deletable=False)
    org.define("Feed", SYSTEM_FIELDS, replicateable=False)
    kept, binned, gone = (org.insert("Account", Name=name) for name in "abc")
    status = org.insert("Status", Label="open")
    lakeload.sql(ingest("SCHEMA objects"))
    assert lakeload.rows("SELECT Name FROM crm.account") == [("a",), ("b",), ("c",)]
    org.objects["Account"].fields["Tier__c"] = "int"
    org.update("Account", kept, Name="changed", Tier__c=1)
    org.delete("Account", binned)
    org.delete("Account", gone, for_good=True)
    org.update("Status", status, Label="closed")
    org.define("Invoice__c", SYSTEM_FIELDS | {"Total__c": "currency"})
    org.insert("Invoice__c", Total__c=2.5)
    org.advance(120)
    lakeload.sql("REFRESH INGESTION PIPELINE p")
    assert lakeload.rows("SELECT Id, Name, Tier__c FROM crm.account") == [(kept, "changed", 1)]
    assert lakeload.rows("SELECT Label FROM crm.status") == [("closed",)]
    assert lakeload.rows("SELECT Total__c FROM crm.invoice__c") == [(2.5,)]
    assert {row["tableName"].lower() for row in lakeload.sql("SHOW TABLES IN crm")} == {
        "account",
        "invoice__c",
        "status",
    }
    assert {row["num_written_rows"] for row in lakeload.sql("REFRESH INGESTION PIPELINE p")} == {0}


def test_a_pipeline_with_history_events_and_chosen_columns(lakeload, org):
    key = org.insert("Account", Name="a", Description="private")
    org.advance(700)
    history = "TABLE Account AS crm.history OPTIONS (scd_type 2, include_columns 'Name')"
    events = "TABLE Account AS crm.events OPTIONS (scd_type 'append', exclude_columns 'Description')"
    active = "TABLE objects.Account AS crm.active OPTIONS (row_filter \"Name = 'b'\")"
    lakeload.sql(ingest(f"{history}, {events}, {active}"))
    for name, is_active in (("b", True), ("c", False), (None, False)):
        org.update("Account", key, Name=name) if name else org.delete("Account", key)
        org.advance(700)
        lakeload.sql("REFRESH INGESTION PIPELINE p")
        assert len(lakeload.sql("SELECT * FROM crm.active")) == is_active
    rows = lakeload.sql("SELECT * FROM crm.history ORDER BY __START_AT")
    assert list(rows[0]) == ["Id", "Name", "__START_AT", "__END_AT"]
    assert [(row["Name"], row["__END_AT"] is None) for row in rows] == [("a", False), ("b", False), ("c", False)]
    rows = lakeload.sql("SELECT * FROM crm.events ORDER BY SystemModstamp")
    assert [(row["Name"], row["IsDeleted"]) for row in rows] == [("a", False), ("b", False), ("c", False), ("c", True)]
    assert "Description" not in rows[0]


def test_a_pipeline_s_file_with_formulas(lakeload, org):
    today = ["Monday"]
    org.define("Account", SYSTEM_FIELDS | {"Day__c": "string"}, {"Day__c": lambda _: today[0]})
    org.insert("Account")
    table = {"source_schema": "objects", "source_table": "Account"}
    table |= {"destination_catalog": "main", "destination_schema": "crm"}
    table["table_configuration"] = {"salesforce_include_formula_fields": True}
    definition = {"connection_name": "c", "source_type": "SALESFORCE", "objects": [{"table": table}]}
    lakeload.write("p.json", json.dumps({"name": "p", "ingestion_definition": definition}))
    for today[0] in ("Monday", "Tuesday"):
        lakeload.pipeline("p.json")
        assert lakeload.rows("SELECT Day__c FROM crm.account") == [(today[0],)]
