name: chainproof
description: Lints Istio and Higress manifests, and says what a pull request does to every proxy, and which paths open or break

inputs:
  paths:
    description: The files and folders of manifests, one on each line
    default: .
  base:
    description: The revision whose merge base is compared. By default, the pull request's target, or what the push started from
    default: ""
  against:
    description: In place of `base`, the old side as files, one on each line. This is for rendered charts
    default: ""
  observe:
    description: Whether to send requests through both sides on Envoy
    default: "true"
  fail-on:
    description: Which differences fail the job, as a list with commas of changes, access, outage, requests and never. All but `never` include an edit that could not be judged. An error of lint always fails it
    default: access,outage
  arguments:
    description: More flags for both lint and diff, such as `--dialect istio-1.29`
    default: ""
  comment:
    description: "Whether to keep one comment on the pull request up to date. It needs `pull-requests: write`"
    default: "true"
  token:
    description: The token for that comment
    default: ${{ github.token }}

outputs:
  report:
    description: A folder with comment.md and diff.html
    value: ${{ steps.gate.outputs.report }}

runs:
  using: composite
  steps:
    - id: tool
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/gate.sh" locate'
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/chainproof-cache
        key: chainproof-${{ runner.os }}-${{ runner.arch }}-${{ steps.tool.outputs.key }}
    - shell: bash
      env:
        GATE_REPOSITORY: ${{ github.action_repository }}
        GATE_REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/.ci/gate.sh" install'
    - id: gate
      shell: bash
      # The inputs reach the script as variables, so that none of them is ever read as shell code.
      env:
        GATE_PATHS: ${{ inputs.paths }}
        GATE_BASE: ${{ inputs.base }}
        GATE_EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        GATE_EVENT_HEAD: ${{ github.event.pull_request.head.sha }}
        GATE_DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        GATE_AGAINST: ${{ inputs.against }}
        GATE_OBSERVE: ${{ inputs.observe }}
        GATE_FAIL_ON: ${{ inputs.fail-on }}
        GATE_ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/.ci/gate.sh" check'
    - if: ${{ !cancelled() && inputs.comment == 'true' && github.event.pull_request && steps.gate.outputs.report }}
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        GATE_PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: '"$GITHUB_ACTION_PATH/.ci/gate.sh" comment'
