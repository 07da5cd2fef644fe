#!/bin/sh
# A probe for make: 0 passes, 1 fails, 125 does not build or has no such target.
# Usage: PROBE [--build-only | --no-build] [targets and variables; by default test, else check]
# The default target is the build; BUILD_TARGET names another.

command -v make >/dev/null || { echo "make is not installed" >&2; exit 255; }

stage=both
case ${1-} in --build-only | --no-build) stage=$1; shift ;; esac

if [ "$stage" != --no-build ]; then
    if [ -x configure ] && [ ! -f Makefile ]; then ./configure || exit 125; fi
    # If the default target runs the tests, its failure is not that of a build.
    first=$(make -pq .DEFAULT 2>/dev/null | sed -n 's/^\.DEFAULT_GOAL := //p')
    case ${BUILD_TARGET:-$first} in
        test | tests | check) ;;
        *) make ${BUILD_TARGET:+"$BUILD_TARGET"} || exit 125 ;;
    esac
fi
[ "$stage" = --build-only ] && exit 0

if [ $# -eq 0 ]; then
    if make -pq .DEFAULT 2>/dev/null | grep -q '^test:'; then set -- test; else set -- check; fi
fi

log=$(mktemp) || exit 255
trap 'cat "$log"; rm -f "$log"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

# These keep the messages below in English, and in their usual form.
unset MAKELEVEL
if LC_MESSAGES=C make "$@" >"$log" 2>&1; then
    # A file or folder of the target's name satisfies make.
    tail -n 1 "$log" | grep -Eq '^g?make: (Nothing to be done|.* is up to date)' || exit 0
    echo "no test ran" >>"$log"
    exit 125
fi
# A test target often compiles its tests first, and make exits with 2 either way.
grep -Eq -e '^[^ ]+:[0-9]+:[0-9]+: (fatal )?error: ' -e 'ld returned|linker command failed' \
    -e 'No rule to make target' "$log" && exit 125
exit 1
