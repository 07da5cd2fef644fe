#!/usr/bin/env python3
"""Compares git-culprit with `git bisect run` and git-bayesect, and prints Markdown tables.

    cargo build --release && pip install git-bayesect
    benches/bisecting.py compare           # each tool's engine, on many searches
    benches/bisecting.py compare --real    # each tool's own command, on a few
    benches/bisecting.py scale [--repo CLONE --good REV --bad REV]
    benches/bisecting.py noisy CLONE_OF_GIT

A clone that is named is copied, never changed. (This file is not called bisect.py, because that
would hide Python's own module of that name.)
"""

import argparse
import importlib
import json
import math
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any

RATES = [(0, 100), (0, 50), (0, 20), (5, 100), (20, 100), (5, 95), (5, 40), (10, 30)]
EQUAL_RATES = [(0, 0), (10, 10)]
CONFIDENCE = 0.95
BUILD_COST = 30
# git-bayesect has no answer for "nothing changed", so it is stopped here.
MOST_RUNS = 3000
ENVIRONMENT = {
    **os.environ,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "LC_ALL": "C",
}

Command = Sequence[str | Path]


def call(command: Command, folder: Path, check: bool = True) -> str:
    done = subprocess.run(
        command,
        cwd=folder,
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        check=False,
    )
    if check and done.returncode != 0:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


# Histories


def make_history(folder: Path, parents: Iterable[Sequence[int]], bare: bool) -> Path:
    """Makes commit n with the nth list of parents, on `main`. Each writes its number to `n`."""
    call(["git", "init", "-q", "-b", "main", *["--bare"] * bare, folder], folder.parent)
    command = ["git", "fast-import", "--quiet"]
    with subprocess.Popen(
        command, cwd=folder, env=ENVIRONMENT, stdin=subprocess.PIPE
    ) as git:
        assert git.stdin
        for n, its_parents in enumerate(parents):
            links = zip(["from", "merge"], its_parents, strict=False)
            lines = [
                f"commit refs/heads/main\nmark :{n + 1}",
                f"committer Bench <bench@example.com> {1_500_000_000 + n} +0000",
                f"data <<E\ncommit {n}\nE",
                *(f"{word} :{parent + 1}" for word, parent in links),
                f"M 644 inline n\ndata <<E\n{n}\nE\n",
            ]
            git.stdin.write("\n".join(lines).encode())
    if git.returncode != 0:
        sys.exit("git fast-import failed")
    if not bare:
        call(["git", "reset", "-q", "--hard"], folder)
    return folder


def line(commits: int) -> Iterator[list[int]]:
    yield []
    yield from ([n] for n in range(commits))


def merge_heavy(commits: int) -> Iterator[list[int]]:
    """A mainline that merges branches of 1 to 6 commits, each forked up to 50 merges earlier."""
    chance = random.Random(1)
    mainline = [0]
    yield []
    while mainline[-1] < commits:
        first = mainline[-1] + 1
        last = first + chance.randrange(6)
        yield [chance.choice(mainline[-50:])]
        yield from ([n] for n in range(first, last))
        yield [mainline[-1], last]
        mainline.append(last + 1)


def copy_of(clone: Path, scratch: Path) -> Path:
    call(["git", "clone", "-q", "--bare", clone.resolve(), "copy.git"], scratch)
    return scratch / "copy.git"


def is_bad_test(repo: Path, culprit: str, bad: str) -> str:
    """A shell test for whether the commit in $c is `culprit` or descends from it."""
    listed = call(["git", "rev-list", "--ancestry-path", f"{culprit}..{bad}"], repo)
    (repo / "bad-commits").write_text(f"{culprit}\n{listed}")
    return f'grep -qF "$c" {shlex.quote(str(repo / "bad-commits"))}'


def culprit_run(binary: Path, repo: Path, good: str, bad: str, *rest: str) -> Command:
    places = [
        "--state-dir",
        str(repo.parent / "state"),
        "--work-dir",
        str(repo.parent / "work"),
    ]
    return [
        binary,
        "run",
        "--json",
        "--fresh",
        "--good",
        good,
        "--bad",
        bad,
        *places,
        *rest,
    ]


def blamed(output: str) -> str | None:
    result = json.loads(output)
    if "error" in result:
        sys.exit(result["error"])
    return str(result["culprit"]["id"]) if result["culprit"] else None


# compare


@dataclass
class Case:
    """A search in commits 1 to `commits` of a line. Rates are in percent."""

    commits: int
    old: int
    new: int
    seed: int

    def __post_init__(self) -> None:
        self.chance = random.Random(self.seed)
        self.culprit = self.chance.randint(1, self.commits)
        self.tested: list[int] = []

    def fails(self, commit: int) -> bool:
        self.tested.append(commit)
        return self.chance.randrange(100) < (
            self.new if commit >= self.culprit else self.old
        )


# A tool searches a case, leaves its runs in `tested`, and returns whom it blames.
Tool = Callable[[Case], int | None]


@dataclass
class Score:
    searches: int
    runs: float
    builds: float
    wrong: int
    undecided: int


def score(tool: Tool, cases: list[Case]) -> Score:
    answers = [tool(case) for case in cases]
    right = [case.culprit if case.old != case.new else None for case in cases]
    return Score(
        searches=len(cases),
        runs=fmean(len(case.tested) for case in cases),
        builds=fmean(
            sum(a != b for a, b in zip([-1, *case.tested], case.tested, strict=False))
            for case in cases
        ),
        wrong=sum(
            a is not None and a != b for a, b in zip(answers, right, strict=True)
        ),
        undecided=answers.count(None),
    )


def limit(commits: int, old: float, new: float) -> float:
    """The bits that name one commit, over the most bits that one run can carry."""

    def entropy(p: float) -> float:
        return -sum(x * math.log2(x) for x in (p, 1 - p) if x > 0)

    capacity = max(
        entropy(old + (new - old) * w) - (1 - w) * entropy(old) - w * entropy(new)
        for w in (step / 1000 for step in range(1001))
    )
    return math.log2(commits) / capacity


def best_repeats(commits: int, old: float, new: float) -> tuple[int, int]:
    """The fewest repeats, and the failures that mean bad, with which halving is right as often as
    the confidence asks. This favours git: it takes knowing both rates."""
    for repeats in range(1, 1000):
        good_passes = bad_passes = 0.0
        for below in range(repeats):
            ways = math.comb(repeats, below)
            good_passes += ways * old**below * (1 - old) ** (repeats - below)
            bad_passes += ways * new**below * (1 - new) ** (repeats - below)
            if ((good_passes + 1 - bad_passes) / 2) ** math.log2(commits) >= CONFIDENCE:
                return repeats, below + 1
    raise ValueError("the rates are too close")


class Engines:
    """Each tool's logic without its processes."""

    def __init__(self, binary: Path) -> None:
        self.binary = binary

    def ours(self, build_cost: int, cases: list[Case]) -> Score:
        case = cases[0]
        options = {
            "commits": case.commits,
            "old-rate": case.old / 100,
            "new-rate": case.new / 100,
            "build-cost": build_cost,
            "trials": len(cases),
            "seed": case.seed,
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        result = json.loads(
            call([self.binary, "simulate", "--json", *flags], Path.cwd())
        )
        wrong, builds = result["wrong"], result["mean_builds"]
        unblamed = len(cases) - wrong - (result["right"] if case.old != case.new else 0)
        return Score(len(cases), result["mean_runs"], builds, wrong, unblamed)

    def git(self, repeats: int, enough: int, case: Case) -> int:
        """On a line, git halves. The repeats stop as soon as their answer is settled."""
        good, bad = 0, case.commits
        while bad - good > 1:
            middle = (good + bad) // 2
            failures = passes = 0
            while failures < enough and passes <= repeats - enough:
                failed = case.fails(middle)
                failures, passes = failures + failed, passes + (not failed)
            good, bad = (good, middle) if failures == enough else (middle, bad)
        return bad

    def bayesect(self, case: Case) -> int | None:
        """The loop of `git bayesect run` around its own class, which counts from the new end."""
        module: Any = importlib.import_module("git_bayesect")
        bisector = module.Bisector([1.0] * (case.commits + 1))
        with module.np.errstate(all="ignore"):
            while len(case.tested) < MOST_RUNS:
                index = bisector.select()
                bisector.record(index, case.fails(case.commits - index))
                if bisector.distribution.max() >= CONFIDENCE:
                    return case.commits - int(bisector.distribution.argmax())
        return None


class Commands:
    """Each tool's own command, on one repository and with the same series of random numbers."""

    def __init__(self, binary: Path, scratch: Path, commits: int) -> None:
        self.binary = binary
        self.scratch = scratch
        self.repo = make_history(scratch / "line", line(commits), bare=False)
        self.ids = call(["git", "rev-list", "--reverse", "main"], self.repo).split()

    def search(
        self, case: Case, command: Command, repeats: int = 1, enough: int = 1
    ) -> str:
        """Runs `command` with the probe as its last word, and returns the output."""
        (self.scratch / "random").write_text(f"{case.chance.randrange(1, 2**31 - 1)}\n")
        (self.scratch / "tested").write_text("")
        probe = self.scratch / "probe"
        probe.write_text(f"""#!/bin/sh
            read -r n < n; cd {shlex.quote(str(self.scratch))}; read -r x < random
            rate=$((n >= {case.culprit} ? {case.new} : {case.old})) failures=0 passes=0
            while [ $failures -lt {enough} ] && [ $passes -le {repeats - enough} ]; do
                x=$((x * 48271 % 2147483647)); echo $x > random; echo $n >> tested
                failed=$((x % 100 < rate))
                failures=$((failures + failed)) passes=$((passes + 1 - failed))
            done
            [ $failures -lt {enough} ]\n""")
        probe.chmod(0o755)
        output = call([*command, probe], self.repo, check=False)
        case.tested = [int(n) for n in (self.scratch / "tested").read_text().split()]
        return output

    def named(self, pattern: str, output: str) -> int:
        found = re.search(pattern, output)
        if not found:
            sys.exit(f"no verdict in:\n{output[-2000:]}")
        return next(n for n, id in enumerate(self.ids) if id.startswith(found[1]))

    def ours(self, build_cost: int, cases: list[Case]) -> Score:
        def tool(case: Case) -> int | None:
            flags = [f"--build-cost={build_cost}", f"--seed={case.seed}", "--"]
            command = culprit_run(self.binary, self.repo, self.ids[0], "main", *flags)
            culprit = blamed(self.search(case, command))
            return self.ids.index(culprit) if culprit else None

        return score(tool, cases)

    def git(self, repeats: int, enough: int, case: Case) -> int:
        call(["git", "bisect", "start", "main", self.ids[0]], self.repo)
        output = self.search(case, ["git", "bisect", "run"], repeats, enough)
        call(["git", "bisect", "reset"], self.repo)
        return self.named(r"(\w+) is the first '?bad", output)

    def bayesect(self, case: Case) -> int | None:
        bayesect = [sys.executable, "-m", "git_bayesect"]
        call([*bayesect, "start", "--old", self.ids[0], "--new", "main"], self.repo)
        output = self.search(case, [*bayesect, "run"])
        call([*bayesect, "reset"], self.repo)
        return self.named(r"converged to (\w+)", output)


def compare_rates(tools: Engines | Commands, options: Any, old: int, new: int) -> None:
    searches = options.searches or (5 if options.real else 400)
    differ = old != new
    bound = f"{limit(options.commits, old / 100, new / 100):.0f}" if differ else ""

    def cases(count: int = searches) -> list[Case]:
        seeds = range(options.seed, options.seed + count)
        return [Case(options.commits, old, new, seed) for seed in seeds]

    def show(tool: str, result: Score) -> None:
        print_row(
            f"{old}→{new}%",
            bound,
            tool,
            f"{result.runs:,.1f}",
            f"{result.builds:,.1f}",
            f"{result.runs + BUILD_COST * result.builds:,.0f}",
            f"{result.wrong / result.searches:.1%}",
            f"{result.undecided / result.searches:.1%}",
            result.searches,
        )

    show("git-culprit, free builds", tools.ours(0, cases()))
    show("git-culprit, slow builds", tools.ours(BUILD_COST, cases()))
    show("git bisect run", score(lambda case: tools.git(1, 1, case), cases()))
    repeats, enough = (
        best_repeats(options.commits, old / 100, new / 100) if differ else (1, 1)
    )
    if repeats > 1:
        result = score(lambda case: tools.git(repeats, enough, case), cases())
        show(f"git bisect run, bad at {enough} of {repeats}", result)
    if differ or not options.real:
        result = score(tools.bayesect, cases(searches if differ else min(searches, 10)))
        show(
            "git-bayesect" if differ else f"git-bayesect, stopped at {MOST_RUNS:,}",
            result,
        )


def compare(options: Any, scratch: Path) -> None:
    try:
        importlib.import_module("git_bayesect")
    except ImportError:
        sys.exit("git-bayesect is missing. Run `pip install git-bayesect`")
    tools = (
        Commands(options.binary, scratch, options.commits)
        if options.real
        else Engines(options.binary)
    )
    print(
        f"{options.commits:,} commits in a line; time counts a build as {BUILD_COST} runs."
    )
    columns = [
        "Limit",
        "Tool",
        "Runs",
        "Builds",
        "Time",
        "Wrong",
        "Blames nobody",
        "Searches",
    ]
    print_header("Old→new rate", *columns)
    for old, new in RATES + EQUAL_RATES:
        compare_rates(tools, options, old, new)


# scale


@dataclass
class Cost:
    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float


def tree_kilobytes(root: int) -> int:
    """The resident memory of a process and all its descendants."""
    table = call(["ps", "-A", "-o", "pid=,ppid=,rss="], Path.cwd())
    processes = [tuple(map(int, row.split())) for row in table.splitlines()]
    family, total = [root], 0
    while family:
        member = family.pop()
        family += [pid for pid, parent, _ in processes if parent == member]
        total += sum(size for pid, _, size in processes if pid == member)
    return total


def measure(command: Command, folder: Path, memory: bool = False) -> Cost:
    """CPU time includes every child. Memory is the peak of all the processes taken together."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=ENVIRONMENT,
            stdout=output,
            stderr=subprocess.DEVNULL,
        )
        peak = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG if memory else 0))[0]:
            peak = max(peak, tree_kilobytes(process.pid))
            time.sleep(0.05)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        output.seek(0)
        usage = ended[2]
        return Cost(
            output.read(), seconds, usage.ru_utime + usage.ru_stime, peak * 1024 / 1e6
        )


def steady_search(
    binary: Path, repo: Path, good: str, bad: str
) -> tuple[str, str, int, Cost]:
    """Hides a culprit a third of the way back, and finds it without checkouts."""
    commits = call(["git", "rev-list", f"{good}..{bad}"], repo).split()
    culprit = commits[len(commits) // 3]
    test = is_bad_test(repo, culprit, bad)
    flags = ["--no-checkout", "--seed=1", "--", f"c=$CULPRIT_COMMIT; ! {test}"]
    cost = measure(culprit_run(binary, repo, good, bad, *flags), repo, memory=True)
    if blamed(cost.output) != culprit:
        sys.exit(f"git-culprit did not find {culprit}:\n{cost.output}")
    return culprit, test, len(commits), cost


def against_git(options: Any, scratch: Path) -> None:
    repo, good, bad = copy_of(options.repo, scratch), options.good, options.bad
    culprit, test, commits, ours = steady_search(options.binary, repo, good, bad)
    start = measure(["git", "bisect", "start", "--no-checkout", bad, good], repo)
    probe = f"c=$(git rev-parse BISECT_HEAD); ! {test}"
    run = measure(["git", "bisect", "run", "sh", "-c", probe], repo)
    if f"{culprit} is the first" not in run.output:
        sys.exit(f"git did not find {culprit}:\n{run.output}")
    theirs = start.cpu_seconds + run.cpu_seconds
    print_header(
        "Range", "Commits", "git bisect, CPU s", "git-culprit, CPU s", "Ratio", "MB"
    )
    print_row(
        f"`{good}..{bad}`",
        f"{commits:,}",
        f"{theirs:.1f}",
        f"{ours.cpu_seconds:.2f}",
        f"1/{theirs / ours.cpu_seconds:.0f}",
        f"{ours.megabytes:.0f}",
    )


def growth(options: Any, scratch: Path) -> None:
    repo = make_history(scratch / "big.git", merge_heavy(options.commits), bare=True)
    mainline = call(
        ["git", "rev-list", "--first-parent", "--reverse", "main"], repo
    ).split()
    columns = ["git-culprit, CPU s", "MB", "git rev-list, CPU s", "MB"]
    print_header("Commits", "Commit-graph file", *columns)
    for share, has_graph in [(4, False), (2, False), (1, False), (1, True)]:
        if has_graph:
            call(["git", "commit-graph", "write", "--reachable"], repo)
        good, bad = mainline[0], mainline[len(mainline) // share - 1]
        _, _, commits, ours = steady_search(options.binary, repo, good, bad)
        listing = measure(
            ["git", "rev-list", "--count", f"{good}..{bad}"], repo, memory=True
        )
        figures = [
            figure
            for cost in (ours, listing)
            for figure in (f"{cost.cpu_seconds:.1f}", f"{cost.megabytes:.0f}")
        ]
        print_row(f"{commits:,}", "yes" if has_graph else "no", *figures)


def overhead(options: Any, scratch: Path) -> None:
    """Two budgets of one search that cannot end early differ by repeats and little else."""
    repo = make_history(scratch / "short", line(1024), bare=False)
    few, many = 100, 1100

    def ours(runs: int) -> float:
        flags = [
            f"--max-runs={runs}",
            "--min-rate=0.001",
            "--build-cost=1000",
            "--seed=1",
            "true",
        ]
        cost = measure(
            culprit_run(options.binary, repo, "main~1024", "main", *flags), repo
        )
        if json.loads(cost.output).get("runs") != runs:
            sys.exit(f"the search did not use its budget:\n{cost.output}")
        return cost.seconds

    ours(few)
    repeat = median(ours(many) - ours(few) for _ in range(5)) / (many - few)
    loop = f'for i in {" ".join(map(str, range(many)))}; do "$0"; done'
    true = call(["which", "true"], repo).strip()
    start = (
        median(measure(["sh", "-c", loop, true], repo).seconds for _ in range(5)) / many
    )
    print_header("One repeat, ms", "Starting the process from sh, ms", "Overhead, ms")
    print_row(*(f"{seconds * 1000:.2f}" for seconds in (repeat, start, repeat - start)))


def scale(options: Any, scratch: Path) -> None:
    if options.repo:
        against_git(options, scratch)
    if options.commits:
        growth(options, scratch)
    overhead(options, scratch)


# noisy


def noisy(options: Any, scratch: Path) -> None:
    repo = copy_of(options.repo, scratch)
    call(["git", "commit-graph", "write", "--reachable"], repo)
    culprit = call(["git", "rev-parse", options.culprit], repo).strip()
    test = is_bad_test(repo, culprit, options.bad)
    lies = f"$((CULPRIT_SEED % 100 < {options.noise}))"
    probe = f"c=$CULPRIT_COMMIT; {test}; test $? != {lies}"
    outputs = []
    for seed in range(1, options.searches + 1):
        flags = [
            "--no-checkout",
            "--build-cost=0",
            f"--confidence={options.confidence}",
        ]
        flags += [f"--seed={seed}", "--", probe]
        command = culprit_run(options.binary, repo, options.good, options.bad, *flags)
        outputs.append(call(command, repo, check=False))
    answers = [blamed(output) for output in outputs]
    runs = [json.loads(output)["runs"] for output in outputs]
    right, nobody = answers.count(culprit), answers.count(None)
    print_header(
        "Searches", "Right", "Wrong", "Blames nobody", "Mean runs", "Median runs"
    )
    print_row(
        len(answers),
        right,
        len(answers) - right - nobody,
        nobody,
        f"{fmean(runs):.1f}",
        median(runs),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    built = Path(__file__).parent.parent / "target/release/git-culprit"
    parser.add_argument("--binary", type=Path, default=built)
    modes = parser.add_subparsers(required=True)

    mode = modes.add_parser(
        "compare", help="runs, builds, time and wrong answers of each tool"
    )
    mode.set_defaults(mode=compare)
    mode.add_argument(
        "--real", action="store_true", help="run real commands on a repository"
    )
    mode.add_argument(
        "--searches", type=int, help="for each row (400, or 5 with --real)"
    )
    mode.add_argument("--commits", type=int, default=1024)
    mode.add_argument("--seed", type=int, default=1)

    mode = modes.add_parser("scale", help="CPU, memory, and the overhead of a repeat")
    mode.set_defaults(mode=scale)
    mode.add_argument(
        "--repo", type=Path, help="a clone on which to compare CPU time with git's"
    )
    mode.add_argument("--good", default="v1.0.0")
    mode.add_argument("--bad", default="master")
    mode.add_argument(
        "--commits", type=int, default=1_000_000, help="to generate; 0 for none"
    )

    mode = modes.add_parser(
        "noisy", help="robust-git-bisect's case: a probe that sometimes lies"
    )
    mode.set_defaults(mode=noisy)
    mode.add_argument("repo", type=Path, help="a clone of git's own repository")
    mode.add_argument("--good", default="e83c516331")
    mode.add_argument("--bad", default="54e85e7af1")
    mode.add_argument("--culprit", default="9c3592cf3c")
    mode.add_argument(
        "--noise", type=int, default=5, help="percent of answers that are wrong"
    )
    mode.add_argument("--confidence", type=float, default=0.99)
    mode.add_argument("--searches", type=int, default=200)

    options = parser.parse_args()
    options.binary = options.binary.resolve()
    if not options.binary.is_file():
        sys.exit(f"{options.binary} is missing. Run `cargo build --release`")
    with tempfile.TemporaryDirectory() as scratch:
        options.mode(options, Path(scratch))


if __name__ == "__main__":
    main()
