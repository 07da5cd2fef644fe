#!/bin/sh
# A probe for npm test: 0 passes, 1 fails, 125 does not install, build or load, or has no such test.
# Usage: PROBE [--setup | --build-only | --no-build] [arguments of the test script]

need() { command -v "$1" >/dev/null || { echo "$1 is not installed" >&2; exit 255; }; }
need npm

stage=both
case ${1-} in --setup | --build-only | --no-build) stage=$1; shift ;; esac

install_packages() {
    if [ -f pnpm-lock.yaml ]; then
        need pnpm && pnpm install --frozen-lockfile
    elif [ -f yarn.lock ]; then
        need yarn && yarn install --frozen-lockfile
    elif [ -f package-lock.json ] || [ -f npm-shrinkwrap.json ]; then
        npm ci --no-audit --no-fund
    else
        npm install --no-audit --no-fund --no-package-lock
    fi
}

if [ "$stage" = --setup ]; then
    install_packages || exit 125
    exit 0
fi

if [ "$stage" != --no-build ]; then
    # Packages that are there stay, unless this script installed them for other dependencies.
    stamp=node_modules/.culprit-stamp
    wanted=$(cat package.json ./*-lock.* yarn.lock npm-shrinkwrap.json 2>/dev/null | grep -v '^ *"version":' | cksum)
    if [ ! -d node_modules ] || { [ -f $stamp ] && [ "$wanted" != "$(cat $stamp)" ]; }; then
        install_packages || { mkdir -p node_modules && echo failed >$stamp; exit 125; }
        mkdir -p node_modules && echo "$wanted" >$stamp
    fi
    npm run build --if-present || exit 125
fi
[ "$stage" = --build-only ] && exit 0

log=$(mktemp) || exit 255
trap 'cat "$log"; rm -f "$log"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

said() { sed "s/$(printf '\033')\[[0-9;]*m//g" "$log" | grep -Eq "$@"; }
no_test() { echo "no test ran" >>"$log"; exit 125; }

# CI keeps test runners out of their watch mode.
if CI=true npm test -- "$@" >"$log" 2>&1; then
    # A filter that matches nothing passes too.
    said '[1-9][0-9]* pass(ed|ing)|^[^ ]+ pass [1-9]' && exit 0
    said '^ *Tests:? +[0-9]+ (skipped|todo)|^ *0 passing|^[^ ]+ pass 0|No tests? (files )?found' && no_test
    exit 0
fi
said '^ *Tests:? +[1-9][0-9]* failed|^ *[1-9][0-9]* failing' && exit 1
said 'Missing script|no test specified|No tests? (files )?found|^Could not find .*js' && no_test
# JavaScript is compiled as it loads, so only the output tells a broken build from a failure.
said -e 'Test suite failed to run|Failed Suites [0-9]|Startup Error|MODULE_NOT_FOUND|error TS[0-9]+:' \
    -e '^sh: .*: (command )?not found' \
    -e 'at (wrapSafe|internalCompileFunction|compileSourceTextModule|.*moduleStrategy) ' && exit 125
exit 1
