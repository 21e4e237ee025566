"""The real Debezium, embedded, on a database of tests/postgres.py. `./dev test` installs it."""

import contextlib
import shutil
import subprocess
from pathlib import Path

from postgres import PASSWORD, USER
from servers import CACHE, new_name
from waiting import eventually

JARS = CACHE / "debezium/jars"
JAVA = shutil.which("java") or CACHE / "java/bin/java"
IS_INSTALLED = JARS.is_dir()


class Debezium:
    """While it is entered, `events` gets each event as a line of JSON, and each tombstone as `null`.

    `settings` are Debezium's properties. Another one on the same folder, with the same `slot`, goes on from there.
    With `with_keys`, each line starts with the key and a tab.
    """

    def __init__(self, server, database, folder, settings=(), *, slot=None, java_options=(), with_keys=False):
        self.server, self.database, self.folder, self.slot = server, database, folder, slot or new_name()
        self.events = folder / f"{new_name()}.json"
        self.java_options = [*java_options, f"-DwithKeys={with_keys}"]
        self.settings = {
            "name": self.slot,
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "offset.storage": "org.apache.kafka.connect.storage.FileOffsetBackingStore",
            "offset.storage.file.filename": folder / "offsets",
            "database.hostname": "127.0.0.1",
            "database.port": server.port,
            "database.user": USER,
            "database.password": PASSWORD,
            "database.dbname": database,
            "plugin.name": "pgoutput",
            "slot.name": self.slot,
            "topic.prefix": "shop",
            "skipped.operations": "none",
            "poll.interval.ms": 50,
            "openlineage.integration.enabled": "false",
        } | dict(settings)

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        lines = [f"{key}={value}\n".replace("\\", "\\\\") for key, value in self.settings.items()]
        (self.folder / "properties").write_text("".join(lines))
        self.events.touch()
        self._counted = self._lines = 0
        runner = Path(__file__).with_name("DebeziumRunner.java")
        command = [JAVA, *self.java_options, "-cp", f"{JARS}/*", runner, "properties", self.events]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.PIPE, stdout=log, stderr=log)
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(60)
        self.process.kill()
        self.process.wait()

    def count(self):
        """The lines so far."""
        with self.events.open("rb") as file:
            file.seek(self._counted)
            while block := file.read(1 << 20):
                self._counted += len(block)
                self._lines += block.count(b"\n")
        return self._lines

    def await_condition(self, condition):
        def holds():
            assert self.process.poll() is None, (self.folder / "log").read_text()[-5000:]
            return condition()

        eventually(holds)

    def await_lines(self, count):
        self.await_condition(lambda: self.count() >= count)

    def await_streaming(self):
        """Until the snapshot is over, and the log is read."""
        query = "SELECT 1 FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid"
        query += " WHERE slot_name = %s AND state <> 'startup'"
        with self.server.connect(self.database) as session:
            self.await_condition(lambda: session.execute(query, [self.slot]).fetchone())
