#!/usr/bin/env python3
"""Compares git-culprit with `asv find` on a slowdown in a pure Python package.

    cargo build --release && pip install asv virtualenv
    benches/slowdown.py CLONE GOOD BAD CULPRIT PACKAGE STATEMENT

PACKAGE is the package's folder in the repository, and STATEMENT is timed after importing it. Each
tool runs with its defaults, while other processes keep the cores busy on and off. The clone is
copied, never changed. CULPRIT_BIN names another binary.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing import Process
from pathlib import Path
from statistics import fmean

from bisection.common import blamed, call, culprit_run, print_header, print_row

BINARY = Path(
    os.environ.get(
        "CULPRIT_BIN", Path(__file__).parents[1] / "target/release/git-culprit"
    )
)


def keep_busy() -> None:
    while True:
        until = time.monotonic() + random.uniform(0, 4)
        while time.monotonic() < until:
            pass
        time.sleep(random.uniform(0, 4))


def ours(options: argparse.Namespace, repo: Path) -> str | None:
    package = options.package
    timed = [
        sys.executable,
        "-mtimeit",
        f"-n{options.number}",
        f"-simport sys; sys.path.insert(0, {str(package.parent)!r}); import {package.name}",
        options.statement,
    ]
    flags = ["--first-parent", r"--metric-regex=(\S+ \S+) per loop", "--", *timed]
    command = culprit_run(BINARY, repo, options.good, options.bad, *flags)
    return blamed(call(command, repo, check=False))


def asv(options: argparse.Namespace, repo: Path) -> str | None:
    folder, package = repo.parent / "asv", options.package
    (folder / "benchmarks").mkdir(parents=True, exist_ok=True)
    (folder / "benchmarks/__init__.py").write_text(
        f"import {package.name}\ndef time_it():\n    {options.statement}\n"
    )
    # Copying the package stands in for an install, so that neither tool pays for pip.
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    installed = f"{{env_dir}}/lib/{version}/site-packages/{package.name}"
    settings = {
        "version": 1,
        "project": package.name,
        "repo": str(repo),
        "branches": [options.bad],
        "environment_type": "virtualenv",
        "build_command": [],
        "install_command": [f"/bin/cp -r {{build_dir}}/{package} {installed}"],
        "uninstall_command": [f"/bin/rm -rf {installed}"],
    }
    (folder / "asv.conf.json").write_text(json.dumps(settings))
    ends = f"{options.good}..{options.bad}"
    output = subprocess.run(
        f"{sys.executable} -m asv machine --yes; {sys.executable} -m asv find {ends} time_it",
        shell=True,
        cwd=folder,
        env={**os.environ, "HOME": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )
    found = re.search(r"Greatest regression found: (\w+)", output.stdout)
    if not found:
        sys.exit(f"asv gave no verdict:\n{output.stdout}{output.stderr}")
    return found[1]


def compare(options: argparse.Namespace, repo: Path) -> None:
    culprit = call(["git", "rev-parse", options.culprit], repo)
    tools: dict[str, Callable[[argparse.Namespace, Path], str | None]] = {
        "git-culprit": ours,
        "asv find": asv,
    }
    print_header("Tool", "Right", "Innocent blamed", "Searches", "Seconds")
    for name, tool in tools.items():
        answers, seconds = [], []
        for _ in range(options.searches):
            start = time.monotonic()
            answers.append(tool(options, repo))
            seconds.append(time.monotonic() - start)
        right = [culprit.startswith(answer) for answer in answers if answer]
        counts = right.count(True), right.count(False), len(answers)
        print_row(name, *counts, f"{fmean(seconds):.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clone", type=Path)
    for name in ["good", "bad", "culprit"]:
        parser.add_argument(name)
    parser.add_argument("package", type=Path)
    parser.add_argument("statement")
    parser.add_argument("--number", type=int, default=1000, help="loops in a sample")
    parser.add_argument("--searches", type=int, default=10)
    parser.add_argument("--busy", type=int, default=2, help="disturbing processes")
    options = parser.parse_args()
    for _ in range(options.busy):
        Process(target=keep_busy, daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        call(["git", "clone", "-q", options.clone.resolve(), "repo"], Path(scratch))
        compare(options, Path(scratch) / "repo")


if __name__ == "__main__":
    main()
