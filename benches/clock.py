#!/usr/bin/env python3
"""Times git-culprit's default search against `git bisect run`, on a steady failure.

    cargo build --release
    benches/clock.py CLONE GOOD BAD CULPRIT [--build CMD] [--put FILE=PATH]... PROBE

PROBE and CMD are shell commands. Each FILE, such as a new test, is put at PATH in the tree, uncommitted.
Both tools get a clone of their own with BAD checked out. git's is built before its clock starts, as
a user's tree is; ours starts its worktree from nothing, on the clock. CULPRIT_BIN names another binary.
"""

import argparse
import os
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bisection.common import blamed, call, culprit_run, print_header, print_row

BINARY = Path(
    os.environ.get(
        "CULPRIT_BIN", Path(__file__).parents[1] / "target/release/git-culprit"
    )
)
Tool = Callable[[argparse.Namespace, Path], str | None]


def counted(command: str, repo: Path, counter: str) -> str:
    """The command, which also adds a line to a file each time."""
    return f"echo >>{shlex.quote(str(repo.parent / counter))}; {command}"


def ours(options: argparse.Namespace, repo: Path) -> str | None:
    build = ["--build", counted(options.build, repo, "builds")] if options.build else []
    probe = counted(options.probe, repo, "runs")
    command = culprit_run(BINARY, repo, options.good, options.bad, *build, "--", probe)
    return blamed(call(command, repo, check=False))


def git_bisect(options: argparse.Namespace, repo: Path) -> str | None:
    steps = [shlex.join(["cp", str(file), path]) for file, path in options.put]
    if options.build:
        steps.append(f"({counted(options.build, repo, 'builds')}) || exit 125")
    steps.append(f"({counted(options.probe, repo, 'runs')})")
    script = "(" + "\n".join(steps) + ")\nstatus=$?\ngit reset -q --hard\n"
    script += "case $status in 0 | 125) exit $status ;; *) exit 1 ;; esac"
    call(["git", "reset", "-q", "--hard"], repo)
    call(["git", "bisect", "start", options.bad, options.good], repo)
    log = call(["git", "bisect", "run", "sh", "-c", script], repo, check=False)
    found = re.search(r"^(\w+) is the first '?bad'? commit", log, re.MULTILINE)
    return found[1] if found else None


def cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def lines_of(file: Path) -> int:
    return len(file.read_bytes()) if file.exists() else 0


def measure(name: str, tool: Tool, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder) / "repo"
        call(["git", "clone", "-q", "--shared", "-n", options.clone, repo], Path.cwd())
        call(["git", "checkout", "-q", "--detach", options.bad], repo)
        for file, path in options.put:
            shutil.copy(file, repo / path)
        # Whoever bisects has seen the failure, so their tree is built and the caches are warm.
        call(["sh", "-c", options.build or "true"], repo)
        first_run = f"({options.probe}) >&2 && echo passed"
        if call(["sh", "-c", first_run], repo, check=False):
            sys.exit(f"the probe passes at {options.bad}")
        wall, cpu = time.monotonic(), cpu_seconds()
        culprit = tool(options, repo)
        wall, cpu = time.monotonic() - wall, cpu_seconds() - cpu
        print_row(
            name,
            "yes" if culprit and culprit.startswith(options.culprit) else "no",
            f"{wall:.1f}",
            f"{cpu:.1f}",
            lines_of(repo.parent / "builds"),
            lines_of(repo.parent / "runs"),
        )


def placement(text: str) -> tuple[Path, str]:
    file, path = text.split("=", 1)
    return Path(file).resolve(), path


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ["clone", "good", "bad", "culprit", "probe"]:
        parser.add_argument(name)
    parser.add_argument("--build", metavar="CMD")
    parser.add_argument(
        "--put", metavar="FILE=PATH", type=placement, action="append", default=[]
    )
    parser.add_argument("--repeat", type=int, default=1)
    options = parser.parse_args()
    print_header("Tool", "Right", "Seconds", "CPU seconds", "Builds", "Runs")
    for _ in range(options.repeat):
        measure("git bisect run", git_bisect, options)
        measure("git culprit run", ours, options)


if __name__ == "__main__":
    main()
