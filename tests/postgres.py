"""PostgreSQL on loopback, with passwords. `./dev test` installs it."""

import contextlib
import os
import signal
import subprocess
import time

import psycopg
from servers import CACHE, free_port, new_name

USER, PASSWORD = "loader", "it's a \\ test password"
# It refuses to run as root. Under another name in a namespace, it still reaches root's folders.
AS_USER = ["unshare", "--user", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []


def literal(text):
    return "'" + str(text).replace("\\", "\\\\").replace("'", "\\'") + "'"


class Postgres:
    def __init__(self, folder, settings):
        self.folder = folder
        self.settings = settings
        self.port = free_port()
        (folder / "password").write_text(PASSWORD)
        options = ["--no-sync", "--encoding=UTF8", "--locale=C", "--auth=scram-sha-256", "--pwfile=password"]
        command = [*AS_USER, CACHE / "servers/bin/initdb", *options, "--username", USER, "data"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    def start(self):
        settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": "", "fsync": "off"}
        settings |= {"timezone": "Asia/Tokyo", "wal_level": "logical"} | self.settings
        command = [*AS_USER, CACHE / "servers/bin/postgres", "-D", "data"]
        with (self.folder / "log").open("a") as log:
            command += [f"--{key}={value}" for key, value in settings.items()]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        while self.process.poll() is None:
            with contextlib.suppress(psycopg.OperationalError), self.connect("postgres"):
                return
            time.sleep(0.05)
        raise RuntimeError((self.folder / "log").read_text())

    def crash(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def connect(self, database, autocommit=True):
        return psycopg.connect(
            host="127.0.0.1", port=self.port, dbname=database, user=USER, password=PASSWORD, autocommit=autocommit
        )

    def new_database(self):
        name = new_name()
        with self.connect("postgres") as session:
            session.execute(f"CREATE DATABASE {name}")
        return name

    def options(self, database, **changed):
        """For CREATE CONNECTION."""
        options = {"host": "127.0.0.1", "port": self.port, "database": database, "user": USER, "password": PASSWORD}
        return ", ".join(f"{key} {literal(value)}" for key, value in (options | changed).items() if value is not None)


@contextlib.contextmanager
def postgres(folder, **settings):
    server = Postgres(folder, settings)
    server.start()
    try:
        yield server
    finally:
        server.crash()
