#!/usr/bin/env bash
# What a new user does first, in an empty folder, with the `chainproof` that is on the PATH.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

chainproof init
chainproof run --bless
chainproof run
test -n "$(find golden -name '*.snap' -size +0c)"
