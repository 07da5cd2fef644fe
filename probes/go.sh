#!/bin/sh
# A probe for go test: 0 passes, 1 fails, 125 does not build or has no such test.
# Usage: PROBE [--build-only] [packages and flags of go test; by default ./...]

command -v go >/dev/null || { echo "go is not installed" >&2; exit 255; }

build_only=false
[ "${1-}" = --build-only ] && { build_only=true; shift; }
[ $# -gt 0 ] || set -- ./...

# With "true" to run them, the tests are compiled and linked, and no more.
build() { go test -count=1 -vet=off -exec true "$@"; }

if $build_only; then
    build "$@" || exit 125
    exit 0
fi

log=$(mktemp) || exit 255
trap 'cat "$log"; rm -f "$log"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

# Only the tests that the search still asks for, named PACKAGE::TEST/SUBTEST. A later -run wins.
if [ -n "${CULPRIT_TESTS-}" ] && [ "$(wc -c <"$CULPRIT_TESTS")" -lt 100000 ]; then
    set -- -run "^($(sed 's/^[^:]*:://; s|/.*||' "$CULPRIT_TESTS" | sort -u | paste -sd '|' -))\$" "$@"
fi

# Without -count=1, go would repeat a cached pass.
if ! go test -count=1 -vet=off -v "$@" >"$log" 2>&1; then
    build "$@" >/dev/null 2>&1 || exit 125
    exit 1
fi

# A test passes also when the subtest that -run names is missing or skipped.
levels=$(printf '%s\n' "$*" | sed -n 's/.*-run[= ]\([^ |]*\)\( .*\)\{0,1\}$/\1/p' | tr -cd / | sed 's|/|/[^ ]*|g')
grep -Eq -e "--- PASS: [^ ]*$levels" -e '^Benchmark.* ns/op' "$log" || { echo "no test ran" >>"$log"; exit 125; }
