name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  lint:
    name: Format and Clippy
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable && rustup component add clippy rustfmt
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run format lint

  test:
    name: cargo test
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - uses: Swatinem/rust-cache@v2
      # Not `.ci/run test`, which lets no test be skipped: one needs root.
      - run: cargo test --locked --no-fail-fast
