#!/bin/sh
# A probe for pytest: 0 passes, 1 fails, 125 cannot be imported or has no such test.
# Usage: PROBE [arguments of pytest]
# PYTHON names the interpreter. By default it is that of the active virtual environment, else of
# .venv or venv in the checkout or in your own tree, else python3.

if [ "${OS-}" = Windows_NT ]; then
    in_venv=Scripts/python.exe usual=python separator=';'
    native() { cygpath -m "$1" 2>/dev/null || printf '%s' "$1"; }
else
    in_venv=bin/python usual=python3 separator=:
    native() { printf '%s' "$1"; }
fi

for environment in "${VIRTUAL_ENV-}" "${CULPRIT_WORKTREE:-.}/.venv" "${CULPRIT_WORKTREE:-.}/venv" \
    "${CULPRIT_REPO:-.}/.venv" "${CULPRIT_REPO:-.}/venv"; do
    if [ -z "${PYTHON-}" ] && [ -n "$environment" ] && [ -x "$environment/$in_venv" ]; then
        PYTHON=$environment/$in_venv
    fi
done
: "${PYTHON:=$usual}"

# The checkout comes first, or an installed copy would be tested at every commit.
here=$(native "$PWD")
export PYTHONPATH="$here${PYTHONPATH:+$separator$PYTHONPATH}"
[ -f src/__init__.py ] || PYTHONPATH=$here/src$separator$PYTHONPATH
# Cached bytecode goes stale when a file changes within a second and keeps its size.
export PYTHONDONTWRITEBYTECODE=1

scratch=$(mktemp -d) || exit 255
log=$scratch/log
trap 'cat "$log"; rm -rf "$scratch"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

# Only the tests that the search still asks for. As arguments, one that this commit lacks would
# stop pytest, so a plugin picks them by the names that they have in a JUnit report.
if [ -n "${CULPRIT_TESTS-}" ]; then
    cat >"$scratch/culprit_tests.py" <<'PLUGIN'
import os

with open(os.environ["CULPRIT_TESTS"], encoding="utf-8") as file:
    WANTED = set(file.read().splitlines())


def is_wanted(item, prefix):
    address, bracket, parameters = item.nodeid.partition("[")
    path, *names = address.split("::")
    module = path[:-3] if path.endswith(".py") else path
    place = ".".join(filter(None, [prefix, module.replace("/", ".")] + names[:-1]))
    name = "::".join([place] + names[-1:]) + bracket + parameters
    # A file that cannot be imported is reported under the name of its module.
    return name in WANTED or module.replace("/", ".") in WANTED or not name.isprintable()


def pytest_collection_modifyitems(config, items):
    prefix = config.getoption("junitprefix", None)
    items[:] = [item for item in items if is_wanted(item, prefix)]
PLUGIN
    PYTHONPATH=$PYTHONPATH$separator$(native "$scratch")
    set -- -p culprit_tests --continue-on-collection-errors "$@"
fi

"$PYTHON" -m pytest --color=no -o cache_dir="$scratch/cache" "$@" >"$log" 2>&1
status=$?

counted() { grep -E ' in [0-9.]+s' "$log" | tail -n 1 | grep -Eq "$1"; }
no_test() { echo "no test ran" >>"$log"; exit 125; }

case $status in
    0) ;;
    # A failure gives 2 where it stops the run early, as under --sw, or -x with -n.
    1 | 2 | 126 | 127)
        counted '[0-9] failed' && exit 1
        # With a list of tests, the report tells which of them could be imported.
        grep -q 'ERROR collecting' "$log" && [ -z "${CULPRIT_TESTS-}" ] && exit 125
        counted '[0-9] error' && exit 1
        grep -q '^FAILED ' "$log" && exit 1
        if ! "$PYTHON" -c 'import pytest' 2>/dev/null; then
            echo "$PYTHON cannot import pytest: install it, or set PYTHON" >>"$log"
            exit 255
        fi
        [ $status -eq 2 ] && exit 125
        # One test seldom covers as much as the project demands of all.
        grep -Eq 'Required test coverage .* not reached|Coverage failure' "$log" || exit 1
        ;;
    # An error in pytest or in its arguments, or no test.
    3 | 4 | 5)
        counted 'no tests ran|deselected' && no_test
        exit 125
        ;;
    # A crash of the interpreter, which --on-crash judges.
    *) exit $status ;;
esac
if counted 'skipped|deselected|no tests ran' && ! counted 'passed|xfailed'; then no_test; fi
