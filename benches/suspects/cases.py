"""A real regression, and the hints that somebody who met it would have had."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

TEST_FILE = re.compile(
    r"(^|/)(t|tests?|testing|testsuite|__tests__|test-?data|test cases|unittests)/"
    r"|(^|/)test_|[_.](test|spec)\.|Test\.java$"
)
FRAME = re.compile(r'\w\.[a-z]{1,4}(:|", line )\d+')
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
    is_test = False
    for line in git(clone, "show", "--format=", "--no-renames", "-U0", fix).split("\n"):
        if line.startswith("+++ "):
            is_test = bool(TEST_FILE.search(line[6:]))
            line = line[5:]
        elif not line.startswith("+"):
            continue
        if is_test:
            hint.append(line[1:])
    return COMMIT_ID.sub("", "\n".join(hint))[:100_000]


def traceback_of(clone: Path, fix: str) -> str:
    """The frames that the fix's message quotes, if there are several."""
    lines = git(clone, "show", "--no-patch", "--format=%B", fix).split("\n")
    frames = [line for line in lines if FRAME.search(line)]
    return COMMIT_ID.sub("", "\n".join(frames)) if len(frames) > 1 else ""


def sentence_of(clone: Path, fix: str) -> str:
    """The fix's subject, which stands in for the title of a bug report."""
    subject = git(clone, "show", "--no-patch", "--format=%s", fix)
    return re.sub(r"#\d+", "", COMMIT_ID.sub("", subject))
