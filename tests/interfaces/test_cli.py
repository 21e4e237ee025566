"""The command line, and what takes real processes, terminals and links to show."""

import contextlib
import csv
import io
import os
import pty
import random
import re
import resource
import select
import signal
import subprocess
import termios
import time
from datetime import datetime, timedelta

import pytest
from conftest import PROGRAM

AWKWARD = (
    r"""CREATE TABLE t (`日本` INT COMMENT 'a,"b"\n\u001b', `e\u0301` INT COMMENT '', c INT); DESCRIBE t""".replace(
        r"e\u0301", "e\u0301"
    )
)
LOAD = "COPY INTO t BY POSITION FROM 'in' FILEFORMAT = CSV"


def run_bare(*args, **options):
    return subprocess.run([PROGRAM, *args], capture_output=True, text=True, check=False, **options)


def read_until(terminal, text):
    seen = b""
    while text.encode() not in seen:
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096)
    return seen.decode()


def test_table_format_aligns_by_display_width_and_escapes_controls(lakeload):
    assert lakeload.run(AWKWARD).stdout.split("\n") == [
        "+----------+-----------+-------------+",
        "| col_name | data_type | comment     |",
        "+----------+-----------+-------------+",
        '| 日本     | int       | a,"b"\\n\\x1B |',
        "| e\u0301        | int       |             |",
        "| c        | int       | NULL        |",
        "+----------+-----------+-------------+",
        "",
    ]


def test_csv_format_tells_null_from_empty(lakeload):
    text = lakeload.run("--format", "csv", AWKWARD).stdout
    assert text.endswith('int,""\nc,int,\n')
    assert list(csv.reader(io.StringIO(text)))[1] == ["日本", "int", 'a,"b"\n\x1b']


def test_sql_comes_from_an_argument_a_file_or_standard_input(lakeload):
    script = "-- a comment\nSHOW CATALOGS"
    lakeload.write("s.sql", "\ufeff" + script.replace("\n", "\r\n"))
    for args, text in (([script], ""), (["-f", "s.sql"], ""), ([], script)):
        assert lakeload.run("--format", "csv", *args, input=text).stdout == "catalog\nmain\n"
    assert lakeload.run("", input=script).stdout == ""


def test_a_script_stops_at_its_first_error(lakeload):
    assert lakeload.error("CREATE TABLE a;\nCREATE TABEL b;\nCREATE TABLE c").startswith("[PARSE_SYNTAX_ERROR] ")
    assert [row["tableName"] for row in lakeload.sql("SHOW TABLES")] == ["a"]


@pytest.mark.parametrize(
    "args",
    [
        ["--format", "xml"],
        ["--var", "hunter2"],
        ["-f", "absent"],
        ["-f", "."],
        ["a", "-f", "b"],
        ["a", "hunter2"],
        ["--no"],
    ],
)
def test_wrong_usage_exits_with_2_and_creates_nothing(lakeload, args):
    done = lakeload.run(*args, input="")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr
    assert "hunter2" not in done.stderr
    assert not lakeload.warehouse.exists()


def test_help_has_an_example_that_runs(lakeload):
    assert run_bare("--version").stdout.startswith("lakeload 0.")
    assert run_bare().returncode == 2
    lakeload.write("landing/a.csv", "id\n1\n")
    example = run_bare("sql", "--help").stdout.split('lakeload sql "')[1].split('"')[0]
    assert lakeload.sql(example)[0]["num_inserted_rows"] == 1


def test_every_command_has_help_with_an_example_of_itself():
    commands = [[]]
    for command in commands:
        text = run_bare(*command, "--help").stdout
        assert " ".join(["\n  lakeload", *command]) in text.partition("\nExample")[2], command
        listed = text.partition("SUBCOMMANDS:")[2].partition("\n\n")[0]
        commands += [[*command, name] for name in re.findall(r"^  (\w+)", listed, re.MULTILINE)]
    assert ["token", "revoke"] in commands


def test_the_warehouse_is_the_option_else_the_variable_else_the_default(tmp_path):
    for args, variable, folder in ((["--warehouse", "a"], "b", "a"), ([], "b", "b"), ([], "", "lakeload-warehouse")):
        assert not (tmp_path / folder).exists()
        run_bare(*args, "sql", "", cwd=tmp_path, env={"LAKELOAD_WAREHOUSE": variable})
        assert (tmp_path / folder / "catalog.sqlite").exists()


def test_times_are_in_utc_until_the_zone_is_set(lakeload):
    zones = ["'Asia/Tokyo'", "INTERVAL '-1:30' HOUR TO MINUTE", "LOCAL"]
    script = "CREATE TABLE t; DESCRIBE DETAIL t;" + "".join(
        f"SET TIME ZONE {zone}; DESCRIBE DETAIL t;" for zone in zones
    )
    rows = lakeload.sql(script, env={"TZ": "America/Lima"})
    first, *others = (datetime.fromisoformat(row["createdAt"]) for row in rows)
    assert [other - first for other in others] == [timedelta(hours=hours) for hours in (9, -1.5, 0)]


def test_a_failed_write_to_standard_output_is_an_error(lakeload):
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(writer, "w") as closed_pipe:
        for output in (full, closed_pipe):
            done = lakeload.run("SHOW CATALOGS", capture_output=False, stdout=output, stderr=subprocess.PIPE)
            assert (done.returncode, done.stderr[:10]) == (1, "[IO_ERROR]")


def test_a_file_size_limit_is_an_error(lakeload):
    lakeload.write("big", "x" * 100_000)
    lakeload.sql("CREATE VOLUME v")
    error = lakeload.error(
        "PUT 'big' INTO '/Volumes/main/default/v/big'",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert error.startswith("[DISK_FULL]")
    assert lakeload.sql("LIST '/Volumes/main/default/v'") == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_load_shows_a_bar_on_a_terminal_and_a_signal_cancels_it(lakeload, number):
    # Links make a load of many seconds out of little disk space.
    first = lakeload.write("in/0.csv", "1\n" * 5_000_000)
    for name in range(1, 1000):
        first.with_stem(str(name)).hardlink_to(first)
    lakeload.sql("CREATE TABLE t (a INT)")
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        lakeload.command(LOAD + " COPY_OPTIONS ('force' = 'true')"), cwd=lakeload.folder, stderr=theirs
    ) as process:
        os.close(theirs)
        read_until(ours, "of 10000.0 MB")
        process.send_signal(number)
        read_until(ours, "[CANCELLED]")
    os.close(ours)
    assert process.returncode == 1
    assert len(lakeload.sql("DESCRIBE HISTORY t")) == 1
    assert not list(lakeload.location("t").glob("*.parquet"))


@contextlib.contextmanager
def shell(lakeload):
    """Gives a function that types at the prompt, and returns what is shown up to some text and the next prompt."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"HOME": str(lakeload.folder), "TERM": "xterm", "LC_ALL": "C"}
    process = subprocess.Popen(lakeload.command(), stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)

    def type_keys(keys, until):
        os.write(ours, keys.encode())
        seen = read_until(ours, until)
        seen += "" if seen.endswith("> ") else read_until(ours, "> ")
        # The prompt shows a moment before keys are taken one by one.
        while termios.tcgetattr(ours)[3] & termios.ICANON:
            time.sleep(0.01)
        return seen

    type_keys.process = process
    try:
        type_keys("", "lakeload> ")
        yield type_keys
        os.write(ours, b"\x04")
        assert process.wait(10) == 0
    finally:
        process.kill()
        os.close(ours)


def test_the_shell_reads_whole_statements_and_goes_on_after_an_error(lakeload):
    with shell(lakeload) as type_keys:
        seen = type_keys("oops;\nCREATE SCHEMA s; USE s;\nCREATE\nTABLE\tt;\nSHOW TABLES;\n", "| s        | t ")
        type_keys("SELECT 'unfinished\n", "...> ")
        type_keys.process.send_signal(signal.SIGINT)
        type_keys("", "lakeload> ")
        type_keys("SELECT 6 * 7;\n", "42 |")
    assert "[PARSE_SYNTAX_ERROR]" in seen
    assert "...>" in seen


def test_the_shell_edits_lines_and_keeps_a_history_without_secrets(lakeload):
    up, left = "\x1b[A", "\x1b[D"
    with shell(lakeload) as type_keys:
        type_keys(f"SELECT upper('é');{left * 3}t\n", "| ÉT ")
        type_keys("LIST 'x' WITH (CREDENTIAL (AWS_SECRET_KEY = 'hush'));\n", "]")
    with shell(lakeload) as type_keys:
        type_keys(f"{up}{left * 3}é\n", "| ÉTÉ ")
    assert "hush" not in (lakeload.folder / ".lakeload_history").read_text()


def test_file_statements_change_nothing_beyond_a_link_and_replace_no_pipe(lakeload):
    kept = lakeload.write("outside/a", "kept")
    lakeload.write("new", "new")
    lakeload.sql("CREATE EXTERNAL VOLUME v LOCATION 'v'")
    for name, target in (("folder", kept.parent), ("one", kept), ("two", kept)):
        (lakeload.folder / "v" / name).symlink_to(target)
    assert "[INVALID_VOLUME_PATH]" in lakeload.error("REMOVE '/Volumes/main/default/v/folder/a'")
    lakeload.sql("REMOVE '/Volumes/main/default/v/one'; PUT 'new' INTO '/Volumes/main/default/v/two' OVERWRITE")
    assert kept.read_text() == "kept"
    os.mkfifo(lakeload.folder / "pipe")
    assert "[INVALID_PATH]" in lakeload.error("GET '/Volumes/main/default/v/two' TO 'pipe'")


def test_processes_may_create_the_same_warehouse_and_tables_at_once(lakeload):
    script = "CREATE TABLE IF NOT EXISTS t (a INT); CREATE TABLE IF NOT EXISTS delta.`./p`; CREATE TABLE own_{}"
    processes = [subprocess.Popen(lakeload.command(script.format(n)), cwd=lakeload.folder) for n in range(8)]
    assert [process.wait() for process in processes] == [0] * 8
    assert len(lakeload.sql("SHOW TABLES")) == len(list((lakeload.warehouse / "tables").iterdir())) == 9


def test_a_kill_leaves_every_name_with_its_table(lakeload):
    script = "CREATE TABLE IF NOT EXISTS a (x INT); DROP TABLE IF EXISTS b; CREATE TABLE b; DROP TABLE a;" * 500
    moments = random.Random(1)
    for _ in range(15):
        with subprocess.Popen(lakeload.command(script)) as process:
            time.sleep(moments.uniform(0.02, 0.2))
            process.kill()
        for row in lakeload.sql("SHOW TABLES"):
            assert lakeload.location(row["tableName"]).is_dir()


def test_a_parameter_that_looks_like_a_variable_stays_text(lakeload):
    lakeload.write("a.csv", "${n}\n1\n")
    query = "SELECT * FROM read_files('a.csv', header => true, schema => :schema)"
    assert lakeload.sql(query, "--param", "schema=`${n}` INT") == [{"${n}": 1}]
