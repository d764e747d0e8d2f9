# Builds a wheel and a binary for each system, and tries both there. A tag also drafts a release.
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
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      RUST: "1.95"
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/matchrank${{ contains(matrix.target, 'windows') && '.exe' || '' }}
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Build the binary
        if: runner.os != 'Linux'
        run: |
          rustup toolchain install "$RUST" --profile minimal
          cargo "+$RUST" build --release --locked --target "$TARGET"
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: ${{ env.RUST }}
          manylinux: "2_28"
          args: --release --out dist
          # On Linux the binary is built in the wheel's container, so that it needs no newer glibc.
          before-script-linux: cargo build --release --locked --target ${{ matrix.target }}

      - name: Check that the binary is stripped and needs no glibc after 2.28
        if: runner.os == 'Linux'
        run: |
          file "$BINARY" | grep ', stripped'
          newest=$(objdump --dynamic-syms "$BINARY" | grep -Po 'GLIBC_2\.\K\d+' | sort -n | tail -1)
          [ "$newest" -le 28 ]
      - name: Try the binary
        run: python .ci/smoke.py "$BINARY"
      - name: Try the wheel
        run: |
          python -m pip install dist/*.whl duckdb pandas polars pytest
          python .ci/smoke.py python -m matchrank
          python -m pytest --noconftest tests/python/test_module_frames.py

      - name: Pack the binary
        run: |
          mkdir -p "packed/matchrank-$TARGET" release
          cp "$BINARY" LICENSE "packed/matchrank-$TARGET"
          cp dist/*.whl release
          kind=gztar
          [ "$RUNNER_OS" != Windows ] || kind=zip
          python -c "import shutil; shutil.make_archive('release/matchrank-$TARGET', '$kind', 'packed')"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: release
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: release
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" release/* --draft --verify-tag --notes "See CHANGELOG.md."
