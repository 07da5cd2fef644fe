#!/bin/sh
# A probe for pytest: 0 passes, 1 fails, 125 cannot be imported or has no such test.
# Usage: PROBE [arguments of pytest]
# PYTHON names the interpreter. By default it is that of the active virtual environment, else of
# .venv or venv in your own tree, else python3.

for environment in "${VIRTUAL_ENV-}" "${CULPRIT_REPO:-.}/.venv" "${CULPRIT_REPO:-.}/venv"; do
    if [ -z "${PYTHON-}" ] && [ -n "$environment" ] && [ -x "$environment/bin/python" ]; then
        PYTHON=$environment/bin/python
    fi
done
: "${PYTHON:=python3}"

# The checkout comes first, or an installed copy would be tested at every commit.
export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}"
[ -f src/__init__.py ] || PYTHONPATH=$PWD/src:$PYTHONPATH
# Cached bytecode goes stale when a file changes within a second and keeps its size.
export PYTHONDONTWRITEBYTECODE=1

log=$(mktemp) || exit 255
trap 'cat "$log"; rm -f "$log"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

"$PYTHON" -m pytest --color=no -o cache_dir="$log.cache" "$@" >"$log" 2>&1
status=$?
rm -rf "$log.cache"
case $status in
    0)
        # Tests that were all skipped show nothing.
        if tail -n 1 "$log" | grep ' skipped' | grep -qv 'passed'; then exit 125; fi
        ;;
    1 | 126 | 127)
        "$PYTHON" -c 'import pytest' 2>/dev/null && exit 1
        echo "$PYTHON cannot import pytest: install it, or set PYTHON" >>"$log"
        exit 255
        ;;
    # An error in collection, in pytest or in its arguments; or no test.
    2 | 3 | 4 | 5) exit 125 ;;
    # A crash of the interpreter, which --on-crash judges.
    *) exit $status ;;
esac
