"""CPU and memory on large histories, and the overhead of a repeat."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from .common import (
    ENVIRONMENT,
    Command,
    blamed,
    call,
    culprit_run,
    print_header,
    print_row,
)
from .histories import copy_of, is_bad_test, line, make_history, merge_heavy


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
    probe = f"c=$CULPRIT_COMMIT; ! {test}"
    flags = ["--no-checkout", "--no-hints", "--seed=1", "--", probe]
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
