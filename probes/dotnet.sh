#!/bin/sh
# A probe for dotnet test: 0 passes, 1 fails, 125 does not build or has no such test.
# Usage: PROBE [--build-only | --no-build] [arguments of dotnet test, such as --filter NAME]
# PROJECT names the project or solution if the folder holds several.

command -v dotnet >/dev/null || { echo "dotnet is not installed" >&2; exit 255; }

stage=both
case ${1-} in --build-only | --no-build) stage=$1; shift ;; esac

export DOTNET_CLI_UI_LANGUAGE=en DOTNET_NOLOGO=1
if [ "$stage" != --no-build ]; then
    dotnet build ${PROJECT:+"$PROJECT"} --disable-build-servers || exit 125
fi
[ "$stage" = --build-only ] && exit 0

log=$(mktemp) || exit 255
trap 'cat "$log"; rm -f "$log"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

dotnet test ${PROJECT:+"$PROJECT"} --no-build "$@" >"$log" 2>&1
status=$?
grep -Eq '^Failed!|[Ff]ailed: +[1-9]|[Tt]est [Rr]un (Failed|Aborted)' "$log" && exit 1
# A filter that matches nothing passes too.
[ $status -eq 0 ] && grep -Eq '(Passed|succeeded): +[1-9]' "$log" && exit 0
echo "no test ran" >>"$log"
exit 125
