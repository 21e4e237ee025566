"""Runs the scripts in tests/sql. A line that starts with `==` opens a block, and the lines below it are its body.

== file NAME      writes the body to a file; relative paths start in the script's own empty folder
== sql [ARGS]     runs the body with `lakeload sql ARGS`, as a new process on the script's warehouse
== rows           all rows of that run, one JSON object a line; columns that are left out are not compared
== notice         each line of the body occurs in its standard error
== error CLASS    it fails with this class, and each line of the body occurs in the message

A run must succeed and be silent unless `error` or `notice` follows. `$DIR` stands for the script's folder. Lines that
start with `--` are comments, except in files.
"""

import json
import re
import shlex
from decimal import Decimal
from pathlib import Path

import pytest

SCRIPTS = sorted((Path(__file__).parents[1] / "sql").glob("*.test"))


def read_steps(text):
    """Each `file` or `sql` block as (line, kind, argument, body, {expectation: (argument, lines)})."""
    steps = []
    for block in re.finditer(r"^== (\w+) ?(.*)\n((?:(?!== ).*\n)*)", text, re.MULTILINE):
        kind, argument, body = block.groups()
        if kind in ("file", "sql"):
            steps.append((text.count("\n", 0, block.start()) + 1, kind, argument, body.rstrip("\n") + "\n", {}))
        else:
            assert kind in ("rows", "notice", "error"), f"unknown block: {kind}"
            steps[-1][-1][kind] = (argument, [line for line in body.split("\n") if line and not line.startswith("--")])
    return steps


def check(done, expected):
    if "error" in expected:
        assert done.returncode == 1, done.stderr
        assert f"[{expected['error'][0]}]" in done.stderr
    else:
        assert done.returncode == 0, done.stderr
        assert "notice" in expected or done.stderr == ""
    for kind in expected.keys() & {"error", "notice"}:
        for line in expected[kind][1]:
            assert line in done.stderr
    if "rows" in expected:
        wanted = [json.loads(line, parse_float=Decimal) for line in expected["rows"][1]]
        rows = [json.loads(line, parse_float=Decimal) for line in done.stdout.split("\n") if line]
        assert len(rows) == len(wanted), done.stdout
        assert [{name: row[name] for name in want} for row, want in zip(rows, wanted, strict=True)] == wanted


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_script(lakeload, script):
    steps = read_steps(script.read_text(encoding="utf-8").replace("$DIR", str(lakeload.folder)))
    assert steps
    for line, kind, argument, body, expected in steps:
        if kind == "file":
            lakeload.write(argument, body)
            continue
        try:
            check(lakeload.run("--format", "jsonl", *shlex.split(argument), input=body), expected)
        except (AssertionError, KeyError) as failure:
            failure.add_note(f"in the run at {script.name}:{line}")
            raise
