//! Which environment of the old side is which of the new.

use std::path::{Path, PathBuf};

use chainproof_source::error::Result;
use itertools::Itertools;

use crate::environment::{Environment, Part};
use crate::kustomization::Kustomization;
use crate::layout::{Layout, name_of};
use crate::paths::{absolute, shown};

/// An environment on both sides. It is missing on one if it is new or gone.
pub struct Pair {
    pub name: String,
    pub old: Option<Environment>,
    pub new: Option<Environment>,
}

impl Pair {
    /// Whether both sides are made in the same way from the same files, so that neither needs to be rendered.
    pub fn is_untouched(&self, old: &Layout, new: &Layout) -> bool {
        let (Some(was), Some(now)) = (&self.old, &self.new) else { return false };
        let has_same_sources = || old.sources(was).ok().is_some_and(|before| new.sources(now).ok() == Some(before));
        was == now && old.variables(was) == new.variables(now) && has_same_sources()
    }
}

/// Those that `--env` names, or else all.
pub fn pairs(old: &Layout, new: &Layout) -> Result<Vec<Pair>> {
    let mut left = old.environments.clone();
    let mut pairs = Vec::new();
    for environment in &new.environments {
        let is_same = |was: &Environment| key(was, old) == key(environment, new);
        let before = match left.iter().position(is_same) {
            Some(index) => Some(left.remove(index)),
            None => as_base(environment, new, old)?,
        };
        pairs.push(Pair { name: environment.name.clone(), old: before, new: Some(environment.clone()) });
    }
    for environment in left {
        let after = as_base(&environment, old, new)?;
        pairs.push(Pair { name: environment.name.clone(), old: Some(environment), new: after });
    }
    join_renamed(&mut pairs);
    new.check_selection(&Vec::from_iter(pairs.iter().map(|pair| pair.name.clone())))?;
    pairs.retain(|pair| new.is_selected(&pair.name));
    Ok(pairs)
}

/// Its name without the folder that was given, in which `old/prod` and `new/prod` differ.
fn key(environment: &Environment, layout: &Layout) -> PathBuf {
    let name = Path::new(&environment.name);
    let is_path = environment
        .parts
        .last()
        .is_some_and(|root| !matches!(root, Part::Plain(_)) && name_of(root) == environment.name);
    let within = absolute(name).ok().filter(|_| is_path).and_then(|path| match &layout.paths[..] {
        [only] => Some(Path::new("/").join(path.strip_prefix(only).ok()?)),
        _ => None,
    });
    within.unwrap_or_else(|| name.to_owned())
}

/// A root of one side that the other has too, as the base of something else. It is then neither new nor gone.
fn as_base(environment: &Environment, own: &Layout, other: &Layout) -> Result<Option<Environment>> {
    let [Part::Plain(_), root @ Part::Kustomization(folder)] = &environment.parts[..] else { return Ok(None) };
    let mut moved =
        own.paths.iter().zip(&other.paths).filter_map(|(from, to)| Some(to.join(folder.strip_prefix(from).ok()?)));
    let Some(folder) = moved.next().filter(|_| name_of(root) == environment.name) else { return Ok(None) };
    let shared = other.environments.iter().find_map(|any| any.parts.first().filter(|_| any.parts.len() == 2));
    let parts = shared.cloned().into_iter().chain([Part::Kustomization(folder.clone())]).collect();
    Ok(Kustomization::in_folder(&other.files, &folder)?.map(|_| Environment { parts, ..environment.clone() }))
}

/// Where just one is gone and just one is new, the one has become the other.
fn join_renamed(pairs: &mut Vec<Pair>) {
    let gone = pairs.iter().positions(|pair| pair.new.is_none()).exactly_one().ok();
    let come = pairs.iter().positions(|pair| pair.old.is_none()).exactly_one().ok();
    if let (Some(gone), Some(come)) = (gone, come) {
        pairs[come].old = pairs[gone].old.take();
        pairs.remove(gone);
    }
}

/// The files that no environment applies, and that the old side does not have as they are.
pub fn edited_but_unused(old: &Layout, new: &Layout) -> Result<Vec<String>> {
    let mut edited = Vec::new();
    for file in new.unused.iter().filter(|_| old.paths == new.paths) {
        if old.files.bytes(file)? != new.files.bytes(file)? {
            edited.push(shown(file));
        }
    }
    Ok(edited)
}
