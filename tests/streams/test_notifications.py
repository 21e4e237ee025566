"""Streams that learn of files from SQS (moto), Azure Queue Storage (Azurite) and a mock of Pub/Sub."""

import base64
import contextlib
import copy
import http.client
import http.server
import json
import os
import signal
import sqlite3
import subprocess
import threading
import time
import urllib.parse

import pytest
from azure.storage.queue import QueueClient
from conftest import PROGRAM
from proxy import proxy
from servers import AWS_KEY, AWS_SECRET, AZURE_ACCOUNT, new_name

MANAGED = {"useManagedFileEvents": "true"}


@contextlib.contextmanager
def serving(answer):
    """`answer(request, body)` gives the status, the headers and the body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            status, headers, body = answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            with contextlib.suppress(OSError):
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_DELETE = do_POST  # noqa: N815

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


class Sqs:
    def __init__(self, moto, route="direct"):
        self.store, self.bucket, self.sqs = moto, moto.new_bucket(), moto.connect("sqs")
        self.url = self.sqs.create_queue(QueueName=new_name(), Attributes={"VisibilityTimeout": "2"})["QueueUrl"]
        self.option = ("queueUrl", self.url)
        self.host = moto.endpoint.removeprefix("http://")
        arn = self.attributes()["QueueArn"]
        events = {"Events": ["s3:ObjectCreated:*"]}
        setting = {"QueueConfigurations": [events | {"QueueArn": arn}]}
        if route != "direct":
            sns = moto.connect("sns")
            topic = sns.create_topic(Name=new_name())["TopicArn"]
            raw = {"RawMessageDelivery": str(route == "raw").lower()}
            sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn, Attributes=raw)
            setting = {"TopicConfigurations": [events | {"TopicArn": topic}]}
        moto.client.put_bucket_notification_configuration(Bucket=self.bucket[5:], NotificationConfiguration=setting)

    def attributes(self):
        return self.sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=["All"])["Attributes"]

    def env(self, host):
        return self.store.env | {"AWS_ENDPOINT_URL_SQS": f"http://{host}"}

    def land(self, key, content):
        self.store.put(f"{self.bucket}/{key}", content)

    def send(self, text):
        self.sqs.send_message(QueueUrl=self.url, MessageBody=text)

    def size(self):
        counts = self.attributes()
        return int(counts["ApproximateNumberOfMessages"]) + int(counts["ApproximateNumberOfMessagesNotVisible"])

    def redeliver(self, _request):
        time.sleep(2)


class AzureQueue:
    def __init__(self, azurite):
        self.store, self.bucket = azurite, azurite.new_bucket()
        self.client = QueueClient.from_connection_string(azurite.connection_string, new_name())
        self.client.create_queue()
        self.option = ("queueName", self.client.queue_name)
        self.host = urllib.parse.urlsplit(self.client.url).netloc

    def env(self, host):
        text = self.store.connection_string.replace(self.host, host)
        return self.store.env | {"AZURE_STORAGE_CONNECTION_STRING": text}

    def land(self, key, content):
        self.store.put(f"{self.bucket}/{key}", content)
        container = self.store.container_of(self.bucket).container_name
        event = {
            "topic": f"/subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/{AZURE_ACCOUNT}",
            "subject": f"/blobServices/default/containers/{container}/blobs/{key}",
            "eventType": "Microsoft.Storage.BlobCreated",
        }
        self.send(json.dumps(event) if " " in key else base64.b64encode(json.dumps(event).encode()).decode())

    def send(self, text):
        self.client.send_message(text)

    def size(self):
        return self.client.get_queue_properties().approximate_message_count

    def redeliver(self, request):
        url = urllib.parse.urlsplit(request)
        receipt = urllib.parse.parse_qs(url.query)["popreceipt"][0]
        self.client.update_message(url.path.rsplit("/", 1)[1], receipt, visibility_timeout=0)


class PubSub:
    """Delivers each message again at every pull, until it is acknowledged."""

    option = ("subscription", "projects/p/subscriptions/s")

    def __init__(self, gcs):
        self.store, self.bucket, self.messages, self.host = gcs, gcs.new_bucket(), {}, None

    def answer(self, request, body):
        name, verb = request.path.split(":")
        if name != f"/v1/{self.option[1]}":
            return 404, {}, b'{"error": {"message": "Resource not found"}}'
        for receipt in json.loads(body).get("ackIds", []):
            self.messages.pop(receipt, None)
        received = [{"ackId": key, "message": {"messageId": key} | rest} for key, rest in self.messages.copy().items()]
        return 200, {}, json.dumps({"receivedMessages": received} if verb == "pull" and received else {}).encode()

    def env(self, host):
        return self.store.env | {"PUBSUB_EMULATOR_HOST": host}

    def land(self, key, content):
        self.store.put(f"{self.bucket}/{key}", content)
        attributes = {"eventType": "OBJECT_FINALIZE", "bucketId": self.bucket[5:], "objectId": key}
        self.messages[new_name()] = {"attributes": attributes}

    def send(self, text):
        self.messages[new_name()] = {"data": base64.b64encode(text.encode()).decode()}

    def size(self):
        return len(self.messages)

    def redeliver(self, _request):
        pass


@pytest.fixture
def queue(request):
    if request.param == "pubsub":
        mock = PubSub(request.getfixturevalue("gcs"))
        with serving(mock.answer) as mock.host:
            yield mock
    elif request.param == "azure":
        yield AzureQueue(request.getfixturevalue("azurite"))
    else:
        yield Sqs(request.getfixturevalue("moto"), request.param)


def forward(queue, request, body):
    with contextlib.closing(http.client.HTTPConnection(queue.host)) as connection:
        connection.request(request.command, request.path, body or None, dict(request.headers))
        reply = connection.getresponse()
        return reply.status, {"Content-Type": reply.getheader("Content-Type", "text/plain")}, reply.read()


def ids(lakeload, table="t"):
    return [row["id"] for row in lakeload.sql(f"SELECT id FROM {table} ORDER BY id")]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def refresh(source, **options):
    more = "".join(f", `{name}` => '{value}'" for name, value in options.items())
    files = f"read_files('{source}', format => 'json'{more})"
    return f"CREATE OR REFRESH STREAMING TABLE t AS SELECT id FROM STREAM {files}"


@contextlib.contextmanager
def watching(lakeload, queue, source, table="t", **options):
    command = [PROGRAM, "--warehouse", lakeload.warehouse, "load", table, source, "--watch"]
    own = [] if "useManagedFileEvents" in options else [queue.option, ("backfillInterval", "1 day")]
    for name, value in [*own, *options.items()]:
        command += ["--option", f"{name}={value}"]
    with subprocess.Popen(command, env=os.environ | queue.env(queue.host), stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield
            process.send_signal(signal.SIGTERM)
            assert process.wait(timeout=5) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("queue", ["direct", "sns", "raw", "azure", "pubsub"], indirect=True)
def test_a_waiting_stream_loads_what_events_name_once(lakeload, queue):
    queue.land("in/first.json", b'{"id": 0}')
    with watching(lakeload, queue, f"{queue.bucket}/in"):
        queue.send("no event")
        queue.land("elsewhere/a.json", b'{"id": -1}')
        queue.land("in/_hidden.json", b'{"id": -2}')
        queue.land("in/sub/a b.json", b'{"id": 1}')
        queue.land("in/c.json", b'{"id": 2}')
        until(lambda: queue.size() == 0)
        assert ids(lakeload) == [0, 1, 2]
        queue.land("in/c.json", b'{"id": 2}')
        until(lambda: queue.size() == 0)
    assert ids(lakeload) == [0, 1, 2]


@pytest.mark.parametrize("queue", ["direct", "azure", "pubsub"], indirect=True)
def test_a_kill_between_commit_and_acknowledgement_does_no_harm(lakeload, queue):
    statement = refresh(f"{queue.bucket}/in", **dict([queue.option]))
    queue.land("in/a.json", b'{"id": 1}')
    lakeload.sql(statement, env=os.environ | queue.env(queue.host))
    assert (ids(lakeload), queue.size()) == ([1], 0)
    queue.land("in/b.json", b'{"id": 2}')
    acknowledgements = []

    def relay(request, body):
        if request.command == "DELETE" or b"ackIds" in body or b"ReceiptHandle" in body:
            acknowledgements.append(request.path)
            process.kill()
            return 500, {}, b""
        return forward(queue, request, body)

    with serving(relay) as host:
        process = subprocess.Popen(lakeload.command(statement), env=os.environ | queue.env(host))
        assert process.wait(timeout=60) == -signal.SIGKILL
    assert (ids(lakeload), queue.size()) == ([1, 2], 1)
    queue.redeliver(acknowledgements[0])
    lakeload.sql(statement, env=os.environ | queue.env(queue.host))
    assert (ids(lakeload), queue.size()) == ([1, 2], 0)


@pytest.mark.parametrize("queue", ["pubsub"], indirect=True)
def test_a_failed_load_keeps_its_message_and_a_lost_event_is_made_up_for(lakeload, queue):
    env = os.environ | queue.env(queue.host)
    statement = refresh(f"{queue.bucket}/in", mode="FAILFAST", subscription="s", projectId="p")
    queue.land("in/a.json", b"{broken")
    lakeload.error(statement, env=env)
    assert queue.size() == 1
    queue.store.put(f"{queue.bucket}/in/a.json", b'{"id": 1}')
    queue.store.put(f"{queue.bucket}/in/untold.json", b'{"id": 2}')
    lakeload.sql(statement, env=env)
    assert (ids(lakeload), queue.size()) == ([1, 2], 0)


@pytest.mark.parametrize("queue", ["pubsub"], indirect=True)
def test_a_pull_waits_for_messages_but_not_for_ever(lakeload, queue):
    ended = threading.Event()

    def as_documented(request, body):
        if b"returnImmediately" in body:
            return 200, {}, b"{}"
        if request.path.endswith("pull") and not queue.messages:
            ended.wait()
        return queue.answer(request, body)

    queue.land("in/a.json", b'{"id": 1}')
    with serving(as_documented) as host:
        try:
            lakeload.sql(refresh(f"{queue.bucket}/in", **dict([queue.option])), env=os.environ | queue.env(host))
        finally:
            ended.set()
    assert (ids(lakeload), queue.size()) == ([1], 0)


@pytest.mark.parametrize("queue", ["azure"], indirect=True)
def test_a_copy_whose_event_comes_at_its_start_loads_at_its_end(lakeload, queue):
    looks = []

    def copying(exchange):
        status, headers, body = exchange.forward()
        if exchange.command == "HEAD" and dict(headers).get("content-length") == "0":
            looks.append(exchange.path)
            headers.append(("x-ms-copy-status", "pending"))
        exchange.reply(status, headers, body)

    queue.land("in/first.json", b'{"id": 0}')
    with proxy(queue.store.endpoint, copying) as endpoint:
        queue.store = copy.copy(queue.store)
        queue.store.connection_string = queue.store.connection_string.replace(queue.store.endpoint, endpoint)
        with watching(lakeload, queue, f"{queue.bucket}/in"):
            queue.land("in/copied.json", b"")
            until(lambda: len(looks) > 1)
            assert queue.size() == 1
            queue.store.put(f"{queue.bucket}/in/copied.json", b'{"id": 1}')
            until(lambda: queue.size() == 0)
    assert ids(lakeload) == [0, 1]


def test_a_role_reads_the_events_of_a_mounted_bucket(lakeload, moto):
    queue = Sqs(moto)
    folder = lakeload.write("mount/first.json", '{"id": 0}').parent
    keys = {"awsAccessKey": AWS_KEY, "awsSecretKey": AWS_SECRET, "roleArn": "arn:aws:iam::123456789012:role/reader"}
    with watching(lakeload, queue, folder, pathRewrites=json.dumps({f"{queue.bucket[5:]}/in/": str(folder)}), **keys):
        lakeload.write("mount/a+b.json", '{"id": 1}')
        detail = {"bucket": {"name": queue.bucket[5:]}, "object": {"key": "in/a+b.json"}}
        queue.send(json.dumps({"detail-type": "Object Created", "detail": detail}))
        until(lambda: queue.size() == 0)
    assert ids(lakeload) == [0, 1]


@pytest.mark.parametrize("queue", ["direct", "azure", "pubsub"], indirect=True)
def test_a_missing_queue_is_an_error(lakeload, queue):
    name, value = queue.option
    statement = refresh(f"{queue.bucket}/in", **{name: value + "x"})
    assert "[CLOUD_QUEUE_NOT_FOUND]" in lakeload.error(statement, env=os.environ | queue.env(queue.host))


def create_location(lakeload, queue):
    credential = ""
    if isinstance(queue, Sqs):
        lakeload.sql("CREATE STORAGE CREDENTIAL k WITH (AWS_ACCESS_KEY = 'locationkey', AWS_SECRET_KEY = 'secret')")
        credential = "WITH (STORAGE CREDENTIAL k)"
    location = f"CREATE EXTERNAL LOCATION l URL '{queue.bucket}/in' {credential} FILE EVENTS QUEUE '{queue.option[1]}'"
    lakeload.sql(location, env=os.environ | queue.env(queue.host))


def event_log(lakeload, statement):
    with contextlib.closing(sqlite3.connect(lakeload.warehouse / "file-events.sqlite", timeout=30)) as log, log:
        return log.execute(statement).fetchall()


@pytest.mark.parametrize("queue", ["direct", "azure", "pubsub"], indirect=True)
def test_streams_share_the_queue_of_their_location(lakeload, queue):
    create_location(lakeload, queue)
    queue.land("in/part/0.json", b'{"id": 0}')
    with (
        watching(lakeload, queue, f"{queue.bucket}/in", "whole", **MANAGED),
        watching(lakeload, queue, f"{queue.bucket}/in/part", "part", **MANAGED),
    ):
        for n in [*range(1, 13), 2]:
            queue.land(f"in/{'other' if n % 2 else 'part'}/{n}.json", b'{"id": %d}' % n)
        until(lambda: queue.size() == 0 and len(ids(lakeload, "whole")) >= 13 and len(ids(lakeload, "part")) >= 7)
    assert (ids(lakeload, "whole"), ids(lakeload, "part")) == (list(range(13)), list(range(0, 13, 2)))


@pytest.mark.parametrize("queue", ["pubsub"], indirect=True)
def test_old_events_leave_the_log_and_a_stream_that_missed_some_lists(lakeload, queue):
    create_location(lakeload, queue)
    queue.land("in/0.json", b'{"id": 0}')
    with watching(lakeload, queue, f"{queue.bucket}/in", **MANAGED):
        until(lambda: queue.size() == 0)
        event_log(lakeload, "UPDATE events SET received_micros = 0")
        queue.store.put(f"{queue.bucket}/in/untold.json", b'{"id": 2}')
        queue.land("in/1.json", b'{"id": 1}')
        until(lambda: queue.size() == 0 and len(ids(lakeload)) > 1)
        assert ids(lakeload) == [0, 1]
        assert event_log(lakeload, "SELECT DISTINCT path FROM events") == [(f"{queue.bucket}/in/1.json",)]
        event_log(lakeload, "UPDATE events SET id = id + 5")
        until(lambda: ids(lakeload) == [0, 1, 2])


def test_the_locations_keys_read_a_message_which_stays_until_the_log_holds_it(lakeload, moto):
    queue = Sqs(moto)
    create_location(lakeload, queue)
    env = os.environ | queue.env(queue.host)
    statement = refresh(f"{queue.bucket}/in", **MANAGED)
    queue.land("in/a.json", b'{"id": 1}')
    signers = set()

    def relay(request, body):
        signers.add(request.headers["Authorization"].split("Credential=")[1].split("/")[0])
        return forward(queue, request, body)

    lakeload.sql("""CREATE USER ada; GRANT ALL PRIVILEGES ON CATALOG main TO ada;
        GRANT READ FILES ON EXTERNAL LOCATION l TO ada""")
    with serving(relay) as host:
        as_ada = [PROGRAM, "--warehouse", lakeload.warehouse, "--as", "ada", "sql", statement]
        subprocess.run(as_ada, env=os.environ | queue.env(host), check=True, timeout=60)
    assert (ids(lakeload), queue.size(), signers) == ([1], 0, {"locationkey"})
    queue.land("in/b.json", b'{"id": 2}')
    event_log(lakeload, "CREATE TRIGGER broken BEFORE INSERT ON events BEGIN SELECT raise(FAIL, 'no room'); END")
    assert "no room" in lakeload.error(statement, env=env)
    assert queue.size() == 1
    event_log(lakeload, "PRAGMA user_version = 2")
    assert "Upgrade Lakeload" in lakeload.error(statement, env=env)
    log = lakeload.write("warehouse/file-events.sqlite", "damaged" * 100)
    assert "Delete it" in lakeload.error(statement, env=env)
    log.unlink()
    lakeload.sql(statement, env=env)
    assert ids(lakeload) == [1, 2]


def test_managed_events_need_a_location_with_a_queue(lakeload, moto):
    bucket, env = moto.new_bucket(), os.environ | moto.env
    lakeload.sql(f"CREATE EXTERNAL LOCATION l URL '{bucket}/in'", env=env)
    assert "the external location l has none" in lakeload.error(refresh(f"{bucket}/in", **MANAGED), env=env)


@pytest.mark.parametrize(
    ("source", "options", "error"),
    [
        ("gs://b/in", {"useNotifications": "true"}, "NOTIFICATION_SETUP"),
        ("s3://b/in", {"useNotifications": "true", "tearDownNotifications": "stream"}, "Give one"),
        ("s3://b/in", {"resourceTag.team": "a"}, "NOTIFICATION_SETUP"),
        ("s3://b/in", {"queueUrl": "a", "queueName": "b"}, "only one"),
        ("s3://b/in", {"queueName": "b"}, "No event of this queue"),
        ("s3://b/in", {"pathRewrites": "[]"}, "must be JSON"),
        ("s3://b/in", MANAGED | {"useNotifications": "true"}, "Leave out useNotifications"),
        ("s3://b/in", MANAGED | {"backfillInterval": "1 day"}, "Leave out backfillInterval"),
        ("s3://b/in", MANAGED | {"queueUrl": "a"}, "Leave out queueUrl"),
        ("s3://b/in", MANAGED, "s3://b/in is in none"),
        ("in", MANAGED, "is in none"),
        ("in", {"awsSecretKey": "hush"}, "SECRET_IN_DEFINITION"),
        ("in", {"connectionString": "AccountKey=hush"}, "SECRET_IN_DEFINITION"),
        ("in", {"privateKey": "hush"}, "SECRET_IN_DEFINITION"),
    ],
)
def test_wrong_options_are_refused_without_secrets(lakeload, source, options, error):
    message = lakeload.error(refresh(source, **options))
    assert error in message
    assert "hush" not in message
