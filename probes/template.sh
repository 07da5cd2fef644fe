#!/bin/sh
# A probe to fill in: 0 passes, 1 fails, 125 cannot tell, 255 stops the search.
# Usage: PROBE [--build-only | --no-build] [the test's command]

# Build the checkout, which is the current folder.
build() {
    true
}

# Run the one test that you care about, once. Do not retry: the search counts the failures.
# CULPRIT_SEED is a new number for each run, for tests that take a seed.
# Where CULPRIT_TESTS is set, it names a file that lists the only tests that need to run.
check() {
    [ $# -gt 0 ] || { echo "$0: put your test's command in check()" >&2; exit 255; }
    "$@"
}

stage=both
case ${1-} in --build-only | --no-build) stage=$1; shift ;; esac

if [ "$stage" != --no-build ]; then
    build || exit 125
fi
[ "$stage" = --build-only ] && exit 0

check "$@"
status=$?
case $status in
    # The test's program is missing from this commit.
    126 | 127) exit 125 ;;
    *) exit $status ;;
esac
