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
ctest --show-only "$@" | grep -q '^Total Tests: [1-9]' || { echo "no test to run" >&2; exit 125; }
ctest --output-on-failure "$@" || exit 1
