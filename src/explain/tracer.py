"""Notes which lines of a few files run. Python imports this at its start, as `sitecustomize`.

A note is a line of FILE, LINE and TEST with tabs between them. FILE is a place in files.json, or
`passed` or `failed` for the outcome of a pytest test. TEST is empty outside a test.
"""

from __future__ import annotations

import ast
import contextlib
import dis
import importlib
import json
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any


def lines_with_code(code: CodeType) -> set[int | None]:
    lines: set[int | None] = {line for _, line in dis.findlinestarts(code)}
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return lines.union(*map(lines_with_code, inner))


def silent_lines(path: str) -> dict[int, set[int]]:
    """For each line of a statement, those of its lines that Python never reports.

    A row in a table of constants has no code of its own, and runs when its statement does.
    """
    with open(path, "rb") as file:
        source = file.read()
    tree, texts = ast.parse(source), source.splitlines()
    reported = lines_with_code(compile(tree, path, "exec", dont_inherit=True))
    silent: dict[int, set[int]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt):
            inner = [it.lineno for it in ast.walk(node) if isinstance(it, ast.stmt)]
            end = min(inner[1:], default=(node.end_lineno or 0) + 1)
            lines = range(node.lineno, end)
            own = {
                line
                for line in lines
                if line not in reported
                and not texts[line - 1].lstrip().startswith(b"#")
            }
            silent.update(dict.fromkeys(lines, own))
    return silent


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
    silent: dict[str, dict[int, set[int]]] = {}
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
            path, line = frame.f_code.co_filename, frame.f_lineno
            if (places[path], line, test) not in noted:
                for each in (line, *silent.get(path, {}).get(line, ())):
                    note(places[path], each, test)
        return on_line

    def on_call(frame: FrameType, _event: str, _: object) -> Any:
        code = frame.f_code
        if code.co_name == "pytest_runtest_logreport":
            report = frame.f_locals.get("report")
            if report and (report.failed or (report.passed and report.when == "call")):
                note(report.outcome, 0, report.nodeid)
        if code.co_filename not in places:
            places[code.co_filename] = wanted.get(os.path.realpath(code.co_filename))
            if places[code.co_filename] is not None:
                with contextlib.suppress(Exception):
                    silent[code.co_filename] = silent_lines(code.co_filename)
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
