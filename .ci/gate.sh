#!/usr/bin/env bash
# The steps of action.yml: locate, check and comment. Its inputs come as GATE_* variables.
set -euo pipefail

source=$(cd "$(dirname "$0")/.." && pwd)
cache=$RUNNER_TEMP/chainproof-cache
report=$RUNNER_TEMP/chainproof-report
marker='<!-- chainproof gate -->'

# A key for the cache, which holds Envoy and, unless the PATH has one, the binary.
locate() {
    local key
    key=$(cd "$source" && find Cargo.lock harness envoy-configs wasm-plugins -type f -print0 | sort -z | xargs -0 cat | cksum)
    command -v chainproof >/dev/null && key="$key installed"
    echo "key=${key// /-}" >>"$GITHUB_OUTPUT"
}

# The commit that a pull request is tested on merges it into its target, which may have moved since the event's base.
base_revision() {
    local parents
    parents=$(git cat-file -p HEAD | sed -n '/^$/q; s/^parent //p')
    if [[ -n $GATE_BASE ]]; then
        echo "$GATE_BASE"
    elif [[ ${GITHUB_REF:-} == refs/pull/*/merge && $(git rev-parse HEAD) == "${GITHUB_SHA:-}" ]]; then
        head -n 1 <<<"$parents"
    elif [[ $GATE_EVENT_BASE =~ [^0] ]]; then
        echo "$GATE_EVENT_BASE"
    else
        head -n 1 <<<"${parents:-HEAD}"
    fi
}

check() {
    export CHAINPROOF_CACHE=${CHAINPROOF_CACHE:-$cache/envoy} PATH=$PATH:$cache/bin
    command -v chainproof >/dev/null || cargo install --locked --path "$source" --root "$cache"

    local line base paths=() old=() arguments=() sides=() lint_status=0 diff_status=0
    while read -r line; do [[ -z $line ]] || paths+=("$line"); done <<<"$GATE_PATHS"
    while read -r line; do [[ -z $line ]] || old+=("$line"); done <<<"$GATE_AGAINST"
    read -r -d '' -a arguments <<<"$GATE_ARGUMENTS" || true
    if ((${#old[@]})); then
        sides=("${old[@]}" --against "${paths[@]}")
    else
        base=$(base_revision)
        if ! git cat-file -e --end-of-options "$base^{tree}" 2>/dev/null; then
            git fetch --quiet --no-tags --depth=1 --end-of-options origin "${base#origin/}"
            base=$(git rev-parse FETCH_HEAD)
        fi
        sides=("${paths[@]}" "--base=$base")
    fi
    [[ $GATE_OBSERVE != true ]] || sides+=(--observe)

    mkdir -p "$report"
    {
        echo "$marker"
        chainproof diff "${sides[@]}" ${arguments[@]+"${arguments[@]}"} --fail-on "$GATE_FAIL_ON" \
            --format markdown --html "$report/diff.html" || diff_status=$?
        echo
        chainproof lint "${paths[@]}" ${arguments[@]+"${arguments[@]}"} --format markdown || lint_status=$?
        ((diff_status < 2 && lint_status < 2)) || printf '\n**chainproof could not finish.** The log of the job says why.\n'
    } >"$report/comment.md"
    chainproof lint "${paths[@]}" ${arguments[@]+"${arguments[@]}"} --format github 2>/dev/null || true
    cat "$report/comment.md" >>"$GITHUB_STEP_SUMMARY"
    echo "report=$report" >>"$GITHUB_OUTPUT"
    return $((diff_status > lint_status ? diff_status : lint_status))
}

# The token of a pull request from a fork cannot write. The job's summary has the same text, so that is no failure.
comment() {
    local issues=repos/$GITHUB_REPOSITORY/issues method=POST target earlier
    target=$issues/$GATE_PULL_REQUEST/comments
    earlier=$(gh api --paginate "$target" --jq ".[] | select(.body | startswith(\"$marker\")) | .id" | tail -n 1) || true
    [[ ! $earlier =~ ^[0-9]+$ ]] || method=PATCH target=$issues/comments/$earlier
    gh api --silent --method "$method" "$target" --field "body=@$report/comment.md" ||
        echo "::warning::chainproof could not comment on the pull request. See the summary of this job"
}

case ${1:-} in
locate) locate ;;
check) check ;;
comment) comment ;;
*) echo "usage: gate.sh locate|check|comment" >&2 && exit 2 ;;
esac
