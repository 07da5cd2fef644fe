#!/bin/sh
# A probe for npm test: 0 passes, 1 fails, 125 does not install, build or load.
# Usage: PROBE [--build-only | --no-build] [arguments of the test script]

command -v npm >/dev/null || { echo "npm is not installed" >&2; exit 255; }

stage=both
case ${1-} in --build-only | --no-build) stage=$1; shift ;; esac

install_packages() {
    if [ -f pnpm-lock.yaml ]; then
        pnpm install --frozen-lockfile
    elif [ -f yarn.lock ]; then
        yarn install --frozen-lockfile
    elif [ -f package-lock.json ] || [ -f npm-shrinkwrap.json ]; then
        npm ci --no-audit --no-fund
    else
        npm install --no-audit --no-fund --no-package-lock
    fi
}

if [ "$stage" != --no-build ]; then
    # Install again only when the dependencies have changed.
    stamp=node_modules/.culprit-stamp
    wanted=$(cat package.json ./*-lock.* yarn.lock npm-shrinkwrap.json 2>/dev/null | cksum)
    if [ "$wanted" != "$(cat $stamp 2>/dev/null)" ]; then
        rm -f $stamp
        install_packages || exit 125
        mkdir -p node_modules && echo "$wanted" >$stamp
    fi
    npm run build --if-present || exit 125
fi
[ "$stage" = --build-only ] && exit 0

log=$(mktemp) || exit 255
trap 'cat "$log"; rm -f "$log"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

# CI keeps test runners out of their watch mode.
CI=true npm test -- "$@" >"$log" 2>&1 && exit 0
# JavaScript is compiled as it loads, so only the output tells a broken build from a failure.
grep -Eq -e 'Missing script|no test specified|No tests? (files )?found|Test suite failed to run' \
    -e 'MODULE_NOT_FOUND|error TS[0-9]+:' \
    -e 'at (wrapSafe|internalCompileFunction|compileSourceTextModule|.*moduleStrategy) ' "$log" &&
    exit 125
exit 1
