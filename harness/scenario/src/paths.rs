//! How paths are compared, and where the goldens of a scenario are.

use std::path::{Component, Path, PathBuf};

/// Where the goldens of a file or folder go: below `golden`, or else in `golden/` beside the enclosing `scenarios/`.
/// `given` is the path on the command line through which it was found.
pub(crate) fn mirror(path: &Path, given: &Path, golden: Option<&Path>) -> Option<PathBuf> {
    let enclosing = |path: &Path| {
        path.ancestors().find(|folder| folder.file_name().is_some_and(|name| name == "scenarios")).map(Path::to_owned)
    };
    let is_plain = path.components().all(|part| part != Component::ParentDir) && enclosing(path).is_some();
    let full = if is_plain { path.to_owned() } else { path.canonicalize().ok()? };
    match (enclosing(&full), golden) {
        (Some(root), _) => {
            let folder = golden.map_or_else(|| root.with_file_name("golden"), Path::to_owned);
            Some(folder.join(full.strip_prefix(&root).ok()?))
        }
        (None, Some(golden)) if given.is_dir() => Some(golden.join(path.strip_prefix(given).ok()?)),
        (None, golden) => Some(golden?.join(path.file_name()?)),
    }
}

/// One spelling for each path, also of a file that does not exist.
pub fn identity(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolve = |above: &Path| {
        let mut resolved = above.canonicalize().ok()?;
        let missing = path.strip_prefix(above).ok()?;
        if !missing.components().any(|part| part == Component::ParentDir) {
            resolved.extend(missing);
            return Some(resolved);
        }
        // `new/../mesh.yaml` leads back to what exists, once `new` is made.
        for part in missing.components() {
            match part {
                Component::ParentDir => drop(resolved.pop()),
                _ => resolved.push(part),
            }
        }
        Some(identity(&resolved))
    };
    path.ancestors().find_map(resolve).unwrap_or(path.clone())
}

/// The path to `target` from the folder of `from`. Both are absolute.
pub(crate) fn relative(target: &Path, from: &Path) -> PathBuf {
    let shared = target.components().zip(from.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared + 1).map(|_| Component::ParentDir);
    up.chain(target.components().skip(shared)).collect()
}

/// Whether the goldens of a path would be there without `--golden`, so that their place alone says whose they are.
pub(crate) fn is_usual_place(path: &Path, place: &Path) -> bool {
    mirror(path, path, None).is_some_and(|usual| identity(&usual) == identity(place))
}

/// The [`identity`] of the scenario whose goldens have this stem without `--golden`.
pub(crate) fn usual_owner(stem: &Path) -> Option<PathBuf> {
    let stem = identity(stem);
    let goldens = stem.ancestors().skip(1).find(|folder| folder.ends_with("golden"))?;
    let scenario = goldens.with_file_name("scenarios").join(stem.strip_prefix(goldens).ok()?);
    let files = ["yaml", "yml", "json"].map(|extension| scenario.with_added_extension(extension));
    files.iter().find(|file| file.exists()).map(|file| identity(file))
}
