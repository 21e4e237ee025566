"""Times the server: many clients that load and query at once, and a load through the API against the CLI."""

import argparse
import io
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from deltalake import DeltaTable

import data
from cases import CASES
from peers import backslash_literal
from report import table
from run import LAKELOAD, CaseRunner

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from served import Server, rows

CLIENTS_PER_TABLE = 4
ROWS_PER_FILE = 1000


def work(server: Server, client: int, until: float) -> list[tuple[float, float]]:
    """Uploads, loads and counts its own rows, again and again. Returns the seconds of each load and query."""
    sdk, name = server.sdk(server.new_token(f"client{client}")), f"t{client // CLIENTS_PER_TABLE}"
    rows(server.sdk(), f"GRANT ALL PRIVILEGES ON CATALOG main TO client{client}")
    folder = f"/Volumes/main/default/landing/{name}"
    content = "".join(f"{client},{row}\n" for row in range(ROWS_PER_FILE)).encode()
    times: list[tuple[float, float]] = []
    while not times or time.perf_counter() < until:
        sdk.files.upload(f"{folder}/{client}-{len(times)}.csv", io.BytesIO(b"client,n\n" + content))
        start = time.perf_counter()
        rows(sdk, f"COPY INTO {name} FROM '{folder}' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')")
        loaded = time.perf_counter()
        found = int(rows(sdk, f"SELECT count(*) AS n FROM {name} WHERE client = {client}")[0]["n"])
        times.append((loaded - start, time.perf_counter() - loaded))
        if found != len(times) * ROWS_PER_FILE:
            sys.exit(f"Client {client} has loaded {len(times)} files, and finds {found} rows.")
    return times


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):.2f} s, {statistics.quantiles(seconds, n=100, method='inclusive')[-1]:.2f} s"


def crowd(clients: int, seconds: float, scratch: Path) -> list[list[str]]:
    names = sorted({f"t{client // CLIENTS_PER_TABLE}" for client in range(clients)})
    with Server(LAKELOAD, scratch / "crowd") as server, ThreadPoolExecutor(clients) as pool:
        sdk = server.sdk()
        rows(sdk, "CREATE VOLUME landing;" + "".join(f"CREATE TABLE {name} (client INT, n INT);" for name in names))
        until = time.perf_counter() + seconds
        rounds = [each for times in pool.map(lambda n: work(server, n, until), range(clients)) for each in times]
        total = sum(int(rows(sdk, f"SELECT count(*) AS n FROM {name}")[0]["n"]) for name in names)
        # The SDK hides some errors by trying again.
        faults = re.findall(r'^lakeload_http_requests_total\{status="5.*', server.request("GET", "/metrics").text, re.M)
    if faults or total != len(rounds) * ROWS_PER_FILE:
        sys.exit(f"{len(rounds)} files gave {total} rows. Server errors: {faults}")
    return [
        [f"Rounds of upload, load and query by {clients} clients in {seconds:g} s", f"{len(rounds):,}", ""],
        ["Server errors, and wrong row counts", "0, 0", "none"],
        ["A load among them: median, 99th percentile", spread([load for load, _ in rounds]), ""],
        ["A query among them: median, 99th percentile", spread([query for _, query in rounds]), ""],
    ]


def against_cli(name: str, runs: int, scratch: Path) -> list[str]:
    runner = CaseRunner(next(case for case in CASES if case.name == name), scratch, runs)
    copy, folder = runner.copy_statement(""), runner.output / "table"
    columns = ", ".join(f"{column.name} {column.spelled()}" for column in runner.case.columns)
    by_cli, by_api = [], []
    # By turns, so that other work on the machine slows both alike.
    for _ in range(runs):
        by_cli.append(runner.load_afresh(copy)[0])
        runner.clear_output()
        with Server(LAKELOAD, runner.output / "warehouse") as server:
            sdk = server.sdk()
            rows(sdk, f"CREATE TABLE t ({columns}) LOCATION {backslash_literal(folder)}")
            start = time.perf_counter()
            rows(sdk, copy)
            by_api.append(time.perf_counter() - start)
    runner.check("the server", [Path(uri) for uri in DeltaTable(folder).file_uris()])
    api, cli = statistics.median(by_api), statistics.median(by_cli)
    return [f"Time of `{name}` through the API ({api:.2f} s) over the CLI's", f"{api / cli:.2f}", "at most 1.1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--loads", nargs="*", default=["typed"])
    arguments = parser.parse_args()
    data.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=data.CACHE) as scratch:
        found = crowd(arguments.clients, arguments.seconds, Path(scratch))
        found += [against_cli(name, arguments.runs, Path(scratch)) for name in arguments.loads]
    print(table([["Measure", "Result", "Target"], *found]))


if __name__ == "__main__":
    main()
