//! Finds the scenarios below some paths, and the goldens that belong to them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chainproof_envoy::Runtime;
use chainproof_model::dialect::Dialect;

use super::{Failure, GoldenMode, RunResult, Scenario, Verdict};
use crate::error::{Error, Result};

pub struct Suite {
    /// Each with the path of its goldens, less the dialect and the extension.
    pub scenarios: Vec<(Arc<Scenario>, Option<PathBuf>)>,
    /// The folders in which every golden must belong to one of the scenarios.
    golden_folders: Vec<PathBuf>,
}

pub struct Job {
    pub scenario: Arc<Scenario>,
    pub dialect: &'static Dialect,
    /// An index into the pool's Envoys.
    pub envoy: usize,
    pub golden: Option<PathBuf>,
}

impl Job {
    /// The `--golden` that finds the same goldens when the scenario is run alone.
    pub(super) fn golden_flag(&self, given: &Path) -> Option<PathBuf> {
        let (path, stem) = (&self.scenario.path, self.golden.as_ref()?);
        let is_same = mirror(path, path, Some(given)).is_some_and(|alone| alone.with_extension("") == *stem);
        Some(if is_same { given } else { stem.parent()? }.to_owned())
    }
}

/// Where the goldens of a file or folder go: below `golden`, or else in `golden/` beside the enclosing `scenarios/`.
fn mirror(path: &Path, given: &Path, golden: Option<&Path>) -> Option<PathBuf> {
    let enclosing = |path: &Path| {
        path.ancestors().find(|folder| folder.file_name().is_some_and(|name| name == "scenarios")).map(Path::to_owned)
    };
    let is_plain = path.components().all(|part| part != std::path::Component::ParentDir) && enclosing(path).is_some();
    let full = if is_plain { path.to_owned() } else { path.canonicalize().ok()? };
    match (enclosing(&full), golden) {
        (Some(root), _) => Some(
            golden.map_or_else(|| root.with_file_name("golden"), Path::to_owned).join(full.strip_prefix(&root).ok()?),
        ),
        (None, Some(golden)) if given.is_dir() => Some(golden.join(path.strip_prefix(given).ok()?)),
        (None, golden) => Some(golden?.join(path.file_name()?)),
    }
}

impl Suite {
    pub fn find(paths: &[PathBuf], golden: Option<&Path>) -> Result<Self> {
        let (mut scenarios, mut golden_folders, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for given in paths {
            let before = scenarios.len();
            if !given.exists() {
                return Err(Error::usage(format!(
                    "there is no {}. `chainproof init` writes a first scenario",
                    given.display()
                )));
            }
            let files = chainproof_source::yaml_files(given)?;
            for file in &files {
                let Some(scenario) = Scenario::load(file)? else { continue };
                scenarios.push((Arc::new(scenario), mirror(file, given, golden).map(|path| path.with_extension(""))));
            }
            if scenarios.len() == before {
                let hint = if given.is_dir() {
                    "`chainproof init` writes one"
                } else {
                    "for a manifest, use `chainproof explain --observe`"
                };
                return Err(Error::usage(format!("{} holds no scenario: {hint}", given.display())));
            }
            golden_folders.extend(mirror(given, given, golden).filter(|_| given.is_dir()));
        }
        scenarios.retain(|(scenario, _)| seen.insert(scenario.path.clone()));
        let mut owners = BTreeMap::new();
        for (scenario, stem) in scenarios.iter().filter_map(|(scenario, stem)| Some((scenario, stem.as_ref()?))) {
            if let Some(other) = owners.insert(stem, &scenario.path) {
                return Err(Error::usage(format!(
                    "{} and {} would share their goldens: rename one",
                    other.display(),
                    scenario.path.display()
                )));
            }
        }
        Ok(Self { scenarios, golden_folders })
    }

    /// One for each scenario, dialect and Envoy. Those of one Envoy are together, so that it stays warm.
    pub fn jobs(&self, envoys: usize) -> Vec<Job> {
        let runs = || {
            self.scenarios.iter().flat_map(|(scenario, golden)| {
                scenario.dialects.iter().map(move |&dialect| (scenario, dialect, golden))
            })
        };
        let job = |envoy| {
            move |(scenario, dialect, golden): (&Arc<Scenario>, _, &Option<PathBuf>)| Job {
                scenario: scenario.clone(),
                dialect,
                envoy,
                golden: golden.clone(),
            }
        };
        (0..envoys).flat_map(|envoy| runs().map(job(envoy))).collect()
    }

    /// The goldens that no scenario owns.
    fn orphans(&self) -> Vec<PathBuf> {
        let stems =
            self.scenarios.iter().filter_map(|(scenario, stem)| Some((scenario, stem.as_ref()?.to_string_lossy())));
        let owned: HashSet<_> = stems
            .flat_map(|(scenario, stem)| {
                scenario.dialects.iter().map(move |d| PathBuf::from(format!("{stem}@{}", d.name)))
            })
            .collect();
        let is_owned = |path: &Path| {
            let stem = path.with_extension("");
            let general = stem
                .to_str()
                .and_then(|stem| stem.rsplit_once('@'))
                .filter(|(_, version)| version.parse::<chainproof_envoy::Version>().is_ok());
            owned.contains(&stem) || general.is_some_and(|(stem, _)| owned.contains(Path::new(stem)))
        };
        let files =
            self.golden_folders.iter().flat_map(|folder| walkdir::WalkDir::new(folder).sort_by_file_name()).flatten();
        files
            .map(walkdir::DirEntry::into_path)
            .filter(|path| path.extension().is_some_and(|e| e == "snap") && !is_owned(path))
            .collect()
    }

    /// Deletes the orphans when blessing, and gives a failure for each that is left.
    pub fn settle_orphans(&self, mode: GoldenMode, runtime: Runtime) -> Vec<RunResult> {
        let failure = |path: PathBuf| {
            let message = "no scenario owns this golden. Delete it, or rerun with --bless".to_owned();
            let failures = vec![Failure { message: message.clone(), ..Failure::default() }];
            let blank = RunResult::new(path.display().to_string(), "", String::new(), runtime);
            RunResult { outcome: Verdict::Fail, detail: Some(message), failures, ..blank }
        };
        self.orphans()
            .into_iter()
            .filter(|path| mode != GoldenMode::Bless || std::fs::remove_file(path).is_err())
            .map(failure)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_golden_of_this_project_belongs_to_a_scenario() {
        let suite = Suite::find(&[Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scenarios")], None).unwrap();
        assert_eq!(suite.orphans(), Vec::<PathBuf>::new());
    }
}
