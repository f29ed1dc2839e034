#!/usr/bin/env bash
# Puts the modules of the package that requirements.txt pins into modules/, as NAME.wasm. Installs nothing.
set -euo pipefail
cd "$(dirname "$0")"

if cmp --silent requirements.txt modules/requirements.txt; then exit; fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m pip download --quiet --no-deps --no-input --only-binary=:all: --python-version=3.12 \
    --require-hashes --requirement requirements.txt --dest "$scratch"
python3 -m zipfile --extract "$scratch"/*.whl "$scratch"

mkdir -p modules
for plugin in "$scratch"/gpustack_higress_plugins/plugins/*/; do
    name=$(basename "$plugin")
    cp "$plugin"/*/plugin.wasm "modules/${name#gpustack-}.wasm"
done
cp requirements.txt modules/
