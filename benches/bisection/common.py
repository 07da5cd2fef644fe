"""Running commands and printing tables."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

ENVIRONMENT = {
    **os.environ,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "LC_ALL": "C",
}

Command = Sequence[str | Path]


def call(command: Command, folder: Path, check: bool = True) -> str:
    done = subprocess.run(
        command,
        cwd=folder,
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        check=False,
    )
    if check and done.returncode != 0:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def culprit_run(binary: Path, repo: Path, good: str, bad: str, *rest: str) -> Command:
    places = [
        "--state-dir",
        str(repo.parent / "state"),
        "--work-dir",
        str(repo.parent / "work"),
    ]
    return [
        binary,
        "run",
        "--json",
        "--fresh",
        "--good",
        good,
        "--bad",
        bad,
        *places,
        *rest,
    ]


def blamed(output: str) -> str | None:
    result = json.loads(output)
    if "error" in result:
        sys.exit(result["error"])
    return str(result["culprit"]["id"]) if result["culprit"] else None
