"""Turns measurements into Markdown tables."""

import os
import platform
from dataclasses import dataclass, field
from importlib.metadata import version

from cases import SIZE_TARGET, Case


@dataclass(frozen=True)
class Load:
    seconds: float
    output_bytes: int


@dataclass
class Outcome:
    case: Case
    input_bytes: int
    ours: Load
    peak_mb: float
    rerun_seconds: float
    casts_seconds: float | None
    # Ours and DuckDB's.
    query_seconds: tuple[float, float] | None
    peers: dict[str, Load] = field(default_factory=dict)


def table(rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def times_row(outcome: Outcome, peers: list[str]) -> list[str]:
    ours = outcome.ours.seconds
    loads = [outcome.peers.get(peer) for peer in peers]
    return [
        outcome.case.name,
        f"{outcome.input_bytes / 1e6:,.0f} MB",
        f"{ours:.2f} s",
        *(f"{load.seconds:.2f} s ({load.seconds / ours:.1f}x)" if load else "" for load in loads),
    ]


def target_rows(outcome: Outcome) -> list[list[str]]:
    case, peers = outcome.case, outcome.peers
    rows = []

    def add(measure: str, value: float, target: str, *, met: bool) -> None:
        rows.append([case.name, measure, f"{value:.2f}", target, "yes" if met else "**no**"])

    if peers and case.speed_target:
        ratio = min(load.seconds for load in peers.values()) / outcome.ours.seconds
        add("speed over the fastest peer", ratio, f"at least {case.speed_target}", met=ratio >= case.speed_target)
    if sizes := [peers[peer].output_bytes for peer in ("duckdb", "polars") if peer in peers and case.format == "csv"]:
        ratio = outcome.ours.output_bytes / min(sizes)
        add("size over the smaller of DuckDB's and Polars'", ratio, f"at most {SIZE_TARGET}", met=ratio <= SIZE_TARGET)
    if case.rerun_target and "duckdb" in peers:
        ratio = peers["duckdb"].seconds / outcome.rerun_seconds
        measure = f"speed of a rerun ({outcome.rerun_seconds:.3f} s) over DuckDB's load"
        add(measure, ratio, f"at least {case.rerun_target}", met=ratio >= case.rerun_target)
    if case.casts_target and outcome.casts_seconds:
        ratio = outcome.casts_seconds / outcome.ours.seconds
        measure = "time with casts and `_metadata` over the plain load's"
        add(measure, ratio, f"at most {case.casts_target}", met=ratio <= case.casts_target)
    if case.query_target and outcome.query_seconds:
        ours, theirs = outcome.query_seconds
        measure = f"time of a GROUP BY ({ours:.3f} s) over DuckDB's"
        add(measure, ours / theirs, f"at most {case.query_target}", met=ours / theirs <= case.query_target)
    add(
        "peak memory, MB",
        outcome.peak_mb,
        f"under {case.memory_target_mb}",
        met=outcome.peak_mb < case.memory_target_mb,
    )
    return rows


def render(outcomes: list[Outcome], peers: list[str], runs: int) -> str:
    versions = ", ".join(f"{package} {version(package)}" for package in ("duckdb", "polars", "chdb", "deltalake"))
    setting = f"Medians of {runs} on {len(os.sched_getaffinity(0))} {platform.machine()} cores, with {versions}."
    times = [["Case", "Input", "lakeload", *peers], *(times_row(outcome, peers) for outcome in outcomes)]
    targets = [row for outcome in outcomes for row in target_rows(outcome)]
    return "\n\n".join([setting, table(times), table([["Case", "Measure", "Result", "Target", "Met"], *targets])])
