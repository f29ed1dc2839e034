//! The files that Helm needs for a release.

use std::path::{Path, PathBuf};

use chainproof_source::error::{Error, Result};
use chainproof_source::{is_yaml, parse};

use crate::environment::Release;
use crate::files::{Bundle, Files, text_of};
use crate::paths::shown;

pub const FILE_NAME: &str = "Chart.yaml";

/// Whether a file of this name is a chart that can be installed. A library cannot.
pub fn is_application(files: &Files, path: &Path) -> Result<bool> {
    let documents = text_of(path, &files.bytes(path)?.unwrap_or_default()).and_then(|file| parse(&file));
    Ok(!documents.is_ok_and(|documents| documents.iter().any(|chart| chart.value()["type"] == "library")))
}

/// Whether a file in a chart's own folder holds the values of one more environment, as `values-prod.yaml` does.
pub fn is_other_values(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    is_yaml(file) && stem != "values" && stem.contains("values") && !stem.contains("schema")
}

pub fn bundle(files: &Files, release: &Release) -> Result<Bundle> {
    let needed: Vec<PathBuf> = release.values.iter().cloned().chain([release.chart.join(FILE_NAME)]).collect();
    let mut paths = files.below(&release.chart)?;
    paths.push(release.chart.join(".helmignore"));
    let mut bundle = Bundle::new();
    for path in paths.iter().chain(&needed) {
        match files.bytes_for_tool(path)? {
            Some(bytes) => _ = bundle.insert(path.clone(), bytes),
            None if needed.contains(path) => return Err(Error::usage(format!("there is no file {}", shown(path)))),
            None => {}
        }
    }
    Ok(bundle)
}
