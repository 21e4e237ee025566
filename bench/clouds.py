"""Times COPY INTO from MinIO to MinIO against Polars and pyarrow, with a delay added to each request."""

import argparse
import asyncio
import contextlib
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow import csv, dataset, fs

import data
from cases import CASES, Case
from peers import polars_schema
from report import table
from run import LAKELOAD, measure

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import servers


def relay(port: int, target: int, delay: float) -> None:
    """Holds back the start of each request: the first bytes after a reply."""

    async def connect(client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        server, to_server = await asyncio.open_connection("127.0.0.1", target, limit=1 << 20)
        answered = True

        async def pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
            nonlocal answered
            with contextlib.suppress(OSError), contextlib.closing(sink):
                while chunk := await source.read(1 << 20):
                    starts_request, answered = answered and source is client, source is server
                    if starts_request:
                        await asyncio.sleep(delay)
                    sink.write(chunk)
                    await sink.drain()

        await asyncio.gather(pump(client, to_server), pump(server, to_client))

    async def serve() -> None:
        await (await asyncio.start_server(connect, "127.0.0.1", port, backlog=1024, limit=1 << 20)).serve_forever()

    asyncio.run(serve())


@contextlib.contextmanager
def delayed(endpoint: str, delay: float) -> Iterator[str]:
    port = servers.free_port()
    process = multiprocessing.get_context("spawn").Process(
        target=relay, args=(port, int(endpoint.rsplit(":")[-1]), delay)
    )
    process.start()
    servers.await_port(port, process.is_alive)
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()


def by_polars(case: Case, source: str, output: str, endpoint: str) -> None:
    options = {"aws_endpoint_url": endpoint, "aws_allow_http": "true"}
    rows = pl.scan_csv(f"{source}/*.csv", schema=polars_schema(case), storage_options=options)
    rows.sink_parquet(f"{output}/a.parquet", compression="snappy", maintain_order=False, storage_options=options)


def by_pyarrow(case: Case, source: str, output: str, endpoint: str) -> None:
    pa.set_io_thread_count(64)
    store = fs.S3FileSystem(endpoint_override=endpoint, region="us-east-1")
    schema = pl.DataFrame(schema=polars_schema(case)).to_arrow().schema
    kind = dataset.CsvFileFormat(
        csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(column_types=schema, strings_can_be_null=True),
    )
    files = dataset.dataset(source.removeprefix("s3://"), schema, kind, store)
    dataset.write_dataset(
        files.scanner(fragment_readahead=64),
        output.removeprefix("s3://"),
        format="parquet",
        filesystem=store,
        min_rows_per_group=131_072,
        create_dir=False,
    )


def compare(case: Case, server: servers.S3, endpoint: str, scratch: Path, runs: int) -> list[str]:
    bucket = server.new_bucket()
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda file: server.put(f"{bucket}/in/{file.name}", file.read_bytes()),
                data.input_folder(case).iterdir(),
            )
        )
    columns = ", ".join(f"{column.name} {column.spelled()}" for column in case.columns)
    peaks = []

    def by_lakeload(output: str) -> float:
        command: list[str | Path] = [LAKELOAD, "--warehouse", scratch / "warehouse", "sql"]
        measure(*command, f"DROP TABLE IF EXISTS t; CREATE TABLE t ({columns}) LOCATION '{output}'")
        seconds, megabytes = measure(
            *command, f"COPY INTO t FROM '{bucket}/in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')"
        )
        peaks.append(megabytes)
        return seconds

    def timed(peer: Callable[[Case, str, str, str], None]) -> Callable[[str], float]:
        def run(output: str) -> float:
            start = time.perf_counter()
            peer(case, f"{bucket}/in", output, endpoint)
            return time.perf_counter() - start

        return run

    def median_of(engine: Callable[[str], float]) -> float:
        outputs = [server.new_bucket() for _ in range(runs)]
        seconds = statistics.median(engine(f"{output}/out") for output in outputs)
        written = {
            key: content
            for key, content in server.objects(outputs[0]).items()
            if key.endswith(".parquet") and "/_" not in key
        }
        files = [scratch / f"{number}.parquet" for number in range(len(written))]
        for file, content in zip(files, written.values(), strict=True):
            file.write_bytes(content)
        if data.output_checksums(case, files) != data.expected_checksums(case):
            sys.exit(f"{case.name}: an output differs from the input.")
        return seconds

    ours, *peers = (median_of(engine) for engine in (by_lakeload, timed(by_polars), timed(by_pyarrow)))
    return [
        f"`{case.name}`",
        *(f"{seconds:.2f} s" for seconds in (ours, *peers)),
        f"{min(peers) / ours:.2f}",
        f"{max(peaks):.0f} MB",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=["typed", "small-files"])
    parser.add_argument("--delay", type=float, default=0.02, help="in seconds")
    arguments = parser.parse_args()
    rows = [["Case", "Lakeload", "Polars", "pyarrow", "Over the faster", "Peak memory"]]
    data.CACHE.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="scratch-", dir=data.CACHE) as scratch,
        servers.minio(Path(scratch) / "minio") as server,
        delayed(server.endpoint, arguments.delay) as endpoint,
    ):
        os.environ |= server.env | {"AWS_ENDPOINT_URL": endpoint}
        rows += [
            compare(case, server, endpoint, Path(scratch), arguments.runs)
            for case in CASES
            if case.name in arguments.only
        ]
    print(table(rows))


if __name__ == "__main__":
    main()
