"""Object stores and Kinesis on loopback, with static test keys. `./dev test` installs them."""

import base64
import contextlib
import datetime
import json
import os
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from pathlib import Path

import boto3
import botocore.config
from azure.storage.blob import BlobServiceClient, generate_container_sas

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lakeload"
AWS_KEY, AWS_SECRET = "test-access-key", "test-secret-key-0123456789"
AZURE_ACCOUNT, AZURE_KEY = "testaccount", base64.b64encode(b"test-account-key" * 4).decode()

# No SDK may look for credentials anywhere else, whatever a test leaves out.
OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
    "AWS_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": AWS_KEY,
    "AWS_SECRET_ACCESS_KEY": AWS_SECRET,
    "AZURE_STORAGE_CONNECTION_STRING": f"AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};BlobEndpoint=http://127.0.0.1:1",
    "STORAGE_EMULATOR_HOST": "http://127.0.0.1:1",
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def await_port(port, is_alive):
    deadline = time.monotonic() + 120
    while is_alive() and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise TimeoutError(f"No server came up on port {port}. Its log is in the test's folder.")


@contextlib.contextmanager
def running(command, port, folder, **variables):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, env=os.environ | OFFLINE | variables, stdout=log, stderr=log)
    try:
        await_port(port, lambda: server.poll() is None)
        yield
    finally:
        server.kill()
        server.wait()


def new_name():
    return "b" + uuid.uuid4().hex[:12]


class S3:
    def __init__(self, endpoint, certificate=None):
        self.endpoint = endpoint
        self.env = OFFLINE | {"AWS_ENDPOINT_URL": endpoint}
        if certificate:
            self.env["AWS_CA_BUNDLE"] = str(certificate)
        self.client = self.connect("s3")

    def connect(self, service):
        return boto3.client(
            service,
            endpoint_url=self.endpoint,
            region_name="us-east-1",
            aws_access_key_id=AWS_KEY,
            aws_secret_access_key=AWS_SECRET,
            verify=self.env.get("AWS_CA_BUNDLE"),
            config=botocore.config.Config(retries={"max_attempts": 10}),
        )

    def new_bucket(self):
        """Its URL."""
        name = new_name()
        self.client.create_bucket(Bucket=name)
        return f"s3://{name}"

    def put(self, url, content, **more):
        bucket, key = url.removeprefix("s3://").split("/", 1)
        self.client.put_object(Bucket=bucket, Key=key, Body=content, **more)

    def objects(self, bucket_url):
        """The content of each key."""
        bucket = bucket_url.removeprefix("s3://")
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        keys = [item["Key"] for page in pages for item in page.get("Contents", [])]
        return {key: self.client.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}


class Azurite:
    def __init__(self, blob_port, queue_port):
        self.endpoint = f"http://127.0.0.1:{blob_port}"
        self.connection_string = (
            f"DefaultEndpointsProtocol=http;AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};"
            f"BlobEndpoint={self.endpoint}/{AZURE_ACCOUNT};QueueEndpoint=http://127.0.0.1:{queue_port}/{AZURE_ACCOUNT}"
        )
        self.env = OFFLINE | {"AZURE_STORAGE_CONNECTION_STRING": self.connection_string}
        self.client = BlobServiceClient.from_connection_string(self.connection_string)

    def container_of(self, url):
        return self.client.get_container_client(url.removeprefix("abfss://").split("@")[0])

    def new_bucket(self):
        name = new_name()
        self.client.create_container(name)
        return f"abfss://{name}@{AZURE_ACCOUNT}.dfs.core.windows.net"

    def put(self, url, content):
        self.container_of(url).upload_blob(url.split("/", 3)[3], content, overwrite=True)

    def objects(self, bucket_url):
        container = self.container_of(bucket_url)
        return {name: container.download_blob(name).readall() for name in container.list_blob_names()}

    def sas_token(self, bucket_url, permission="rl"):
        expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1)
        name = self.container_of(bucket_url).container_name
        return generate_container_sas(AZURE_ACCOUNT, name, account_key=AZURE_KEY, permission=permission, expiry=expiry)


class Gcs:
    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.env = OFFLINE | {"STORAGE_EMULATOR_HOST": endpoint}

    def send(self, path, data=None, kind="application/octet-stream"):
        with urllib.request.urlopen(
            urllib.request.Request(self.endpoint + path, data, {"Content-Type": kind})
        ) as reply:
            return reply.read()

    def new_bucket(self):
        name = new_name()
        self.send("/storage/v1/b?project=test", json.dumps({"name": name}).encode(), "application/json")
        return f"gs://{name}"

    def put(self, url, content):
        bucket, key = url.removeprefix("gs://").split("/", 1)
        self.send(f"/upload/storage/v1/b/{bucket}/o?uploadType=media&name={urllib.parse.quote(key, safe='')}", content)

    def generation(self, bucket, key):
        """0 if there is no such object."""
        with contextlib.suppress(urllib.error.HTTPError):
            return str(
                json.loads(self.send(f"/storage/v1/b/{bucket}/o/{urllib.parse.quote(key, safe='')}"))["generation"]
            )
        return "0"

    def objects(self, bucket_url):
        base = f"/storage/v1/b/{bucket_url.removeprefix('gs://')}/o"
        keys = [item["name"] for item in json.loads(self.send(base)).get("items", [])]
        return {key: self.send(f"/download{base}/{urllib.parse.quote(key, safe='')}?alt=media") for key in keys}


@contextlib.contextmanager
def minio(folder, *, tls=False):
    port = free_port()
    certificates = folder / "certificates"
    certificates.mkdir(parents=True)
    if tls:
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        files = ["-keyout", certificates / "private.key", "-out", certificates / "public.crt"]
        subprocess.run([CACHE / "build/bin/openssl", *request.split(), *files], check=True, capture_output=True)
    command = [
        CACHE / "servers/bin/minio",
        "server",
        "--quiet",
        "--address",
        f"127.0.0.1:{port}",
        "--certs-dir",
        certificates,
        "data",
    ]
    settings = {
        "MINIO_ROOT_USER": AWS_KEY,
        "MINIO_ROOT_PASSWORD": AWS_SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    with running(command, port, folder, **settings):
        server = S3(f"https://127.0.0.1:{port}", certificates / "public.crt") if tls else S3(f"http://127.0.0.1:{port}")
        server.client.list_buckets()
        yield server


@contextlib.contextmanager
def moto(folder):
    port = free_port()
    with running([CACHE / "servers-pip/bin/moto_server", "-H", "127.0.0.1", "-p", str(port)], port, folder):
        yield S3(f"http://127.0.0.1:{port}")


@contextlib.contextmanager
def kinesalite(folder):
    port = free_port()
    # Its own command line listens on all addresses.
    settings = {f"{action}StreamMs": 0 for action in ("create", "delete", "update")} | {"shardLimit": 10_000}
    script = f"require('kinesalite')({json.dumps(settings)}).listen({port}, '127.0.0.1')"
    with running([CACHE / "build/bin/node", "-e", script], port, folder, NODE_PATH=f"{CACHE}/servers-npm/node_modules"):
        yield f"http://127.0.0.1:{port}"


@contextlib.contextmanager
def azurite(folder):
    ports = {service: free_port() for service in ("blob", "queue", "table")}
    command = [
        CACHE / "build/bin/node",
        CACHE / "servers-npm/node_modules/.bin/azurite",
        "--silent",
        "--inMemoryPersistence",
    ]
    command += ["--disableTelemetry", "--skipApiVersionCheck"]
    for service, port in ports.items():
        command += [f"--{service}Host", "127.0.0.1", f"--{service}Port", str(port)]
    with running(command, ports["table"], folder, AZURITE_ACCOUNTS=f"{AZURE_ACCOUNT}:{AZURE_KEY}"):
        yield Azurite(ports["blob"], ports["queue"])


@contextlib.contextmanager
def gcs(folder):
    port = free_port()
    command = [
        CACHE / "servers-pip/bin/gcp-storage-emulator",
        "start",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--in-memory",
    ]
    with running(command, port, folder):
        yield Gcs(f"http://127.0.0.1:{port}")
