//! Golden files, in insta's snapshot format: which one a run is compared with, and what blessing writes.

use std::path::{Path, PathBuf};

use chainproof_envoy::Version;
use chainproof_observe::error::{Error, Result};
use chainproof_resources::dialect::Dialect;
use itertools::join;

use crate::paths::{identity, is_usual_place, relative, usual_owner};
use crate::result::Failure;
use crate::trace;

/// insta refuses a header with no key. Reading takes any header.
const HEADER: &str = "---\nsource: chainproof\n";
/// In the header of a golden that `--golden` has moved: the path from there to its scenario. insta knows this key.
const AUTHOR_KEY: &str = "input_file: ";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum GoldenMode {
    #[default]
    Compare,
    Bless,
    /// The caller compares.
    Leave,
}

/// What blessing did to a file.
#[derive(Debug, PartialEq)]
pub enum GoldenChange {
    Written(PathBuf),
    /// The dialect before it has the same trace.
    Merged(PathBuf),
    /// No scenario owns it.
    Orphaned(PathBuf),
}

/// The goldens of one scenario, for dialects that share: one with no file of its own takes that of the one before it.
pub(crate) struct Goldens<'a> {
    /// Their path without the dialect and the extension.
    pub stem: &'a Path,
    pub dialects: Vec<&'static str>,
    pub scenario: &'a Path,
}

/// What one dialect's run gave.
pub(crate) struct Observed<'a> {
    pub dialect: &'static str,
    pub envoy: &'a str,
    pub trace: &'a str,
}

/// The file that a run is held to.
enum InForce {
    ForAllEnvoys(PathBuf),
    /// Its name has the run's Envoy version.
    ForOneEnvoy(PathBuf),
}

impl InForce {
    fn into_path(self) -> PathBuf {
        let (Self::ForAllEnvoys(path) | Self::ForOneEnvoy(path)) = self;
        path
    }
}

impl Goldens<'_> {
    /// `tag` is a dialect, or a dialect and an Envoy version.
    fn file(&self, tag: &str) -> PathBuf {
        let mut path = self.stem.as_os_str().to_owned();
        path.push(format!("@{tag}.snap"));
        path.into()
    }

    /// Looks at the dialect, and then at those before it.
    fn find(&self, dialect: &str, envoy: Option<&str>) -> Option<InForce> {
        for holder in self.dialects.iter().rev().skip_while(|holder| **holder != dialect) {
            if let Some(version) = envoy {
                let path = self.file(&format!("{holder}@{version}"));
                if path.exists() {
                    return Some(InForce::ForOneEnvoy(path));
                }
            }
            let path = self.file(holder);
            if path.exists() {
                return Some(InForce::ForAllEnvoys(path));
            }
        }
        None
    }

    /// The file that a run is compared with, or else the one that it lacks.
    pub fn path(&self, run: &Observed) -> PathBuf {
        self.find(run.dialect, Some(run.envoy)).map_or_else(|| self.file(run.dialect), InForce::into_path)
    }

    /// Where a snapshot library is to keep each run's trace. It must not write one dialect's over another's.
    pub fn places(&self, runs: &[Observed]) -> Vec<PathBuf> {
        let mut places: Vec<PathBuf> = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            let own = Goldens { dialects: vec![run.dialect], ..*self }.path(run);
            let shares_previous = index > 0 && runs[index - 1].trace == run.trace && !own.exists();
            places.push(if shares_previous { places[index - 1].clone() } else { own });
        }
        places
    }

    pub fn compare(&self, run: &Observed) -> Result<Option<Failure>> {
        let path = self.path(run);
        let failure = |message, note| Some(Failure { message, note, ..Failure::default() });
        let name = path.display();
        Ok(match read(&path)? {
            Some(held) if held == run.trace => None,
            Some(held) => failure(
                format!("the trace differs from the golden {name}. If the change is meant, rerun with --bless"),
                Some(difference(&held, run.trace)),
            ),
            None => failure(format!("the golden {name} is missing. Rerun with --bless, and read what it writes"), None),
        })
    }

    /// Leaves one file for each row of equal traces. A dialect that did not run keeps the trace that it had.
    pub fn bless(&self, runs: &[Observed]) -> Result<Vec<GoldenChange>> {
        self.refuse_if_anothers(runs)?;
        let mut changes = Vec::new();
        let held = |dialect: &&str| self.find(dialect, None).map_or(Ok(None), |found| read(&found.into_path()));
        let mut traces = self.dialects.iter().map(held).collect::<Result<Vec<_>>>()?;
        for (dialect, trace) in self.dialects.iter().zip(&mut traces) {
            let Some(run) = runs.iter().find(|run| run.dialect == *dialect) else { continue };
            match self.find(dialect, Some(run.envoy)) {
                Some(InForce::ForOneEnvoy(path)) => {
                    if read(&path)?.as_deref() != Some(run.trace) {
                        changes.push(self.write(self.file(&format!("{dialect}@{}", run.envoy)), run.trace)?);
                    }
                }
                _ => *trace = Some(run.trace.to_owned()),
            }
        }
        let mut previous = None;
        for (dialect, trace) in self.dialects.iter().zip(&traces) {
            let Some(trace) = trace else { continue };
            let path = self.file(dialect);
            let is_shared = previous.replace(trace) == Some(trace);
            if !is_shared && read(&path)?.as_ref() != Some(trace) {
                changes.push(self.write(path, trace)?);
            } else if is_shared && path.exists() {
                std::fs::remove_file(&path).map_err(|error| Error::file(&path, error))?;
                changes.push(GoldenChange::Merged(path));
            }
        }
        Ok(changes)
    }

    /// Scenarios of two folders may have the same name.
    fn refuse_if_anothers(&self, runs: &[Observed]) -> Result<()> {
        let shared = self.dialects.iter().map(|dialect| self.file(dialect));
        for path in shared.chain(runs.iter().map(|run| self.path(run))) {
            let is_another = |author: &PathBuf| {
                author.exists() && author.file_stem() == self.stem.file_name() && *author != identity(self.scenario)
            };
            if !path.exists() {
                continue;
            }
            let author = author(&path).or_else(|| usual_owner(self.stem));
            if let Some(other) = author.filter(is_another) {
                let path = path.display();
                let other = other.display();
                return Err(Error::usage(format!(
                    "{path} is the golden of {other}. Rename one of the scenarios, or give each folder its own --golden"
                )));
            }
        }
        Ok(())
    }

    fn write(&self, path: PathBuf, trace: &str) -> Result<GoldenChange> {
        let mut header = HEADER.to_owned();
        let extension = self.scenario.extension().unwrap_or_default();
        if !is_usual_place(self.scenario, &self.stem.with_added_extension(extension)) {
            let author = relative(&identity(self.scenario), &identity(&path));
            header += &format!("{AUTHOR_KEY}{}\n", serde_json::Value::from(author.to_string_lossy()));
        }
        chainproof_source::write_atomically(&path, format!("{header}---\n{trace}").as_bytes())?;
        Ok(GoldenChange::Written(path))
    }
}

/// The trace in a file, if there is one.
fn read(path: &Path) -> Result<Option<String>> {
    if !path.exists() {
        return Ok(None);
    }
    let file = chainproof_source::read(path)?;
    let body = file.text.lines().skip(1).skip_while(|line| line.trim_end() != "---").skip(1);
    Ok(Some(format!("{}\n", join(body.map(str::trim_end), "\n").trim())))
}

/// The [`identity`] of the scenario that a golden says it was written for.
pub(crate) fn author(golden: &Path) -> Option<PathBuf> {
    let file = chainproof_source::read(golden).ok()?;
    let mut header = file.text.lines().skip(1).take_while(|line| line.trim_end() != "---");
    let written: String = serde_json::from_str(header.find_map(|line| line.strip_prefix(AUTHOR_KEY))?).ok()?;
    Some(identity(&identity(golden).parent()?.join(written)))
}

fn difference(held: &str, observed: &str) -> String {
    // One name a line, so that the diff shows the one that moved.
    let spread = |text: &str| text.replace(": [", ":\n    ").replace(", ", "\n    ").replace("]\n", "\n");
    format!("--- golden\n+++ observed\n{}", chainproof_text::diff::hunks(&spread(held), &spread(observed)))
}

/// The stem and the dialect, if the path has the form of a golden's.
pub(crate) fn split_name(path: &Path) -> Option<(PathBuf, &'static str)> {
    let (rest, tag) = path.to_str()?.strip_suffix(".snap")?.rsplit_once('@')?;
    let (stem, dialect) = if tag.parse::<Version>().is_ok() { rest.rsplit_once('@')? } else { (rest, tag) };
    Some((stem.into(), Dialect::named(dialect).ok()?.name))
}

/// Other tools keep `.snap` files too, and a name alone is too little to delete one by.
pub(crate) fn holds_a_trace(path: &Path) -> bool {
    read(path).is_ok_and(|held| held.is_some_and(|text| text.starts_with(trace::OPENING)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Dialects a to d. `before` and the result list `tag=trace` for each file, and `runs` for each run.
    fn blessed(before: &str, runs: &'static str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let stem = folder.path().join("order");
        let goldens = Goldens { stem: &stem, dialects: vec!["a", "b", "c", "d"], scenario: Path::new("order.yaml") };
        for (tag, trace) in before.split_whitespace().filter_map(|pair| pair.split_once('=')) {
            goldens.write(goldens.file(tag), &format!("{trace}\n")).unwrap();
        }
        let traces: Vec<_> = runs.split(' ').filter_map(|pair| pair.split_once('=')).collect();
        let traces: Vec<_> = traces.into_iter().map(|(dialect, trace)| (dialect, format!("{trace}\n"))).collect();
        let runs: Vec<_> = traces.iter().map(|(dialect, trace)| Observed { dialect, envoy: "1.2", trace }).collect();
        goldens.bless(&runs).unwrap();
        assert!(runs.iter().all(|run| goldens.compare(run).unwrap().is_none()));
        assert_eq!(goldens.bless(&runs).unwrap(), []);
        let tags = ["a", "a@1.2", "b", "b@1.2", "c", "c@1.2", "d"].into_iter();
        join(tags.filter_map(|tag| Some(format!("{tag}={}", read(&goldens.file(tag)).unwrap()?.trim()))), " ")
    }

    #[test]
    fn blessing_keeps_one_file_for_each_row_of_equal_traces() {
        for (before, runs, after) in [
            ("", "a=x b=x c=y d=y", "a=x c=y"),
            ("a=x b=x c=x d=x", "a=x b=x c=x d=x", "a=x"),
            ("a=x", "a=x b=y c=x d=x", "a=x b=y c=x"),
            ("a=x", "b=y", "a=x b=y c=x"),
            ("a=x c=y", "a=z", "a=z b=x c=y"),
            ("", "c=y", "c=y"),
            ("a=x a@1.2=y", "a=y b=y c=z", "a=x a@1.2=y c@1.2=z"),
        ] {
            assert_eq!(blessed(before, runs), after, "{runs} over {before}");
        }
    }

    #[test]
    fn a_golden_in_its_usual_place_names_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let stem = folder.path().join("golden/order");
        let goldens =
            Goldens { stem: &stem, dialects: vec!["a"], scenario: &folder.path().join("scenarios/order.yaml") };
        goldens.bless(&[Observed { dialect: "a", envoy: "1.2", trace: "x\n" }]).unwrap();
        assert_eq!(std::fs::read_to_string(goldens.file("a")).unwrap(), "---\nsource: chainproof\n---\nx\n");
    }

    #[test]
    fn a_golden_is_read_whatever_its_header_names() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("order@proposal.snap");
        for header in [HEADER, "---\nsource: tests/filters.rs\nexpression: trace\n"] {
            std::fs::write(&path, format!("{header}---\n- outcome: served\n")).unwrap();
            assert_eq!(read(&path).unwrap().as_deref(), Some("- outcome: served\n"), "{header}");
        }
    }

    #[test]
    fn only_a_name_with_a_dialect_is_a_goldens() {
        let split = |name| split_name(Path::new(name));
        assert_eq!(split("g/a@b@istio-1.30.snap"), Some(("g/a@b".into(), "istio-1.30")));
        assert_eq!(split("g/a@proposal@1.36.4.snap"), Some(("g/a".into(), "proposal")));
        for name in
            ["parser__ast.snap", "render@dark.snap", "icon@2.snap", "a@istio-1.30.snap.new", "a@proposal/b.snap"]
        {
            assert_eq!(split(name), None, "{name}");
        }
    }
}
