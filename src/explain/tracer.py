"""Notes which lines of a few files run. Python imports this at its start, as `sitecustomize`.

A note is a line of FILE, LINE and TEST with tabs between them. FILE is a place in files.json, or
`passed` or `failed` for the outcome of a pytest test. TEST is empty outside a test.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import sys
import threading
from types import FrameType
from typing import Any


def trace() -> None:
    folder = os.path.dirname(__file__)
    with open(os.path.join(folder, "files.json"), encoding="utf-8") as listing:
        paths = [
            os.path.join(os.environ["CULPRIT_WORKTREE"], path)
            for path in json.load(listing)
        ]
    wanted = {os.path.realpath(path): place for place, path in enumerate(paths)}
    notes = os.path.join(folder, os.environ["CULPRIT_RUN"])
    places: dict[str, int | None] = {}
    noted: set[tuple[object, int, str]] = set()

    def note(file: object, line: int, test: str) -> None:
        if (file, line, test) not in noted:
            noted.add((file, line, test))
            # Written at once, because a failing process may never get to exit.
            descriptor = os.open(notes, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
            os.write(descriptor, f"{file}\t{line}\t{test}\n".encode(errors="replace"))
            os.close(descriptor)

    def on_line(frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
            note(places[frame.f_code.co_filename], frame.f_lineno, test)
        return on_line

    def on_call(frame: FrameType, _event: str, _: object) -> Any:
        code = frame.f_code
        if code.co_name == "pytest_runtest_logreport":
            report = frame.f_locals.get("report")
            if report and (report.failed or (report.passed and report.when == "call")):
                note(report.outcome, 0, report.nodeid)
        if code.co_filename not in places:
            places[code.co_filename] = wanted.get(os.path.realpath(code.co_filename))
        return None if places[code.co_filename] is None else on_line

    def guarded(frame: FrameType, event: str, argument: object) -> Any:
        # Near the recursion limit and at shutdown the tracer fails first; the probe must not.
        try:
            return on_call(frame, event, argument)
        except Exception:  # noqa: BLE001
            return None

    threading.settrace(guarded)
    sys.settrace(guarded)


def import_hidden_namesake() -> None:
    sys.path.remove(os.path.dirname(__file__))
    this = sys.modules.pop("sitecustomize")
    with contextlib.suppress(ImportError):
        importlib.import_module("sitecustomize")
    sys.modules.setdefault("sitecustomize", this)


import_hidden_namesake()
trace()
