"""What git-culprit itself spends on a large suite with many failing tests."""

import json
import random
import shlex
import sys
from pathlib import Path
from typing import Any

from .common import call, culprit_run, print_header, print_row
from .histories import line, make_history
from .scale import measure

# Reads each test's first failing commit and its failure rate from there on, and writes JUnit XML.
SUITE = r"""
BEGIN { getline commit < "n"; srand(ENVIRON["CULPRIT_SEED"]); print "<testsuite>" }
{
    failure = commit >= $1 && rand() < $2 ? "<failure message='wrong'/>" : ""
    printf "<testcase classname='tests.module_%d.TestGroup' name='test_case_%d'>%s</testcase>\n",
        NR / 50, NR, failure
}
END { print "</testsuite>" }
"""


def suite(options: Any, scratch: Path) -> None:
    repo = make_history(scratch / "line", line(options.commits), bare=False)
    ids = call(["git", "rev-list", "--reverse", "main"], repo).split()
    chance = random.Random(1)
    culprits = chance.sample(range(1, options.commits + 1), options.culprits)
    tests = [f"{chance.choice(culprits)} 1" for _ in range(options.failing)]
    tests[: options.flaky] = ["0 0.3"] * options.flaky
    tests += ["0 0"] * (options.tests - options.failing)
    chance.shuffle(tests)
    (scratch / "tests").write_text("\n".join(tests) + "\n")
    (scratch / "suite.awk").write_text(SUITE)

    files = [str(scratch / "suite.awk"), str(scratch / "tests")]
    probe = f"awk -f {shlex.join(files)} > out.xml; ! grep -q '<failure' out.xml"
    events = scratch / "events"
    flags = ["--each-test", "--junit=out.xml", f"--events={events}", "--seed=1", probe]
    command = culprit_run(options.binary, repo, ids[0], "main", *flags)
    cost = measure(command, repo, memory=True)
    result = json.loads(cost.output)
    if {blame["id"] for blame in result["culprits"]} != {ids[n] for n in culprits}:
        sys.exit(f"git-culprit named other commits than {culprits}")

    with events.open() as lines:
        runs = [event for event in map(json.loads, lines) if event["event"] == "run"]
    others = sum(run["probe_seconds"] + run["checkout_seconds"] for run in runs)
    journal = next((scratch / "state").rglob("journal.jsonl")).stat().st_size
    print_header("Runs", "Checkouts", "Our ms a run", "MB", "Journal MB")
    print_row(
        result["runs"],
        result["builds"],
        f"{(cost.seconds - others) / len(runs) * 1000:.0f}",
        f"{cost.megabytes:.0f}",
        f"{journal / 1e6:.1f}",
    )
