#!/usr/bin/env bash
# Rebuilds dist/tracer.wasm. With --check, fails if the committed module differs from a fresh build.
# Needs micromamba: one pinned toolchain is what makes the bytes reproducible.
set -euo pipefail

readonly rust=1.96.0
here=$(cd "$(dirname "$0")" && pwd)
toolchain=${XDG_CACHE_HOME:-$HOME/.cache}/chainproof/rust-$rust
target=$here/../target/wasm-plugins

if [[ ! -x $toolchain/bin/cargo ]]; then
    micromamba create --yes --quiet --prefix "$toolchain" --override-channels --channel conda-forge \
        "rust=$rust" "rust-std-wasm32-unknown-unknown=$rust"
fi

export PATH=$toolchain/bin:$PATH
unset RUSTC RUSTC_WRAPPER RUSTFLAGS RUSTUP_TOOLCHAIN
cd "$here/wasm"
cargo fetch --locked --quiet

# Panic messages hold source paths, which would otherwise be the builder's.
flags=("--remap-path-prefix=$here=wasm-plugins")
for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
    flags+=("--remap-path-prefix=$registry=crates")
done
CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
    cargo build --locked --release --target wasm32-unknown-unknown --target-dir "$target"

built=$target/wasm32-unknown-unknown/release/chainproof_tracer.wasm
if [[ ${1:-} != --check ]]; then
    install -m 644 "$built" "$here/dist/tracer.wasm"
elif ! cmp --silent "$built" "$here/dist/tracer.wasm"; then
    echo "wasm-plugins/dist/tracer.wasm is stale: run wasm-plugins/build.sh and commit the result" >&2
    exit 1
fi
