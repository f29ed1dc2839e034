//! Reads the two sides that the flags of `diff` name.

use std::path::PathBuf;

use chainproof_analysis::diff::{Side, Sides};
use chainproof_observe::error::{Error, Result};
use chainproof_resources::Inputs;
use chainproof_resources::dialect::{ControlPlane, Dialect};
use chainproof_scenario::subject::Subject;
use chainproof_source::Revision;
use itertools::join;

use super::Diff;
use crate::cli::args::SubjectArgs;

pub struct Loaded {
    pub old: Subject,
    pub new: Subject,
    /// What each side is called, if they are different files.
    names: Option<[String; 2]>,
    pub notes: Vec<String>,
}

impl Loaded {
    pub fn sides(&self) -> Sides<'_> {
        let [old, new] = [&self.old, &self.new].map(|side| Side { mesh: &side.mesh, hints: &side.hints });
        Sides { old, new, connection: &self.old.connection }
    }

    pub fn description(&self) -> String {
        let [old, new] = [&self.old, &self.new].map(|side| side.mesh.control_plane.to_string());
        match &self.names {
            None => format!("from {old} to {new}"),
            Some([from, to]) if old == new => format!("from {from} to {to}, in {old}"),
            Some([from, to]) => format!("from {from} in {old} to {to} in {new}"),
        }
    }
}

fn listed(files: &[PathBuf]) -> String {
    join(files.iter().map(|file| file.display()), " ")
}

pub fn read(files: &[PathBuf], args: &SubjectArgs) -> Result<Subject> {
    Subject::load(files, &args.overrides(), &[])
}

pub fn load(diff: &Diff) -> Result<Loaded> {
    let (files, args) = (&diff.files, &diff.subject);
    let mut notes = Vec::new();
    let (old, new, names) = match &diff.base {
        Some(base) => {
            let (old, new) = at_revision_and_now(base, files, args, &mut notes)?;
            (old, new, Some([format!("{} at {base}", listed(files)), "the work tree".to_owned()]))
        }
        None if diff.against.is_empty() => {
            let old = read(files, args)?;
            let new = under(&old, diff.to.unwrap_or(old.load.control_plane.dialect))?;
            return Ok(Loaded { old, new, names: None, notes });
        }
        None => {
            let (old, new) = rayon::join(|| read(files, args), || read(&diff.against, args));
            (old?, new?, Some([listed(files), listed(&diff.against)]))
        }
    };
    let (old, new) = aligned(old, new, diff.to)?;
    Ok(Loaded { old, new, names, notes })
}

/// A path may be missing on one side: it is new, or deleted.
fn at_revision_and_now(
    base: &str,
    files: &[PathBuf],
    args: &SubjectArgs,
    notes: &mut Vec<String>,
) -> Result<(Subject, Subject)> {
    if files.iter().any(|file| file.as_os_str() == "-") {
        return Err(Error::usage("--base needs files of a git work tree. For rendered manifests, use --against"));
    }
    let mut revision = Revision::new(base);
    let (mut copies, mut present) = (Vec::new(), Vec::new());
    for file in files {
        let copy = revision.read(file)?;
        let is_deleted = copy.is_some() && (!file.exists() || chainproof_source::yaml_files(file)?.is_empty());
        present.extend((!is_deleted).then(|| file.clone()));
        copies.extend(copy);
    }
    notes.extend(revision.submodules.iter().map(|name| format!("the files of the submodule {name} count as new")));
    let read_old = || {
        let mut inputs = Inputs::default();
        let added = copies.iter().try_for_each(|copy| inputs.add_contents(copy));
        let subject = added.map_err(Error::from).and_then(|()| Subject::of(inputs, &args.overrides()));
        subject.map_err(|error| Error::usage(format!("at {base}, {error}")))
    };
    let read_new =
        || if present.is_empty() { Subject::of(Inputs::default(), &args.overrides()) } else { read(&present, args) };
    let (old, new) = rayon::join(read_old, read_new);
    Ok((old?, new?))
}

/// What is guessed from the files must not differ between the sides, or the guess would show as a change.
fn aligned(mut old: Subject, new: Subject, to: Option<&'static Dialect>) -> Result<(Subject, Subject)> {
    let own = [&old, &new].map(|side| side.load.control_plane.dialect);
    let shared = match own.into_iter().find(|dialect| dialect.bundled_gateway) {
        None if old.inputs.is_blank() => Some(own[1]),
        None if new.inputs.is_blank() => Some(own[0]),
        understands_both => understands_both,
    };
    let (from, to) = (shared.unwrap_or(own[0]), to.or(shared).unwrap_or(own[1]));
    let new = if to.name == own[1].name { new } else { under(&new, to)? };
    let moves_resources = old.mesh.default_namespace != new.mesh.default_namespace
        && old.inputs.manifests.iter().any(|manifest| manifest.namespace.is_none());
    if moves_resources {
        old.load.namespace = Some(new.mesh.default_namespace.clone());
    }
    Ok((if from.name == own[0].name && !moves_resources { old } else { under(&old, from)? }, new))
}

fn under(subject: &Subject, dialect: &'static Dialect) -> Result<Subject> {
    subject.under(ControlPlane { dialect, ..subject.load.control_plane.clone() })
}
