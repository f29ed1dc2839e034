//! One test for each scenario file, on a real Envoy.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::path::{Path, PathBuf};

use chainproof::Harness;
use rstest::rstest;

/// Manifests that scenarios share have their kind in their name, as in `shop.manifests.yaml`.
#[rstest]
fn scenario(
    #[base_dir = "scenarios"]
    #[files("**/*.y*ml")]
    #[exclude(r"\.(manifests|envoyfilter|wasmplugin|gateway)\.ya?ml$")]
    path: PathBuf,
) {
    let relative = path.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap_or(&path);
    let report = match Harness::shared().and_then(|harness| harness.trace(relative)) {
        Ok(report) => report,
        Err(error) if is_manifest(&path) => return eprintln!("skipped: {error}"),
        Err(error) => panic!("{error}"),
    };
    report.assert_passed();
    for (golden, text) in report.goldens() {
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path(std::path::absolute(golden.parent().unwrap()).unwrap());
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        // Several Envoy versions share one golden.
        settings.bind(|| {
            insta::allow_duplicates!(insta::assert_snapshot!(golden.file_stem().unwrap().to_str().unwrap(), text))
        });
    }
}

fn is_manifest(path: &Path) -> bool {
    std::fs::read_to_string(path).is_ok_and(|text| text.lines().any(|line| line.starts_with("kind:")))
}
