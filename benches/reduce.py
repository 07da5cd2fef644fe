#!/usr/bin/env python3
"""Compares `git-culprit reduce` with ddmin, lithium and failmin, and prints Markdown tables.

    cargo build --release && pip install lithium-reducer failmin
    benches/reduce.py runs     # probe runs with a steady probe
    benches/reduce.py flaky    # how often each is exact when the bug shows only sometimes
    benches/reduce.py scale    # time and memory as the input grows

Every count includes the first check of the input.
"""

import argparse
import importlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

NUMBERS = [4, 12, 9, 14, 3, 10, 17, 11, 8, 7, 4, 1, 6, 19, 5, 21, 2, 3]
FIRST_ROW = [1, 1208, 4389]
QUICKSORT = """
function sort(low, high,  i, j, pivot, t) {
  i = low; j = high; pivot = a[int((low + high) / 2)]
  while (i <= j) {
    while (a[i] < pivot) i++
    while (a[j] > pivot) j--
    if (i <= j) { t = a[i]; a[i] = a[j]; a[j] = t }
    i++; j--
  }
  if (low < j) sort(low, j)
  if (i < high) sort(i, high)
}
{ a[NR] = $1 }
END { if (NR) sort(1, NR); for (k = 1; k < NR; k++) if (a[k] > a[k + 1]) exit 1 }
"""


@dataclass(frozen=True)
class Case:
    """An input's lines, and an awk program that exits with 1 while they hold the bug."""

    lines: Sequence[object]
    program: str
    smallest: int
    rate: int = 100
    seed: int = 1


@dataclass(frozen=True)
class Result:
    runs: int
    size: int


def needing(count: int, needed: Sequence[int], rate: int = 100, seed: int = 1) -> Case:
    """The needed lines are marked, which lets one short program serve every case."""
    marked = set(needed)
    lines = [f"{n} needed" if n in marked else n for n in range(1, count + 1)]
    shows = f'ENVIRON["CULPRIT_SEED"] % 100 < {rate}'
    program = f"/needed/ {{ n++ }} END {{ exit n == {len(marked)} && {shows} }}"
    return Case(lines, program, len(marked), rate, seed)


def write_lines(path: Path, lines: Sequence[object]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def command(binary: Path, folder: Path, *arguments: object) -> list[str]:
    common = ["--json", "--out", folder / "out", "--state-dir", folder / "state"]
    words = [binary, "-C", folder, "reduce", *arguments[:2], *common, *arguments[2:]]
    return [str(word) for word in words]


def result_of(words: Sequence[str]) -> Result:
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 5):
        sys.exit(f"git-culprit failed:\n{done.stdout}{done.stderr}")
    report = json.loads(done.stdout)
    return Result(report["runs"], report["minimal"])


def culprit(binary: Path, options: str, case: Case) -> Result:
    with tempfile.TemporaryDirectory() as name:
        path = write_lines(Path(name, "input"), case.lines)
        flags = [*options.split(), "--seed", case.seed]
        probe = ["--", "awk", case.program, "{}"]
        return result_of(command(binary, Path(name), "file", path, *flags, *probe))


def lithium(tries: int, case: Case) -> Result:
    """Its default strategy. A candidate is run up to `tries` times, until it fails."""
    seeds, runs = random.Random(case.seed), 0
    with tempfile.TemporaryDirectory() as name:
        path = write_lines(Path(name, "input"), case.lines)

        class Condition:
            @staticmethod
            def interesting(_arguments: object, _prefix: object) -> bool:
                nonlocal runs
                for _ in range(tries):
                    runs += 1
                    env = {**os.environ, "CULPRIT_SEED": str(seeds.randrange(100))}
                    if subprocess.call(["awk", case.program, path], env=env):
                        return True
                return False

        reducer = importlib.import_module("lithium").Lithium()
        reducer.strategy = importlib.import_module("lithium.strategies").Minimize()
        reducer.testcase = importlib.import_module("lithium.testcases").TestcaseLine()
        reducer.testcase.load(path)
        reducer.condition_script, reducer.condition_args = Condition, []
        reducer.temp_dir = Path(name)
        reducer.run()
        return Result(runs, len(path.read_text().splitlines()))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table_head(*cells: str) -> None:
    print("\n| " + " | ".join(cells) + " |\n" + "|---" * len(cells) + "|")


def mean_runs(results: Sequence[Result], smallest: int) -> str:
    inexact = sum(result.size != smallest for result in results)
    mean = f"{fmean(result.runs for result in results):,.1f}".removesuffix(".0")
    return mean + f" ({inexact} inexact)" * (inexact > 0)


def compare_runs(binary: Path) -> None:
    rng = random.Random(1)

    def scattered(count: int, needed: int, trials: int) -> list[Case]:
        places = range(1, count + 1)
        return [needing(count, rng.sample(places, needed)) for _ in range(trials)]

    def clustered() -> Case:
        starts = [400 * fifth + rng.randrange(1, 380) for fifth in range(5)]
        return needing(2000, [start + n for start in starts for n in range(20)])

    rows = {
        "5,000 / lines 1, 1208, 4389": [needing(5000, FIRST_ROW)],
        "20 / 3": scattered(20, 3, 40),
        "40 / 1": [needing(40, [line]) for line in range(1, 41)],
        "10,000 / 10 scattered": scattered(10_000, 10, 3),
        "2,000 / 100 in 5 clusters": [clustered() for _ in range(2)],
        "Faulty quicksort, 18 / 4": [Case(NUMBERS, QUICKSORT, 4)],
    }
    tools: dict[str, Callable[[Case], Result]] = {
        "ddmin": partial(culprit, binary, "--deterministic --algorithm ddmin"),
        "lithium": partial(lithium, 1),
        "`--deterministic`": partial(culprit, binary, "--deterministic"),
        "default": partial(culprit, binary, ""),
    }
    print_table_head("Units / needed", "Cases", *tools)
    for name, cases in rows.items():
        results = ([tool(case) for case in cases] for tool in tools.values())
        cells = (mean_runs(one, cases[0].smallest) for one in results)
        print_row(name, len(cases), *cells)
    compare_traces(binary, [rng.sample(range(500), 3) for _ in range(20)])


def compare_traces(binary: Path, cases: Sequence[Sequence[int]]) -> None:
    def events(needed: Sequence[int]) -> list[dict[str, str]]:
        kinds = ("needed" if n in needed else "step" for n in range(500))
        return [{"id": f"e{n}", "type": kind} for n, kind in enumerate(kinds)]

    def failmin(needed: Sequence[int]) -> Result:
        def replay(trace: Any) -> int:
            return sum(event.type == "needed" for event in trace.events)

        peer = importlib.import_module("failmin")
        trace = peer.Trace.from_dict(events(needed))
        result = peer.minimize(trace, replay, lambda found: found == 3)
        return Result(result.replay_calls, len(result.minimal.events))

    def ours(options: str, needed: Sequence[int]) -> Result:
        with tempfile.TemporaryDirectory() as name:
            lines = [json.dumps(event) for event in events(needed)]
            path = write_lines(Path(name, "trace.jsonl"), lines)
            probe = ["--", "awk", "/needed/ { n++ } END { exit n == 3 }", "{}"]
            words = command(binary, Path(name), "trace", path, *options.split(), *probe)
            return result_of(words)

    tools: dict[str, Callable[[Sequence[int]], Result]] = {
        "ddmin": partial(ours, "--deterministic --algorithm ddmin"),
        "failmin": failmin,
        "`--deterministic`": partial(ours, "--deterministic"),
        "default": partial(ours, ""),
    }
    print_table_head("Events / needed", "Cases", *tools)
    cells = (mean_runs([tool(case) for case in cases], 3) for tool in tools.values())
    print_row("500 / 3", len(cases), *cells)


def compare_flaky(binary: Path, trials: int) -> None:
    rows: list[tuple[int, str, Callable[[Case], Result]]] = [
        (30, "lithium, 12 tries a candidate", partial(lithium, 12)),
        (30, "git-culprit", partial(culprit, binary, "")),
    ]
    print_table_head("Bug shows", "Tool", "Exact", "Median runs", "Most runs")
    for rate, name, tool in rows:
        results = [tool(needing(5000, FIRST_ROW, rate, n)) for n in range(trials)]
        exact = f"{sum(result.size == 3 for result in results)} of {trials}"
        runs = [result.runs for result in results]
        print_row(f"{rate}%", name, exact, f"{median(runs):.0f}", max(runs))


def measure_scale(binary: Path) -> None:
    def write_input(path: Path, kind: str, count: int) -> None:
        with path.open("w") as file:
            for n in range(count):
                text = "needed" if n in (7, count // 3, count - 9) else "other"
                needs = [f"e{n // 2}"] * (n > 0)
                event = {"id": f"e{n}", "type": text, "dependencies": needs}
                file.write(json.dumps(event) if kind == "trace" else f"{n},{text}")
                file.write("\n")

    print_table_head("Input", "Runs", "CPU s, probe included", "Peak MB")
    for kind, noun, largest in ("file", "lines", 10**6), ("trace", "events", 10**5):
        for count in largest // 100, largest // 10, largest:
            with tempfile.TemporaryDirectory() as name:
                path = Path(name, "input")
                write_input(path, kind, count)
                probe = ["--deterministic", "--", "[ $(grep -c needed {}) != 3 ]"]
                words = command(binary, Path(name), kind, path, *probe)
                with Path(name, "result").open("w+") as result:
                    quiet = subprocess.DEVNULL
                    child = subprocess.Popen(words, stdout=result, stderr=quiet)
                    usage = os.wait4(child.pid, 0)[2]
                    result.seek(0)
                    runs = json.load(result)["runs"]
            megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
            seconds = f"{usage.ru_utime + usage.ru_stime:.2f}"
            print_row(f"{count:,} {noun}", runs, seconds, f"{megabytes:.0f}")


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("table", choices=["runs", "flaky", "scale"])
    release = Path(__file__).parent.parent / "target/release/git-culprit"
    parser.add_argument("--binary", type=Path, default=release)
    parser.add_argument("--trials", type=int, default=40, help="for each flaky row")
    arguments = parser.parse_args()
    binary, start = arguments.binary.resolve(), time.monotonic()
    if arguments.table == "runs":
        compare_runs(binary)
    elif arguments.table == "flaky":
        compare_flaky(binary, arguments.trials)
    else:
        measure_scale(binary)
    print(f"\nTook {time.monotonic() - start:.0f} s.", file=sys.stderr)


if __name__ == "__main__":
    main()
