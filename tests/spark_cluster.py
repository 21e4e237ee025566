"""A Spark standalone cluster on loopback: a master and two worker processes."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyspark
import servers
from pyspark.sql import SparkSession

from spark_peer import SETTINGS

SPARK_HOME = Path(pyspark.__file__).parent
HAS_SPARK = bool(shutil.which("java")) and any((SPARK_HOME / "jars").glob("delta-spark*.jar"))
# Spark starts a speculative attempt only on another host, so each worker has its own name for loopback.
HOSTS = ("127.0.0.1", "localhost")


class Cluster:
    def __init__(self, folder, cores, cleanup):
        self.folder, self.cores, self.cleanup = folder, cores, cleanup
        port = servers.free_port()
        self.url = f"spark://127.0.0.1:{port}"
        master = self.start("master.Master", "127.0.0.1", "--port", str(port))
        servers.await_port(port, lambda: master.poll() is None)
        self.workers = [self.start_worker(host) for host in HOSTS]

    def start(self, role, host, *arguments):
        variables = {
            "SPARK_HOME": str(SPARK_HOME),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": host,
            "SPARK_LOCAL_DIRS": str(self.folder),
            "SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            # Executors reach a store only with what the driver sends them.
            "AWS_SECRET_ACCESS_KEY": "not-the-secret",
        }
        command = [SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{role}", "--host", host]
        with (self.folder / f"{role}-{host}.log").open("a") as log:
            process = subprocess.Popen(
                [*command, "--webui-port", "0", *arguments],
                cwd=self.folder,
                env=os.environ | servers.OFFLINE | variables,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.cleanup.callback(self.kill, process)
        return process

    def start_worker(self, host):
        resources = ["--cores", str(self.cores), "--memory", "4g", "--work-dir", self.folder / f"work-{host}"]
        return self.start("worker.Worker", host, *resources, self.url)

    @staticmethod
    def kill(process):
        """With its executors and their Python processes, which have a process group of their own."""
        if process.returncode is not None:
            return
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(int(entry.name)) == process.pid:
                    os.kill(int(entry.name), signal.SIGKILL)
        process.wait()

    def connect(self, settings):
        os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
        # Settings that the JVM starts with would also hold for later sessions of this process.
        pyspark.SparkContext._ensure_initialized(conf=pyspark.SparkConf().setAll(list(SETTINGS.items())))
        own = {"spark.sql.warehouse.dir": str(self.folder / "spark-warehouse")}
        self.spark = SparkSession.builder.master(self.url).config(map=SETTINGS | own | settings).getOrCreate()
        self.cleanup.callback(self.spark.stop)
        self.spark.sparkContext.setLogLevel("OFF")
        self.spark.sparkContext.environment["PYTHONPATH"] = str(Path(__file__).resolve().parents[1] / "python")
        # A worker may import pyarrow first, and so get the system's C++ library, which is too old for this build.
        self.spark.sparkContext.environment["LD_PRELOAD"] = str(servers.CACHE / "build/lib/libstdc++.so.6")
        deadline = time.monotonic() + 120
        # The driver counts as one.
        while len(self.spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) <= len(HOSTS):
            assert time.monotonic() < deadline, f"The executors did not come up. The logs are in {self.folder}."
            time.sleep(0.1)


@contextlib.contextmanager
def standalone(folder, settings, cores=1):
    """Each worker has `cores`."""
    with contextlib.ExitStack() as cleanup:
        cluster = Cluster(folder, cores, cleanup)
        cluster.connect(settings)
        yield cluster
