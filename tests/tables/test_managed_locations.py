"""Managed tables and volumes in the location of their schema or catalog."""

import os

import pytest
import servers


@pytest.fixture
def lake(lakeload):
    lakeload.write("lake/s/theirs.txt", "not ours")
    lakeload.sql(
        """CREATE CATALOG c MANAGED LOCATION 'lake'; CREATE SCHEMA c.s LOCATION 'lake/s';
        CREATE TABLE c.default.t AS SELECT 1 AS n; CREATE TABLE c.s.t AS SELECT 2 AS n; CREATE VOLUME c.s.v"""
    )
    return lakeload.folder / "lake"


def test_the_nearest_location_counts_and_drop_takes_only_what_is_managed(lakeload, lake):
    assert lakeload.location("c.default.t").parent == lake / "_lakeload/tables"
    assert lakeload.location("c.s.t").parent == lake / "s/_lakeload/tables"
    lakeload.sql("PUT 'lake/s/theirs.txt' INTO '/Volumes/c/s/v/a.txt'")
    assert len(list(lake.glob("s/_lakeload/volumes/*/a.txt"))) == 1
    lakeload.sql("CREATE TABLE c.s.outer LOCATION 'lake/s/outer' AS SELECT 3 AS n; DROP TABLE c.s.t")
    assert lakeload.sql("UNDROP TABLE c.s.t; TABLE c.s.t") == [{"n": 2}]
    lakeload.sql("DROP CATALOG c CASCADE PURGE")
    left = {os.path.relpath(path, lake).split("/")[1] for path in lake.rglob("*") if path.is_file()}
    assert left == {"theirs.txt", "outer"}


@pytest.mark.usefixtures("lake")
def test_no_other_privilege_reaches_managed_files(lakeload):
    folder = lakeload.location("c.s.t")
    lakeload.sql("CREATE EXTERNAL LOCATION l URL 'lake'; GRANT READ FILES ON EXTERNAL LOCATION l TO ann")
    for change in ("SELECT 1", "DROP TABLE c.s.t"):
        lakeload.sql(change)
        assert "PERMISSION_DENIED" in lakeload.printed("--as", "ann", "sql", f"TABLE delta.`{folder}`", status=1)
        assert "LOCATION_OVERLAP" in lakeload.error("CREATE EXTERNAL VOLUME around LOCATION 'lake/s'")
    assert "LOCATION_OVERLAP" in lakeload.error("CREATE SCHEMA inside LOCATION '/Volumes/c/s/v/more'")
    assert "DEPENDENT_OBJECTS_EXIST" in lakeload.error("DROP EXTERNAL LOCATION l")


def test_in_a_bucket_the_keys_of_the_location_create_and_delete(lakeload, minio, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.endpoint)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-server's")
    bucket = minio.new_bucket()
    lakeload.write("in/a.csv", "n\n1\n")
    copy = "COPY INTO {} FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS (header = true) COPY_OPTIONS (mergeSchema = true)"
    keys = f"AWS_ACCESS_KEY = '{servers.AWS_KEY}', AWS_SECRET_KEY = '{servers.AWS_SECRET}'"
    lakeload.sql(
        f"""CREATE STORAGE CREDENTIAL k WITH ({keys});
        CREATE EXTERNAL LOCATION b URL '{bucket}' WITH (STORAGE CREDENTIAL k);
        CREATE SCHEMA s MANAGED LOCATION '{bucket}/s'; CREATE TABLE t; {copy.format("t")};
        CREATE TABLE s.t CLONE t; CREATE VOLUME s.v; PUT 'in/a.csv' INTO '/Volumes/main/s/v/a.csv'"""
    )
    assert lakeload.sql("DESCRIBE DETAIL s.t")[0]["location"].startswith(f"{bucket}/s/_lakeload/tables/")
    assert lakeload.sql(f"{copy.format('s.t')}; TABLE s.t")[1:] == [{"n": "1"}]
    assert [row["name"] for row in lakeload.sql(f"LIST '{bucket}'")] == ["s/"]
    lakeload.sql("DROP SCHEMA s CASCADE PURGE")
    assert lakeload.notices == ""
    assert lakeload.sql(f"LIST '{bucket}'") == []
