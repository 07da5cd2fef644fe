"""A probe that sometimes lies, on a real graph."""

import json
from pathlib import Path
from statistics import fmean, median
from typing import Any

from .common import blamed, call, culprit_run, print_header, print_row
from .histories import copy_of, is_bad_test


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
