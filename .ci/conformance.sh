#!/usr/bin/env bash
# Runs a chainproof binary on the recordings, faults and reference cases, and on manifests and dumps from other projects.
# What this machine cannot run is printed, and added to the file that SKIPPED_LOG names.
set -euo pipefail
shopt -s globstar failglob
readonly binary=$1 inputs=$2
here=$(dirname "$0")
failures=0

fail() {
    printf '%s\n' "$@" >&2
    failures=$((failures + 1))
}

# exits STATUS ARGUMENT...
exits() {
    local output status=0
    output=$("$binary" "${@:2}" 2>&1 </dev/null) || status=$?
    ((status == $1)) || fail "chainproof ${*:2} exited $status, not $1:" "$output"
}

# `lint` must find the errors that corpus-errors.txt lists for this file and no others, and exit accordingly.
lints_as_listed() {
    local listed wanted=0 report status=0 found
    listed=$(awk -v name="${1#"$inputs"/corpus/}" '$1 == name { print $2 }' "$here/corpus-errors.txt")
    [[ -z $listed ]] || wanted=1
    report=$("$binary" lint "$1" --format json 2>/dev/null </dev/null) || status=$?
    found=$(jq --raw-output '[.findings[] | select(.severity == "error") | .code] | unique | join(",")' <<<"$report")
    [[ $status == "$wanted" && $found == "$listed" ]] ||
        fail "chainproof lint $1 exited $status with the errors [$found], not $wanted with [$listed]"
}

# One fault mounts a folder in a user namespace, which some machines forbid.
check_safety_faults() {
    local faults=$inputs/open/safe refusal folder name chosen=()
    if refusal=$(unshare --user --map-root-user --mount true 2>&1); then
        "$inputs/tools/check-faults" "$binary" --faults "$faults"
        return
    fi
    for folder in "$faults"/*/; do
        name=$(basename "$folder")
        if [[ $name == run-noexec-* ]]; then
            echo "skipped the fault $name, which needs a user namespace ($refusal)" | tee -a "${SKIPPED_LOG:-/dev/null}"
        else
            chosen+=(-k "$name")
        fi
    done
    "$inputs/tools/check-faults" "$binary" --faults "$faults" "${chosen[@]}"
}

"$inputs/tools/check-cases" "$binary" --observe --findings
"$inputs/tools/check-recordings" "$binary"
"$inputs/tools/check-whole" "$binary"
"$here/served-whole.py" "$binary" "$inputs/recordings"
"$inputs/tools/check-faults" "$binary"
"$inputs/tools/check-faults" "$binary" --faults "$inputs/open/exact"
"$inputs/tools/check-faults" "$binary" --faults "$inputs/open/path"
check_safety_faults
"$inputs/tools/check-faults" "$binary" --faults "$inputs/open/gate"
"$inputs/tools/check-faults" "$binary" --faults "$inputs/open/higress"
"$inputs/tools/check-analyzers" "$binary" --verbose
"$here/growth.py" "$binary" "$inputs/tools/check-growth"
"$binary" run "$inputs/higress-e2e/cases" --envoy-version all
"$binary" run "$inputs/gateway-api/cases"
"$binary" run "$inputs/paths"

corpus=("$inputs"/corpus/**/*.yaml)
for file in "${corpus[@]}"; do
    lints_as_listed "$file"
    exits 0 explain "$file" --observe
done

dumps=("$inputs"/dumps/*.json)
for dump in "${dumps[@]}"; do
    # That one has no listener.
    if [[ $dump == */ecds-only.json ]]; then wanted=2; else wanted=0; fi
    exits "$wanted" explain --config-dump "$dump" --observe
done

echo "${#corpus[@]} corpus files and ${#dumps[@]} dumps gave $failures wrong answers"
((failures == 0))
