#!/usr/bin/env bash
# The steps of action.yml: locate, install, check and comment. Its inputs come as GATE_* variables.
set -euo pipefail

source=$(cd "$(dirname "$0")/.." && pwd)
cache=$RUNNER_TEMP/chainproof-cache
report=$RUNNER_TEMP/chainproof-report
marker='<!-- chainproof gate -->'
PATH=$PATH:$cache/bin

# A key for the cache, which holds Envoy and, unless the PATH has one, the binary.
locate() {
    local key
    key=$(cd "$source" && find Cargo.lock harness envoy-configs wasm-plugins -type f -print0 | sort -z | xargs -0 cat | cksum)
    command -v chainproof >/dev/null && key="$key installed"
    echo "key=${key// /-}" >>"$GITHUB_OUTPUT"
}

fail() {
    echo "::error::chainproof $1" >&2
    exit 2
}

is_shallow() {
    [[ $(git rev-parse --is-shallow-repository) == true ]]
}

parents() {
    git cat-file -p HEAD | sed -n '/^$/q; s/^parent //p'
}

# Prints the commit that a revision names, and fetches it if the checkout lacks it. A depth would cut a full clone's history.
obtain() {
    local options=(--quiet --no-tags)
    git rev-parse --quiet --verify --end-of-options "$1^{commit}" && return
    ! is_shallow || options+=(--depth=1)
    git fetch "${options[@]}" --end-of-options origin "${1#origin/}" || fail "could not fetch $1"
    git rev-parse --verify 'FETCH_HEAD^{commit}'
}

# What the target has gained since the branch left it is no part of the change.
merge_base() {
    local target head
    target=$(obtain "$1") || exit
    head=$(git rev-parse HEAD)
    if parents | grep -qx "$target"; then
        echo "$target"
        return
    fi
    if is_shallow; then
        # The origin lacks a commit that was made in this job.
        git fetch --quiet --no-tags --unshallow origin "$target" "$head" 2>/dev/null ||
            git fetch --quiet --no-tags --unshallow origin "$target" || fail "could not fetch the history of $1"
    fi
    git merge-base "$target" "$head" || fail "found no commit that $1 and HEAD share"
}

base_revision() {
    local parent
    parent=$(parents | sed -n 1p)
    if [[ -n $GATE_BASE ]]; then
        merge_base "$GATE_BASE"
    elif [[ -n ${GATE_EVENT_HEAD:-} && $(parents | sed -n 2p) == "$GATE_EVENT_HEAD" ]] ||
        [[ ${GITHUB_REF:-} == refs/pull/*/merge && $(git rev-parse HEAD) == "${GITHUB_SHA:-}" ]]; then
        # This commit merges a pull request into its target, which may have moved since the event's base.
        obtain "$parent"
    elif [[ ! $GATE_EVENT_BASE =~ [^0] && -n ${GATE_DEFAULT_BRANCH:-} && ${GITHUB_REF:-} != "refs/heads/$GATE_DEFAULT_BRANCH" ]]; then
        # The first push of a branch, which may bring many commits.
        merge_base "origin/$GATE_DEFAULT_BRANCH"
    elif [[ ! $GATE_EVENT_BASE =~ [^0] ]]; then
        obtain "${parent:-HEAD}"
    elif [[ ${GITHUB_EVENT_NAME:-} == push ]]; then
        # A forced push also takes away all that came after the merge base.
        obtain "$GATE_EVENT_BASE"
    else
        merge_base "$GATE_EVENT_BASE"
    fi
}

# Under pull_request_target the checkout is the target's, and the job has its secrets. So the pull request's files go to a
# folder of their own, where no later step runs them.
enter_pull_request() {
    local head prefix
    head=$(obtain "${GATE_EVENT_HEAD:?names the last commit of the pull request}")
    if [[ $(git rev-parse HEAD) != "$head" && $(parents | sed -n 2p) != "$head" ]]; then
        prefix=$(git rev-parse --show-prefix)
        copy=$(mktemp -d "$RUNNER_TEMP/chainproof-head.XXXXXX")
        GIT_LFS_SKIP_SMUDGE=1 git -c core.hooksPath=/dev/null worktree add --quiet --detach "$copy" "$head"
        trap 'git -C "$copy" worktree remove --force "$copy"' EXIT
        cd "$copy/$prefix"
    fi
}

# A link could bring a file of the runner's into the comment.
refuse_outward_links() {
    local top file
    top=$(git rev-parse --show-toplevel)
    while IFS= read -r -d '' file; do
        [[ $file/ == "$top"/* && $file/ != "$top"/.git/* ]] || fail "does not follow a pull request's links out of the repository"
    done < <(find -L "$@" -name .git -prune -o -exec realpath --zero -- {} + 2>/dev/null)
}

# Fails if the Action's revision has no release for this machine. A commit's id pins the source, and a release's files can
# be replaced, so only a tag gets one.
download_release() {
    local release=$GITHUB_SERVER_URL/$GATE_REPOSITORY/releases/download/$GATE_REF system=unknown-linux-gnu machine name file
    [[ $GATE_REF =~ ^v[0-9][0-9A-Za-z.+-]*$ ]] || return
    [[ $(uname -s) != Darwin ]] || system=apple-darwin
    machine=$(uname -m)
    name=chainproof-${machine/arm64/aarch64}-$system
    cd "$(mktemp -d "$RUNNER_TEMP/chainproof-release.XXXXXX")"
    for file in "$name.tar.gz" SHA256SUMS; do
        curl --fail --silent --show-error --location --retry 2 --output "$file" "$release/$file" || return
    done
    grep -F " $name.tar.gz" SHA256SUMS | shasum --algorithm 256 --check --status ||
        fail "downloaded $name.tar.gz, and its checksum is not the release's"
    tar -xzf "$name.tar.gz" && "$name/chainproof" --version && mkdir -p "$cache/bin" && mv "$name/chainproof" "$cache/bin"
}

install_binary() {
    command -v chainproof >/dev/null || download_release || cargo install --locked --path "$source" --root "$cache"
}

check() {
    export CHAINPROOF_CACHE=${CHAINPROOF_CACHE:-$cache/envoy}
    local line base paths=() old=() arguments=() sides=() lint_status=0 diff_status=0
    while read -r line; do [[ -z $line ]] || paths+=("$line"); done <<<"$GATE_PATHS"
    while read -r line; do [[ -z $line ]] || old+=("$line"); done <<<"$GATE_AGAINST"
    read -r -d '' -a arguments <<<"$GATE_ARGUMENTS" || true
    if ((${#old[@]})); then
        sides=("${old[@]}" --against "${paths[@]}")
    else
        if [[ ${GITHUB_EVENT_NAME:-} == pull_request_target ]]; then
            paths=("${paths[@]/#"$PWD"/.}")
            enter_pull_request
            refuse_outward_links "${paths[@]}"
        fi
        base=$(base_revision)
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

# The account that the token stands for. Only a person's token may ask for `user`.
author() {
    local login
    login=$(gh api user --jq .login 2>/dev/null) ||
        login=$(gh api graphql --raw-field 'query={viewer{login}}' --jq .data.viewer.login 2>/dev/null) || login=
    [[ $login =~ ^[A-Za-z0-9_-]+(\[bot\])?$ ]] || login='github-actions[bot]'
    echo "$login"
}

# The token of a pull request from a fork cannot write. The job's summary has the same text, so that is no failure.
comment() {
    local issues=repos/$GITHUB_REPOSITORY/issues method=POST target own earlier
    target=$issues/$GATE_PULL_REQUEST/comments
    # Anyone can start a comment with the marker.
    own="select(.user.login == \"$(author)\" and (.body | startswith(\"$marker\")))"
    earlier=$(gh api --paginate "$target" --jq ".[] | $own | .id" | tail -n 1) || true
    [[ ! $earlier =~ ^[0-9]+$ ]] || method=PATCH target=$issues/comments/$earlier
    gh api --silent --method "$method" "$target" --field "body=@$report/comment.md" ||
        echo "::warning::chainproof could not comment on the pull request. See the summary of this job"
}

case ${1:-} in
locate) locate ;;
install) install_binary ;;
check) check ;;
comment) comment ;;
*) echo "usage: gate.sh locate|install|check|comment" >&2 && exit 2 ;;
esac
