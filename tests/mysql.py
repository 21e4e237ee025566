"""MySQL on loopback, with passwords and a binary log. `./dev test` installs it."""

import contextlib
import functools
import getpass
import subprocess
import time

import pymysql
from postgres import literal
from pymysql.constants import CLIENT
from servers import CACHE, free_port, new_name

# Lakeload's account has only the privileges that docs/mysql.md names.
USER, PASSWORD = "loader", "it's a \\ test password"
SETTINGS = {
    "bind_address": "127.0.0.1",
    "mysqlx": "OFF",
    "socket": "",
    "skip_name_resolve": "ON",
    "performance_schema": "OFF",
    "default_time_zone": "+09:00",
    "binlog_row_metadata": "FULL",
    "gtid_mode": "OFF_PERMISSIVE",
    "enforce_gtid_consistency": "OFF",
    "local_infile": "OFF",
    "secure_file_priv": "",
    # Only the process is killed, so nothing needs to reach the disk.
    "sync_binlog": 0,
    "innodb_flush_log_at_trx_commit": 2,
    "innodb_doublewrite": "OFF",
    "innodb_flush_method": "nosync",
    "innodb_use_native_aio": "OFF",
    "innodb_log_writer_threads": "OFF",
}


class Mysql:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.command = [CACHE / "servers/bin/mysqld", "--no-defaults", f"--user={getpass.getuser()}"]
        self.command += [f"--datadir={folder}/data", f"--tmpdir={folder}"]
        options = ["--initialize-insecure", "--innodb-flush-method=nosync", "--innodb-doublewrite=OFF"]
        subprocess.run([*self.command, *options], check=True, capture_output=True)

    def start(self, **changed):
        settings = [f"--{key}={value}" for key, value in (SETTINGS | {"port": self.port} | changed).items()]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen([*self.command, *settings], cwd=self.folder, stdout=log, stderr=log)
        while self.process.poll() is None:
            with contextlib.suppress(pymysql.OperationalError), self.connect():
                return
            time.sleep(0.05)
        raise RuntimeError((self.folder / "log").read_text())

    def crash(self):
        self.process.kill()
        self.process.wait()

    def restart(self, **changed):
        self.crash()
        self.start(**changed)

    def connect(self, database=None, **options):
        """As the administrator."""
        defaults = {"autocommit": True, "client_flag": CLIENT.MULTI_STATEMENTS, "ssl_disabled": True}
        return pymysql.connect(host="127.0.0.1", port=self.port, user="root", database=database, **defaults | options)

    def run(self, script, database=None, **options):
        """In a session of its own. Returns the last statement's rows."""
        with self.connect(database, **options) as session:
            return run(session, script)

    @contextlib.contextmanager
    def setting(self, name, value):
        [(before,)] = self.run(f"SELECT @@global.{name}")
        self.run(f"SET GLOBAL {name} = {value!r}")
        try:
            yield
        finally:
            self.run(f"SET GLOBAL {name} = {before!r}")

    def new_database(self):
        name = new_name()
        self.run(f"CREATE DATABASE {name}; GRANT SELECT, LOCK TABLES ON {name}.* TO {USER}")
        return name

    def options(self, **changed):
        """For CREATE CONNECTION."""
        options = {"host": "127.0.0.1", "port": self.port, "user": USER, "password": PASSWORD}
        return ", ".join(f"{key} {literal(value)}" for key, value in (options | changed).items() if value is not None)


def connected(lakeload, server):
    """A new database behind the connection `c`, as a function that runs a script there."""
    name = server.new_database()
    lakeload.sql(f"CREATE CONNECTION c TYPE mysql OPTIONS ({server.options(database=name)})")
    source = functools.partial(server.run, database=name)
    source.name = name
    return source


def run(session, script):
    with session.cursor() as cursor:
        cursor.execute(script)
        while True:
            rows = list(cursor.fetchall())
            if not cursor.nextset():
                return rows


@contextlib.contextmanager
def mysql(folder):
    server = Mysql(folder)
    (folder / "accounts.sql").write_text(
        f"CREATE USER root@'127.0.0.1';\nGRANT ALL ON *.* TO root@'127.0.0.1' WITH GRANT OPTION;\n"
        f"CREATE USER {USER} IDENTIFIED BY {literal(PASSWORD)};\n"
        f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {USER};\n"
    )
    server.start(init_file=folder / "accounts.sql")
    try:
        yield server
    finally:
        server.crash()
