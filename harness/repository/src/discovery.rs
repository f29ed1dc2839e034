//! Sorts the files of a folder into Kustomize roots, charts and plain manifests.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use chainproof_source::error::Result;
use chainproof_source::is_yaml;
use itertools::Itertools;

use crate::environment::{Part, Release};
use crate::files::Files;
use crate::kustomization::{self, Kustomization, Needs};
use crate::paths::folder_of;
use crate::{chart, settings};

#[derive(Default)]
pub struct Found {
    /// Each kustomization that no other uses, and each chart with its own values.
    pub roots: Vec<Part>,
    /// Each chart again, with each of its other values files.
    pub variants: Vec<Release>,
    /// The YAML and JSON files that belong to no tool.
    pub plain: Vec<PathBuf>,
    /// Those that lie among a tool's files, and that it does not read.
    pub unused: Vec<PathBuf>,
}

/// Whether the file makes its folder one for a tool.
pub fn marks_a_root(file: &Path) -> bool {
    is_named(file, &kustomization::FILE_NAMES) || is_named(file, &[chart::FILE_NAME])
}

fn is_named(file: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| file.ends_with(name))
}

impl Found {
    pub fn among(files: &Files, listed: &[PathBuf]) -> Result<Self> {
        let mut found = Self::default();
        let outside_charts = found.add_charts(files, listed)?;
        found.add_kustomizations(files, &outside_charts)?;
        Ok(found)
    }

    /// Gives the files that are in no chart.
    fn add_charts<'a>(&mut self, files: &Files, listed: &'a [PathBuf]) -> Result<Vec<&'a Path>> {
        let charts: HashSet<_> =
            listed.iter().filter(|file| file.ends_with(chart::FILE_NAME)).map(|file| folder_of(file)).collect();
        let mut others = Vec::new();
        for file in listed {
            // The outermost, since a chart holds those that it depends on.
            let Some(folder) = file.ancestors().filter(|folder| charts.contains(folder)).last() else {
                others.push(file.as_path());
                continue;
            };
            let release = |values| Release { chart: folder.to_owned(), values, name: None };
            let within = file.strip_prefix(folder).unwrap_or(file);
            if within == Path::new(chart::FILE_NAME) {
                if chart::is_application(files, file)? {
                    self.roots.push(Part::Chart(release(Vec::new())));
                }
            } else if folder_of(file) == folder && chart::is_other_values(file) {
                self.variants.push(release(vec![file.clone()]));
            } else if is_yaml(file) && !CHART_CONTENTS.iter().any(|known| within.starts_with(known)) {
                self.unused.push(file.clone());
            }
        }
        Ok(others)
    }

    fn add_kustomizations(&mut self, files: &Files, listed: &[&Path]) -> Result<()> {
        let marked = listed.iter().filter(|file| is_named(file, &kustomization::FILE_NAMES));
        let mut candidates = Vec::new();
        let mut bases = HashSet::new();
        let mut used = HashSet::new();
        // The folders in which Kustomize decides what is applied.
        let mut governed = HashSet::new();
        for folder in marked.map(|file| folder_of(file)).unique() {
            let Some(kustomization) = Kustomization::in_folder(files, folder)? else { continue };
            if !kustomization.is_component() {
                candidates.push(folder);
            }
            let needs = Needs::of(files, folder)?;
            bases.extend(needs.kustomizations.iter().skip(1).map(|base| base.folder().to_owned()));
            for file in needs.bundle.into_keys() {
                if file.starts_with(folder) {
                    governed.insert(folder_of(&file).to_owned());
                }
                used.insert(file);
            }
        }
        let roots = candidates.into_iter().filter(|folder| !bases.contains(*folder));
        self.roots.extend(roots.map(|folder| Part::Kustomization(folder.to_owned())));
        for &file in listed {
            if is_yaml(file) && !used.contains(file) && !file.ends_with(settings::FILE_NAME) {
                let list = if governed.contains(folder_of(file)) { &mut self.unused } else { &mut self.plain };
                list.push(file.to_owned());
            }
        }
        Ok(())
    }
}

/// What Helm reads of a chart without being told to.
const CHART_CONTENTS: [&str; 6] = ["templates", "charts", "crds", "files", "values.yaml", "values.schema.json"];
