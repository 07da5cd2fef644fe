"""Fits the weights of src/suspects/clues.rs, and scores them on projects left out of the fit.

usage: fit.py CLONES CACHE fitted.csv left_out.csv

CLONES holds a clone of each project of the two files, by its name. The clues are those that the
program computes. They are kept in the folder CACHE: empty it when they change. Needs numpy.
CULPRIT_BIN names another binary.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cases import BINARY, HINTS, Case, read_cases
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

# The subject of a fix is too like that of its cause to learn from, so it is only scored.
FITTED = ("test", "traceback")
# Keeps the weight of a clue that few cases have from growing without bound.
SHRINKAGE = 0.002
# As in clues.rs.
DOUBT = 0.05
BANDS = (0.01, 0.03, 0.1, 0.3, 0.6, 0.9, 1.01)


class Sample(NamedTuple):
    project: str
    kind: str
    # A row for each commit of the range. The first is the culprit's.
    clues: Numbers


def ask(clone: Path, case: Case, hint: str) -> Numbers:
    ends = ["--good", case.good, "--bad", case.bad]
    flags = ["--json", "--clues", "-n", "100000", "--hint-file", "-"]
    done = subprocess.run(
        [str(BINARY), "-C", str(clone), "suspects", *ends, *flags],
        input=hint.encode(),
        stdout=subprocess.PIPE,
        check=True,
    )
    suspects = json.loads(done.stdout)["suspects"]
    suspects.sort(key=lambda suspect: suspect["id"] != case.culprit)
    return np.array([suspect["clues"] for suspect in suspects])


def load(clones: Path, cache: Path, cases: list[Case]) -> list[Sample]:
    cache.mkdir(exist_ok=True)
    samples = []
    for case in cases:
        clone = clones / case.repo.split("/")[1]
        for kind, hint_of in HINTS.items():
            file = cache / f"{case.fix}-{kind}.npy"
            if not file.exists():
                hint = hint_of(clone, case)
                np.save(file, ask(clone, case, hint) if hint.strip() else np.empty(0))
            if (clues := np.load(file)).size:
                samples.append(Sample(case.repo, kind, clues))
    return samples


def chances(clues: Numbers, weights: Numbers) -> Numbers:
    scores = clues @ weights
    odds: Numbers = np.exp(scores - scores.max())
    return odds / float(odds.sum())


def fit(samples: list[Sample]) -> Numbers:
    """Newton's method. A project counts as the square root of its number of cases."""
    samples = [sample for sample in samples if sample.kind in FITTED]
    sizes = Counter(sample.project for sample in samples)
    shares = np.array([max(sizes[sample.project], 10) ** -0.5 for sample in samples])
    weights = np.zeros(samples[0].clues.shape[1])
    for _ in range(100):
        slope, curvature = SHRINKAGE * weights, SHRINKAGE * np.eye(len(weights))
        for (_, _, clues), share in zip(samples, shares / shares.sum(), strict=True):
            chance = chances(clues, weights)
            centred = clues - chance @ clues
            slope -= share * centred[0]
            curvature += share * (centred.T * chance) @ centred
        step = np.linalg.solve(curvature, slope)
        length = float(step @ slope) ** 0.5
        weights -= step / (1 + length)
        if length < 1e-3:
            break
    return weights


def rank(chance: Numbers) -> int:
    return int((chance >= chance[0]).sum())


def print_ranks(groups: dict[str, list[Numbers]]) -> None:
    print("\n| Hint | Cases | First | Top five | Top ten | Bits left |")
    print("|---" * 6 + "|")
    for name, group in sorted(groups.items()):
        ranks = np.array([rank(chance) for chance in group])
        within = " | ".join(f"{(ranks <= top).mean():.0%}" for top in (1, 5, 10))
        bits = np.mean([-np.log2(chance[0]) for chance in group])
        print(f"| {name} | {len(group)} | {within} | {bits:.1f} |")


def print_calibration(group: list[Numbers]) -> None:
    stated = np.concatenate(group)
    is_culprit = np.concatenate([np.arange(len(chance)) == 0 for chance in group])
    print("\n| Stated chance | Commits | Mean | Were the culprit |\n|---|---|---|---|")
    for low, high in zip((0, *BANDS), BANDS, strict=False):
        band = (low <= stated) & (stated < high)
        shares = f"{stated[band].mean():.2%} | {is_culprit[band].mean():.2%}"
        print(f"| From {low:.0%} | {band.sum()} | {shares} |")


def report(fitted: list[Sample], left_out: list[Sample]) -> None:
    shared = {it.project for it in fitted} & {it.project for it in left_out}
    if shared:
        sys.exit(f"both files have cases of {', '.join(sorted(shared))}")
    weights = fit(fitted).round(2)
    print("Weights:", weights.tolist())
    by_kind: dict[str, list[Numbers]] = {}
    for _, kind, clues in left_out:
        chance = DOUBT / len(clues) + (1 - DOUBT) * chances(clues, weights)
        by_kind.setdefault(kind, []).append(chance)
    print_ranks(by_kind)
    print_calibration([chance for kind in FITTED for chance in by_kind.get(kind, [])])


if __name__ == "__main__":
    clones, cache, *tables = map(Path, sys.argv[1:])
    report(*(load(clones, cache, read_cases([table])) for table in tables))
