"""`lakeload serve` on a free port of loopback."""

import signal
import subprocess

import requests
from databricks.sdk import WorkspaceClient
from databricks.sdk.config import Config
from databricks.sdk.service.sql import StatementState

STATEMENTS = "/api/2.0/sql/statements"


class Server:
    """`token` is the administrator's. What the server tells its operator goes to the file `messages`."""

    def __init__(self, program, warehouse, *options):
        self.command = [str(program), "--warehouse", str(warehouse)]
        self.options = options
        self.messages = warehouse.parent / "server.log"
        self.token = self.new_token("admin")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            assert self.stop() == 0, self.messages.read_text()

    def start(self):
        with self.messages.open("a") as messages:
            command = [*self.command, "serve", "--port", "0", *self.options]
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=messages, text=True, cwd=self.messages.parent
            )
        with self.process.stdout as output:
            line = output.readline()
        assert line.startswith("Listening on "), self.messages.read_text()
        self.url = line.split()[-1]

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    def cli(self, *args):
        """The output of `lakeload ARGS`, which must succeed."""
        return subprocess.check_output([*self.command, *args], text=True, timeout=60).strip()

    def new_token(self, principal, *options):
        return self.cli("token", "create", principal, *options)

    def sdk(self, token=None):
        config = Config(host=self.url, token=token or self.token, auth_type="pat", retry_timeout_seconds=20)
        return WorkspaceClient(config=config)

    def request(self, method, path, token=None, headers=None, **options):
        headers = {"Authorization": f"Bearer {token or self.token}"} | (headers or {})
        return requests.request(method, self.url + path, headers=headers, timeout=70, **options)

    def execute(self, statement, token=None, **fields):
        """The reply to a statement, whatever its state."""
        reply = self.request("POST", STATEMENTS, token, json={"statement": statement, "wait_timeout": "50s"} | fields)
        assert reply.status_code == 200, reply.text
        return reply.json()


def rows(client, statement, **options):
    """Runs a statement that must succeed through the SDK, and returns its rows as dicts of text."""
    reply = client.statement_execution.execute_statement(statement, "lakeload", wait_timeout="50s", **options)
    assert reply.status.state == StatementState.SUCCEEDED, reply.status
    names = [column.name for column in reply.manifest.schema.columns or []]
    return [dict(zip(names, row, strict=True)) for row in reply.result.data_array or []]
