"""Times COPY INTO against DuckDB, Polars and chdb, checks every output, and prints the results as Markdown.

Lakeload is timed as a whole process that commits durably. Peers are timed after their imports and a warm-up.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import duckdb
from deltalake import DeltaTable

import data
from cases import CASES, GROUP_BY, Case
from chart import bar_chart
from peers import PEERS, Loader, backslash_literal, can_run
from report import Load, Outcome, render, speed_over_peers

BENCH = Path(__file__).resolve().parent
LAKELOAD = Path(os.environ.get("LAKELOAD_BIN") or BENCH.parent / "build" / "release" / "lakeload")


FORMATS = {
    "json": "JSON",
    "parquet": "PARQUET",
    "avro": "AVRO",
    "orc": "ORC",
    "txt": "TEXT",
    "xml": "XML FORMAT_OPTIONS ('rowTag' = 'row')",
}
AUDIT_COLUMNS = ", source_file STRING, modified_at TIMESTAMP"


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def measure(*command: str | Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of a whole process."""
    seconds, megabytes = subprocess.check_output([sys.executable, BENCH / "measure.py", *command], text=True).split()
    return float(seconds), float(megabytes)


def total_bytes(files: list[Path]) -> int:
    return sum(file.stat().st_size for file in files)


class CaseRunner:
    def __init__(self, case: Case, scratch: Path, runs: int) -> None:
        self.case = case
        self.runs = runs
        self.output = scratch / "output"
        self.source = data.input_folder(case)
        self.expected = data.expected_checksums(case)

    def clear_output(self) -> None:
        # Emptied and moved aside, as ext4 can be slow to create files for minutes after many were deleted.
        for file in filter(Path.is_file, self.output.rglob("*.parquet")):
            os.truncate(file, 0)
        if self.output.exists():
            self.output.rename(Path(tempfile.mkdtemp(dir=self.output.parent)))
        self.output.mkdir()
        # No run should pay for writing back what came before it.
        os.sync()

    def check(self, engine: str, files: list[Path]) -> None:
        found = data.output_checksums(self.case, files)
        if wrong := [name for name in self.expected if found[name] != self.expected[name]]:
            sys.exit(f"{self.case.name}: the output of {engine} differs from the input in {', '.join(wrong)}.")

    def sql(self, statement: str) -> tuple[float, float]:
        """Returns the seconds and the peak megabytes."""
        return measure(LAKELOAD, "--warehouse", self.output / "warehouse", "sql", statement)

    def copy_statement(self, select: str) -> str:
        source = backslash_literal(self.source)
        options = {
            "'header' = 'true'": True,
            "'inferSchema' = 'true'": self.case.infers,
            "'rescuedDataColumn' = '_rescued_data'": self.case.rescues,
            "'mode' = 'DROPMALFORMED'": self.case.spoiled,
        }
        csv = f"CSV FORMAT_OPTIONS ({', '.join(option for option, applies in options.items() if applies)})"
        reader = FORMATS.get(self.case.format, csv)
        if self.case.infers or self.case.rescues:
            reader += " COPY_OPTIONS ('mergeSchema' = 'true')"
        return f"COPY INTO t FROM {f'(SELECT {select} FROM {source})' if select else source} FILEFORMAT = {reader}"

    def load_afresh(self, copy: str, more_columns: str = "") -> tuple[float, float]:
        columns = ", ".join(f"{column.name} {column.spelled()}" for column in self.case.columns)
        self.clear_output()
        layout = "" if self.case.infers else f"({columns}{more_columns})"
        if self.case.partition_by:
            layout += f" PARTITIONED BY ({self.case.partition_by})"
        self.sql(f"CREATE TABLE t {layout} LOCATION {backslash_literal(self.output / 'table')}")
        return self.sql(copy)

    def run(self, peers: list[str]) -> Outcome:
        """The engines take turns, so that a slow minute of the machine counts against all."""
        tried = {peer: self.try_peer(peer) for peer in peers}
        best = min((load.seconds for _, load in tried.values()), default=0)
        times: dict[str, list[float]] = {peer: [] for peer in peers if tried[peer][1].seconds < 1.5 * best}
        copy = self.copy_statement(data.select_list(self.case) if self.case.transforms else "")
        casts = ", ".join(f"CAST({column.name} AS {column.type}) AS {column.name}" for column in self.case.columns)
        audit = "_metadata.file_path AS source_file, _metadata.file_modification_time AS modified_at"
        loads, reruns, with_casts = [], [], []
        for _ in range(self.runs):
            for peer, own in times.items():
                own.append(self.time_loader(tried[peer][0]))
            if self.case.casts_target:
                with_casts.append(self.load_afresh(self.copy_statement(f"{casts}, {audit}"), AUDIT_COLUMNS)[0])
            loads.append(self.load_afresh(copy))
            reruns.append(self.sql(copy))
        files = [Path(uri) for uri in DeltaTable(self.output / "table").file_uris()]
        self.check("lakeload", files)
        return Outcome(
            self.case,
            input_bytes=total_bytes(list(self.source.iterdir())),
            ours=Load(statistics.median(seconds for seconds, _ in loads), total_bytes(files)),
            peers={
                peer: replace(load, seconds=statistics.median(times.get(peer, [load.seconds])))
                for peer, (_, load) in tried.items()
            },
            peak_mb=max(megabytes for _, megabytes in loads + reruns),
            rerun_seconds=statistics.median(seconds for seconds, _ in reruns),
            casts_seconds=statistics.median(with_casts) if with_casts else None,
            query_seconds=self.time_query(files) if self.case.query_target else None,
        )

    def time_query(self, files: list[Path]) -> tuple[float, float]:
        """Ours and DuckDB's, each after its first run, which starts the engine."""
        repeats = 5 * self.runs
        ours = self.sql(";".join([GROUP_BY] * (1 + repeats)))[0] - self.sql(GROUP_BY)[0]
        with duckdb.connect() as connection:
            connection.read_parquet([str(file) for file in files]).create_view("t")
            connection.execute(GROUP_BY).fetchall()
            start = time.perf_counter()
            for _ in range(repeats):
                connection.execute(GROUP_BY).fetchall()
            return ours / repeats, (time.perf_counter() - start) / repeats

    def time_loader(self, loader: Loader) -> float:
        self.clear_output()
        start = time.perf_counter()
        loader(self.case, self.source, self.output)
        return time.perf_counter() - start

    def try_peer(self, peer: str) -> tuple[Loader, Load]:
        """The fastest of its ways."""
        # The first call also starts the engine, which would count against the first of its ways.
        self.time_loader(PEERS[peer][0])
        trials: dict[Loader, Load] = {}
        for loader in PEERS[peer]:
            seconds = self.time_loader(loader)
            if all(seconds < other.seconds for other in trials.values()):
                files = [file for file in self.output.rglob("*.parquet") if file.is_file()]
                self.check(peer, files)
                trials[loader] = Load(seconds, total_bytes(files))
        return min(trials.items(), key=lambda trial: trial[1].seconds)


def parse_arguments() -> argparse.Namespace:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="the cases to run")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS), help="the peers to run")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each engine")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows and files; targets are for 1")
    parser.add_argument("--chart", type=Path, help="where to write the speeds as an SVG chart")
    arguments = parser.parse_args()
    if arguments.runs < 1 or arguments.scale <= 0:
        parser.error("--runs and --scale must be positive")
    if not LAKELOAD.is_file():
        parser.error(f"{LAKELOAD} does not exist. Build it, or set LAKELOAD_BIN.")
    return arguments


def scaled(case: Case, scale: float) -> Case:
    return replace(case, rows=max(1, round(case.rows * scale)), files=max(1, round(case.files * scale)))


def main() -> None:
    arguments = parse_arguments()
    data.CACHE.mkdir(parents=True, exist_ok=True)
    outcomes = []
    for case in (case for case in CASES if case.name in arguments.only):
        # Not in the system's temporary folder, which may be in memory.
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=data.CACHE) as scratch:
            progress(f"{case.name}: preparing the input in {data.CACHE}")
            runner = CaseRunner(scaled(case, arguments.scale), Path(scratch), arguments.runs)
            outcome = runner.run([peer for peer in arguments.peers if case.speed_target and can_run(peer, case)])
            progress(f"{case.name}: lakeload {outcome.ours.seconds:.2f} s")
            outcomes.append(outcome)
    print(render(outcomes, arguments.peers, arguments.runs))
    if arguments.chart:
        speeds = {outcome.case.name: speed for outcome in outcomes if (speed := speed_over_peers(outcome))}
        arguments.chart.write_text(bar_chart(speeds), encoding="utf-8")


if __name__ == "__main__":
    main()
