# Both read the whole mesh, since a resource's effect depends on the others. Name its folders in `args`.
- id: chainproof-lint
  name: chainproof lint
  description: Finds patches, plugins and policies that do nothing, or that Envoy rejects
  entry: chainproof lint
  args: [.]
  language: rust
  files: \.(ya?ml|json)$
  pass_filenames: false
- id: chainproof-diff
  name: chainproof diff
  description: Shows what the commit changes for every proxy. Add `--fail-on access` to `args` to stop a commit
  entry: chainproof diff --base HEAD --fail-on never
  args: [.]
  language: rust
  files: \.(ya?ml|json)$
  pass_filenames: false
  verbose: true
