# A tag such as v0.1.0 tests, builds and publishes. A run by hand only tests and builds.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      # A newer clippy may find new faults in old code.
      - run: rustup default 1.95.0
      - run: .ci/run

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, package: "", files: dist/tickgate-* }
          - { os: ubuntu-24.04-arm, package: python, files: dist/*.whl }
          - { os: macos-15, package: python, files: dist/*.whl }
          - { os: macos-15-intel, package: python, files: dist/*.whl }
          - { os: windows-2025, package: python, files: dist/*.whl }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - if: matrix.package == ''
        run: |
          sudo apt-get update
          sudo apt-get install --yes binutils-arm-none-eabi binutils-riscv64-unknown-elf
      - run: cargo xtask dist ${{ matrix.package }}

      - name: Install the wheel and use it
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          if [ "$RUNNER_OS" = Windows ]; then programs=Scripts; else programs=bin; fi
          installed="$RUNNER_TEMP/venv/$programs/python"
          "$installed" -m pip install --no-index --only-binary :all: --find-links dist tickgate
          "$installed" python/tests/installed.py
      - name: The same on musl
        if: runner.os == 'Linux'
        run: |
          docker run --rm --volume "$PWD:/source:ro" python:3.13-alpine sh -ec '
            python -m venv /venv
            /venv/bin/python -m pip install --no-index --only-binary :all: --find-links /source/dist tickgate
            /venv/bin/python /source/python/tests/installed.py'

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: ${{ matrix.files }}
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: [test, build]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      # Its npm can publish without a token.
      - uses: actions/setup-node@v5
        with:
          node-version: 24

      # A registry never takes a version back, so whatever can fail early does.
      - name: See that the packages have the tag's version and this repository's address
        run: |
          test -f "dist/tickgate-${GITHUB_REF_NAME#v}.tgz" ||
            { echo "The packages are not of version $GITHUB_REF_NAME"; exit 1; }
          for manifest in core/Cargo.toml tokio/Cargo.toml package.json pyproject.toml; do
            grep -qF "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$manifest" ||
              { echo "$manifest does not give this repository's address"; exit 1; }
          done
          cargo publish --dry-run --locked --package tickgate --package tickgate-tokio
          mkdir dist/python
          cp dist/*.whl "dist/tickgate-${GITHUB_REF_NAME#v}.tar.gz" dist/python
      - id: crates
        uses: rust-lang/crates-io-auth-action@v1

      - run: cargo publish --locked --package tickgate --package tickgate-tokio
        env:
          CARGO_REGISTRY_TOKEN: ${{ steps.crates.outputs.token }}
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: dist/python
      - run: npm publish ./dist/tickgate-*.tgz
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/tickgate-*
        env:
          GH_TOKEN: ${{ github.token }}
