"""A real single-node Kafka broker on loopback, with a listener for each kind of login. `./dev test` installs it."""

import os
import shutil
import subprocess
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec
from servers import CACHE, await_port, free_port
from waiting import eventually

JARS = CACHE / "kafka/jars"
IS_INSTALLED = JARS.is_dir() and shutil.which("java") is not None
USER, PASSWORD, STORE_PASSWORD = "reader", "tiger-lily-42", "store-phrase-7"
PROTOCOLS = ("PLAINTEXT", "SASL_PLAINTEXT", "SASL_SSL", "SSL")
PLAIN_MODULE = "org.apache.kafka.common.security.plain.PlainLoginModule"
SCRAM_MODULE = "org.apache.kafka.common.security.scram.ScramLoginModule"


class Broker:
    """`folder` gets its log, and one certificate for both sides: cert.pem with key.pem, keys.p12 and trust.p12."""

    def __init__(self, folder: Path, java_options: Iterable[str] = ("-XX:TieredStopAtLevel=1",)) -> None:
        self.folder = folder
        self.ports = {name: free_port() for name in (*PROTOCOLS, "CONTROLLER")}
        self.address = self.address_for("PLAINTEXT")
        self._java = ["java", "-Xmx512m", "-XX:+UseSerialGC", *java_options, "-cp", f"{JARS}/*"]
        self._client = {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 200}

    def __enter__(self) -> Self:
        self._make_certificates()
        (self.folder / "server.properties").write_text("".join(f"{k}={v}\n" for k, v in self._settings().items()))
        scram = f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"
        arguments = ["format", "-t", uuid.uuid4().hex[:22], "-c", "server.properties", "--add-scram", scram]
        self._run(*self._java, "kafka.tools.StorageTool", *arguments)
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def address_for(self, protocol: str) -> str:
        return f"127.0.0.1:{self.ports[protocol]}"

    def start(self) -> None:
        with (self.folder / "log").open("a") as log:
            command = [*self._java, "kafka.Kafka", "server.properties"]
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        try:
            await_port(self.ports["PLAINTEXT"], lambda: self._process.poll() is None)
            self.admin = AdminClient(self._client)
            self.admin.list_topics(timeout=120)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def create_topic(self, name: str | None = None, partitions: int = 1, **settings: str) -> str:
        name = name or f"t{uuid.uuid4().hex[:12]}"
        config = {key.replace("_", "."): value for key, value in settings.items()}
        self.admin.create_topics([NewTopic(name, partitions, config=config)])[name].result()
        self._await_partitions(name, partitions)
        return name

    def grow_topic(self, name: str, partitions: int) -> None:
        self.admin.create_partitions([NewPartitions(name, partitions)])[name].result()
        self._await_partitions(name, partitions)

    def delete_topic(self, name: str) -> None:
        self.admin.delete_topics([name])[name].result()
        eventually(lambda: name not in self.admin.list_topics(timeout=60).topics)

    def expire(self, name: str, partition: int, before: int) -> None:
        """What retention does: it moves the partition's start."""
        for result in self.admin.delete_records([TopicPartition(name, partition, before)]).values():
            result.result()

    def producer(self, **settings: object) -> Producer:
        given = {key if callable(value) else key.replace("_", "."): value for key, value in settings.items()}
        return Producer(self._client | {"enable.idempotence": True, "queue.buffering.max.messages": 0} | given)

    def send(self, topic: str, values: Iterable[Any], partition: int = 0, codec: str = "none", **fields: Any) -> None:
        errors: list[KafkaError] = []
        producer = self.producer(
            compression_type=codec,
            message_max_bytes=50_000_000,
            delivery_report_only_error=True,
            on_delivery=lambda error, _: errors.append(error),
        )
        producer.list_topics(topic, timeout=60)
        for value in values:
            producer.produce(
                topic, value if value is None or isinstance(value, bytes) else str(value), partition=partition, **fields
            )
        if producer.flush(120) or errors:
            raise RuntimeError(f"Kafka has not taken all records: {errors[:1]}")

    def _await_partitions(self, name: str, count: int) -> None:
        def have_leaders() -> bool:
            admin = AdminClient(self._client)
            wanted = {TopicPartition(name, i): OffsetSpec.latest() for i in range(count)}
            try:
                return all(found.result().offset >= 0 for found in admin.list_offsets(wanted).values())
            except KafkaException:
                return False

        eventually(
            lambda: (topic := self.admin.list_topics(timeout=60).topics.get(name)) and len(topic.partitions) == count
        )
        eventually(have_leaders)

    def _run(self, *command: str | os.PathLike[str]) -> None:
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(done.stdout + done.stderr)

    def _make_certificates(self) -> None:
        export = f"pkcs12 -export -in cert.pem -passout pass:{STORE_PASSWORD}"
        for arguments in (
            "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 "
            "-keyout key.pem -out cert.pem",
            f"{export} -inkey key.pem -out keys.p12",
            f"{export} -nokeys -jdktrust anyExtendedKeyUsage -out trust.p12",
        ):
            self._run(CACHE / "build/bin/openssl", *arguments.split())

    def _settings(self) -> dict[str, object]:
        settings: dict[str, object] = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": "data",
            "listeners": ",".join(f"{name}://{self.address_for(name)}" for name in self.ports),
            "advertised.listeners": ",".join(f"{name}://{self.address_for(name)}" for name in PROTOCOLS),
            "listener.security.protocol.map": ",".join(["CONTROLLER:PLAINTEXT", *(f"{p}:{p}" for p in PROTOCOLS)]),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{self.address_for('CONTROLLER')}",
            # A killed broker may register again only once its session has ended.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 200,
            "auto.create.topics.enable": "false",
            "message.max.bytes": 50_000_000,
            "log.retention.ms": -1,
            "log.cleaner.backoff.ms": 100,
            "log.cleaner.dedupe.buffer.size": 2_000_000,
            "log.index.size.max.bytes": 1_000_000,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.ssl.ssl.client.auth": "required",
        }
        for store, file in (("keystore", "keys.p12"), ("truststore", "trust.p12")):
            settings |= {f"ssl.{store}.location": file, f"ssl.{store}.password": STORE_PASSWORD}
        for listener in ("listener.name.sasl_plaintext", "listener.name.sasl_ssl"):
            settings[f"{listener}.plain.sasl.jaas.config"] = f'{PLAIN_MODULE} required user_{USER}="{PASSWORD}";'
            settings[f"{listener}.scram-sha-512.sasl.jaas.config"] = f"{SCRAM_MODULE} required;"
        return settings
