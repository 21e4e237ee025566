"""Delta's table features on logs that are written by hand or by delta-rs. test_with_spark.py has Spark's own."""

import json
import os
import random
import struct
import subprocess
import time
import uuid
import zlib
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from readers import delta_rs_rows, inserted

T = "delta.`t`"
LOAD = f"COPY INTO {T} FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')"
Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def commits(lakeload):
    paths = sorted((lakeload.folder / "t/_delta_log").glob("*.json"))
    return [[json.loads(line) for line in path.read_text().splitlines()] for path in paths]


def actions(lakeload, kind):
    return [action[kind] for commit in commits(lakeload) for action in commit if kind in action]


def commit(lakeload, *lines):
    lakeload.write(f"t/_delta_log/{len(commits(lakeload)):020}.json", "\n".join(map(json.dumps, lines)))


def field(name, kind, metadata=None):
    return {"name": name, "type": kind, "nullable": True, "metadata": metadata or {}}


def create(lakeload, protocol, fields, partitions=(), properties=None):
    metadata = {
        "id": "id",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": partitions,
        "configuration": properties or {},
    }
    versions = {"minReaderVersion": protocol[0], "minWriterVersion": protocol[1]}
    commit(lakeload, {"protocol": versions}, {"metaData": metadata})


def column(lakeload, name, rest=""):
    return [row["v"] for row in lakeload.sql(f"SELECT {name} AS v FROM {T} {rest} ORDER BY 1")]


def z85(data):
    data += b"\0" * (-len(data) % 4)
    return "".join(
        Z85[word // 85**power % 85] for (word,) in struct.iter_unpack(">I", data) for power in range(4, -1, -1)
    )


def bitmap(rows):
    """One 32-bit Roaring bitmap with one array container."""
    header = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16)
    return header + struct.pack(f"<{len(rows)}H", *sorted(rows))


def hide_rows(lakeload, kind, rows):
    """Gives the newest file a deletion vector, and returns the path that its file has unless it is inline."""
    data, name = bitmap(rows), uuid.uuid4()
    path = lakeload.folder / f"t/ab/deletion_vector_{name}.bin"
    spelled = {"i": z85(data), "u": "ab" + z85(name.bytes), "p": path.as_uri()}[kind]
    vector = {"storageType": kind, "pathOrInlineDv": spelled, "sizeInBytes": len(data), "cardinality": len(rows)}
    if kind != "i":
        lakeload.write(path, b"\1" + struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data)))
        vector["offset"] = 1
    file = actions(lakeload, "add")[-1]
    commit(lakeload, {"remove": file | {"deletionTimestamp": 1}}, {"add": file | {"deletionVector": vector}})
    return path


@pytest.fixture
def numbers(lakeload):
    lakeload.sql(
        f"""CREATE TABLE {T} TBLPROPERTIES (delta.enableDeletionVectors = true)
        AS SELECT id AS n, 'same' AS s FROM range(20000) ORDER BY id"""
    )
    return lakeload


VACUUM = f"SET spark.databricks.delta.retentionDurationCheck.enabled = false; VACUUM {T} RETAIN 0 HOURS"


@pytest.mark.parametrize("kind", "iup")
def test_deletion_vectors_hide_rows_from_every_statement(numbers, kind):
    hidden = {0, *random.Random(kind).sample(range(20000), 3000)}
    left = sorted(set(range(20000)) - hidden)
    old = hide_rows(numbers, kind, {0})
    path = hide_rows(numbers, kind, hidden)
    numbers.sql(VACUUM)
    assert (old.exists(), path.exists()) == (False, kind != "i")
    assert column(numbers, "n") == left
    assert column(numbers, "count(*)") == column(numbers, "count(s)") == [len(left)]
    numbers.sql("CREATE TABLE s LOCATION 't'; CREATE STREAMING TABLE copy AS SELECT * FROM STREAM s")
    assert numbers.sql("SELECT sum(n) AS n FROM copy") == [{"n": sum(left)}]

    assert numbers.sql(f"DELETE FROM {T} WHERE n % 7 = 0") == [{"num_affected_rows": sum(n % 7 == 0 for n in left)}]
    assert column(numbers, "n") == [n for n in left if n % 7]
    numbers.sql(f"RESTORE {T} TO VERSION AS OF 2; UPDATE {T} SET n = -n WHERE n > 15000")
    assert column(numbers, "n") == sorted(-n if n > 15000 else n for n in left)
    numbers.sql(VACUUM)
    assert not path.exists()


def test_a_damaged_deletion_vector_is_an_error(numbers):
    path = hide_rows(numbers, "u", {3, 4})
    whole = path.read_bytes()
    for place in range(1, len(whole), 3):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            assert "DELTA_DELETION_VECTOR_CORRUPT" in numbers.error(f"SELECT n FROM {T}")
    path.unlink()
    assert "is gone" in numbers.error(f"SELECT n FROM {T}")
    assert "DELTA_RESTORE_MISSING_FILES" in numbers.error(f"TRUNCATE TABLE {T}; RESTORE {T} TO VERSION AS OF 1")


def test_id_mode_goes_by_ids_alone(lakeload):
    mapped = [
        field(name, "long", {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"col-{name}"})
        for number, name in enumerate("abc", 1)
    ]
    create(lakeload, (2, 5), mapped, properties={"delta.columnMapping.mode": "id"})

    def add(name, fields):
        pq.write_table(pa.table([[1], [2]], pa.schema(fields)), lakeload.folder / "t" / name)
        commit(lakeload, {"add": {"path": name, "size": 1, "dataChange": True}})

    add(
        "1.parquet",
        [pa.field(name, pa.int64(), metadata={"PARQUET:field_id": n}) for name, n in (("col-a", "2"), ("x", "1"))],
    )
    assert lakeload.sql(f"SELECT * FROM {T}") == [{"a": 2, "b": 1, "c": None}]
    add("2.parquet", [("col-a", pa.int64()), ("col-b", pa.int64())])
    assert "no field ids" in lakeload.error(f"SELECT * FROM {T}")


def identity(**more):
    keys = {"start": 10, "step": 5, "allowExplicitInsert": False} | more
    return field("id", "long", {f"delta.identity.{key}": value for key, value in keys.items()})


def test_identity_values_stay_unique_in_races_and_after_a_restore(lakeload):
    create(lakeload, (1, 6), [identity(), field("n", "integer")])
    for n in range(4):
        lakeload.write(f"in{n}/a.csv", f"{n}\n" * 3000)
    scripts = [f"COPY INTO {T} BY POSITION FROM 'in{n}' FILEFORMAT = CSV" for n in range(4)]
    scripts += [f"INSERT INTO {T} (n) VALUES (8)", f"INSERT INTO {T} VALUES (DEFAULT, 9)"]
    runs = [subprocess.Popen(lakeload.command(sql), cwd=lakeload.folder, stdout=subprocess.DEVNULL) for sql in scripts]
    assert [run.wait(60) for run in runs] == [0] * 6
    ids = column(lakeload, "id")
    assert ids == list(range(10, 10 + 5 * 12002, 5))
    lakeload.sql(f"RESTORE {T} TO VERSION AS OF 0; INSERT INTO {T} (n) VALUES (1)")
    assert column(lakeload, "id") == [ids[-1] + 5]

    lakeload.write("in/a.csv", "id,n\n1,1\n")
    for statement in (LOAD, f"INSERT INTO {T} VALUES (1, 1)", f"INSERT INTO {T} SELECT 1, 1"):
        assert "DELTA_IDENTITY_COLUMNS_EXPLICIT_INSERT_NOT_SUPPORTED" in lakeload.error(statement)
    assert "DELTA_IDENTITY_COLUMNS_UPDATE_NOT_SUPPORTED" in lakeload.error(f"UPDATE {T} SET id = DEFAULT")


def test_identity_by_default_takes_values_and_runs_out(lakeload):
    create(
        lakeload, (1, 6), [identity(allowExplicitInsert=True, step=-(2**62), highWaterMark=3), field("n", "integer")]
    )
    lakeload.write("in/a.csv", "id,n\n7,1\n,2\n")
    lakeload.sql(f"{LOAD}; MERGE INTO {T} t USING (SELECT 3 AS n) s ON t.n = s.n WHEN NOT MATCHED THEN INSERT *")
    assert column(lakeload, "id") == [10 - 2**63, 10 - 2**62, 7]
    assert "has run out of values" in lakeload.error(f"INSERT INTO {T} (n) VALUES (4)")


def test_streams_fill_computed_columns(lakeload, spark):
    create(
        lakeload,
        (1, 6),
        [identity(), field("n", "integer"), field("m", "long", {"delta.generationExpression": "n * 2"})],
    )
    for n in (1, 2):
        lakeload.write(f"in/{n}.json", json.dumps({"n": n}))
    files = spark.readStream.format("cloudFiles").options(
        **{"cloudFiles.format": "json", "cloudFiles.maxFilesPerTrigger": 1}
    )
    spark.sql("CREATE TABLE source AS SELECT 3 AS n")
    for number, rows in enumerate((files.schema("n INT").load("in"), spark.readStream.table("source"))):
        writer = rows.writeStream.option("checkpointLocation", f"checkpoint{number}").trigger(availableNow=True)
        writer.start("t").awaitTermination()
    assert (column(lakeload, "id"), column(lakeload, "m")) == ([10, 15, 20], [2, 4, 6])


def test_generated_columns_are_computed_and_checked(lakeload):
    day = field("day", "date", {"delta.generationExpression": "CAST(at AS DATE)"})
    create(lakeload, (1, 4), [field("at", "timestamp"), day], ["day"])
    lakeload.write("in/a.csv", "at\n2026-01-02 03:00:00\n")
    lakeload.write("in/b.csv", "at,day\n2026-01-03 03:00:00,2026-01-03\n")
    lakeload.sql(f"{LOAD}; UPDATE {T} SET at = at + INTERVAL 5 DAYS WHERE day = '2026-01-03'")
    assert column(lakeload, "day") == ["2026-01-02", "2026-01-08"]
    lakeload.write("in/c.csv", "at,day\n2026-01-04 03:00:00,2026-01-05\n")
    error = lakeload.error(LOAD)
    assert "is generated as CAST(at AS DATE)" in error
    assert "c.csv" in error


def test_what_cannot_be_computed_is_refused_before_a_write(lakeload):
    create(lakeload, (1, 4), [field("n", "long"), field("m", "long", {"delta.generationExpression": "mystery(n)"})])
    assert "In the generated column m" in lakeload.error(f"INSERT INTO {T} (n) VALUES (1)")
    assert not list(lakeload.folder.glob("t/*.parquet"))


def test_invariants_hold_at_any_depth(lakeload):
    inner = field("x", "integer", {"delta.invariants": json.dumps({"expression": {"expression": "s.x > 3"}})})
    create(lakeload, (1, 2), [field("s", {"type": "struct", "fields": [inner]})])
    assert inserted(lakeload, f"INSERT INTO {T} VALUES (struct(4))") == 1
    assert "(s.x > 3) is not met" in lakeload.error(f"INSERT INTO {T} VALUES (struct(3))")


def test_the_change_feed_lacks_the_rows_that_a_replacement_only_moves(lakeload):
    load = f"""COPY INTO {T} FROM (SELECT *, _metadata.file_path AS src FROM 'in') FILEFORMAT = JSON
        COPY_OPTIONS ('onChange' = 'replace')"""
    lakeload.write("in/a.json", '{"n": 1}')
    lakeload.write("in/b.json", '{"n": 2}')
    lakeload.sql(
        f"CREATE TABLE {T} (n INT, src STRING) TBLPROPERTIES (delta.enableChangeDataFeed = true); {load}; OPTIMIZE {T}"
    )
    lakeload.write("in/a.json", '{"n": 10}')
    lakeload.sql(load)
    assert lakeload.rows(f"SELECT n, _change_type FROM table_changes('{T}', 2)") == [(1, "delete"), (10, "insert")]


def test_row_ids_never_repeat(lakeload):
    idle = f"COMMENT ON TABLE {T} IS 'idle';" * 9
    lakeload.sql(
        f"""CREATE TABLE {T} TBLPROPERTIES (delta.enableRowTracking = true, delta.checkpointInterval = 4)
        AS SELECT * FROM range(3); INSERT INTO {T} VALUES (3), (4); {idle} DELETE FROM {T} WHERE id = 0;
        RESTORE {T} TO VERSION AS OF 0; INSERT INTO {T} VALUES (5)"""
    )
    adds = [(file["baseRowId"], file["defaultRowCommitVersion"]) for file in actions(lakeload, "add")]
    assert adds == [(0, 0), (3, 1), (5, 11), (0, 0), (7, 13)]
    assert actions(lakeload, "commitInfo")[11]["tags"] == {"delta.rowTracking.preserved": "false"}


def test_in_commit_timestamps_rise_and_rule_time_travel(lakeload):
    lakeload.sql(f"CREATE TABLE {T} (n INT); ALTER TABLE {T} SET TBLPROPERTIES (delta.enableInCommitTimestamps = true)")
    properties = actions(lakeload, "metaData")[1]["configuration"]
    assert properties["delta.inCommitTimestampEnablementVersion"] == "1"
    assert (
        int(properties["delta.inCommitTimestampEnablementTimestamp"])
        == commits(lakeload)[1][0]["commitInfo"]["inCommitTimestamp"]
    )
    year_2100 = 4102444800000
    commit(lakeload, {"commitInfo": {"inCommitTimestamp": year_2100, "timestamp": 5}})
    lakeload.sql(f"INSERT INTO {T} VALUES (1); INSERT INTO {T} VALUES (2)")
    assert [lines[0]["commitInfo"]["inCommitTimestamp"] - year_2100 for lines in commits(lakeload)[3:]] == [1, 2]
    assert column(lakeload, "n", "TIMESTAMP AS OF '2100-01-01 00:00:00.001Z'") == [1]
    assert lakeload.sql(f"DESCRIBE HISTORY {T}")[2]["timestamp"].startswith("2100-01-01")


def test_statistics_that_a_checkpoint_has_only_as_structs(lakeload):
    lakeload.sql(
        f"""CREATE TABLE {T} (n INT, at TIMESTAMP, d DECIMAL(5, 2), s STRUCT<x: STRING>) TBLPROPERTIES (
        delta.checkpoint.writeStatsAsJson = false, delta.checkpoint.writeStatsAsStruct = true,
        delta.checkpointInterval = 3);
        INSERT INTO {T} VALUES (1, '2026-01-01 00:00:00.5', 1.25, struct('a'));
        INSERT INTO {T} VALUES (2, NULL, NULL, NULL)"""
    )
    DeltaTable(lakeload.folder / "t").create_checkpoint()
    first, second = actions(lakeload, "add")

    def checkpointed_stats(version, form="stats"):
        rows = pq.read_table(lakeload.folder / f"t/_delta_log/{version:020}.checkpoint.parquet")["add"].to_pylist()
        return {file["path"]: file.get(form) for file in rows if file}

    assert not any(checkpointed_stats(2).values())
    (lakeload.folder / "t" / second["path"]).unlink()
    assert column(lakeload, "n", "WHERE n < 2") == [1]
    lakeload.sql(f"INSERT INTO {T} (n) VALUES (3)")
    assert (
        json.loads(checkpointed_stats(3)[first["path"]].replace("000Z", "Z")).items()
        >= json.loads(first["stats"]).items()
    )


def test_our_checkpoints_have_exact_statistics_as_structs(lakeload):
    lakeload.sql(f"""CREATE TABLE {T} (d DECIMAL(38, 18), s STRING, x DOUBLE, p INT) PARTITIONED BY (p)
        TBLPROPERTIES (delta.checkpoint.writeStatsAsStruct = true, delta.checkpointInterval = 1)""")
    draw = random.Random(1)
    rows = [
        {
            "d": Decimal(f"{draw.randrange(-(10**37), 10**37)}e-18"),
            "s": "".join(draw.choices('"\\-1e:é\n', k=9)),
            "x": draw.uniform(-1, 1) * 10.0 ** draw.randrange(-99, 99),
            "p": p,
        }
        for p in range(50)
    ]
    pq.write_table(pa.Table.from_pylist(rows), lakeload.folder / "a.parquet")
    lakeload.sql(f"COPY INTO {T} FROM 'a.parquet' FILEFORMAT = PARQUET")
    adds = pq.read_table(lakeload.folder / f"t/_delta_log/{1:020}.checkpoint.parquet")["add"].drop_null().to_pylist()
    parsed = [file["stats_parsed"]["maxValues"] | file["partitionValues_parsed"] for file in adds]
    assert sorted(parsed, key=lambda row: row["p"]) == rows


@pytest.mark.parametrize("by_time", [False, True])
def test_history_survives_delta_rs_and_follows_its_restore(lakeload, by_time):
    location = lakeload.folder / "t"
    lakeload.sql(f"CREATE TABLE {T} (n BIGINT) TBLPROPERTIES (delta.setTransactionRetentionDuration = '0 seconds')")
    for n in (1, 2, 3):
        time.sleep(0.02)
        before = datetime.now(UTC)
        time.sleep(0.02)
        lakeload.write(f"in/{n}.csv", f"n\n{n}\n")
        lakeload.sql(LOAD)
    DeltaTable(location).restore(before if by_time else 2)
    assert inserted(lakeload, LOAD) == 1

    write_deltalake(location, pa.table({"n": [9]}), mode="append")
    table = DeltaTable(location)
    table.optimize.compact()
    table.delete("n = 1")
    table.alter.set_table_properties({"delta.logRetentionDuration": "interval 0 seconds"})
    table.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
    table.create_checkpoint()
    table.cleanup_metadata()
    assert len(commits(lakeload)) <= 1
    lakeload.write("in/4.csv", "n\n4\n")
    assert inserted(lakeload, LOAD) == 1
    assert sorted(row["n"] for row in delta_rs_rows(location)) == [2, 3, 4, 9]


def test_void_columns_are_left_out_of_data_files(lakeload):
    pair = {"type": "struct", "fields": [field("none", "void"), field("x", "long")]}
    pairs = {"type": "map", "keyType": "string", "valueType": pair, "valueContainsNull": True}
    create(lakeload, (1, 2), [field("v", "void"), field("p", "long"), field("n", "long"), field("m", pairs)], ["p"])
    lakeload.write("in/a.csv", "p,n,extra\n1,1,a\n1,2,b\n")
    assert inserted(lakeload, LOAD + " COPY_OPTIONS ('mergeSchema' = 'true')") == 2
    lakeload.sql(f"UPDATE {T} SET m = map('k', named_struct('none', NULL, 'x', 7)) WHERE n = 2")
    rows = lakeload.sql(f"SELECT v, p, n, m['k'].x AS x FROM {T} ORDER BY n")
    assert rows == [{"v": None, "p": 1, "n": 1, "x": None}, {"v": None, "p": 1, "n": 2, "x": 7}]
    for path in (lakeload.folder / "t").glob("p=1/*.parquet"):
        stored = pq.read_schema(path)
        assert (stored.names, stored.field("m").type.item_type.names) == (["n", "m", "extra"], ["x"])
    assert "DELTA_UNSUPPORTED_DATA_TYPES" in lakeload.error(f"ALTER TABLE {T} ADD COLUMN w VOID")


def test_the_log_before_a_protected_version_goes_only_at_once(lakeload):
    protection = "delta.feature.checkpointProtection = 'supported', delta.requireCheckpointProtectionBeforeVersion = 3"
    lakeload.sql(f"CREATE TABLE {T} (n INT) TBLPROPERTIES (delta.checkpointInterval = 1, {protection})")
    log = lakeload.folder / "t/_delta_log"
    firsts = []
    for n in range(4):
        for path in log.iterdir():
            os.utime(path, (0, 0))
        lakeload.sql(f"INSERT INTO {T} VALUES ({n})")
        firsts.append(int(min(log.glob("0*.json")).stem))
    assert firsts == [0, 0, 0, 3]


def test_the_parquet_format_version_is_a_known_property(lakeload):
    lakeload.sql(f"CREATE TABLE {T} TBLPROPERTIES (delta.parquet.format.version = '2.12.0') AS SELECT 1 AS n")
    assert actions(lakeload, "metaData")[0]["configuration"] == {"delta.parquet.format.version": "2.12.0"}


def test_vacuum_deletes_old_change_files(lakeload):
    location = lakeload.folder / "t"
    write_deltalake(location, pa.table({"n": [1, 2, 3]}), configuration={"delta.enableChangeDataFeed": "true"})
    DeltaTable(location).delete("n = 1")
    [old] = location.glob("_change_data/*.parquet")
    os.utime(old, (0, 0))
    DeltaTable(location).delete("n = 2")
    lakeload.sql(f"VACUUM {T}")
    assert not old.exists()
    assert pa.table(DeltaTable(location).load_cdf(starting_version=2))["n"].to_pylist() == [2]
