//! One test for each scenario file, on a real Envoy. The files are found when the tests run.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use chainproof::Harness;
use chainproof_scenario::Suite;
use libtest_mimic::{Arguments, Failed, Trial};

fn main() -> ExitCode {
    let suite = Suite::find(&[PathBuf::from("scenarios")], None).expect("the scenario folder is there");
    let paths = suite.entries.iter().map(|entry| entry.path.clone());
    let mut trials: Vec<_> = paths.map(|path| Trial::test(test_name(&path), move || run(&path))).collect();
    let strays = [suite.orphans(), suite.passed_over].concat();
    trials.push(Trial::test("every_file_and_golden_belongs_to_a_scenario", move || match strays[..] {
        [] => Ok(()),
        _ => Err(format!("these belong to none: {strays:#?}").into()),
    }));
    let signals = Trial::test("the_library_leaves_signals_to_its_caller", leaves_signals_alone);
    trials.push(signals.with_ignored_flag(!cfg!(target_os = "linux")));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn leaves_signals_alone() -> Result<(), Failed> {
    Harness::shared()?.run("scenarios/mixed-sort/rag-mcp.yaml")?.assert_passed();
    let status = std::fs::read_to_string("/proc/self/status")?;
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).ok_or("no SigCgt")?;
    let caught = u64::from_str_radix(caught.trim(), 16)?;
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
        assert_eq!(caught & (1 << (signal - 1)), 0, "the signal {signal} has a handler");
    }
    Ok(())
}

fn test_name(path: &Path) -> String {
    path.with_extension("").to_string_lossy().replace('/', "::").replace('-', "_")
}

fn run(path: &Path) -> Result<(), Failed> {
    let report = Harness::shared()?.trace(path)?;
    if !report.passed() {
        return Err(report.into());
    }
    for (golden, text) in report.goldens() {
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path(std::path::absolute(golden.parent().ok_or("a golden is in a folder")?)?);
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        let name = golden.file_stem().unwrap_or_default().to_string_lossy();
        // Dialects and Envoy versions share goldens.
        settings.bind(|| insta::allow_duplicates!(insta::assert_snapshot!(name.as_ref(), text)));
    }
    Ok(())
}
