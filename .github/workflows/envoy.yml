name: Envoy

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  CHAINPROOF_RUNTIME: container

jobs:
  matrix:
    name: cargo test on Envoy ${{ matrix.envoy }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        envoy: [1.36.4, 1.37.0, 1.38.2, 1.39.3, 1.40.2] # as in envoy-configs/versions.yaml
    env:
      CHAINPROOF_ENVOY_VERSION: ${{ matrix.envoy }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - uses: Swatinem/rust-cache@v2
      # The other test targets are about the harness, and choose their own Envoy.
      - run: cargo test --locked --test scenarios

  shard:
    name: Share ${{ matrix.shard }} of the suite, on every version
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - uses: Swatinem/rust-cache@v2
      - run: >-
          cargo run --locked -- run --envoy-version all --shard ${{ matrix.shard }}/${{ strategy.job-total }}
          --format github --junit junit.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: junit-${{ matrix.shard }}
          path: junit.xml
