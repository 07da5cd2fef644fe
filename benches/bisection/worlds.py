"""Wrong blame of each tool's own command where runs are not independent."""

import json
import random
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from .common import Command, call, culprit_run, print_header, print_row
from .histories import line, make_history

COMMITS = 120


@dataclass
class World:
    """`rate` is shell arithmetic for the failure rate in percent. It may use `bad` (1 from the
    culprit on), `storm`, `run`, `turn` (drawn once), `luck` (0 to 99, drawn for each build) and
    `cold` (1 in a build's first run)."""

    name: str
    rate: str
    has_culprit: bool
    turns: tuple[int, int] = (0, 0)


WORLDS = [
    World("Storms, no change", "storm ? 80 : 2", False),
    World("Storms, 2→40%", "storm ? 80 : bad ? 40 : 2", True),
    World("An outage ends", "run <= turn ? 90 : 0", False, (6, 25)),
    World("An outage starts", "run > turn ? 60 : 0", False, (10, 60)),
    World("Unlucky builds", "luck < 30 ? 90 : 0", False),
    World("Lucky builds", "bad && luck < 50 ? 90 : 0", True),
    World("Cold start, 0→30%", "cold ? 50 : bad ? 30 : 0", True),
]

PROBE = """#!/bin/sh
read -r n < n; cd {scratch}; read -r x run storm luck built < machine
draw() {{ x=$((x * 48271 % 2147483647)); drawn=$((x % 100)); }}
run=$((run + 1)) bad=$((n >= {culprit})) turn={turn} cold=0
# The other tools never stop by themselves if nothing changed.
[ $run -gt {most_runs} ] && kill $PPID
if [ -s rebuilt ] || [ $n != $built ]; then : > rebuilt; draw; luck=$drawn cold=1; fi
draw; storm=$((storm ? drawn >= 7 : drawn < 2))
draw; echo $x $run $storm $luck $n > machine
[ $drawn -ge $(({rate})) ]
"""


class Tools:
    """Each returns the ids that it blames, or their beginnings."""

    def __init__(self, options: Any, scratch: Path) -> None:
        self.binary = options.binary
        self.most_runs = options.most_runs
        self.scratch = scratch
        self.probe = scratch / "probe"
        self.repo = make_history(scratch / "line", line(COMMITS), bare=False)
        self.ids = call(["git", "rev-list", "--reverse", "main"], self.repo).split()

    def plant(self, world: World, seed: int) -> str | None:
        """Writes the probe, and returns the culprit."""
        chance = random.Random(f"{world.name} {seed}")
        culprit = chance.randint(1, COMMITS)
        machine = (
            f"{chance.randrange(1, 2**31 - 1)} 0 {int(chance.random() < 2 / 9)} 0 -1\n"
        )
        (self.scratch / "machine").write_text(machine)
        self.probe.write_text(
            PROBE.format(
                scratch=shlex.quote(str(self.scratch)),
                culprit=culprit,
                turn=chance.randint(*world.turns),
                most_runs=self.most_runs + 1,
                rate=world.rate,
            )
        )
        self.probe.chmod(0o755)
        return self.ids[culprit] if world.has_culprit else None

    def runs(self) -> int:
        return int((self.scratch / "machine").read_text().split()[1])

    def ours(self, world: World, seed: int) -> list[str]:
        flags = [
            f"--build=echo yes > {shlex.quote(str(self.scratch / 'rebuilt'))}",
            f"--max-runs={self.most_runs - 2}",
            f"--seed={seed}",
            "--build-cost=30",
            str(self.probe),
        ]
        command = culprit_run(self.binary, self.repo, self.ids[0], "main", *flags)
        result = json.loads(call(command, self.repo, check=False))
        return [culprit["id"] for culprit in result["culprits"]]

    def git(self, _world: World, _seed: int) -> list[str]:
        tool = ["git", "bisect"]
        return self.search(tool, ["main", self.ids[0]], r"(\w+) is the first '?bad")

    def bayesect(self, _world: World, _seed: int) -> list[str]:
        tool = [sys.executable, "-m", "git_bayesect"]
        ends = ["--old", self.ids[0], "--new", "main"]
        return self.search(tool, ends, r"converged to (\w+)")

    def search(self, tool: Command, ends: list[str], verdict: str) -> list[str]:
        call([*tool, "start", *ends], self.repo)
        output = call([*tool, "run", self.probe], self.repo, check=False)
        call([*tool, "reset"], self.repo)
        return re.findall(verdict, output)[:1]


def worlds(options: Any, scratch: Path) -> None:
    tools = Tools(options, scratch)
    searchers: dict[str, Callable[[World, int], list[str]]] = {
        "git-culprit": tools.ours,
        "git bisect run": tools.git,
        "git-bayesect": tools.bayesect,
    }
    if options.no_peers:
        searchers = {"git-culprit": tools.ours}
    print(f"{options.searches} searches a row, of at most {options.most_runs} runs.")
    print_header("World", "Tool", "Innocent blamed", "Culprit found", "Runs")
    for world in WORLDS:
        for name, search in searchers.items():
            wrong, found, runs = 0, 0, []
            for seed in range(options.searches):
                culprit = tools.plant(world, seed) or ""
                guilty = [culprit.startswith(id) for id in search(world, seed)]
                wrong += not all(guilty)
                found += bool(guilty) and all(guilty)
                runs.append(tools.runs())
            found_cell = found if world.has_culprit else ""
            print_row(world.name, name, wrong, found_cell, f"{fmean(runs):.0f}")
