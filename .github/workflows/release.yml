name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    name: Linux on ${{ matrix.arch }}
    runs-on: ${{ matrix.runner }}
    # An old glibc, so that the binary runs wherever the pinned Envoy does.
    container: quay.io/pypa/manylinux_2_28_${{ matrix.arch }}
    timeout-minutes: 60
    strategy:
      matrix:
        include:
          - {arch: x86_64, runner: ubuntu-24.04}
          - {arch: aarch64, runner: ubuntu-24.04-arm}
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@stable
      - run: PATH=/opt/python/cp312-cp312/bin:$PATH .ci/release.sh dist
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.arch }}
          path: dist

  try-linux:
    name: A first run on ${{ matrix.arch }}
    needs: linux
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    strategy:
      matrix:
        include:
          - {arch: x86_64, runner: ubuntu-24.04}
          - {arch: aarch64, runner: ubuntu-24.04-arm}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: linux-${{ matrix.arch }}
          path: dist
      - run: .ci/wheel.sh dist

  macos:
    name: macOS on ${{ matrix.arch }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      matrix:
        include:
          - {arch: x86_64, runner: macos-15-intel}
          - {arch: aarch64, runner: macos-15}
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - run: .ci/release.sh dist
      # Envoy needs Docker here, and these runners have none.
      - run: tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP" --strip-components 1 && "$RUNNER_TEMP/chainproof" lint examples/library/k8s
      - uses: actions/upload-artifact@v4
        with:
          name: macos-${{ matrix.arch }}
          path: dist

  publish:
    if: github.ref_type == 'tag'
    needs: [try-linux, macos]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: |
          sha256sum -- * > ../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes -- * ../SHA256SUMS
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
