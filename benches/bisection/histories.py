"""Repositories to search."""

import random
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .common import ENVIRONMENT, call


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
