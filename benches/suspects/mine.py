"""Lists the regressions that a project's own maintainers named.

usage: mine.py OWNER/NAME=CLONE... > cases.csv

A case is a fix whose message blames one earlier commit, by its id or by its pull request, and which
either adds a test or quotes a traceback. Its range has about 500 commits, and ends before the fix.
"""

import csv
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from cases import Case, git, test_of, traceback_of

RANGE = 500
# Of each kind of hint. No project may outweigh the others, and the newest cases are most like today's.
MOST_CASES = 60
BLAME = re.compile(
    r"(?:^Fixes:|regress\w*|introduced|broken?|caused by|fallout from|bisected to)"
    r"[^.\n]{0,40}?\n?[^.\n]{0,40}?"
    r"(?:https://github.com/\S+/(?:pull/(?P<link>\d+)|commit/)|#(?P<number>\d+)|(?=\b[0-9a-f]{7,40}\b))"
    r"(?P<id>[0-9a-f]{7,40}\b)?",
    re.IGNORECASE | re.MULTILINE,
)
SQUASHED = re.compile(r"\(#(\d+)\)$")


def blamed(clone: Path) -> Iterator[tuple[str, str]]:
    """Each fix that blames exactly one commit, with that commit, newest first."""
    log = git(clone, "log", "--no-merges", "-z", "--format=%H %B", "HEAD")
    messages = dict(record.split(" ", 1) for record in log.split("\0") if " " in record)
    by_prefix = {commit[:7]: commit for commit in messages}
    by_number = {
        found[1]: commit
        for commit, message in messages.items()
        if (found := SQUASHED.search(message.partition("\n")[0]))
    }
    for fix, message in messages.items():
        named = {
            by_prefix.get(found["id"][:7])
            if found["id"]
            else by_number.get(found["link"] or found["number"])
            for found in BLAME.finditer(message)
        }
        culprits = [commit for commit in named if commit and commit != fix]
        if len(culprits) == 1 and not message.startswith("Revert"):
            yield fix, culprits[0]


def ends(clone: Path, fix: str, culprit: str) -> tuple[str, str] | None:
    """A range that has the culprit at a random place, as far as the fix allows."""
    later = git(
        clone, "rev-list", "--ancestry-path", "--reverse", f"{culprit}..{fix}^"
    ).split()
    if not later and git(clone, "rev-parse", f"{fix}^").strip() != culprit:
        return None
    candidates = [culprit, *later]
    place = random.Random(fix).randrange(RANGE)
    bad = candidates[min(place, len(candidates) - 1)]
    mainline = git(clone, "rev-list", "--first-parent", f"-{RANGE + 1}", bad).split()
    low, high = 1, len(mainline) - 1
    while low < high:
        middle = (low + high) // 2
        if int(git(clone, "rev-list", "--count", f"{mainline[middle]}..{bad}")) < RANGE:
            low = middle + 1
        else:
            high = middle
    if low >= len(mainline):
        return None
    commits = git(clone, "rev-list", f"{mainline[low]}..{bad}").split()
    fits = culprit in commits and RANGE * 0.8 <= len(commits) <= RANGE * 1.5
    return (mainline[low], bad) if fits else None


def mine(name: str, clone: Path) -> Iterator[Case]:
    room = {test_of: MOST_CASES, traceback_of: MOST_CASES}
    for fix, culprit in blamed(clone):
        hints = [hint for hint in room if room[hint] > 0 and hint(clone, fix)]
        if hints and (span := ends(clone, fix, culprit)):
            yield Case(name, *span, culprit, fix)
            for hint in hints:
                room[hint] -= 1


def main() -> None:
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(Case._fields)
    for argument in sys.argv[1:]:
        name, clone = argument.split("=", 1)
        table.writerows(mine(name, Path(clone)))


if __name__ == "__main__":
    main()
