//! `helm template`, and the lines of the template that each object came from.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use chainproof_source::error::{Error, Result};
use chainproof_source::{Document, parse};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::Renderer;
use super::stage::Stage;
use super::tool::Run;
use crate::environment::Release;
use crate::files::{Bundle, text_of};
use crate::paths::shown;

/// A chart may ask whether the cluster has these, and leave its mesh resources out if not.
const MESH_APIS: &str = "networking.istio.io/v1,networking.istio.io/v1beta1,networking.istio.io/v1alpha3,\
    security.istio.io/v1,security.istio.io/v1beta1,telemetry.istio.io/v1,telemetry.istio.io/v1alpha1,\
    extensions.istio.io/v1alpha1,gateway.networking.k8s.io/v1,gateway.networking.k8s.io/v1beta1";

impl Renderer<'_> {
    pub fn helm(&self, release: &Release, bundle: &Bundle) -> Result<Vec<Document>> {
        let subject = shown(&release.chart);
        let program = which::which("helm").map_err(|_| {
            Error::usage(format!("{subject} is a Helm chart. Put `helm` on the PATH, or leave it out with --exclude"))
        })?;
        let stage = Stage::with(bundle)?;
        let run = Run {
            program,
            arguments: self.arguments(release),
            stage: &stage,
            subject,
            advice: "chainproof fetches no dependency, and takes values from chainproof.yaml. --exclude leaves a chart out",
            is_confined: self.is_confined,
        };
        let output = run.output()?;
        let printed: Vec<_> = output.text.lines().collect();
        let mut templates = HashMap::new();
        let trace = |document: Document| {
            let span = document.span();
            let Some(path) = template_of(&printed[..*span.start() as usize], &release.chart) else { return document };
            let template = templates.entry(path).or_insert_with_key(|path| text_of(path, bundle.get(path)?).ok());
            // That of a packed dependency is no file.
            let Some(template) = template else { return document };
            let lines = template_lines(&printed[*span.start() as usize - 1..*span.end() as usize], &template.text);
            document.moved_to(template, &|line| {
                lines.get(line.saturating_sub(*span.start()) as usize).copied().unwrap_or(1)
            })
        };
        Ok(parse(&output)?.into_iter().map(trace).collect())
    }

    /// Each of the user's texts is joined to its flag, so that none is taken for one.
    fn arguments(&self, release: &Release) -> Vec<OsString> {
        let of_folder = || {
            let folder = release.chart.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            folder.replace(|character: char| !character.is_ascii_alphanumeric(), "-").trim_matches('-').to_owned()
        };
        let mut arguments: Vec<OsString> = vec![
            "template".into(),
            "--skip-tests".into(),
            format!("--api-versions={MESH_APIS}").into(),
            format!("--namespace={}", self.namespace.unwrap_or("default")).into(),
        ];
        for file in &release.values {
            arguments.extend(["--values".into(), Stage::copy_of(file).into()]);
        }
        let name = release.name.clone().unwrap_or_else(of_folder);
        arguments.extend(["--".into(), name.into(), Path::new(".").join(Stage::copy_of(&release.chart)).into()]);
        arguments
    }
}

/// From the last `# Source: CHART/templates/…` among the lines before an object.
fn template_of(before: &[&str], chart: &Path) -> Option<PathBuf> {
    let source = before.iter().rev().find_map(|line| line.strip_prefix("# Source: "))?;
    Some(chart.join(source.split_once('/')?.1))
}

/// The number of the template's line for each line of an object. They are matched by their keys, since values differ.
/// What an action printed gets the line that follows the last match, which is where that action stands.
fn template_lines(object: &[&str], template: &str) -> Vec<u32> {
    let all: Vec<_> = template.lines().collect();
    let mut start = 0;
    let documents = all.split_inclusive(|line| line.starts_with("---")).map(|lines| {
        start += lines.len();
        (start - lines.len(), lines)
    });
    let kind = object.iter().find(|line| line.starts_with("kind:"));
    let likeness = |lines: &[&str]| {
        (kind.is_some_and(|kind| lines.contains(kind)), lines.iter().filter(|line| object.contains(line)).count())
    };
    let Some((start, written)) = documents.max_by_key(|(_, lines)| likeness(lines)) else { return Vec::new() };
    let number = |index: usize| (start + index.min(written.len() - 1) + 1) as u32;
    let mut numbers = Vec::new();
    for step in capture_diff_slices(Algorithm::Myers, &keys(written), &keys(object)) {
        let first = step.old_range().start;
        match step {
            DiffOp::Equal { len, .. } => numbers.extend((first..first + len).map(number)),
            _ => numbers.extend(step.new_range().map(|_| number(first))),
        }
    }
    numbers
}

fn keys<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    lines.iter().map(|line| line.split_once(':').map_or(*line, |(key, _)| key).trim()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_is_found_in_its_own_document_and_what_an_action_prints_at_that_action() {
        let template =
            "kind: A\nname: a\n---\n{{- if .on }}\nkind: B\nname: {{ .name }}\nlabels:\n{{ .labels }}\nspec: 1";
        let object = ["kind: B", "name: b", "labels:", "  x: 1", "  z: 2", "spec: 1"];
        assert_eq!(super::template_lines(&object, template), [5, 6, 7, 8, 8, 9]);
    }
}
