#!/usr/bin/env python3
"""Compares git-culprit with `git bisect run` and git-bayesect, and prints Markdown tables.

    cargo build --release && pip install git-bayesect
    benches/bisecting.py compare           # each tool's engine, on many searches
    benches/bisecting.py compare --real    # each tool's own command, on a few
    benches/bisecting.py worlds            # the same, where runs are not independent
    benches/bisecting.py suite             # many failing tests at once
    benches/bisecting.py scale [--repo CLONE --good REV --bad REV]
    benches/bisecting.py noisy CLONE_OF_GIT

A clone that is named is copied, never changed. (This file is not called bisect.py, because that
would hide Python's own module of that name.)
"""

import argparse
import sys
import tempfile
from pathlib import Path

from bisection.compare import compare
from bisection.noisy import noisy
from bisection.scale import scale
from bisection.suite import suite
from bisection.worlds import worlds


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

    mode = modes.add_parser("worlds", help="wrong blame under storms and outages")
    mode.set_defaults(mode=worlds)
    mode.add_argument("--searches", type=int, default=30, help="for each row")
    mode.add_argument("--most-runs", type=int, default=1000, help="in one search")
    mode.add_argument("--no-peers", action="store_true", help="run git-culprit alone")

    mode = modes.add_parser("suite", help="our time and memory with --each-test")
    mode.set_defaults(mode=suite)
    mode.add_argument("--commits", type=int, default=2000)
    mode.add_argument("--tests", type=int, default=20_000)
    mode.add_argument("--failing", type=int, default=500)
    mode.add_argument("--flaky", type=int, default=50, help="of those, all along")
    mode.add_argument("--culprits", type=int, default=12)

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
