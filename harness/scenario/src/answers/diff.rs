//! The two sides that `diff` compares.

use std::path::PathBuf;

use chainproof_analysis::diff::{self, Comparison, Drift, OldAndNew, Side, Sides, Unjudged};
use chainproof_observe::EnvoyPool;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::live::Real;
use chainproof_observe::review::Review;
use chainproof_resources::Inputs;
use chainproof_resources::dialect::Dialect;
use chainproof_source::{Contents, Revision, WorkTree};
use itertools::join;

use crate::subject::{Overrides, Subject};

pub struct Versions {
    pub old: Subject,
    pub new: Subject,
    /// What each side is called, if they are different files.
    pub labels: Option<Labels>,
    /// What the reader must know about either side.
    pub notes: Vec<String>,
    /// Why both sides are empty, if their files could not be read.
    pub obstacle: Option<String>,
}

pub struct Labels {
    pub old: String,
    pub new: String,
}

impl Labels {
    pub(super) fn since(base: &str, files: &[PathBuf]) -> Self {
        Self { old: format!("{} at {base}", listed(files)), new: "the work tree".to_owned() }
    }
}

/// In each public constructor, `to` is the dialect of the new side, if it has one of its own.
impl Versions {
    pub(super) fn new(old: Subject, new: Subject, labels: Option<Labels>) -> Self {
        Self { old, new, labels, notes: Vec::new(), obstacle: None }
    }

    /// The same files in two dialects.
    pub fn of_dialects(old: Subject, to: Option<&'static Dialect>) -> Result<Self> {
        let new = old.in_dialect(to.unwrap_or(old.load.control_plane.dialect))?;
        Ok(Self::new(old, new, None))
    }

    pub fn of_files(old: &[PathBuf], new: &[PathBuf], given: &Overrides, to: Option<&'static Dialect>) -> Result<Self> {
        let labels = Some(Labels { old: listed(old), new: listed(new) });
        let (old, new) = rayon::join(|| Subject::load(old, given), || Subject::load(new, given));
        Self::new(old?, new?, labels).aligned(to)
    }

    /// The files at a git revision, and in the work tree. A path may be missing on one side: it is new, or deleted.
    pub fn since(base: &str, files: &[PathBuf], given: &Overrides, to: Option<&'static Dialect>) -> Result<Self> {
        if files.iter().any(|file| file.as_os_str() == "-") {
            return Err(Error::usage("--base needs files of a git work tree. For rendered manifests, use --against"));
        }
        let mut revision = Revision::new(base);
        let mut work_tree = WorkTree::default();
        let mut contents = OldAndNew::<Vec<Contents>>::default();
        for file in files {
            let (old, new) = (revision.read(file)?, work_tree.read(file)?);
            if old.is_none() && new.is_none() {
                let lack = if file.exists() { "holds no YAML or JSON file" } else { "does not exist" };
                return Err(Error::usage(format!("{} {lack}, at {base} or in the work tree", file.display())));
            }
            contents.old.extend(old);
            contents.new.extend(new);
        }
        let mut notes = Vec::new();
        for file in revision.gone_beside(files)? {
            if work_tree.read(&file)?.is_none() {
                // Nobody named it, so it need not be a manifest.
                contents.old.extend(revision.read(&file)?.map(|gone| Contents { is_folder: true, ..gone }));
                notes.push(format!("{} counts as deleted, since a glob would have named it at {base}", file.display()));
            }
        }
        let absent = revision.absent_submodules();
        notes.extend(
            absent.map(|name| format!("the submodule {} is not checked out, so neither side has it", name.display())),
        );

        let load = |contents: &[Contents]| {
            let mut inputs = Inputs::default();
            for one in contents {
                inputs.add_contents(one)?;
            }
            Subject::of(inputs, given)
        };
        let (old, new) = rayon::join(|| load(&contents.old), || load(&contents.new));
        let old = old.map_err(|error| Error::usage(format!("at {base}, {error}")))?;
        let new = new?;
        if new.inputs.is_blank() && !contents.new.is_empty() {
            return Err(Error::usage(format!("{} holds no manifest", listed(files))));
        }
        let labels = Some(Labels::since(base, files));
        Self { notes, ..Self::new(old, new, labels) }.aligned(to)
    }

    /// What is guessed from the files must not differ between the sides, or the guess would show as a change.
    pub(super) fn aligned(mut self, to: Option<&'static Dialect>) -> Result<Self> {
        let old_guess = self.old.load.control_plane.dialect;
        let new_guess = self.new.load.control_plane.dialect;
        // Higress understands the files of both, and a side with no files has nothing to guess from.
        let shared = match [old_guess, new_guess].into_iter().find(|dialect| dialect.bundled_gateway) {
            Some(higress) => Some(higress),
            None if self.old.inputs.is_blank() => Some(new_guess),
            None if self.new.inputs.is_blank() => Some(old_guess),
            None => None,
        };
        let to = to.or(shared).unwrap_or(new_guess);
        if to.name != new_guess.name {
            self.new = self.new.in_dialect(to)?;
        }
        let moves_resources = self.old.mesh.default_namespace != self.new.mesh.default_namespace
            && self.old.inputs.manifests.iter().any(|manifest| manifest.namespace.is_none());
        if moves_resources {
            self.old.load.namespace = Some(self.new.mesh.default_namespace.clone());
        }
        let from = shared.unwrap_or(old_guess);
        if from.name != old_guess.name || moves_resources {
            self.old = self.old.in_dialect(from)?;
        }
        // What one side has and the other lacks was added or deleted, and is not assumed there.
        self.old.mesh.topics.extend(std::mem::take(&mut self.new.mesh.topics));
        self.new.mesh.topics = self.old.mesh.topics.clone();
        Ok(self)
    }

    fn sides(&self) -> Sides<'_> {
        let [old, new] = [&self.old, &self.new].map(|side| Side {
            mesh: &side.mesh,
            hints: &side.hints,
            inputs: &side.inputs,
            load: &side.load,
        });
        Sides { old, new, connection: &self.old.connection }
    }

    pub fn compare(&self) -> Result<Comparison> {
        let mut comparison = self.sides().compare()?;
        comparison.unjudged.extend(self.obstacle.clone().map(|reason| Unjudged { cause: None, reason }));
        Ok(comparison)
    }

    /// Sends at most `limit` requests through each side.
    pub async fn review(&self, pool: &EnvoyPool, comparison: &Comparison, limit: usize) -> Result<Review> {
        let own_envoys = OldAndNew { old: &self.old, new: &self.new }.map(Subject::own_envoy);
        Review::of(pool, &self.sides(), own_envoys, comparison, limit).await
    }
}

pub(super) fn listed(files: &[PathBuf]) -> String {
    join(files.iter().map(|file| file.display()), " ")
}

/// From the subject's plan to a real proxy's config. The subject takes the role of that proxy.
pub fn compare_with_real(subject: &mut Subject, mut real: Real) -> Result<Drift> {
    subject.hints.role = Some(subject.role_in(&real.config, subject.proxy().role));
    let about_source = std::mem::take(&mut real.notes);
    let mut drift = diff::compare_with_real(&subject.mesh, &subject.proxy(), &subject.connection, real.into_served())?;
    drift.notes.splice(0..0, about_source);
    Ok(drift)
}
