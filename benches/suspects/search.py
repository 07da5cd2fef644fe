"""Counts the runs and the commits that real searches take, with a test as the hint.

usage: search.py CLONES CSV...

Nothing is built: the probe asks git whether the commit contains the culprit, from a script whose
name is no hint. CULPRIT_BIN names another binary.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from cases import BINARY, Case, read_cases, test_of


def search(
    clone: Path, case: Case, hint: str, flags: list[str]
) -> tuple[int, int, bool]:
    """The runs, the commits tested, and whether the right one was blamed."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "probe").write_text(
            f"#!/bin/sh\necho $CULPRIT_COMMIT >>{folder}/tested\n"
            f"! git merge-base --is-ancestor {case.culprit} $CULPRIT_COMMIT\n"
        )
        (folder / "probe").chmod(0o755)
        fixed = ["--json", "--no-checkout", "--seed=1", f"--state-dir={folder}/state"]
        ends = ["--good", case.good, "--bad", case.bad]
        command = ["run", *fixed, *ends, *flags, "--hint-file=-", f"{folder}/probe"]
        done = subprocess.run(
            [str(BINARY), "-C", str(clone), *command],
            input=hint.encode(),
            capture_output=True,
            check=False,
        )
        culprit = json.loads(done.stdout)["culprit"] or {}
        tested = (folder / "tested").read_text().split()
        return len(tested), len(set(tested)), culprit.get("id") == case.culprit


def main() -> None:
    clones, *tables = map(Path, sys.argv[1:])
    cases = [(clones / case.repo.split("/")[1], case) for case in read_cases(tables)]
    own = [(*both, hint) for both in cases if (hint := test_of(both[0], both[1].fix))]
    other = [(clone, case, own[at - 1][2]) for at, (clone, case, _) in enumerate(own)]
    print("| Search | Cases | Runs | Commits tested | Right |\n|---|---|---|---|---|")
    for title, hinted, flags in [
        ("By default", own, []),
        ("`--deterministic`", own, ["--deterministic"]),
        ("The same, with another bug's test", other, ["--deterministic"]),
        ("The same, with `--no-hints`", own, ["--deterministic", "--no-hints"]),
    ]:
        runs, commits, right = zip(*(search(*it, flags) for it in hinted), strict=True)
        means = f"{fmean(runs):.1f} | {fmean(commits):.1f}"
        print(f"| {title} | {len(runs)} | {means} | {sum(right)} |", flush=True)


if __name__ == "__main__":
    main()
