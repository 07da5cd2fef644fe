"""Runs, builds and wrong answers of each tool on the same histories."""

import importlib
import json
import math
import random
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from .common import Command, blamed, call, culprit_run, print_header, print_row
from .histories import line, make_history

RATES = [(0, 100), (0, 50), (0, 20), (5, 100), (20, 100), (5, 95), (5, 40), (10, 30)]
EQUAL_RATES = [(0, 0), (10, 10)]
CONFIDENCE = 0.95
BUILD_COST = 30
# git-bayesect has no answer for "nothing changed", so it is stopped here.
MOST_RUNS = 3000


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
