"""A pytest plugin that lists the tests, or runs some in a given order and reports on the last.

CULPRIT_INPUT names the request. Answers are lines of JSON in the folder CULPRIT_PYTEST, in the file
whose name is CULPRIT_RUN. The last line counts. A file's name in the order only imports that file.
"""

from __future__ import annotations

import faulthandler
import json
import os
from collections.abc import Generator
from typing import Any

import pytest

with open(os.environ["CULPRIT_INPUT"], encoding="utf-8") as request_file:
    REQUEST = json.load(request_file)
ORDER: list[str] = REQUEST["run"]

# Opened now, because tests may patch `open` or `json`, or change the folder.
ANSWER_PATH = os.path.join(os.environ["CULPRIT_PYTEST"], os.environ["CULPRIT_RUN"])
ANSWERS = open(ANSWER_PATH, "w", buffering=1, encoding="utf-8")  # noqa: SIM115
encode = json.JSONEncoder().encode

# A pytest that a test starts must not load this plugin.
others = [name for name in os.environ["PYTEST_PLUGINS"].split(",") if name != __name__]
os.environ["PYTEST_PLUGINS"] = ",".join(others)

# For plugins that change the order: an option, its harmless value, and the flag that gives it.
DISORDER: list[tuple[str, Any, str]] = [
    ("numprocesses", 0, "-n0"),
    ("dist", "no", "-n0"),
    ("tx", [], "-n0"),
    ("distload", False, "-n0"),
    ("randomly_reorganize", False, "--randomly-dont-reorganize"),
]

flags: list[str] = []
collected: list[Any] = []
imported: list[str] = []
unreadable: dict[str, Any] = {}
victim_states: list[str] = []


def answer(state: str, **fields: Any) -> None:
    ANSWERS.write(encode({"state": state, **fields}) + "\n")


def keep_order(option: Any) -> None:
    for name, harmless, flag in DISORDER:
        if getattr(option, name, None) not in (None, harmless):
            setattr(option, name, harmless)
            if flag not in flags:
                flags.append(flag)
    if getattr(option, "random_order_enabled", False):
        option.random_order_bucket = "none"
        flags.append("--random-order-bucket=none")


def files_of_order(root: str) -> list[str]:
    """Only these are imported, as in a command that names the tests. Empty if that cannot be."""
    files = [os.path.join(root, test.partition("::")[0]) for test in ORDER]
    # pytest takes a bracket in an argument for the start of parameters.
    if not os.path.isfile(files[-1]) or any("[" in file for file in files):
        return []
    return [file for file in dict.fromkeys(files) if os.path.isfile(file)]


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Generator[None, None, None]:
    option = config.option
    if not REQUEST["as_typed"]:
        keep_order(option)
    option.collectonly = not ORDER
    if ORDER:
        option.maxfail, option.stepwise = 0, False
        option.continue_on_collection_errors = True
        config.args = files_of_order(str(config.rootdir)) or config.args
    yield


def pytest_collectstart(collector: Any) -> None:
    if isinstance(collector, pytest.Module) and not isinstance(
        collector, pytest.Package
    ):
        imported.append(collector.nodeid)


def pytest_itemcollected(item: Any) -> None:
    collected.append(item)


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        unreadable[report.nodeid] = report


def as_argument(config: Any, test: str) -> str:
    file, separator, rest = test.partition("::")
    path = os.path.relpath(
        os.path.join(str(config.rootdir), file), config.invocation_params.dir
    )
    return path.replace(os.sep, "/") + separator + rest


def listed(config: Any, tests: list[str]) -> list[dict[str, str]]:
    distinct = dict.fromkeys(tests)
    return [{"id": test, "argument": as_argument(config, test)} for test in distinct]


def answer_failure(report: Any) -> None:
    crash = getattr(report.longrepr, "reprcrash", None)
    answer("failed", message=getattr(crash, "message", ""), details=report.longreprtext)


# This comes after every plugin that shuffles or deselects.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: Any) -> None:
    if not ORDER:
        answer(
            "listed",
            tests=listed(session.config, [item.nodeid for item in session.items]),
            files=listed(session.config, imported),
            paths=session.config.option.file_or_dir,
            flags=flags,
            unreadable=list(unreadable),
        )
        return
    items = {item.nodeid: item for item in reversed(collected + session.items)}
    can_run = ORDER[-1] in items
    session.items[:] = [items[test] for test in ORDER if can_run and test in items]
    victim_file = ORDER[-1].partition("::")[0]
    if not can_run and victim_file in unreadable:
        answer_failure(unreadable[victim_file])
    else:
        answer("collected" if can_run else "missing")


def pytest_runtest_logstart(nodeid: str) -> None:
    if nodeid == ORDER[-1] and not victim_states:
        answer("started")
        if REQUEST["limit"]:
            # This needs no thread of Python's, and also ends a hang inside C code.
            faulthandler.dump_traceback_later(REQUEST["limit"], file=ANSWERS, exit=True)


def outcome_of(report: Any) -> str:
    """What the test's own code did, whatever an `xfail` mark expects of it."""
    if report.failed and str(report.longrepr).startswith("[XPASS(strict)]"):
        return "passed"
    if report.skipped and hasattr(report, "wasxfail"):
        return "skipped" if report.wasxfail.startswith("[NOTRUN]") else "failed"
    # Only the report of a subtest has a context, and the rest of the test runs without it.
    if report.skipped and hasattr(report, "context"):
        return "passed"
    return "failed" if report.outcome == "rerun" else str(report.outcome)


def pytest_runtest_logreport(report: Any) -> None:
    if report.nodeid != ORDER[-1]:
        return
    # The last test also tears down the fixtures of all others, which may take long.
    is_over = report.when == "call" or not report.passed
    if REQUEST["limit"] and is_over and not hasattr(report, "context"):
        faulthandler.cancel_dump_traceback_later()
    # A failure stands, even if a plugin runs the test again.
    if "failed" in victim_states:
        return
    if outcome_of(report) == "failed":
        victim_states.append("failed")
        answer_failure(report)
    elif outcome_of(report) == "skipped":
        victim_states.append("skipped")
    elif report.when == "teardown":
        answer("skipped" if victim_states else "passed")
