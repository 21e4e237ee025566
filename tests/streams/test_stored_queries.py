"""What views, materialized views and streaming tables keep of their queries: absolute paths, and no credential."""

import json
import subprocess

import pytest
from conftest import PROGRAM

KINDS = ["VIEW", "MATERIALIZED VIEW"]


@pytest.fixture
def elsewhere(lakeload):
    """Runs SQL from another working directory. In the first, `landing/x` and the table `rel/t` hold the id 1."""
    lakeload.write("landing/x/a.json", '{"id": 1}')
    lakeload.sql("CREATE TABLE delta.`rel/t` AS SELECT 1 AS id; CREATE TABLE one AS SELECT 1 AS n")
    folder = lakeload.folder / "elsewhere"
    folder.mkdir()

    def run(sql):
        command = [PROGRAM, "--warehouse", lakeload.warehouse, "sql", "--format", "jsonl"]
        done = subprocess.run(command, input=sql, cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        assert not list(folder.iterdir())
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


def add_second_row(lakeload):
    lakeload.write("landing/x/b.json", '{"id": 2}')
    lakeload.sql("INSERT INTO delta.`rel/t` VALUES (2)")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM read_files('landing' || '/x')",
        "SELECT id FROM read_files(('landing') || ('/x'), format => 'json')",
        "SELECT id FROM read_files(('landing/' 'x'))",
        "SELECT id FROM read_files(concat('landing', '/x/*.json'))",
        "SELECT id FROM one, delta.`rel/t`",
        "SELECT t.id FROM one, IDENTIFIER('delta.`rel/t`') t",
        "SELECT id FROM one, json.`landing/x`",
        "WITH found AS (SELECT id FROM one, delta.`rel/t`) SELECT id FROM found",
        "SELECT id FROM range(9) WHERE id IN (SELECT id FROM one, json.`landing/x`)",
        "SELECT explode(sequence(1, (SELECT max(id) FROM one, delta.`rel/t`))) AS id",
        "SELECT id FROM delta.`rel/t` INTERSECT SELECT id FROM read_files('landing' || '/x')",
    ],
)
def test_a_query_reads_the_same_from_any_folder(lakeload, elsewhere, kind, query):
    lakeload.sql(f"CREATE {kind} v AS {query}")
    add_second_row(lakeload)
    refresh = "" if kind == "VIEW" else "REFRESH TABLE v;"
    assert elsewhere(f"{refresh} SELECT id FROM v ORDER BY id") == [{"id": 1}, {"id": 2}]


@pytest.mark.parametrize(
    "source",
    ["STREAM read_files('landing' || '/x')", "cloud_files('landing' || '/x', 'json')", "STREAM(delta.`rel/t`)"],
)
def test_a_stream_reads_the_same_from_any_folder(lakeload, elsewhere, source):
    lakeload.sql(f"CREATE STREAMING TABLE s AS SELECT CAST(id AS INT) AS id FROM {source}")
    add_second_row(lakeload)
    assert elsewhere("REFRESH TABLE s; SELECT id FROM s ORDER BY id") == [{"id": 1}, {"id": 2}]


OPTIONS = {
    "schemaLocation": "'schemas'",
    "badRecordsPath": "'b' || 'ad'",
    "cleanSource": "'MOVE'",
    "cleanSource.moveDestination": "'archive'",
    "cleanSource.retentionDuration": "'0 seconds'",
}


@pytest.mark.parametrize(
    "source",
    [
        "STREAM read_files('landing/x', format => 'json', {})".format(
            ", ".join(f"`{name}` => {value}" for name, value in OPTIONS.items())
        ),
        "cloud_files('landing/x', 'json', map({}))".format(
            ", ".join(f"'cloudFiles.{name}', {value}" for name, value in OPTIONS.items())
        ),
    ],
)
def test_the_paths_in_options_stay_where_they_were(lakeload, elsewhere, source):
    lakeload.sql(f"CREATE STREAMING TABLE s AS SELECT * FROM {source}")
    lakeload.write("landing/x/b.json", '{"id": 2, "more": 3}\n{broken\n')
    assert elsewhere("REFRESH TABLE s; REFRESH TABLE s; SELECT count(more) AS n FROM s") == [{"n": 1}]
    assert (lakeload.folder / "archive/b.json").exists()
    assert any("broken" in file.read_text() for file in (lakeload.folder / "bad").rglob("*") if file.is_file())


def test_the_folders_of_path_rewrites_are_absolute(lakeload):
    lakeload.sql("""CREATE VIEW v AS SELECT * FROM STREAM read_files('in', format => 'json', schema => 'id INT',
                    pathRewrites => '{"bucket/a": "in"}')""")
    assert f'{{"bucket/a":"{lakeload.folder}/in"}}' in lakeload.sql("SHOW CREATE TABLE v")[0]["createtab_stmt"]


@pytest.mark.parametrize("table", ["rel/loaded", "delta.`rel/loaded`"])
def test_a_load_history_is_that_of_the_same_table(lakeload, elsewhere, table):
    lakeload.sql(f"""CREATE TABLE delta.`rel/loaded` (id INT);
                     COPY INTO delta.`rel/loaded` FROM 'landing/x' FILEFORMAT = JSON;
                     CREATE VIEW v AS SELECT count(*) AS n FROM load_history('{table}')""")
    assert elsewhere("SELECT * FROM v") == [{"n": 1}]


def test_a_computed_path_is_computed_anew(lakeload, elsewhere):
    lakeload.write("landing/y/a.json", '{"id": 7}')
    lakeload.sql("""CREATE TABLE chosen AS SELECT 'x' AS name;
                    CREATE VIEW v AS SELECT id FROM read_files('landing/' || (SELECT max(name) FROM chosen));
                    UPDATE chosen SET name = 'y'""")
    assert elsewhere("SELECT * FROM v") == [{"id": 7}]


def test_a_table_that_shares_its_name_with_a_format_is_no_path(lakeload):
    query = "SELECT token FROM json.t, delta.t WHERE token = 'x'"
    lakeload.sql(f"""CREATE SCHEMA json; CREATE SCHEMA delta;
                     CREATE TABLE json.t (token STRING); CREATE TABLE main.delta.t (id INT);
                     CREATE VIEW v AS {query}""")
    assert lakeload.sql("SHOW CREATE TABLE v")[0]["createtab_stmt"].endswith(query)


@pytest.mark.parametrize("kind", [*KINDS, "STREAMING TABLE"])
@pytest.mark.parametrize(
    "source",
    [
        "delta.`rel/t?password=hush`",
        "json.`landing/x?sig=hush`",
        "read_files('landing/x?pass' || 'word=hush')",
        "read_files('landing/x', pathGlobFilter => 'Account' || 'Key=hush')",
        "cloud_files('landing/x', 'json', map('cloudFiles.awsSec' || 'retKey', 'hush'))",
        "read_kafkaa(password => 'hush')",
        "(SELECT (SELECT count(*) FROM one, delta.`rel/t?password=hush`))",
        "(WITH c AS (SELECT * FROM read_files('landing/x?pass' || 'word=hush')) SELECT * FROM c)",
    ],
)
def test_a_credential_is_refused_wherever_it_stands(lakeload, kind, source):
    lakeload.sql("CREATE TABLE one AS SELECT 1 AS n")
    first = "STREAM one" if kind == "STREAMING TABLE" else "one"
    error = lakeload.error(f"CREATE {kind} v AS SELECT * FROM {first}, {source}")
    assert "SECRET_IN_DEFINITION" in error
    assert "hush" not in error
    assert not [file for file in lakeload.warehouse.rglob("*") if file.is_file() and b"hush" in file.read_bytes()]
