#!/usr/bin/env python3
"""Measures `git-culprit locate`.

    locate.py quixbugs BINARY CHECKOUT WORK [--fauxpy PYTHON]
    locate.py scale BINARY WORK

`quixbugs` takes a checkout of jkoppel/QuixBugs, and needs pytest, pytest-cov and pytest-timeout in
the Python that runs it. PYTHON is another one, with fauxpy. Spectra are gathered once, into WORK.
"""

import argparse
import ast
import csv
import difflib
import itertools
import json
import math
import os
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

TOPS = (1, 3, 5)
PYTEST = ["-m", "pytest", "-q", "--tb=short", "--timeout=1", "-p", "no:cacheprovider"]
Suspect = dict[str, Any]
# Lines, best first, in groups whose order is left to chance.
Ranking = list[list[int]]


def code_lines(path: Path) -> list[tuple[int, str]]:
    """The numbered lines of a program, without spaces, comments and docstrings."""
    source = path.read_text()
    prose = {
        number
        for node in ast.parse(source).body
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        for number in range(node.lineno, (node.end_lineno or node.lineno) + 1)
    }
    lines = ("".join(line.split("#")[0].split()) for line in source.splitlines())
    return [(n, line) for n, line in enumerate(lines, 1) if line and n not in prose]


def faulty_lines(checkout: Path, name: str) -> set[int]:
    """The lines that the fix changes; for an insertion, the line on either side."""
    buggy = code_lines(checkout / "python_programs" / f"{name}.py")
    fixed = code_lines(checkout / "correct_python_programs" / f"{name}.py")
    matcher = difflib.SequenceMatcher(
        None, [t for _, t in buggy], [t for _, t in fixed]
    )
    faulty: set[int] = set()
    for kind, start, end, _, _ in matcher.get_opcodes():
        if kind == "insert":
            start, end = max(start - 1, 0), end + 1
        if kind != "equal":
            faulty.update(number for number, _ in buggy[start:end])
    return faulty


def chance_of_hit(ranking: Ranking, faulty: set[int], top: int) -> float:
    for group in ranking:
        drawn = min(top, len(group))
        if hits := len(faulty.intersection(group)):
            return 1 - math.comb(len(group) - hits, drawn) / math.comb(
                len(group), drawn
            )
        top -= drawn
    return 0.0


def grouped(suspects: Iterable[Suspect], key: Callable[[Suspect], object]) -> Ranking:
    return [[s["line"] for s in group] for _, group in itertools.groupby(suspects, key)]


def run_tests(command: list[str], checkout: Path, folder: Path) -> None:
    def limit_memory() -> None:  # Some of the programs fill a list for ever.
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    env = os.environ | {
        "COVERAGE_FILE": str(folder / "data"),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    with (folder / "output.txt").open("a") as log:
        subprocess.run(
            command,
            cwd=checkout,
            env=env,
            stdout=log,
            preexec_fn=limit_memory,
            check=False,
        )


def gather(checkout: Path, name: str, folder: Path) -> list[str]:
    coverage, junit = folder / "coverage.json", folder / "junit.xml"
    if not coverage.exists():
        folder.mkdir(parents=True, exist_ok=True)
        options = ["--cov=python_programs", "--cov-context=test", f"--junitxml={junit}"]
        tests = f"python_testcases/test_{name}.py"
        run_tests([sys.executable, *PYTEST, tests, *options], checkout, folder)
        export = ["-m", "coverage", "json", "--show-contexts", "-o", str(coverage)]
        run_tests(
            [sys.executable, *export, f"python_programs/{name}.py"], checkout, folder
        )
    return ["--coverage", str(coverage), "--junit", str(junit)]


def run_fauxpy(python: str, checkout: Path, name: str, folder: Path) -> None:
    if folder.exists():
        return
    tests = f"python_testcases/test_{name}.py"
    run_tests(
        [python, *PYTEST, tests, "--src", "python_programs"], checkout, folder.parent
    )
    shutil.move(max(checkout.parent.glob(f"FauxPyReport_{checkout.name}_*")), folder)


def fauxpy_scores(folder: Path, name: str) -> list[Suspect]:
    with (folder / "Scores_Ochiai.csv").open() as file:
        rows = [
            (*row["Entity"].split("::"), row["Score"]) for row in csv.DictReader(file)
        ]
    return [
        {"line": int(line), "score": float(score)}
        for path, line, score in rows
        if Path(path).stem == name
    ]


def fauxpy_spectrum(folder: Path) -> list[str]:
    """Writes what FauxPy recorded as LCOV and JUnit XML."""
    with closing(sqlite3.connect(folder / "fauxpy.db")) as database:
        outcomes = database.execute("select TestName, Type from TestCase").fetchall()
        covered = database.execute(
            "select TestName, Entity from ExecutionTrace"
        ).fetchall()
    lcov, junit = "", ""
    for number, (test, outcome) in enumerate(outcomes):
        body = {"passed": "", "failed": "<failure/>"}.get(outcome, "<skipped/>")
        junit += f'<testcase name="t{number}">{body}</testcase>'
        lcov += f"TN:t{number}\n"
        for path, line in (
            entity.split("::") for other, entity in covered if other == test
        ):
            lcov += f"SF:{path}\nDA:{line},1\nend_of_record\n"
    (folder / "spectrum.lcov").write_text(lcov)
    (folder / "junit.xml").write_text(f"<testsuite>{junit}</testsuite>")
    return [
        "--coverage",
        str(folder / "spectrum.lcov"),
        "--junit",
        str(folder / "junit.xml"),
    ]


def locate(binary: Path, checkout: Path, name: str, inputs: list[str]) -> list[Suspect]:
    command = [str(binary), "-C", str(checkout), "locate", "--json", *inputs]
    result = json.loads(
        subprocess.run(command, capture_output=True, check=False).stdout
    )
    if "error" in result:
        print(f"{name}: {result['error']}", file=sys.stderr)
    return [s for s in result.get("suspects", []) if Path(s["file"]).stem == name]


def quixbugs(binary: Path, checkout: Path, work: Path, fauxpy: str | None) -> None:
    tests = sorted((checkout / "python_testcases").glob("test_*.py"))
    names = [path.stem.removeprefix("test_") for path in tests]
    inputs = {name: gather(checkout, name, work / name) for name in names}
    for name in names if fauxpy else []:
        run_fauxpy(str(fauxpy), checkout, name, work / name / "fauxpy")
    rows: dict[str, dict[str, Ranking]] = {}

    def add(row: str, name: str, ranking: Ranking) -> None:
        rows.setdefault(row, {})[name] = ranking

    unlike = []
    for name in names:
        ours = locate(binary, checkout, name, inputs[name])
        add("locate, ties at random", name, grouped(ours, lambda s: s["score"]))
        add("locate, as listed", name, [[s["line"]] for s in ours])
        if fauxpy:
            folder = work / name / "fauxpy"
            theirs = grouped(fauxpy_scores(folder, name), lambda s: s["score"])
            same_data = locate(binary, checkout, name, fauxpy_spectrum(folder))
            tied = grouped(same_data, lambda s: s["score"])
            add("FauxPy, ties at random", name, theirs)
            add("locate on FauxPy's spectra, ties at random", name, tied)
            add(
                "locate on FauxPy's spectra, as listed",
                name,
                [[s["line"]] for s in same_data],
            )
            if list(map(set, theirs)) != list(map(set, tied)):
                unlike.append(name)
    print(f"{len(names)} programs; expected hits in the top {TOPS}")
    for row, rankings in rows.items():
        hits = (
            sum(
                chance_of_hit(rankings[name], faulty_lines(checkout, name), top)
                for name in names
            )
            for top in TOPS
        )
        print(f"{row:44}", *(f"{hit:5.1f}" for hit in hits))
    if fauxpy:
        print("ranked unlike FauxPy on the same spectra:", ", ".join(unlike) or "none")


def scale(binary: Path, work: Path) -> None:
    """10,000 tests by 100,000 lines as coverage.py writes them; each test runs 3% of the lines."""
    tests, files, lines, per_line = 10_000, 500, 200, 300
    coverage, junit = work / "scale.json", work / "scale.xml"
    work.mkdir(parents=True, exist_ok=True)
    rng = random.Random(1)
    failing = set(rng.sample(range(tests), per_line))
    cases = (
        f'<testcase classname="tests.test_m{n % 100}" name="test_{n}">'
        f"{'<failure/>' * (n in failing)}</testcase>"
        for n in range(tests)
    )
    junit.write_text(f"<testsuite>{''.join(cases)}</testsuite>")
    contexts = [f'"tests/test_m{n % 100}.py::test_{n}|run"' for n in range(tests)]
    with coverage.open("w") as out:
        out.write('{"meta": {"show_contexts": true}, "files": {')
        for file in range(files):
            rows = []
            for line in range(1, lines + 1):
                is_faulty = (file, line) == (123, 45)
                ran = (
                    [contexts[n] for n in failing]
                    if is_faulty
                    else rng.sample(contexts, per_line)
                )
                rows.append(f'"{line}": [{", ".join(ran)}]')
            out.write(
                f'{"," * (file > 0)}"src/m{file}.py": {{"contexts": {{{", ".join(rows)}}}}}'
            )
        out.write("}}")
    start = time.monotonic()
    command = [
        str(binary),
        "locate",
        "--json",
        "--coverage",
        str(coverage),
        "--junit",
        str(junit),
    ]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    seconds = time.monotonic() - start
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    first = json.loads(output)["suspects"][0]
    print(
        f"{coverage.stat().st_size / 1e6:.0f} MB of JSON; first: {first['file']}:{first['line']}"
    )
    print(
        f"peak {peak / 1e6:.0f} MB, {usage.ru_utime + usage.ru_stime:.1f} CPU s, {seconds:.1f} s"
    )
    coverage.unlink()


def main() -> None:
    def absolute(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(usage=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    accuracy, size = commands.add_parser("quixbugs"), commands.add_parser("scale")
    for name in ("binary", "checkout", "work"):
        accuracy.add_argument(name, type=absolute)
    accuracy.add_argument("--fauxpy", type=os.path.abspath)
    for name in ("binary", "work"):
        size.add_argument(name, type=absolute)
    arguments = parser.parse_args()
    if arguments.command == "quixbugs":
        quixbugs(arguments.binary, arguments.checkout, arguments.work, arguments.fauxpy)
    else:
        scale(arguments.binary, arguments.work)


if __name__ == "__main__":
    main()
