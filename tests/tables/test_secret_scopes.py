"""Secret scopes: who may read them, and where their values must not show."""

SET_UP = (
    "CREATE SECRET SCOPE `my-scope`; ALTER SECRET SCOPE `my-scope` SET SECRETS ('Key' = 'hunter\\'2', 'old' = 'gone')"
)
SECRET = "secret('my-scope', 'key')"


def test_a_value_is_usable_but_never_shown(lakeload):
    lakeload.sql(f"{SET_UP}; ALTER SECRET SCOPE `my-scope` UNSET SECRETS ('old')")
    assert lakeload.rows("SHOW SECRETS IN `my-scope`") == [("key",)]
    query = f"SELECT 'a ' || {SECRET} AS text, array({SECRET}) AS nested, length({SECRET}) AS n"
    query += ", try_secret('my-scope', 'old') AS old"
    assert lakeload.rows(query) == [("a [REDACTED]", ["[REDACTED]"], 8, None)]
    assert "hunter" not in lakeload.error(f"SELECT int({SECRET})")
    assert "hunter" not in lakeload.error("ALTER SECRET SCOPE `my-scope` SET SECRETS ('key' = 'hunter2' 'x' 3)")
    assert "SECRET_NOT_FOUND" in lakeload.error("SELECT secret('my-scope', 'old')")
    assert "Syntax error" in lakeload.error(f"CREATE TABLE t (n INT) TBLPROPERTIES ('a' = {SECRET})")
    holders = [path.name for path in lakeload.warehouse.rglob("*") if path.is_file() and b"hunter" in path.read_bytes()]
    assert holders == ["secrets.sqlite"]
    lakeload.sql("DROP SECRET SCOPE `my-scope`")
    assert b"hunter" not in (lakeload.warehouse / "secrets.sqlite").read_bytes()


def test_reading_and_writing_are_granted(lakeload, monkeypatch):
    monkeypatch.setenv("LAKELOAD_SECRET_ENV__KEY", "four")
    lakeload.sql(f"{SET_UP}; CREATE USER ann")
    assert lakeload.rows("SELECT length(secret('env', 'key'))") == [(4,)]
    as_ann = ("--as", "ann")
    assert "SECRET_NOT_FOUND" in lakeload.error("SELECT secret('env', 'key')", *as_ann)
    assert lakeload.sql("SHOW SECRET SCOPES", *as_ann) == []
    for statement in (f"SELECT {SECRET}", "SHOW SECRETS IN `my-scope`", "CREATE SECRET SCOPE mine"):
        assert "PERMISSION_DENIED" in lakeload.error(statement, *as_ann)
    lakeload.sql("GRANT READ SECRET ON SECRET SCOPE `my-scope` TO ann")
    assert lakeload.sql(f"SELECT length({SECRET}) AS n", *as_ann) == [{"n": 8}]
    assert "WRITE SECRET" in lakeload.error("ALTER SECRET SCOPE `my-scope` UNSET SECRETS ('key')", *as_ann)


def test_options_and_definitions_take_a_secret_by_its_name(lakeload):
    lakeload.write("in/a.csv", "n|m\n1|2\n")
    lakeload.sql("""CREATE SECRET SCOPE s; ALTER SECRET SCOPE s SET SECRETS (sep = '|', host = 'db.example');
        CREATE CONNECTION c TYPE postgresql OPTIONS (host secret('s', 'host'), database 'd',
            user 'u', password secret('s', 'sep'));
        CREATE STREAMING TABLE t AS
        SELECT n FROM STREAM read_files('in', format => 'csv', sep => secret('s', 'sep'))""")
    assert "host=db.example" in lakeload.sql("DESCRIBE CONNECTION c")[0]["options"]
    lakeload.write("in/b.csv", "n|m\n3|4\n")
    lakeload.sql("REFRESH STREAMING TABLE t")
    assert lakeload.rows("SELECT n FROM t") == [(1,), (3,)]


def test_a_notebook_keeps_it_out_of_its_output_and_the_history(lakeload):
    lakeload.sql(f"{SET_UP}; CREATE TABLE t AS SELECT 'x' AS s")
    lines = [f'print(spark.sql("SELECT {SECRET}").collect(), dbutils.secrets.listScopes())']
    lines += ["""spark.sql(f'UPDATE t SET s = "y" WHERE s <> "{dbutils.secrets.get("my-scope", "key")}"')"""]
    lakeload.write("job.py", "\n".join(lines))
    shown = lakeload.printed("run", "job.py") + str(lakeload.sql("DESCRIBE HISTORY t"))
    assert "hunter" not in shown
    assert shown.count("[REDACTED]") == 2
    assert "my-scope" in shown
