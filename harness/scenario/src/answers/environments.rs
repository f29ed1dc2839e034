//! The sides that `diff` compares, for each environment of a repository.

use std::path::PathBuf;

use chainproof_observe::error::{Error, Result};
use chainproof_repository::{Environment, Layout, Pair, edited_but_unused, pairs};
use chainproof_resources::Inputs;
use chainproof_resources::dialect::Dialect;
use chainproof_text::{plural, some_of};
use rayon::prelude::*;
use serde_json::Value;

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

pub struct Environments {
    /// At least one. An environment whose files are the same on both sides is left out.
    pub all: Vec<Versions>,
    /// Why some of them cannot be read. Each of those is among `all` too, with nothing on either side.
    pub errors: Vec<Error>,
    /// About the files that are in none of those.
    pub notes: Vec<String>,
}

impl Environments {
    fn of(all: Vec<Versions>) -> Self {
        Self { all, errors: Vec::new(), notes: Vec::new() }
    }
}

impl Question<'_> {
    pub fn environments(&self) -> Result<Environments> {
        let Self { files, given, to, .. } = *self;
        match self.other {
            Other::Dialect => {
                let subjects = Subject::load_each(files, given)?;
                let all = subjects.into_iter().map(|subject| Versions::of_dialects(subject?, to));
                Ok(Environments::of(all.collect::<Result<_>>()?))
            }
            Other::Files(against) => {
                let old = Layout::on_disk(files, &given.scope)?;
                let new = Layout::on_disk(against, &given.scope)?;
                if old.is_plain() && new.is_plain() {
                    return Ok(Environments::of(vec![Versions::of_files(files, against, given, to)?]));
                }
                old.check_paths(None).and(new.check_paths(None))?;
                self.between(&old, &new)
            }
            Other::Revision(base) => {
                let new = Layout::of_work_tree(files, &given.scope)?;
                let old = new.at_revision(base).map_err(|error| self.of_old_side(error.into()))?;
                if old.is_plain() && new.is_plain() {
                    new.selected()?;
                    return Ok(Environments::of(vec![Versions::since(base, files, given, to)?]));
                }
                new.check_paths(Some(&old))?;
                self.between(&old, &new)
            }
        }
    }

    fn between(&self, old: &Layout, new: &Layout) -> Result<Environments> {
        let (untouched, touched): (Vec<_>, Vec<_>) =
            pairs(old, new)?.into_iter().partition(|pair| self.to.is_none() && pair.is_untouched(old, new));
        let compared: Vec<_> = touched.par_iter().map(|pair| self.of_pair(pair, old, new)).collect();
        let has_any_answer = compared.iter().any(Result::is_ok);
        let mut all = Vec::new();
        let mut errors = Vec::new();
        for (pair, versions) in touched.iter().zip(compared) {
            match versions {
                Ok(versions) => all.push(versions),
                Err(error) if has_any_answer => {
                    let mut blank = Versions { obstacle: Some(error.to_string()), ..self.blank()? };
                    blank.new.environment = Some(pair.name.clone());
                    all.push(blank);
                    errors.push(error);
                }
                Err(error) => return Err(error),
            }
        }
        if all.is_empty() {
            all.push(self.blank()?);
        }
        let mut notes = Vec::new();
        if !untouched.is_empty() {
            let names = Vec::from_iter(untouched.into_iter().map(|pair| pair.name));
            let count = plural(names.len(), "environment");
            notes.push(format!("no file is edited in {count}: {}", some_of(&names, 5)));
        }
        let unused = edited_but_unused(old, new)?;
        if !unused.is_empty() {
            notes.push(format!("no environment applies what is edited in {}", some_of(&unused, 5)));
        }
        Ok(Environments { all, errors, notes })
    }

    fn blank(&self) -> Result<Versions> {
        let nothing = || Subject::of(Inputs::default(), &Overrides::default());
        Ok(Versions::new(nothing()?, nothing()?, Some(self.labels())))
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
        let unread = Vec::from_iter(new.inputs.unread.iter().map(|finding| finding.at.to_string()));
        let mut notes = Vec::new();
        if !unread.is_empty() {
            let count = plural(unread.len(), "remote base");
            notes.push(format!("nothing is fetched, so this lacks {count}: {}", some_of(&unread, 3)));
        }
        let has_chart = pair.new.as_ref().is_some_and(Environment::has_chart);
        if has_chart && self.to.is_none() && values_of(&old).eq(values_of(&new)) {
            notes.push(
                "with these values, the chart gives the same workloads and mesh resources. To check a part that \
                 other values turn on, name those in chainproof.yaml"
                    .to_owned(),
            );
        }
        Versions { notes, ..Versions::new(old, new, Some(self.labels())) }.aligned(self.to)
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

fn values_of(subject: &Subject) -> impl Iterator<Item = &Value> {
    subject.inputs.manifests.iter().map(|manifest| manifest.document.value())
}
