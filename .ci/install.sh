#!/usr/bin/env bash
# Installs the last commit from git, and the working tree from its packages. Each binary must work in an empty folder.
set -euo pipefail
cd "$(dirname "$0")/.."
built=${CARGO_TARGET_DIR:-$PWD/target}/debug
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The dependencies come from an earlier build, if there was one, since building them again would take much of CI's time.
target=$scratch/target
mkdir -p "$target/debug"
if [[ -d $built/deps ]]; then
    (cd "$built" && tar --create --format posix --exclude '*chainproof*' .fingerprint build deps/lib* deps/*.d) |
        tar --extract --directory "$target/debug"
fi

# Each install builds all of chainproof afresh, and leaves none of it behind.
install_as() {
    cargo install --locked --debug --target-dir "$target" --root "$scratch/$1" "${@:2}"
    rm -rf "$target"/debug/{.,.fingerprint,build,deps,incremental}/*chainproof*
}

# Naming the package keeps Cargo from choosing among the others in the repository.
install_as git --git "file://$PWD" --rev "$(git rev-parse HEAD)" chainproof
PATH=$scratch/git/bin:$PATH .ci/first-run.sh

cargo package --workspace --locked --no-verify --allow-dirty --target-dir "$scratch/packaged"
mkdir -p "$scratch/source/.cargo"
for package in "$scratch"/packaged/package/*.crate; do
    tar --extract --directory "$scratch/source" --file "$package"
done
# The packages name each other by version, as on a registry, so each is patched in from where it was unpacked.
for folder in "$scratch"/source/chainproof-[a-z]*; do
    name=$(basename "${folder%-[0-9]*}")
    echo "patch.crates-io.$name.path = '$folder'"
done >"$scratch/source/.cargo/config.toml"
command=$(echo "$scratch"/source/chainproof-[0-9]*)
(cd "$command" && cargo update --quiet --workspace)
install_as packages --path "$command"
# The binary must hold all that it needs.
rm -r "$scratch/source"
PATH=$scratch/packages/bin:$PATH .ci/first-run.sh
