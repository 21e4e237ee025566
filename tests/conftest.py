"""The fixtures `lakeload`, the built program, and `spark`, the Python session. Each test has a warehouse of its own."""

import json
import os

# This brings the toolchain's C++ library before another package brings the system's, which is too old for Lakeload.
import sqlite3  # noqa: F401
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
import servers

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("LAKELOAD_BIN", ROOT / "build/release/lakeload")).resolve()
# For a command whose files have Python in them.
WITH_PYTHON = {"LAKELOAD_PYTHON": sys.executable, "PYTHONPATH": str(ROOT / "python")}

pytest_plugins = ["skips"]
os.environ |= servers.OFFLINE


class Lakeload:
    """Runs the program in `folder`, which relative paths in SQL therefore start from."""

    def __init__(self, folder):
        self.folder = folder
        self.warehouse = folder / "warehouse"
        self.notices = ""

    def command(self, *args):
        """The command line for `lakeload sql ARGS`, for tests that start the process themselves."""
        return [str(PROGRAM), "--warehouse", str(self.warehouse), "sql", *args]

    def run(self, *args, **options):
        """Runs `lakeload sql ARGS` and returns the finished process, whatever its status."""
        defaults = {"cwd": self.folder, "capture_output": True, "encoding": "utf-8", "timeout": 300}
        return subprocess.run(self.command(*args), check=False, **defaults | options)

    def sql(self, script, *args, **options):
        """Runs a script that must succeed. Returns all its rows as dicts, and keeps standard error in `notices`."""
        done = self.run("--format", "jsonl", *args, input=script, **options)
        assert done.returncode == 0, done.stderr
        self.notices = done.stderr
        return [json.loads(line, parse_float=Decimal) for line in done.stdout.split("\n") if line]

    def error(self, script, *args, **options):
        """Runs a script that must fail, and returns standard error."""
        done = self.run(*args, input=script, **options)
        assert done.returncode == 1, f"status {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stderr

    def load(self, *args, status=0):
        """Runs `lakeload load ARGS`, and returns standard error."""
        command = [PROGRAM, "--warehouse", self.warehouse, "load", *args]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, encoding="utf-8", timeout=300, check=False)
        assert done.returncode == status, done.stderr
        return done.stderr

    def printed(self, *args, status=0, **variables):
        """Runs `lakeload ARGS`, which may start Python, and returns all that it has printed."""
        command, env = [PROGRAM, "--warehouse", self.warehouse, *args], os.environ | WITH_PYTHON | variables
        done = subprocess.run(
            command, env=env, cwd=self.folder, capture_output=True, encoding="utf-8", timeout=300, check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def pipeline(self, *args, status=0):
        return self.printed("pipeline", "run", *args, status=status)

    def rows(self, query):
        """As tuples, in a fixed order."""
        return sorted((tuple(row.values()) for row in self.sql(query)), key=str)

    def location(self, table):
        """The table's folder."""
        return Path(self.sql(f"DESCRIBE DETAIL {table}")[0]["location"])

    def write(self, name, content):
        """Writes text or bytes to a file below `folder`, and returns its path."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path


@pytest.fixture
def lakeload(tmp_path):
    return Lakeload(tmp_path)


@pytest.fixture
def spark(tmp_path, monkeypatch):
    # Imported here, so that tests of the program alone need no built module.
    from lakeload.spark import SparkSession  # noqa: PLC0415

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LAKELOAD_WAREHOUSE", str(tmp_path / "warehouse"))
    with SparkSession.builder.appName("test").getOrCreate() as session:
        yield session


@pytest.fixture
def server(lakeload):
    """`lakeload serve` on the test's warehouse."""
    # Imported here, as the SDK is slow to import.
    from served import Server  # noqa: PLC0415

    with Server(PROGRAM, lakeload.warehouse) as started:
        yield started


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    # Imported here, as few tests need Kafka's client.
    import kafka_broker  # noqa: PLC0415

    if not kafka_broker.IS_INSTALLED:
        pytest.skip("Kafka needs Java and Maven")
    with kafka_broker.Broker(tmp_path_factory.mktemp("kafka")) as started:
        yield started


def server_fixture(name):
    @pytest.fixture(scope="session", name=name)
    def server(tmp_path_factory):
        with getattr(servers, name)(tmp_path_factory.mktemp(name)) as started:
            yield started

    return server


minio, moto, azurite, gcs = map(server_fixture, ("minio", "moto", "azurite", "gcs"))
