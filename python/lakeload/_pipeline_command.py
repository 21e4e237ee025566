"""Where `lakeload pipeline run` goes on for a pipeline that has Python files."""

import collections
import re
import signal
import sys
from typing import TextIO

from lakeload import _native
from lakeload._pipeline_run import run
from lakeload.connection import Connection
from lakeload.errors import Error


def _show(text: str, to: TextIO) -> None:
    """A file's name or content must not steer the terminal."""
    print(re.sub(r"[\0-\t\v-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text), file=to, flush=True)


def main(words: list[str]) -> None:
    """Each word is `name=value`, as apps/cli/pipeline_command.cc writes it."""
    given = collections.defaultdict[str, list[str]](list)
    for word in words:
        name, _, value = word.partition("=")
        given[name].append(value)
    options = _native.PipelineOptions()
    options.path, options.refresh, options.full_refresh = given["path"][0], given["refresh"], given["full_refresh"]
    options.bind(*(dict(pair.split("=", 1) for pair in given[kind]) for kind in ("variable", "parameter")))
    for flag in given["flag"]:
        setattr(options, flag, True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        session = _native.Session.open(
            given["warehouse"][0], lambda text: _show(text, sys.stderr), None, given["principal"][0]
        )
        run(Connection(session), options, lambda line: _show(line, sys.stdout))
    except (Error, KeyboardInterrupt) as error:
        _show(str(error) or "[CANCELLED] The update was cancelled. The next goes on from here.", sys.stderr)
        sys.exit(1)
