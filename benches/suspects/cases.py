"""A real regression, and the hints that somebody who met it would have had."""

import csv
import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

BINARY = Path(
    os.environ.get(
        "CULPRIT_BIN", Path(__file__).parents[2] / "target/release/git-culprit"
    )
)
TEST_FILE = re.compile(
    r"(^|/)(t|tests?|testing|testsuite|__tests__|test-?data|test cases|unittests)/"
    r"|(^|/)test_|[_.](test|spec)\.|Test\.java$"
)
FRAME = re.compile(r'(?P<name>[\w-]+\.[a-z]{1,4})(?P<between>:|", line )(?P<line>\d+)')
HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@", re.MULTILINE)
# Nobody knows an id before the search.
COMMIT_ID = re.compile(r"\b[0-9a-f]{7,40}\b")


class Case(NamedTuple):
    repo: str
    good: str
    bad: str
    culprit: str
    fix: str


def git(clone: Path, *arguments: str) -> str:
    done = subprocess.run(
        ["git", "-C", str(clone), *arguments], capture_output=True, check=False
    )
    return done.stdout.decode(errors="replace")


def test_of(clone: Path, fix: str) -> str:
    """The paths of the test files that the fix changes, and the lines that it adds to them."""
    hint: list[str] = []
    is_test = mends_source = False
    for line in git(clone, "show", "--format=", "--no-renames", "-U0", fix).split("\n"):
        if line.startswith("+++ "):
            is_test = bool(TEST_FILE.search(line[6:]))
            mends_source |= not is_test
            line = line[5:]
        elif not line.startswith("+"):
            continue
        if is_test:
            hint.append(line[1:])
    # A fix of tests alone mends a test, whose author is too easily found.
    return COMMIT_ID.sub("", "\n".join(hint))[:100_000] if mends_source else ""


def traceback_of(clone: Path, fix: str) -> str:
    """The frames that the fix's message quotes, if there are several."""
    lines = git(clone, "show", "--no-patch", "--format=%B", fix).split("\n")
    frames = [line for line in lines if FRAME.search(line)]
    return COMMIT_ID.sub("", "\n".join(frames)) if len(frames) > 1 else ""


def traceback_at_new_end(clone: Path, case: Case) -> str:
    """The traceback, with its line numbers moved from the fix's parent to the range's end."""

    def moved(frame: re.Match[str]) -> str:
        ends = [f"{case.fix}^", case.bad]
        diff = git(clone, "diff", "-U0", *ends, "--", f":(glob)**/{frame['name']}")
        line, shift = int(frame["line"]), 0
        for start, removed, added in HUNK.findall(diff):
            if int(start) < line:
                shift += int(added or 1) - int(removed or 1)
        return f"{frame['name']}{frame['between']}{max(line + shift, 1)}"

    return FRAME.sub(moved, traceback_of(clone, case.fix)[:10_000])


def sentence_of(clone: Path, fix: str) -> str:
    """The fix's subject, which stands in for the title of a bug report."""
    subject = git(clone, "show", "--no-patch", "--format=%s", fix)
    return re.sub(r"#\d+", "", COMMIT_ID.sub("", subject))


HINTS: dict[str, Callable[[Path, Case], str]] = {
    "test": lambda clone, case: test_of(clone, case.fix),
    "traceback": traceback_at_new_end,
    "sentence": lambda clone, case: sentence_of(clone, case.fix),
}


def read_cases(tables: list[Path]) -> list[Case]:
    cases = {}
    for table in tables:
        with table.open(newline="") as rows:
            cases.update({row["fix"]: Case(**row) for row in csv.DictReader(rows)})
    return list(cases.values())
