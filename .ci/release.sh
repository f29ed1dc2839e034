#!/usr/bin/env bash
# Builds a wheel and a release archive for this machine: .ci/release.sh [FOLDER]. Needs Rust and Python.
# pyproject.toml names the Cargo profile.
set -euo pipefail
mkdir -p "${1:-dist}"
out=$(cd "${1:-dist}" && pwd)
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python3 -m venv "$scratch/tools"
"$scratch/tools/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: maturin==1.17.1
build_wheel() { "$scratch/tools/bin/maturin" build --locked --out "$scratch/wheel" "$@"; }
build_wheel
# The tag says what the binary needs, but Envoy needs glibc 2.31. On an older system pip must refuse the wheel.
if [[ $(echo "$scratch"/wheel/*.whl) =~ manylinux_2_([0-9]+) ]] && ((BASH_REMATCH[1] < 31)); then
    rm "$scratch"/wheel/*.whl
    build_wheel --compatibility manylinux_2_31
fi

# The archive gets the very binary that the wheel has.
python3 -m zipfile --extract "$scratch"/wheel/*.whl "$scratch/unpacked"
name=chainproof-$(rustc --print host-tuple)
mkdir "$scratch/$name"
install -m 755 "$scratch"/unpacked/*.data/scripts/chainproof "$scratch/$name"
cp LICENSE README.md "$scratch/$name"
tar -czf "$out/$name.tar.gz" -C "$scratch" "$name"
cp "$scratch"/wheel/*.whl "$out"
ls "$out"
