# Both read the whole mesh, since a resource's effect depends on the others. Name its folders in `args`.
# They always run, because pre-commit leaves deleted files out of those that it matches.
- id: chainproof-lint
  name: chainproof lint
  description: Finds patches, plugins and policies that do nothing, or that Envoy rejects
  entry: chainproof lint
  args: [.]
  language: rust
  always_run: true
  pass_filenames: false
- id: chainproof-diff
  name: chainproof diff
  description: Shows what the commit changes for every proxy. Add `--fail-on access` to `args` to stop a commit
  entry: chainproof diff --base HEAD --fail-on never
  args: [.]
  language: rust
  always_run: true
  pass_filenames: false
  verbose: true
