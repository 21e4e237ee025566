"""What tests/skips.py does to a run of pytest."""

import os
import subprocess
import sys

import pytest
from conftest import ROOT
from skips import NO_CORPUS

SKIPS = {
    "mark": "@pytest.mark.skip(reason={!r})\ndef test_one(): pass",
    "call": "def test_one(): pytest.skip({!r})",
    "module": "pytest.skip({!r}, allow_module_level=True)",
}


@pytest.mark.parametrize("skip", SKIPS)
@pytest.mark.parametrize(("ci", "reason", "fails"), [("1", "no Java", True), ("1", NO_CORPUS, False), ("", "x", False)])
def test_a_skip_fails_only_in_ci_and_not_for_the_corpus(tmp_path, skip, ci, reason, fails):
    (tmp_path / "test_skipped.py").write_text("import pytest\n" + SKIPS[skip].format(reason))
    (tmp_path / "test_other.py").write_text("def test_other(): pass")
    env = os.environ | {"CI": ci, "PYTHONPATH": str(ROOT / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "skips"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    assert (done.returncode != 0) == fails, done.stdout
    assert ("CI allows no skip: no Java" if fails else "1 passed, 1 skipped") in done.stdout


def test_this_run_has_the_rule(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("skips")
