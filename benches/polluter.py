#!/usr/bin/env python3
"""Compares `git-culprit polluter` with detect-test-pollution, and prints a Markdown table.

    cargo build --release && pip install pytest detect-test-pollution
    benches/polluter.py [--tests 1000] [--suites 10]

Both drive the real pytest on the same generated suites, and are given the failing order. A run is
a start of pytest in which tests ran; collecting is not counted. CULPRIT_BIN names another binary.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

BINARY = os.environ.get(
    "CULPRIT_BIN", str(Path(__file__).parents[1] / "target/release/git-culprit")
)
VICTIM = "test_suite.py::test_victim"
LEAN_PYTEST = "--tb=no --assert=plain -s -p no:logging -p no:warnings"

# Only the victim's own chance is random, and it follows from the suite and the number of the run.
SUITE = """
import random

dirty = set()

def make(number):
    return lambda: dirty.add(number)

for number in range({others}):
    globals()[f"test_{{number}}"] = make(number)

def test_victim():
    with open("runs", "a") as runs:
        runs.write("x")
        chance = random.Random(f"{seed} {{runs.tell()}}").random()
    assert not (dirty >= {polluters} and chance < {rate})
"""


@dataclass(frozen=True)
class Case:
    name: str
    needed: int
    rate: float


CASES = [
    Case("One polluter", 1, 1.0),
    Case("Two that are needed together", 2, 1.0),
    Case("One, which shows half of the time", 1, 0.5),
]


def output_of(command: list[str], folder: Path) -> str:
    env = {**os.environ, "PYTEST_ADDOPTS": LEAN_PYTEST}
    done = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, check=False
    )
    return done.stdout


def git_culprit(flags: list[str], folder: Path) -> list[str]:
    fixed = ["polluter", "--json", "--seed=1", "--state-dir=state", "--order=order"]
    runner = ["--", sys.executable, "-m", "pytest", "-q"]
    result = json.loads(
        output_of([BINARY, *fixed, "--test", VICTIM, *flags, *runner], folder)
    )
    return [test for tests in result["polluters"] for test in tests]


def detect_test_pollution(folder: Path) -> list[str]:
    program = Path(sys.executable).with_name("detect-test-pollution")
    command = [str(program), "--failing-test", VICTIM]
    output = output_of([*command, "--testids-file", "order"], folder)
    return re.findall(r"the polluting test is: (\S+)", output)


TOOLS: dict[str, Callable[[Path], list[str]]] = {
    "detect-test-pollution": detect_test_pollution,
    "`polluter`": partial(git_culprit, []),
    "`polluter --deterministic`": partial(git_culprit, ["--deterministic"]),
}


def attempt(tool: str, case: Case, tests: int, seed: int) -> tuple[str, int]:
    """Whether the tool's answer was right, wrong or none, and its runs."""
    polluters = set(random.Random(seed).sample(range(tests - 1), case.needed))
    names = [f"test_suite.py::test_{number}" for number in range(tests - 1)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        suite = SUITE.format(
            others=tests - 1, seed=seed, polluters=polluters, rate=case.rate
        )
        (folder / "test_suite.py").write_text(suite)
        (folder / "order").write_text("\n".join([*names, VICTIM]) + "\n")
        found = set(TOOLS[tool](folder))
        runs = (folder / "runs").stat().st_size
    is_right = found == {names[number] for number in polluters}
    return "right" if is_right else "wrong" if found else "none", runs


def cell(tool: str, case: Case, tests: int, suites: int) -> str:
    if case.rate < 1 and "--deterministic" in tool:
        return ""
    answers, runs = zip(
        *(attempt(tool, case, tests, seed) for seed in range(suites)), strict=True
    )
    return f"{answers.count('right')} / {answers.count('wrong')} / {fmean(runs):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tests", type=int, default=1000, help="tests in a suite")
    parser.add_argument("--suites", type=int, default=10, help="suites for each case")
    arguments = parser.parse_args()
    print(
        f"Right / wrong / mean runs, in {arguments.suites} suites of {arguments.tests} tests.\n"
    )
    print("| Case |", " | ".join(TOOLS), "|")
    print("|---" * (len(TOOLS) + 1) + "|")
    for case in CASES:
        cells = [cell(tool, case, arguments.tests, arguments.suites) for tool in TOOLS]
        print(f"| {case.name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
