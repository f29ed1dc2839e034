//! The sides that `diff` compares, for each environment of a repository.

use std::path::PathBuf;

use chainproof_observe::error::{Error, Result};
use chainproof_repository::{Environment, Layout, Pair, edited_but_unused, pairs};
use chainproof_resources::Inputs;
use chainproof_resources::dialect::Dialect;
use chainproof_text::{plural, some_of};
use rayon::prelude::*;

use super::diff::{Labels, Versions, listed};
use crate::subject::{Overrides, Subject};

/// What the files are compared with.
#[derive(Clone, Copy)]
pub enum Other<'a> {
    /// Their old side, at this git revision.
    Revision(&'a str),
    /// Their new side.
    Files(&'a [PathBuf]),
    /// Themselves, in another dialect.
    Dialect,
}

pub struct Question<'a> {
    pub files: &'a [PathBuf],
    pub other: Other<'a>,
    pub given: &'a Overrides,
    /// The dialect of the new side, if it has one of its own.
    pub to: Option<&'static Dialect>,
}

impl Question<'_> {
    /// At least one. An environment whose files are the same on both sides is left out.
    pub fn versions(&self) -> Result<Vec<Versions>> {
        let Self { files, given, to, .. } = *self;
        match self.other {
            Other::Dialect => {
                let subjects = Subject::load_each(files, given)?;
                subjects.into_iter().map(|subject| Versions::of_dialects(subject?, to)).collect()
            }
            Other::Files(against) => {
                let old = Layout::on_disk(files, &given.scope)?;
                let new = Layout::on_disk(against, &given.scope)?;
                if old.is_plain() && new.is_plain() {
                    return Ok(vec![Versions::of_files(files, against, given, to)?]);
                }
                old.check_paths(None).and(new.check_paths(None))?;
                self.between(&old, &new)
            }
            Other::Revision(base) => {
                let new = Layout::of_work_tree(files, &given.scope)?;
                let old = new.at_revision(base).map_err(|error| self.of_old_side(error.into()))?;
                if old.is_plain() && new.is_plain() {
                    new.selected()?;
                    return Ok(vec![Versions::since(base, files, given, to)?]);
                }
                new.check_paths(Some(&old))?;
                self.between(&old, &new)
            }
        }
    }

    fn between(&self, old: &Layout, new: &Layout) -> Result<Vec<Versions>> {
        let (untouched, touched): (Vec<_>, Vec<_>) =
            pairs(old, new)?.into_iter().partition(|pair| self.to.is_none() && pair.is_untouched(old, new));
        let compared: Vec<_> = touched.par_iter().map(|pair| self.of_pair(pair, old, new)).collect();
        let mut all = compared.into_iter().collect::<Result<Vec<_>>>()?;
        if all.is_empty() {
            let nothing = || Subject::of(Inputs::default(), &Overrides::default());
            all.push(Versions { old: nothing()?, new: nothing()?, labels: Some(self.labels()), notes: Vec::new() });
        }
        if !untouched.is_empty() {
            let names = Vec::from_iter(untouched.into_iter().map(|pair| pair.name));
            let count = plural(names.len(), "environment");
            all[0].notes.push(format!("no file is edited in {count}: {}", some_of(&names, 5)));
        }
        let unused = edited_but_unused(old, new)?;
        if !unused.is_empty() {
            all[0].notes.push(format!("no environment applies what is edited in {}", some_of(&unused, 5)));
        }
        Ok(all)
    }

    fn of_pair(&self, pair: &Pair, old: &Layout, new: &Layout) -> Result<Versions> {
        let read = |layout, environment: &Option<Environment>| match environment {
            Some(environment) => Subject::of_environment(layout, environment, self.given),
            None => Subject::of(Inputs::default(), self.given),
        };
        let (before, after) = rayon::join(|| read(old, &pair.old), || read(new, &pair.new));
        let mut new = after?;
        new.environment = Some(pair.name.clone());
        let old = before.map_err(|error| self.of_old_side(error))?;
        Versions { old, new, labels: Some(self.labels()), notes: Vec::new() }.aligned(self.to)
    }

    fn labels(&self) -> Labels {
        match self.other {
            Other::Revision(base) => Labels::since(base, self.files),
            Other::Files(against) => Labels { old: listed(self.files), new: listed(against) },
            Other::Dialect => Labels { old: listed(self.files), new: listed(self.files) },
        }
    }

    fn of_old_side(&self, error: Error) -> Error {
        if let Other::Revision(base) = self.other { Error::usage(format!("at {base}, {error}")) } else { error }
    }
}
