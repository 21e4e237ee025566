"""Credentials in settings and in table properties reach no log, message or table."""

import json

import pytest

PROPERTIES = [
    "'fs.s3a.secret.key' = 'SEKRET'",
    "fs.azure.account.key.acct.dfs.core.windows.net 'SEKRET'",
    "'fs.azure.sas.box.acct.blob.core.windows.net' = 'SEKRET'",
    "'awsSecretKey' = 'SEKRET'",
    "`db.pwd` = 'SEKRET'",
    "'source' = 'postgresql://ann:SEKRET@db/shop'",
    "'source' = 'AccountName=a;AccountKey=SEKRET'",
    "'source' = 'https://host/box?sv=1&sig=SEKRET'",
]
STATEMENTS = [
    "CREATE TABLE n (a INT) TBLPROPERTIES ({})",
    "ALTER TABLE t SET TBLPROPERTIES ({})",
    "CREATE MATERIALIZED VIEW n TBLPROPERTIES ({}) AS SELECT 1 AS a",
]
SETTINGS = [
    "SET fs.s3a.secret.key=SEKRET",
    "SET spark.hadoop.fs.s3a.access.key = SEKRET",
    "SELECT 1; -- next\nset `spark.anything` = 'SEKRET'",
    "SET my.key SEKRET",
    "SETT fs.s3a.secret.key = SEKRET",
]


def test_a_refused_statement_leaves_no_trace(lakeload, server):
    lakeload.sql("CREATE TABLE t (a INT)")
    for statement in [*SETTINGS, *(form.format(each) for form in STATEMENTS for each in PROPERTIES)]:
        reply = server.execute(statement)
        assert reply["status"]["state"] == "FAILED", statement
        assert "SEKRET" not in json.dumps(reply), statement
    for accepted in ("SET anything = 'SEKRET'", "SET fs.azure.account.key.acct.dfs.core.windows.net=SEKRET"):
        assert "SEKRET" not in json.dumps(server.execute(accepted))
    assert [path for path in lakeload.warehouse.rglob("*") if path.is_file() and b"SEKRET" in path.read_bytes()] == []


def test_harmless_text_is_kept(lakeload, server):
    statements = [
        "CREATE TABLE t (account_key INT) TBLPROPERTIES ('key' = 'id')",
        "SET spark.sql.session.timeZone = UTC",
        "UPDATE t SET account_key = 1 WHERE 'pwd' <> 'x'",
    ]
    assert [server.execute(statement)["status"]["state"] for statement in statements] == ["SUCCEEDED"] * 3
    lakeload.sql("ALTER TABLE t SET TBLPROPERTIES ('has.secret' = 'false', 'tokenizer' = 'x')")
    audited = [json.loads(line).get("sql") for line in (lakeload.warehouse / "audit.jsonl").read_text().splitlines()]
    assert set(statements) <= set(audited)


@pytest.mark.parametrize("kind", ["TABLE", "MATERIALIZED VIEW"])
def test_one_that_another_writer_stored_is_not_shown(lakeload, kind):
    lakeload.sql(f"CREATE {kind} t TBLPROPERTIES ('note' = 'SEKRET', 'team' = 'sales') AS SELECT 1 AS a")
    for commit in lakeload.location("t").glob("_delta_log/*.json"):
        # Other writers' commits have no checksum.
        commit.write_text(commit.read_text().replace("note", "fs.s3a.secret.key").replace("lakeloadChecksum", "other"))
    for show in ("SHOW CREATE TABLE", "SHOW TBLPROPERTIES", "DESCRIBE EXTENDED", "DESCRIBE DETAIL", "DESCRIBE HISTORY"):
        shown = str(lakeload.sql(f"REFRESH TABLE t; {show} t"))
        assert "sales" in shown and "SEKRET" not in shown, show
