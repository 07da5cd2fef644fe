#!/bin/sh
# A probe for cargo test: 0 passes, 1 fails, 125 does not build or has no such test.
# Usage: PROBE [--build-only] [arguments of cargo test]

command -v cargo >/dev/null || { echo "cargo is not installed" >&2; exit 255; }

# Workers that shared a target folder would run each other's binaries.
manifest=$(cargo locate-project --workspace --message-format plain) || exit 125
export CARGO_TARGET_DIR="${manifest%/*}/target"
export CARGO_BUILD_BUILD_DIR="$CARGO_TARGET_DIR"

build() {
    case " $* " in
        *" --doc "*) cargo build ;;
        *) cargo test --no-run "$@" ;;
    esac
}

if [ "${1-}" = --build-only ]; then
    shift
    build "$@" || exit 125
    exit 0
fi

log=$(mktemp) || exit 255
trap 'cat "$log"; rm -f "$log"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

if ! cargo test --color never "$@" >"$log" 2>&1; then
    build "$@" >/dev/null 2>&1 || exit 125
    exit 1
fi
# A filter that matches nothing passes too.
if grep -q '^test result:' "$log" && ! grep -q '^test result: ok\. [1-9]' "$log"; then
    echo "no test ran" >>"$log"
    exit 125
fi
