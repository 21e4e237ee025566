"""Time and peak memory at one and at ten times the size, of work that must not grow faster than its input."""

import argparse
import gzip
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from subprocess import check_output

from report import table
from run import LAKELOAD, measure, progress

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from served import STATEMENTS, Server

# Seconds and peak megabytes.
type Cost = tuple[float, float]


def lakeload(scratch: Path, *arguments: str | Path) -> Cost:
    return measure(LAKELOAD, "--warehouse", scratch / "warehouse", *arguments)


def sql(scratch: Path, script: str) -> Cost:
    (scratch / "script.sql").write_text(script)
    return lakeload(scratch, "sql", "-f", scratch / "script.sql")


def write(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    # One time for all, and long enough ago that no load waits for the file to settle.
    os.utime(path, (1_700_000_000, 1_700_000_000))
    return path


def load(scratch: Path, rows: int) -> Cost:
    cost = lakeload(scratch, "load", "t", scratch / "in")
    check_rows(scratch, rows)
    return cost


def check_rows(scratch: Path, rows: int) -> None:
    sql(scratch, f"SELECT assert_true(count(*) = {rows}) FROM t")


def cte_chain(scratch: Path, size: int) -> Cost:
    steps = "".join(f", c{n + 1} AS (SELECT x.a FROM c{n} x JOIN c{n} y ON x.a = y.a)" for n in range(size))
    return sql(scratch, f"WITH c0 AS (SELECT 1 AS a){steps} SELECT assert_true(count(*) = 1) FROM c{size}")


def or_chain(scratch: Path, size: int) -> Cost:
    condition = " OR ".join(f"id = {n + 8}" for n in range(size))
    return sql(scratch, f"SELECT assert_true(count(*) = 1) FROM range(9) WHERE {condition}")


def first_row(scratch: Path, size: int) -> Cost:
    """The time is that of `result[0]` alone, and the memory that of the process, which holds the result."""
    script = f"""
import sys, time, lakeload
result = lakeload.connect(sys.argv[1]).sql("SELECT id, id * 2, string(id) FROM range({size})")
start = time.perf_counter()
assert len(result[0]) == 3
print(time.perf_counter() - start, open("/proc/self/status").read())"""
    output = check_output([sys.executable, "-c", script, scratch / "warehouse"], text=True)
    return float(output.split()[0]), peak_megabytes(output)


def peak_megabytes(process_status: str) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", process_status)[0]) * 1024 / 1e6


def json_array(scratch: Path, size: int) -> Cost:
    write(scratch / "in/a.json.gz", gzip.compress(b'{"a":[' + b"1," * (size // 2) + b"1]}", compresslevel=1))
    return load(scratch, 1)


def json_keys(scratch: Path, size: int) -> Cost:
    write(scratch / "in/a.json", "".join(f'{{"m":{{"k{n}":1}}}}\n' for n in range(size)).encode())
    return load(scratch, size)


def lookalikes(scratch: Path, size: int) -> Cost:
    """Loads as many files as the table has loaded, all with one name, size and time."""

    def land_and_load(first: int) -> Cost:
        for n in range(first, first + size):
            write(scratch / f"in/{n}/data.csv", f"a\n{10**8 + n}\n".encode())
        return load(scratch, first + size)

    land_and_load(0)
    return land_and_load(size)


def server_queries(scratch: Path, size: int) -> Cost:
    query = f"SELECT count(*) FROM (SELECT DISTINCT id, id + 1, id + 2, id + 3, id + 4, id + 5 FROM range({size}))"
    with Server(LAKELOAD, scratch / "warehouse") as server, ThreadPoolExecutor(16) as pool:

        def ask(token: str) -> None:
            reply = server.execute(query, token)
            while reply["status"]["state"] in ("PENDING", "RUNNING"):
                time.sleep(0.05)
                reply = server.request("GET", f"{STATEMENTS}/{reply['statement_id']}", token).json()
            if reply.get("result", {}).get("data_array") != [[str(size)]]:
                sys.exit(f"The server replied {reply}.")

        # The server runs eight statements for one principal.
        tokens = [server.new_token("ann"), server.new_token("bob")] * 8
        start = time.perf_counter()
        list(pool.map(ask, tokens))
        return time.perf_counter() - start, peak_megabytes(Path(f"/proc/{server.process.pid}/status").read_text())


def tiny_files(scratch: Path, size: int) -> Cost:
    for n in range(size):
        write(scratch / f"in/{n // 1000}/{n}.csv", f"a\n{n}\n".encode())
    sql(scratch, "CREATE TABLE t (a INT)")
    options = "FORMAT_OPTIONS ('header' = 'true', 'recursiveFileLookup' = 'true')"
    cost = sql(scratch, f"COPY INTO t FROM '{scratch / 'in'}' FILEFORMAT = CSV {options}")
    check_rows(scratch, size)
    return cost


@dataclass(frozen=True)
class Case:
    run: Callable[[Path, int], Cost]
    title: str
    # The smaller of the two.
    size: int


CASES = {
    "cte-chain": Case(cte_chain, "Common tables, each joining the one before to itself", 20),
    "or-chain": Case(or_chain, "Operands of one `OR`", 3000),
    "first-row": Case(first_row, "Rows of a result, of which Python takes `result[0]`", 1_000_000),
    "json-array": Case(json_array, "Bytes of one JSON record, an array of numbers", 20_000_000),
    "json-keys": Case(json_keys, "Distinct JSON keys to infer", 1600),
    "lookalikes": Case(lookalikes, "New files with the name, size and time of as many loaded ones", 1000),
    "server": Case(server_queries, "Distinct rows of each of 16 queries at once on the server", 800_000),
    "tiny-files": Case(tiny_files, "Tiny files in one `COPY INTO`", 100_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES), help="the cases to run")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the sizes")
    parser.add_argument("--memory", default="2GB", help="LAKELOAD_MEMORY, the budget of each process")
    arguments = parser.parse_args()
    os.environ["LAKELOAD_MEMORY"] = arguments.memory
    rows = [["What grows", "Size", "Seconds", "Ratio", "Peak MB", "Ratio"]]
    for name in arguments.only:
        case, costs = CASES[name], []
        size = max(round(case.size * arguments.scale), 1)
        for each in (size, 10 * size):
            progress(f"{name}: {each:,}")
            with tempfile.TemporaryDirectory() as scratch:
                costs.append(case.run(Path(scratch), each))
        (seconds, megabytes), (more_seconds, more_megabytes) = costs
        times = [f"{seconds:.3f}, {more_seconds:.3f}", f"{more_seconds / seconds:.1f}"]
        peaks = [f"{megabytes:.0f}, {more_megabytes:.0f}", f"{more_megabytes / megabytes:.1f}"]
        rows.append([case.title, f"{size:,} and {10 * size:,}", *times, *peaks])
    print(table(rows))


if __name__ == "__main__":
    main()
