#!/usr/bin/env bash
# Runs a chainproof binary on the recordings, faults and reference cases, and on manifests and dumps from other projects.
set -euo pipefail
readonly binary=$1 inputs=$2
failures=0

# Its first argument is a pattern of the exit statuses that are allowed.
exits() {
    local output status=0
    output=$("$binary" "${@:2}" 2>&1 </dev/null) || status=$?
    if [[ ! $status =~ ^$1$ ]]; then
        printf 'chainproof %s exited %s, not %s:\n%s\n' "${*:2}" "$status" "$1" "$output" >&2
        failures=$((failures + 1))
    fi
}

"$inputs/tools/check-cases" "$binary" --observe --findings
"$inputs/tools/check-recordings" "$binary"
"$(dirname "$0")/served-whole.py" "$binary" "$inputs/recordings"
"$inputs/tools/check-faults" "$binary"
"$inputs/tools/check-faults" "$binary" --faults "$inputs/open/safe"
# It divides by times of a tenth of a second, which noise can halve. Growth that is too steep fails every try.
growth() { "$inputs/tools/check-growth" "$binary"; }
growth || growth || growth
"$binary" run "$inputs/higress-e2e/cases" --envoy-version all

shopt -s globstar failglob
corpus=("$inputs"/corpus/**/*.yaml)
for file in "${corpus[@]}"; do
    exits '[01]' lint "$file"
    exits 0 explain "$file" --observe
done

dumps=("$inputs"/dumps/*.json)
for dump in "${dumps[@]}"; do
    # That one has no listener.
    if [[ $dump == */ecds-only.json ]]; then wanted=2; else wanted=0; fi
    exits "$wanted" explain --config-dump "$dump" --observe
done

echo "${#corpus[@]} corpus files and ${#dumps[@]} dumps gave $failures wrong exit statuses"
((failures == 0))
