#!/usr/bin/env bash
# Builds the library. One scenario also wants a second one, which is stripped as a release's would be.
set -euo pipefail
cd "$(dirname "$0")"

export CGO_ENABLED=1 CC=gcc
go build -buildvcs=false -buildmode=c-shared -o filter.so .
go build -buildvcs=false -buildmode=c-shared -ldflags '-s -w' -o filter.stripped.so .
