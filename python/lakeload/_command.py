"""Where the commands `run`, `pipeline run` and `check` go on for files that have Python in them."""

import collections
import re
import signal
import sys
from typing import TextIO

from lakeload import _check, _native, _pipeline_run
from lakeload.connection import Connection
from lakeload.errors import Error
from lakeload.spark import SparkSession, _notebook
from lakeload.spark._secrets import redact_output


def _show(text: str, to: TextIO) -> None:
    """A file's name or content must not steer the terminal."""
    print(re.sub(r"[\0-\t\v-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text), file=to, flush=True)


def _run(given: dict[str, list[str]]) -> int:
    [command], [path], [warehouse], [principal] = (
        given[name] for name in ("command", "path", "warehouse", "principal")
    )
    if command == "check":
        findings = _check.findings_in(path)
        for finding in findings:
            _show(finding, sys.stdout)
        return int(bool(findings))
    variables, parameters = (dict(pair.split("=", 1) for pair in given[kind]) for kind in ("variable", "parameter"))
    connection = Connection(_native.Session.open(warehouse, lambda text: _show(text, sys.stderr), None, principal))
    redact_output(connection)
    if command == "run":
        _notebook.run_as_job(SparkSession(connection), path, variables, parameters)
        return 0
    options = _native.PipelineOptions()
    options.path, options.refresh, options.full_refresh = path, given["refresh"], given["full_refresh"]
    options.bind(variables, parameters)
    for flag in given["flag"]:
        setattr(options, flag, True)
    _pipeline_run.run(connection, options, lambda line: _show(line, sys.stdout))
    return 0


def main(words: list[str]) -> None:
    """Each word is `name=value`, as apps/cli/python_host.cc writes it."""
    given = collections.defaultdict[str, list[str]](list)
    for word in words:
        name, _, value = word.partition("=")
        given[name].append(value)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(_run(given))
    except (Error, KeyboardInterrupt) as error:
        _show(str(error) or "[CANCELLED] The run was cancelled. What it has committed stays.", sys.stderr)
        sys.exit(1)
