#!/usr/bin/env bash
# The install steps of action.yml: `install.sh download`, and `install.sh compile` if that and the
# cache gave nothing. `install.sh source-id` prints what identifies these sources.
set -euo pipefail

source=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

sha256() {
    if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -c1-64
}

# A branch keeps its version number while its code changes, so the number alone is not enough.
source_id() (
    cd "$source"
    find Cargo.toml Cargo.lock probes src -type f | LC_ALL=C sort | tr '\n' '\0' | xargs -0 cat |
        tr -d '\r' | sha256
)

target() {
    local processor=${RUNNER_ARCH/X64/x86_64}
    processor=${processor/ARM64/aarch64}
    case $RUNNER_OS in
        macOS) echo "$processor-apple-darwin" ;;
        Windows) echo "$processor-pc-windows-msvc" ;;
        *) echo "$processor-unknown-linux-gnu" ;;
    esac
}

fetch() {
    curl --fail --silent --show-error --location --retry 2 --connect-timeout 10 --max-time 120 \
        --output "$1" "$release/$1"
}

download() {
    if command -v git-culprit >/dev/null; then
        echo installed=true >>"$GITHUB_OUTPUT"
        return
    fi
    local id version release name archive program=git-culprit
    id=$(source_id)
    version=$(sed -n 's/^version = "\(.*\)".*/\1/p' "$source/Cargo.toml")
    release=$GITHUB_SERVER_URL/${ACTION_REPOSITORY-}/releases/download/v$version
    name=git-culprit-$version-$(target)
    archive=$name.tar.gz
    [[ $RUNNER_OS != Windows ]] || archive=$name.zip program=git-culprit.exe
    echo "key=git-culprit-program-$(target)-${ImageOS-}-$id" >>"$GITHUB_OUTPUT"
    echo "$root/bin" >>"$GITHUB_PATH"

    mkdir -p "$root/bin" "$root/download"
    cd "$root/download"
    if ! { [[ -n ${ACTION_REPOSITORY-} ]] && fetch SOURCE_ID && [[ $(<SOURCE_ID) == "$id" ]] &&
        fetch SHA256SUMS && fetch "$archive"; }; then
        echo "No release has a binary of these sources for $(target), so one is compiled and cached."
        return
    fi
    if ! grep -qxF "$(sha256 <"$archive")  $archive" SHA256SUMS; then
        echo "::error title=git-culprit::$release/$archive does not have the checksum in SHA256SUMS"
        exit 1
    fi
    if [[ $archive == *.zip ]]; then unzip -qo "$archive"; else tar -xzf "$archive"; fi
    mv "$name/$program" "$root/bin/"
    echo installed=true >>"$GITHUB_OUTPUT"
}

compile() {
    if ! command -v cargo >/dev/null; then
        echo "::error title=git-culprit::There is no binary to download and no cargo to compile one." \
            "Use a released version of the action, or install Rust or git-culprit in an earlier step"
        exit 1
    fi
    # The job's toolchain file, flags and target are meant for its own code.
    unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_RUSTFLAGS CARGO_BUILD_TARGET CARGO_BUILD_BUILD_DIR
    cd "$RUNNER_TEMP"
    RUSTUP_TOOLCHAIN=stable cargo install --locked --path "$source" --root "$root" \
        --target-dir "$root/target"
}

root=${RUNNER_TEMP-}/git-culprit-install
case ${1-} in
    download) download ;;
    compile) compile ;;
    source-id) source_id ;;
    *)
        echo "usage: install.sh download|compile|source-id" >&2
        exit 1
        ;;
esac
