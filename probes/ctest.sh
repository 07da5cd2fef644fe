#!/bin/sh
# A probe for CMake and CTest: 0 passes, 1 fails, 125 does not build or has no such test.
# Usage: PROBE [--build-only | --no-build] [arguments of ctest, such as -R NAME]
# CMAKE_ARGS holds options for configuring, such as -DCMAKE_BUILD_TYPE=Debug.

command -v cmake >/dev/null || { echo "cmake is not installed" >&2; exit 255; }

stage=both
case ${1-} in --build-only | --no-build) stage=$1; shift ;; esac

folder=build-culprit
if [ "$stage" != --no-build ]; then
    # An ignored folder outlives a change of checkout, so builds stay incremental.
    mkdir -p $folder && echo '*' >$folder/.gitignore
    # shellcheck disable=SC2086 # CMAKE_ARGS is a list of words.
    cmake -S . -B $folder ${CMAKE_ARGS-} || exit 125
    cmake --build $folder --parallel "$(getconf _NPROCESSORS_ONLN)" || exit 125
fi
[ "$stage" = --build-only ] && exit 0

cd $folder || exit 125

log=$(mktemp) || exit 255
trap 'cat "$log"; rm -f "$log"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

no_test() { echo "no test ran" >>"$log"; exit 125; }

# Only the tests that the search still asks for. A later -R wins, and CMake limits a pattern's size.
if [ -n "${CULPRIT_TESTS-}" ] && [ "$(wc -c <"$CULPRIT_TESTS")" -lt 8000 ]; then
    set -- -R "$(sed 's/[][\\.*+?^$|()]/\\&/g; s/.*/^&$/' "$CULPRIT_TESTS" | paste -sd '|' -)" "$@"
fi

# The numbers of the chosen tests, without the fixtures that they bring along.
chosen=$(ctest --show-only "$@" -FA . | sed -n 's/^ *Test *#\([0-9]*\):.*/\1/p' | paste -sd '|' -)
[ -n "$chosen" ] || no_test

ctest --output-on-failure "$@" >"$log" 2>&1
status=$?
# A test that is disabled, skips itself or lacks its program has not run.
grep -E "^ *([0-9]+/[0-9]+)? +Test +#($chosen): " "$log" | grep -Eqv '\*\*\*(Not Run|Skipped)' || no_test
[ $status -eq 0 ] || exit 1
