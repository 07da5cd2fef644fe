#!/usr/bin/env python3
"""Counts how often the first command names the culprit of a real regression.

    cargo build --release
    benches/first_try.py CASES.json CLONES --transcripts FOLDER [--set-aside] [--only NAME]

Each case is met as its fixer met it: the commit before the fix is checked out, and the fix's tests
lie uncommitted in the tree. `git culprit run --good GOOD -- COMMAND` then gets one try. So does
`git bisect run`, with a script that copies the tests in, builds or skips, and runs the command.
Whether each printed line is true is for a reader of the transcripts to judge.

CLONES/NAME is a clone for the case NAME, with its dependencies installed. Its uncommitted changes
are thrown away. CLONES/NAME-venv is activated if it exists. CULPRIT_BIN names another binary.

CASES.json is a list of objects with these fields. Those from `build` on may be left out.

    name         The name of the case
    good, bad    The ends of the range
    fix          The commit from which the tests are taken
    test_files   Their paths
    command      What runs the test, quoted as for a shell
    culprit      The full id of the cause. If it is a merge, the commits that it brings in are
                 right too. With null, the right answer blames nobody
    build        A shell command to run before the test
    python_path  A value for PYTHONPATH
    set_aside    If true, the case runs with --set-aside, and only then
"""

from __future__ import annotations

import argparse
import json
import os
import re
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from enum import Enum
from pathlib import Path
from statistics import median

from bisection.common import ENVIRONMENT, Command, call, print_header, print_row

BINARY = os.environ.get(
    "CULPRIT_BIN", str(Path(__file__).parents[1] / "target/release/git-culprit")
)

# Any failure counts as bad, since a status of 128 or more, as from a crash, would end git's search.
BISECT_SCRIPT = """#!/bin/sh
trap 'git reset -q --hard' EXIT
git checkout -q {fix} -- {test_files}
({build}) || exit 125
echo >> {runs}
{command} || exit 1
"""


@dataclass(frozen=True)
class Case:
    name: str
    good: str
    bad: str
    fix: str
    test_files: list[str]
    command: str
    culprit: str | None
    build: str | None = None
    python_path: str | None = None
    set_aside: bool = False


class Answer(Enum):
    RIGHT = "right"
    INNOCENT = "blamed an innocent commit"
    NOT_FOUND = "not found"
    OUT_OF_TIME = "out of time"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    in_time: bool


@dataclass(frozen=True)
class Outcome:
    answer: Answer
    runs: int
    cost: Cost


@dataclass(frozen=True)
class Attempt:
    """One tool's try at one case."""

    case: Case
    clone: Path
    scratch: Path
    transcript: Path
    time_limit: float


def read_cases(path: Path) -> list[Case]:
    """Fields that the benchmark does not use, such as where a case comes from, are passed over."""
    known = {field.name for field in fields(Case)}
    return [
        Case(**{key: value for key, value in entry.items() if key in known})
        for entry in json.loads(path.read_bytes())
    ]


def environment(attempt: Attempt) -> dict[str, str]:
    variables = {**ENVIRONMENT, "XDG_CACHE_HOME": str(attempt.scratch / "cache")}
    # Users have a locale that can print any test's name.
    variables["LC_ALL"] = "C.UTF-8"
    venv = attempt.clone.with_name(f"{attempt.case.name}-venv")
    if venv.is_dir():
        variables["VIRTUAL_ENV"] = str(venv)
        variables["PATH"] = f"{venv / 'bin'}{os.pathsep}{variables['PATH']}"
    if attempt.case.python_path:
        variables["PYTHONPATH"] = attempt.case.python_path
    return variables


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def record(command: Command, attempt: Attempt) -> Cost:
    """Runs a search, with all that it prints going to the transcript."""
    started, cpu_before = time.monotonic(), cpu_of_children()
    # timeout(1) interrupts the whole process group, as Ctrl-C does.
    limit = ["timeout", "--signal=INT", "--kill-after=30", str(attempt.time_limit)]
    with attempt.transcript.open("w") as transcript:
        print("$", shlex.join(map(str, command)), file=transcript, flush=True)
        subprocess.run(
            [*limit, *command],
            cwd=attempt.clone,
            env=environment(attempt),
            stdin=subprocess.DEVNULL,
            stdout=transcript,
            stderr=subprocess.STDOUT,
            check=False,
        )
    seconds = time.monotonic() - started
    return Cost(seconds, cpu_of_children() - cpu_before, seconds < attempt.time_limit)


def judge(attempt: Attempt, blamed: str | None, cost: Cost) -> Answer:
    culprit = attempt.case.culprit
    if not cost.in_time:
        return Answer.OUT_OF_TIME
    if blamed is None:
        return Answer.RIGHT if culprit is None else Answer.NOT_FOUND
    if culprit is None:
        return Answer.INNOCENT
    guilty = call(["git", "rev-list", culprit, f"^{culprit}^"], attempt.clone)
    return Answer.RIGHT if blamed in guilty.split() else Answer.INNOCENT


@contextmanager
def uncommitted_tests(case: Case, clone: Path) -> Iterator[None]:
    take_tests = ["git", "checkout", "-q", case.fix, "--", *case.test_files]
    call(take_tests, clone)
    call(["git", "reset", "-q"], clone)
    try:
        yield
    finally:
        # A reset removes new files only if they are in the index.
        call(take_tests, clone)
        call(["git", "reset", "-q", "--hard"], clone)


def try_culprit(attempt: Attempt) -> Outcome:
    case = attempt.case
    report = attempt.transcript.with_suffix(".json")
    report.unlink(missing_ok=True)
    command = [BINARY, "run", "--fresh", "--report", str(report), "--good", case.good]
    if case.build:
        command += ["--build", case.build]
    with uncommitted_tests(case, attempt.clone):
        cost = record([*command, "--", *shlex.split(case.command)], attempt)
    if not report.exists():
        # An error is no answer, even where the right one blames nobody.
        return Outcome(
            Answer.NOT_FOUND if cost.in_time else Answer.OUT_OF_TIME, 0, cost
        )
    result = json.loads(report.read_bytes())
    blamed = result["culprit"]["id"] if result["culprit"] else None
    return Outcome(judge(attempt, blamed, cost), result["runs"], cost)


def try_git_bisect(attempt: Attempt) -> Outcome:
    case = attempt.case
    script, runs = attempt.scratch / "check.sh", attempt.scratch / "runs"
    runs.touch()
    script.write_text(
        BISECT_SCRIPT.format(
            fix=shlex.quote(case.fix),
            test_files=shlex.join(case.test_files),
            build=case.build or "true",
            runs=shlex.quote(str(runs)),
            command=case.command,
        )
    )
    call(["git", "bisect", "start", case.bad, case.good], attempt.clone)
    try:
        cost = record(["git", "bisect", "run", "sh", script], attempt)
        log = call(["git", "bisect", "log"], attempt.clone)
    finally:
        call(["git", "reset", "-q", "--hard"], attempt.clone)
        call(["git", "bisect", "reset"], attempt.clone)
    found = re.search(r"^# first bad commit: \[(\w+)\]", log, re.MULTILINE)
    answer = judge(attempt, found[1] if found else None, cost)
    return Outcome(answer, len(runs.read_text().splitlines()), cost)


TOOLS: dict[str, Callable[[Attempt], Outcome]] = {
    "git-culprit": try_culprit,
    "git-bisect": try_git_bisect,
}


def measure(tool: str, case: Case, options: argparse.Namespace) -> Outcome:
    clone = options.clones.resolve() / case.name
    transcript = options.transcripts.resolve() / f"{case.name}.{tool}.txt"
    call(["git", "checkout", "-q", "--force", "--detach", case.bad], clone)
    with tempfile.TemporaryDirectory() as scratch:
        attempt = Attempt(case, clone, Path(scratch), transcript, options.time_limit)
        outcome = TOOLS[tool](attempt)
    # The tool's own checkouts went with the scratch folder.
    call(["git", "worktree", "prune"], clone)
    return outcome


def print_summary(outcomes: dict[str, list[Outcome]]) -> None:
    print_header(
        "Tool",
        "Right at the first try",
        "Innocent blamed",
        "Median runs",
        "Median seconds",
        "Median CPU seconds",
    )
    for tool, tries in outcomes.items():
        answers = [outcome.answer for outcome in tries]
        print_row(
            tool,
            f"{answers.count(Answer.RIGHT)} of {len(tries)}",
            answers.count(Answer.INNOCENT),
            f"{median(outcome.runs for outcome in tries):g}",
            f"{median(outcome.cost.seconds for outcome in tries):.1f}",
            f"{median(outcome.cost.cpu_seconds for outcome in tries):.1f}",
        )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--transcripts", type=Path, required=True, metavar="FOLDER")
    parser.add_argument(
        "--set-aside", action="store_true", help="run the cases that were set aside"
    )
    parser.add_argument(
        "--only", action="append", metavar="NAME", help="run this case (repeatable)"
    )
    parser.add_argument(
        "--tool", action="append", choices=TOOLS, help="run this tool (repeatable)"
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        default=1800,
        metavar="SECONDS",
        help="for each search (default: %(default)s)",
    )
    return parser.parse_args()


def choose_cases(options: argparse.Namespace) -> list[Case]:
    cases = [
        case
        for case in read_cases(options.cases)
        if case.set_aside == options.set_aside
    ]
    if options.only:
        unknown = set(options.only) - {case.name for case in cases}
        if unknown:
            sys.exit(f"not among the cases to run: {', '.join(sorted(unknown))}")
        cases = [case for case in cases if case.name in options.only]
    if not cases:
        sys.exit(f"{options.cases} has no cases to run")
    for case in cases:
        if not (options.clones / case.name / ".git").exists():
            sys.exit(f"{options.clones / case.name} is not a clone")
    return cases


def main() -> None:
    options = parse_options()
    cases = choose_cases(options)
    options.transcripts.mkdir(parents=True, exist_ok=True)
    outcomes: dict[str, list[Outcome]] = {tool: [] for tool in options.tool or TOOLS}
    print_header("Case", "Tool", "Answer", "Runs", "Seconds", "CPU seconds")
    for case in cases:
        for tool, tries in outcomes.items():
            outcome = measure(tool, case, options)
            tries.append(outcome)
            print_row(
                case.name,
                tool,
                outcome.answer.value,
                outcome.runs,
                f"{outcome.cost.seconds:.1f}",
                f"{outcome.cost.cpu_seconds:.1f}",
            )
    print_summary(outcomes)


if __name__ == "__main__":
    main()
