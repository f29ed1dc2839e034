#!/usr/bin/env bash
# Lints and tests the project that uses chainproof as a library.
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}

# The same versions and profiles as the root's, so that its builds of the dependencies are reused.
cp Cargo.lock examples/library/
profiles=$(mktemp --suffix .toml)
trap 'rm -f "$profiles"' EXIT
sed -n '/^\[profile/,$p' Cargo.toml >"$profiles"
cd examples/library
# `cargo clippy` would check the dependencies once more. This lints the example while it is built.
RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings cargo test --config "$profiles"
