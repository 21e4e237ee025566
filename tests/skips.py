"""In CI, a skipped test fails, so that a missing tool cannot hide a suite. Only the public test files may be absent."""

import os

import pytest

NO_CORPUS = "the public test files are absent"


def checked(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason != NO_CORPUS:
            report.outcome, report.longrepr = "failed", f"CI allows no skip: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return checked((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return checked((yield))
