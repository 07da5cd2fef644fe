# A tag such as v1.2.3 makes a draft release. Started by hand, this only builds and tries the packages.
name: Release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025, windows-11-arm]
        options: [--binaries-only]
        include:
          - os: ubuntu-24.04
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          # `cargo install --git` cannot read a shallow clone.
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: rustup default stable
      - run: python packaging/build.py ${{ matrix.options }}
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.os }}
          path: dist/git?culprit-*
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Check that the tag is the version in Cargo.toml
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - name: Write the two files by which the action checks a download
        working-directory: dist
        run: |
          sha256sum git?culprit-* >SHA256SUMS
          bash ../action/install.sh source-id >SOURCE_ID
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
