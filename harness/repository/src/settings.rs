//! chainproof.yaml.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chainproof_source::error::{Error, Result};
use chainproof_source::{Document, Text, parse_own, pointer};
use glob::{MatchOptions, Pattern};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::environment::{Environment, Part, Release};
use crate::files::{Files, text_of};
use crate::paths::{folder_of, without_dots};

pub const FILE_NAME: &str = "chainproof.yaml";

/// A repository's environments and settings. Paths and globs start at this file's folder.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "chainproof.yaml")]
struct Written {
    /// What is applied to each cluster. Without any, each Kustomize root and chart that is found is one.
    environments: BTreeMap<String, WrittenEnvironment>,
    /// Values for Flux's `${NAME}`.
    variables: BTreeMap<String, Text>,
    /// Globs of the files and folders to pass over.
    exclude: Vec<String>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct WrittenEnvironment {
    /// Files and folders. The kustomizations and charts in them are rendered.
    paths: Vec<PathBuf>,
    /// The folder of a Helm chart.
    chart: Option<PathBuf>,
    /// The chart's values files. A later one wins.
    values: Vec<PathBuf>,
    /// The name of the chart's release. By default, that of its folder.
    release: Option<String>,
    /// That of the release, and of resources without one.
    namespace: Option<String>,
    /// Values for `${NAME}` that go before those of the repository.
    variables: BTreeMap<String, Text>,
}

pub fn schema() -> Value {
    schemars::schema_for!(Written).into()
}

#[derive(Clone)]
pub struct Settings {
    folder: PathBuf,
    written: Written,
    document: Document,
}

/// An environment of the file, before its `paths` have been looked into.
pub struct Named {
    pub environment: Environment,
    pub paths: Vec<PathBuf>,
}

impl Settings {
    /// The nearest one in a folder or above it, within the repository.
    pub fn find(files: &Files, start: &Path) -> Result<Option<Self>> {
        for folder in start.ancestors().take_while(|folder| files.top_of(folder).is_some()) {
            let path = folder.join(FILE_NAME);
            if let Some(bytes) = files.bytes(&path)? {
                return Self::read(&path, &bytes).map(Some);
            }
        }
        Ok(None)
    }

    fn read(path: &Path, bytes: &[u8]) -> Result<Self> {
        let document = parse_own(&text_of(path, bytes)?)?.pop();
        let mut document = document.unwrap_or_else(|| Document::generated(FILE_NAME, json!({})));
        document.prune_nulls();
        let settings = Self { folder: folder_of(path).to_owned(), written: document.read("")?, document };
        for (name, environment) in &settings.written.environments {
            if environment.chart.is_none() && environment.paths.is_empty() {
                return Err(settings.error(name, "needs `paths` or a `chart`"));
            }
            if environment.chart.is_none() && (environment.release.is_some() || !environment.values.is_empty()) {
                return Err(settings.error(name, "has `values` or a `release`, but no `chart`"));
            }
        }
        Ok(settings)
    }

    pub fn error(&self, environment: &str, problem: &str) -> Error {
        let at = self.document.locate(&format!("/environments/{}", pointer::escape(environment)));
        Error::invalid(at, format!("the environment `{environment}` {problem}"))
    }

    pub fn variables(&self) -> BTreeMap<String, String> {
        plain(&self.written.variables).collect()
    }

    pub fn exclusions(&self) -> Result<Vec<Exclusion>> {
        let read = |(index, glob): (usize, &String)| {
            let at = || self.document.locate(&format!("/exclude/{index}"));
            Exclusion::new(&self.folder, glob).map_err(|problem| Error::invalid(at(), problem))
        };
        self.written.exclude.iter().enumerate().map(read).collect()
    }

    pub fn environments(&self) -> Vec<Named> {
        let located = |path: &PathBuf| without_dots(&self.folder.join(path));
        let named = |(name, written): (&String, &WrittenEnvironment)| {
            let release = written.chart.as_ref().map(|chart| Release {
                chart: located(chart),
                values: written.values.iter().map(located).collect(),
                name: written.release.clone(),
            });
            let environment = Environment {
                namespace: written.namespace.clone(),
                variables: plain(&written.variables).collect(),
                ..Environment::new(name.clone(), Vec::from_iter(release.map(Part::Chart)))
            };
            Named { environment, paths: written.paths.iter().map(located).collect() }
        };
        self.written.environments.iter().map(named).collect()
    }
}

fn plain(variables: &BTreeMap<String, Text>) -> impl Iterator<Item = (String, String)> {
    variables.iter().map(|(name, value)| (name.clone(), value.0.clone()))
}

/// A glob, with the folder at which it starts.
pub struct Exclusion {
    folder: PathBuf,
    pattern: Pattern,
}

impl Exclusion {
    pub fn new(folder: &Path, glob: &str) -> Result<Self, String> {
        let pattern = Pattern::new(glob.trim_start_matches("./").trim_end_matches('/'));
        let pattern = pattern.map_err(|error| format!("`{glob}` is no glob: {}", error.msg))?;
        Ok(Self { folder: folder.to_owned(), pattern })
    }

    /// Whether it matches the file, or a folder that holds it.
    pub fn covers(&self, file: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let within = file.strip_prefix(&self.folder).unwrap_or(file);
        within
            .ancestors()
            .chain(file.ancestors().filter(|_| self.pattern.as_str().starts_with('/')))
            .any(|path| self.pattern.matches_path_with(path, options))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_covers_files_and_whole_folders() {
        for (glob, file, is_covered) in [
            ("docs/**", "/top/docs/a/b.yaml", true),
            ("./docs/", "/top/docs/a/b.yaml", true),
            ("docs", "/top/k8s/docs/b.yaml", false),
            ("*.yaml", "/top/k8s/b.yaml", false),
            ("**/*.enc.yaml", "/top/b.enc.yaml", true),
            ("/top/k8s", "/top/k8s/b.yaml", true),
        ] {
            assert_eq!(Exclusion::new(Path::new("/top"), glob).unwrap().covers(Path::new(file)), is_covered, "{glob}");
        }
    }
}
