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


def speed_over_peers(outcome: Outcome) -> float | None:
    return min(load.seconds for load in outcome.peers.values()) / outcome.ours.seconds if outcome.peers else None


def judged(text: str, *, met: bool) -> str:
    return text if met else f"**{text}**"


def times_row(outcome: Outcome, peers: list[str]) -> list[str]:
    case, speed = outcome.case, speed_over_peers(outcome)
    loads = [outcome.peers.get(peer) for peer in peers]
    sizes = [outcome.peers[peer].output_bytes for peer in ("duckdb", "polars") if peer in outcome.peers]
    size = outcome.ours.output_bytes / min(sizes) if sizes else None
    return [
        f"`{case.name}`",
        f"{outcome.input_bytes / 1e6:,.0f} MB",
        f"{outcome.ours.seconds:.2f} s",
        *(f"{load.seconds:.2f} s" if load else "" for load in loads),
        judged(f"{speed:.2f}", met=speed >= case.speed_target) if speed and case.speed_target else "",
        str(case.speed_target or ""),
        judged(f"{size:.2f}", met=size <= SIZE_TARGET) if size else "",
        judged(f"{outcome.peak_mb:.0f} MB", met=outcome.peak_mb < case.memory_target_mb),
    ]


def other_rows(outcome: Outcome) -> list[list[str]]:
    case, peers = outcome.case, outcome.peers
    rows = []

    def add(measure: str, value: float, target: str, *, met: bool) -> None:
        rows.append([f"`{case.name}`: {measure}", judged(f"{value:.2f}", met=met), target])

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
        measure = f"time of a `GROUP BY` ({ours:.3f} s) over DuckDB's on the same files, both warm"
        add(measure, ours / theirs, f"at most {case.query_target}", met=ours / theirs <= case.query_target)
    return rows


def render(outcomes: list[Outcome], peers: list[str], runs: int) -> str:
    versions = ", ".join(f"{package} {version(package)}" for package in ("duckdb", "polars", "chdb", "deltalake"))
    setting = f"Medians of {runs} on {len(os.sched_getaffinity(0))} {platform.machine()} cores, with {versions}."
    head = ["Case", "Input", "lakeload", *peers, "Speed", "Target", "Size", "Memory"]
    times = table([head, *(times_row(outcome, peers) for outcome in outcomes)])
    others = table([["Measure", "Result", "Target"], *(row for outcome in outcomes for row in other_rows(outcome))])
    return "\n\n".join([setting, times, others])
