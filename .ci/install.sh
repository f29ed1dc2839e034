#!/usr/bin/env bash
# Installs the last commit from git, and the working tree from its crate. Each binary must work in an empty folder.
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"; cargo clean --quiet --package chainproof' EXIT

# In a shared target folder, Cargo takes a build of any of these sources for a build of the others.
install_as() {
    cargo clean --quiet --package chainproof
    cargo install --locked --debug --root "$scratch/$1" "${@:2}"
}

try() (
    binary=$scratch/$1/bin/chainproof
    cd "$(mktemp -d -p "$scratch")"
    "$binary" init
    "$binary" run --bless
    "$binary" run
    test -s golden/first@*.snap
)

# Naming the package keeps Cargo from choosing among the others in the repository.
install_as git --git "file://$PWD" --rev "$(git rev-parse HEAD)" chainproof
try git

rm -f "$CARGO_TARGET_DIR"/package/chainproof-*.crate
cargo package --locked --no-verify --allow-dirty
mkdir "$scratch/source"
tar --extract --strip-components 1 --directory "$scratch/source" --file "$CARGO_TARGET_DIR"/package/chainproof-*.crate
install_as crate --path "$scratch/source"
rm -r "$scratch/source"
try crate
