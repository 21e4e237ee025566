"""Each statement against each privilege that it needs, and the ways around them that must stay shut."""

import json
import os
import shutil
import sqlite3
import stat
import subprocess

import pytest
import servers
from conftest import PROGRAM, Lakeload
from waiting import eventually

CSV = "FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')"
VOLUME = "/Volumes/c/s/v"
SET_UP = f"""
CREATE USER ann; CREATE USER bob; CREATE CATALOG c; CREATE SCHEMA c.s; CREATE VOLUME c.s.v; CREATE VOLUME c.s.w;
CREATE TABLE c.s.t (id INT); CREATE TABLE c.s.u (id INT); INSERT INTO c.s.u VALUES (7);
CREATE VIEW c.s.view AS SELECT * FROM c.s.u; CREATE MATERIALIZED VIEW c.s.mv AS SELECT * FROM c.s.u;
PUT 'drop/in/a.csv' INTO '{VOLUME}/a.csv';
CREATE STORAGE CREDENTIAL k WITH (AWS_ACCESS_KEY = 'key', AWS_SECRET_KEY = 'hunter2');
"""
USE = ["USE CATALOG ON CATALOG c", "USE SCHEMA ON SCHEMA c.s"]
READ_T = [*USE, "SELECT ON TABLE c.s.t"]
WRITE_T = [*READ_T, "MODIFY ON TABLE c.s.t"]
READ_U = "SELECT ON TABLE c.s.u"
READ_V = "READ VOLUME ON VOLUME c.s.v"
WRITE_V = [*USE, READ_V, "WRITE VOLUME ON VOLUME c.s.v"]
CREATE = [*USE, "CREATE TABLE ON SCHEMA c.s"]
READ_L, WRITE_L = "READ FILES ON EXTERNAL LOCATION l", "WRITE FILES ON EXTERNAL LOCATION l"
MANAGE_T = [*USE, "MANAGE ON TABLE c.s.t"]

MATRIX = {
    "USE c.s": USE,
    "SELECT * FROM c.s.t": READ_T,
    "SELECT (SELECT max(id) FROM c.s.t VERSION AS OF 0)": READ_T,
    "SELECT * FROM c.s.view": [*USE, "SELECT ON VIEW c.s.view"],
    "SELECT * FROM load_history('c.s.t')": READ_T,
    "SELECT * FROM load_rejects('c.s.t')": READ_T,
    "SELECT * FROM cloud_files_state(TABLE(c.s.t))": READ_T,
    f"SELECT * FROM read_files('{VOLUME}')": [*USE, READ_V],
    "SELECT * FROM csv.`drop/in`": [READ_L],
    "DESCRIBE c.s.t": READ_T,
    "DESCRIBE HISTORY c.s.t": READ_T,
    "DESCRIBE DETAIL c.s.t": READ_T,
    "DESCRIBE VOLUME c.s.v": [*USE, READ_V],
    "DESCRIBE EXTERNAL LOCATION l": [READ_L],
    "SHOW CREATE TABLE c.s.t": READ_T,
    "SHOW TBLPROPERTIES c.s.t": READ_T,
    "SHOW COLUMNS IN c.s.t": READ_T,
    "SHOW TABLES IN c.s": USE,
    "SHOW GRANTS bob ON TABLE c.s.t": MANAGE_T,
    f"COPY INTO c.s.t FROM '{VOLUME}' {CSV}": [*WRITE_T, READ_V],
    f"COPY INTO c.s.t FROM 'drop/in' {CSV}": [*WRITE_T, READ_L],
    f"EXPLAIN COPY INTO c.s.t FROM '{VOLUME}' {CSV}": [*WRITE_T, READ_V],
    f"COPY INTO c.s.t FROM (SELECT (SELECT max(id) FROM c.s.u) AS id FROM 'drop/in') {CSV}": [*WRITE_T, READ_L, READ_U],
    "COPY INTO c.s.t FROM 'drop/in' FILEFORMAT = CSV FORMAT_OPTIONS ('badRecordsPath' = 'drop/bad')": [
        *WRITE_T,
        READ_L,
        WRITE_L,
    ],
    "INSERT INTO c.s.t SELECT * FROM c.s.u": [*WRITE_T, READ_U],
    "MERGE INTO c.s.t t USING c.s.u u ON t.id = u.id WHEN NOT MATCHED THEN INSERT *": [*WRITE_T, READ_U],
    "UPDATE c.s.t SET id = 1": WRITE_T,
    "DELETE FROM c.s.t": WRITE_T,
    "TRUNCATE TABLE c.s.t": WRITE_T,
    "OPTIMIZE c.s.t": WRITE_T,
    "VACUUM c.s.t": WRITE_T,
    "RESTORE c.s.t TO VERSION AS OF 0": WRITE_T,
    "ALTER TABLE c.s.t ADD COLUMN x INT": WRITE_T,
    "COMMENT ON TABLE c.s.t IS 'x'": WRITE_T,
    "COMMENT ON VOLUME c.s.v IS 'x'": [*USE, "MANAGE ON VOLUME c.s.v"],
    "ALTER TABLE c.s.t RENAME TO t2": MANAGE_T,
    "ALTER TABLE c.s.t OWNER TO bob": MANAGE_T,
    "GRANT SELECT ON TABLE c.s.t TO bob": MANAGE_T,
    "REVOKE SELECT ON TABLE c.s.t FROM bob": MANAGE_T,
    "DROP TABLE c.s.t": MANAGE_T,
    "DROP VIEW c.s.view": [*USE, "MANAGE ON VIEW c.s.view"],
    "DROP VOLUME c.s.v": [*USE, "MANAGE ON VOLUME c.s.v"],
    "DROP SCHEMA c.s CASCADE": [USE[0], "MANAGE ON SCHEMA c.s"],
    "DROP CATALOG c CASCADE": ["MANAGE ON CATALOG c"],
    "DROP EXTERNAL LOCATION l": ["MANAGE ON EXTERNAL LOCATION l"],
    "DROP STORAGE CREDENTIAL k": ["MANAGE ON STORAGE CREDENTIAL k"],
    "CREATE OR REPLACE TABLE c.s.t (x INT)": [*WRITE_T, "MANAGE ON TABLE c.s.t"],
    "CREATE CATALOG d": ["CREATE CATALOG ON METASTORE"],
    "CREATE SCHEMA c.n": [USE[0], "CREATE SCHEMA ON CATALOG c"],
    "CREATE TABLE c.s.n AS SELECT * FROM c.s.u": [*CREATE, READ_U],
    "CREATE TABLE c.s.n (id INT) LOCATION 'drop/n'": [*CREATE, "CREATE EXTERNAL TABLE ON EXTERNAL LOCATION l"],
    "CREATE TABLE delta.`drop/n` (id INT)": [READ_L, WRITE_L],
    "CREATE TABLE c.s.n CLONE c.s.u": [*CREATE, READ_U],
    "CREATE TABLE c.s.n LIKE c.s.u": [*CREATE, READ_U],
    "CREATE TABLE c.s.n USING CSV LOCATION 'drop/in'": [*CREATE, READ_L],
    "CREATE SCHEMA c.n MANAGED LOCATION 'drop/n'": [
        USE[0],
        "CREATE SCHEMA ON CATALOG c",
        "CREATE MANAGED STORAGE ON EXTERNAL LOCATION l",
    ],
    "ALTER TABLE c.s.t SET TAGS ('a')": [*USE, "APPLY TAG ON TABLE c.s.t"],
    "ALTER SCHEMA c.s SET DBPROPERTIES (a = 1)": [USE[0], "MANAGE ON SCHEMA c.s"],
    "CREATE VIEW c.s.n AS SELECT * FROM c.s.u": [*CREATE, READ_U],
    "CREATE VOLUME c.s.n": [*USE, "CREATE VOLUME ON SCHEMA c.s"],
    "CREATE EXTERNAL VOLUME c.s.n LOCATION 'drop/n'": [
        *USE,
        "CREATE VOLUME ON SCHEMA c.s",
        "CREATE EXTERNAL VOLUME ON EXTERNAL LOCATION l",
    ],
    "CREATE MATERIALIZED VIEW c.s.n AS SELECT * FROM c.s.u": [*USE, "CREATE MATERIALIZED VIEW ON SCHEMA c.s", READ_U],
    "CREATE STREAMING TABLE c.s.n AS SELECT * FROM STREAM(c.s.u)": [*CREATE, READ_U],
    f"CREATE STREAMING TABLE c.s.n AS SELECT * FROM STREAM read_files('{VOLUME}')": [*CREATE, READ_V],
    f"CREATE STREAMING TABLE c.s.n AS SELECT * FROM STREAM read_files('{VOLUME}', cleanSource => 'DELETE')": [
        CREATE[2],
        *WRITE_V,
    ],
    "REFRESH MATERIALIZED VIEW c.s.mv": [*USE, "REFRESH ON TABLE c.s.mv"],
    "CREATE STORAGE CREDENTIAL n WITH (AZURE_SAS_TOKEN = 'x')": ["CREATE STORAGE CREDENTIAL ON METASTORE"],
    "ALTER STORAGE CREDENTIAL k WITH (AZURE_SAS_TOKEN = 'x')": ["MANAGE ON STORAGE CREDENTIAL k"],
    "CREATE EXTERNAL LOCATION n URL 's3://bucket' WITH (STORAGE CREDENTIAL k)": [
        "CREATE EXTERNAL LOCATION ON METASTORE",
        "CREATE EXTERNAL LOCATION ON STORAGE CREDENTIAL k",
    ],
    f"LIST '{VOLUME}'": [*USE, READ_V],
    "LIST 'drop'": [READ_L],
    f"PUT 'drop/in/a.csv' INTO '{VOLUME}/b.csv'": [*WRITE_V, READ_L],
    f"GET '{VOLUME}/a.csv' TO 'drop/b.csv'": [*USE, READ_V, READ_L, WRITE_L],
    f"REMOVE '{VOLUME}/a.csv'": WRITE_V,
}


class Team:
    def __init__(self, lakeload):
        self.admin = lakeload

    def run(self, who, script):
        program, *arguments = self.admin.command("--format", "jsonl", script)
        return subprocess.run(
            [program, "--as", who, *arguments],
            cwd=self.admin.folder,
            capture_output=True,
            text=True,
            check=False,
            timeout=120,
        )

    def sql(self, script, who="ann"):
        done = self.run(who, script)
        assert done.returncode == 0, done.stderr
        return [tuple(json.loads(line).values()) for line in done.stdout.splitlines()]

    def denial(self, script, who="ann"):
        done = self.run(who, script)
        assert done.returncode == 1 and done.stderr.startswith("[PERMISSION_DENIED]"), done.stdout + done.stderr
        return done.stderr.split("\n")[0]

    def grant(self, *privileges, who="ann"):
        self.admin.sql("".join(f"GRANT {privilege} TO `{who}`;" for privilege in privileges))


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    lakeload = Lakeload(tmp_path_factory.mktemp("template"))
    lakeload.write("drop/in/a.csv", "id\n1\n")
    lakeload.sql(SET_UP)
    return lakeload.folder


@pytest.fixture
def team(lakeload, template):
    shutil.copytree(template, lakeload.folder, dirs_exist_ok=True)
    lakeload.sql("CREATE EXTERNAL LOCATION l URL 'drop'")
    return Team(lakeload)


@pytest.mark.parametrize("statement", MATRIX)
def test_each_privilege_is_needed_and_all_are_enough(team, statement):
    needed = MATRIX[statement]
    grants = (
        f"GRANT {privilege} TO user{i};" for i in range(len(needed) + 1) for j, privilege in enumerate(needed) if i != j
    )
    team.admin.sql("".join(grants))
    for i, missing in enumerate(needed):
        assert f"does not have {missing.split(' ON ')[0]} on" in team.denial(statement, f"user{i}")
    team.sql(statement, f"user{len(needed)}")


def test_grants_reach_children_and_members(team):
    team.admin.sql("CREATE GROUP readers; CREATE GROUP staff WITH USER ann; ALTER GROUP readers ADD GROUP staff")
    team.grant("ALL PRIVILEGES ON CATALOG c", who="readers")
    team.admin.sql("CREATE SCHEMA c.later; CREATE TABLE c.later.t AS SELECT 1 AS id")
    assert team.sql("SELECT id, current_user(), is_account_group_member('readers') FROM c.later.t") == [
        (1, "ann", True)
    ]
    assert "MANAGE" in team.denial("DROP TABLE c.later.t")
    team.grant("SELECT ON TABLE c.later.t", who="bob")
    inherited = ("readers", "ALL PRIVILEGES", "CATALOG", "c")
    assert team.sql("SHOW GRANTS ON TABLE c.later.t") == [inherited]
    assert team.sql("SHOW GRANTS ON TABLE c.later.t", "admin") == [("bob", "SELECT", "TABLE", "c.later.t"), inherited]
    team.admin.sql("ALTER GROUP staff REMOVE USER ann")
    team.denial("SELECT * FROM c.later.t")


def test_grants_follow_a_rename_and_end_with_a_drop(team):
    team.grant(*READ_T, who="account users")
    team.admin.sql("ALTER TABLE c.s.t RENAME TO moved; CREATE TABLE c.s.t (id INT)")
    team.sql("SELECT * FROM c.s.moved")
    team.denial("SELECT * FROM c.s.t")
    team.admin.sql("DROP TABLE c.s.moved; CREATE TABLE c.s.moved (id INT)")
    team.denial("SELECT * FROM c.s.moved")


@pytest.mark.parametrize(
    "withdrawal",
    [f"REVOKE {READ_V} FROM crew", "REVOKE MODIFY ON TABLE c.s.t FROM crew", "ALTER GROUP crew REMOVE USER ann"],
)
def test_a_running_stream_stops_when_it_loses_a_privilege(team, withdrawal):
    team.admin.sql("CREATE GROUP crew WITH USER ann")
    team.grant(*WRITE_T, READ_V, who="crew")
    command = [PROGRAM, "--warehouse", team.admin.warehouse, "--as", "ann", "load", "c.s.t", VOLUME, "--watch"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as stream:
        try:
            eventually(lambda: team.admin.sql("SELECT * FROM c.s.t"))
            team.admin.sql(f"{withdrawal}; PUT 'drop/in/a.csv' INTO '{VOLUME}/b.csv'")
            assert "[PERMISSION_DENIED] ann does not have" in stream.communicate(timeout=60)[1]
        finally:
            stream.kill()
    assert team.admin.sql("SELECT * FROM c.s.t") == [{"id": 1}]


def test_owners(team):
    team.grant(*CREATE, READ_U, "CREATE MATERIALIZED VIEW ON SCHEMA c.s")
    team.sql("CREATE VIEW c.s.hers AS SELECT * FROM c.s.u; CREATE MATERIALIZED VIEW c.s.kept AS SELECT * FROM c.s.u")
    team.admin.sql("ALTER SCHEMA c.s OWNER TO bob; GRANT USE CATALOG ON CATALOG c TO bob")
    team.denial("SELECT * FROM c.s.hers", "bob")
    assert team.sql("GRANT SELECT ON VIEW c.s.hers TO bob; SELECT * FROM c.s.hers", "bob") == [(7,)]
    assert "OWNERSHIP" in team.denial("CREATE OR REPLACE VIEW c.s.view AS SELECT 1 AS id", "bob")
    assert "OWNERSHIP" in team.denial("CREATE OR REFRESH MATERIALIZED VIEW c.s.mv AS SELECT * FROM c.s.t", "bob")
    for name in ("VIEW c.s.hers", "MATERIALIZED VIEW c.s.kept"):
        team.denial(f"ALTER {name} OWNER TO admin")
    team.admin.sql("REVOKE SELECT ON TABLE c.s.u FROM ann")
    assert "ann does not have SELECT" in team.denial("SELECT * FROM c.s.hers", "bob")
    assert "ann does not have SELECT" in team.denial("REFRESH MATERIALIZED VIEW c.s.kept", "admin")
    assert "owns" in team.admin.error("DROP USER ann")


def test_listings_show_only_what_is_granted(team):
    team.grant(*READ_T)
    assert team.sql("SHOW CATALOGS; SHOW TABLES IN c.s; SHOW VOLUMES IN c.s; SHOW EXTERNAL LOCATIONS") == [
        ("c",),
        ("s", "t", False),
    ]
    assert team.sql("SELECT table_name, column_name, data_type FROM system.information_schema.columns") == [
        ("t", "id", "INT")
    ]
    assert team.sql("SELECT grantee, privilege_type FROM c.information_schema.table_privileges") == [("ann", "SELECT")]
    assert "view" not in team.run("ann", "SELECT * FROM c.s.viex").stderr.split("\n")[0]
    team.grant("BROWSE ON CATALOG c", who="bob")
    assert len(team.sql("SELECT * FROM c.information_schema.tables", "bob")) == 4
    team.denial("SELECT * FROM c.s.t", "bob")


def test_no_path_leads_out(team):
    lakeload = team.admin
    secret = lakeload.write("private/secret.csv", "id\n42\n")
    team.grant(
        "ALL PRIVILEGES ON CATALOG c", "ALL PRIVILEGES ON EXTERNAL LOCATION l", "CREATE EXTERNAL LOCATION ON METASTORE"
    )
    volume = lakeload.sql("DESCRIBE VOLUME c.s.v")[0]["storage_location"]
    for folder in (volume, lakeload.folder / "drop/in"):
        os.symlink(secret, f"{folder}/link.csv")
        os.symlink(secret.parent, f"{folder}/folder")
    files = (
        "CREATE STREAMING TABLE c.s.n AS SELECT * FROM STREAM read_files('/Volumes/c/s/w', format => 'csv', {})".format
    )
    statements = [
        f"SELECT * FROM read_files('{path}')"
        for path in (
            "private",
            "drop/../private",
            "drop/in",
            "drop/in/folder",
            "dro?/../private",
            "*/secret.csv",
            "warehouse",
            VOLUME,
            f"{VOLUME}/link.csv",
        )
    ]
    statements += [
        f"COPY INTO c.s.t FROM '{VOLUME}' FILEFORMAT = CSV FILES = ('link.csv')",
        "COPY INTO c.s.t FROM '/Volumes/c/s/w' FILEFORMAT = CSV FORMAT_OPTIONS ('badRecordsPath' = 'private')",
        "CREATE TABLE c.s.n (id INT) LOCATION 'private/n'",
        "CREATE TABLE c.s.n (id INT) LOCATION 'drop/in/folder/n'",
        "CREATE EXTERNAL VOLUME c.s.n LOCATION 'private'",
        "CREATE EXTERNAL LOCATION n URL 'private'",
        "CREATE EXTERNAL LOCATION n URL 's3://bucket'",
        f"PUT 'private/secret.csv' INTO '{VOLUME}/b.csv'",
        f"PUT 'drop/in/a.csv' INTO '{VOLUME}/folder/b.csv'",
        f"GET '{VOLUME}/a.csv' TO 'private/b.csv'",
        f"SELECT * FROM parquet.`{lakeload.location('c.s.u')}`",
        "SELECT * FROM read_files('s3://bucket/in')",
        f"COPY INTO c.s.t FROM 'gs://bucket' WITH (CREDENTIAL (GCP_SERVICE_ACCOUNT_KEY = '{{}}')) {CSV}",
        f"COPY INTO c.s.t FROM 's3://bucket' WITH (ENCRYPTION (TYPE = 'AWS_SSE_C', MASTER_KEY = '{'A' * 43}=')) {CSV}",
        files("schemaLocation => 'private'"),
        files("cleanSource => 'MOVE', `cleanSource.moveDestination` => 'private'"),
        files("queueUrl => 'http://127.0.0.1:1/queue'"),
        "CREATE USER eve",
        "ALTER GROUP admins ADD USER ann",
        "GRANT CREATE CATALOG ON METASTORE TO ann",
    ]
    for statement in statements:
        team.denial(statement)
    assert os.listdir(secret.parent) == ["secret.csv"]


def test_a_forged_log_and_an_enclosing_location_reach_no_other_table(team):
    lakeload = team.admin
    lakeload.sql(
        "CREATE TABLE c.s.e LOCATION 'drop/tables/e' AS SELECT 42 AS id; CREATE TABLE delta.`drop/forged` (id INT)"
    )
    team.grant(READ_L)
    for statement in (
        "SELECT * FROM delta.`drop/tables/e`",
        "SELECT * FROM parquet.`drop/tables`",
        "SELECT * FROM parquet.`drop/tables/e/*.parquet`",
    ):
        team.denial(statement)
    (data,) = (lakeload.folder / "drop/tables/e").glob("*.parquet")
    add = {
        "path": str(data),
        "size": data.stat().st_size,
        "partitionValues": {},
        "modificationTime": 0,
        "dataChange": True,
    }
    lakeload.write("drop/forged/_delta_log/00000000000000000001.json", json.dumps({"add": add}))
    assert lakeload.sql("SELECT * FROM delta.`drop/forged`") == [{"id": 42}]
    assert "outside" in team.denial("SELECT * FROM delta.`drop/forged`")


@pytest.mark.xdist_group("clouds")
def test_the_routes_to_a_bucket(team, minio, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.endpoint)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-server's")
    bucket = minio.new_bucket()
    for folder in "abcd":
        minio.put(f"{bucket}/{folder}/a.csv", b"id\n1\n")
    keys = f"(AWS_ACCESS_KEY = '{servers.AWS_KEY}', AWS_SECRET_KEY = '{servers.AWS_SECRET}')"
    assert "external location" in team.admin.error(f"CREATE EXTERNAL VOLUME c.s.x LOCATION '{bucket}/a'")
    team.admin.sql(
        f"""ALTER STORAGE CREDENTIAL k WITH {keys};
        CREATE EXTERNAL LOCATION b URL '{bucket}' WITH (STORAGE CREDENTIAL k);
        CREATE EXTERNAL VOLUME c.s.x LOCATION '{bucket}/a'; CREATE TABLE c.s.e (id INT) LOCATION '{bucket}/e'"""
    )
    assert "OVERLAP" in team.admin.error(f"CREATE EXTERNAL LOCATION inner URL '{bucket}/b'")
    assert "needs" in team.admin.error("DROP STORAGE CREDENTIAL k") and "needs" in team.admin.error(
        "DROP EXTERNAL LOCATION b"
    )
    team.grant(*USE, "SELECT, MODIFY ON TABLE c.s.e")
    routes = {
        "'/Volumes/c/s/x'": "READ VOLUME ON VOLUME c.s.x",
        f"'{bucket}/b' WITH (CREDENTIAL k)": "READ FILES ON STORAGE CREDENTIAL k",
        f"'{bucket}/c' WITH (CREDENTIAL {keys})": None,
        f"'{bucket}/d'": "READ FILES ON EXTERNAL LOCATION b",
    }
    for source, privilege in routes.items():
        copy = f"COPY INTO c.s.e FROM {source} {CSV}"
        if privilege:
            assert privilege.split(" ON ")[0] in team.denial(copy)
            team.grant(privilege)
        assert team.sql(copy) == [(1, 1, 0)]
    assert team.sql("SELECT count(id) FROM c.s.e") == [(4,)]
    team.denial(f"SELECT * FROM parquet.`{bucket}/e/*.parquet`")
    holders = [
        path
        for path in team.admin.warehouse.rglob("*")
        if path.is_file() and servers.AWS_SECRET.encode() in path.read_bytes()
    ]
    assert [(path.name, stat.S_IMODE(path.stat().st_mode)) for path in holders] == [("secrets.sqlite", 0o600)]
    assert servers.AWS_KEY not in str(
        team.admin.sql("DESCRIBE STORAGE CREDENTIAL k; SELECT * FROM information_schema.storage_credentials")
    )


def test_lineage(team):
    team.admin.sql(
        f"""COPY INTO c.s.t FROM '{VOLUME}' {CSV}; EXPLAIN COPY INTO c.s.u FROM 'drop/in' {CSV};
        COPY INTO c.s.t FROM 'drop/in' {CSV};
        INSERT INTO c.s.t SELECT * FROM c.s.view; CREATE STREAMING TABLE c.s.n AS SELECT * FROM STREAM(c.s.t);
        ALTER TABLE c.s.t RENAME TO r; DROP MATERIALIZED VIEW c.s.mv"""
    )
    query = "SELECT source_type, source_name, target_name FROM information_schema.table_lineage"
    assert team.sql(query, "admin") == [
        ("TABLE", "c.s.r", "c.s.n"),
        ("EXTERNAL LOCATION", "l", "c.s.r"),
        ("TABLE", "c.s.u", "c.s.r"),
        ("VOLUME", "c.s.v", "c.s.r"),
    ]
    team.grant(*USE, "SELECT ON TABLE c.s.r", READ_V)
    assert team.sql(query) == [("VOLUME", "c.s.v", "c.s.r")]


def test_a_catalog_of_version_1_opens_whole(lakeload):
    """It was moved too, and holds the old absolute path of its table."""
    table = "tables/00000000-0000-4000-8000-000000000000"
    lakeload.sql(f"CREATE TABLE delta.`warehouse/{table}` AS SELECT 1 AS id")
    (lakeload.warehouse / "catalog.sqlite").unlink()
    with sqlite3.connect(lakeload.warehouse / "catalog.sqlite") as catalog:
        catalog.executescript(
            f"""CREATE TABLE objects (kind TEXT NOT NULL, parent TEXT NOT NULL, name TEXT NOT NULL,
                location TEXT NOT NULL, external INTEGER NOT NULL, comment TEXT NOT NULL,
                created_millis INTEGER NOT NULL, view_sql TEXT NOT NULL,
                view_schema TEXT NOT NULL, view_columns TEXT NOT NULL, PRIMARY KEY (kind, parent, name)) STRICT;
            CREATE TABLE trash (location TEXT PRIMARY KEY) STRICT;
            INSERT INTO objects VALUES ('catalog', '', 'main', '', 0, '', 1, '', '', ''),
                ('schema', 'main', 'default', '', 0, '', 1, '', '', ''),
                ('table', 'main.default', 't', '/old/{table}', 0, '', 1, '', '', ''),
                ('table', 'main.default', 'v', '', 0, '', 1, 'SELECT id FROM t', 'main,default', 'n');
            PRAGMA user_version = 1"""
        )
    assert lakeload.sql("SELECT * FROM v") == [{"n": 1}]
    assert lakeload.sql("SELECT DISTINCT table_owner FROM information_schema.tables") == [{"table_owner": "admin"}]
    assert lakeload.sql("DROP TABLE t; UNDROP TABLE t; TABLE t") == [{"id": 1}]


def test_a_copied_warehouse_has_its_own_tables(team, template):
    team.admin.sql("INSERT INTO c.s.u VALUES (8); DROP TABLE c.s.t")
    assert Lakeload(template).sql("SELECT * FROM c.s.u UNION ALL SELECT * FROM c.s.t") == [{"id": 7}]


def test_two_locations_cannot_share_a_queue(lakeload):
    create = "CREATE EXTERNAL LOCATION {0} URL 's3://{0}' FILE EVENTS QUEUE 'http://127.0.0.1:1/queue';".format
    assert "has that queue" in lakeload.error(create("one") + create("two"))


def test_a_catalog_of_version_3_gains_tags_and_keeps_what_was_dropped(lakeload):
    lakeload.sql("CREATE TABLE t AS SELECT 1 AS id; DROP TABLE t")
    with sqlite3.connect(lakeload.warehouse / "catalog.sqlite") as catalog:
        catalog.executescript("DROP TABLE attributes; PRAGMA user_version = 3")
    assert lakeload.sql("UNDROP TABLE t; ALTER TABLE t SET TAGS ('a'); TABLE t") == [{"id": 1}]
    assert lakeload.rows("SELECT table_name, tag_name FROM information_schema.table_tags") == [("t", "a")]
