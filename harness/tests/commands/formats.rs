//! A snapshot of each report format, so that a change to its words or its layout shows in review.
//!
//! `INSTA_UPDATE=always cargo test --test commands formats` rewrites the snapshots. Read them before you commit them.

use regex::Regex;
use rstest::rstest;

use crate::support::{Done, Folder};

/// What in a report depends on the machine or the moment, and what stands for it in a snapshot.
const VARYING: [(&str, &str); 4] = [
    (r" in \d+\.\ds\b", " in [time]"),
    (r#" time="[\d.]+""#, r#" time="[time]""#),
    (r#""runtime": "(process|container)""#, r#""runtime": "[runtime]""#),
    // The same on every machine, but copied whole from its own file.
    (r"(?s)<style>.+</style>", "<style>[style sheet]</style>"),
];

/// A gateway in `old/`, and in `new/` after two edits: the plugins swap places, and the policy closes another path.
fn shop() -> Folder {
    let gateway = include_str!("formats/input/gateway.yaml");
    let filters = include_str!("formats/input/filters.yaml");
    let edited = filters.replace("priority: 10", "priority: 30").replace("[/admin]", "[/admin/*]");
    let folder = Folder::new();
    folder
        .write("old/gateway.yaml", gateway)
        .write("old/filters.yaml", filters)
        .write("new/gateway.yaml", gateway)
        .write("new/filters.yaml", edited)
        .write("split.yaml", include_str!("formats/input/split.yaml"))
        .write("faults.yaml", include_str!("formats/input/faults.yaml"))
        .write("checks/fails.yaml", include_str!("formats/input/fails.yaml"))
        .write("checks/passes.yaml", include_str!("formats/input/passes.yaml"))
        .write("checks/skips.yaml", include_str!("formats/input/skips.yaml"));
    folder
}

/// Runs a command on the default Envoy, whichever one the environment chooses for other tests.
fn run_with_defaults(folder: &Folder, arguments: &str) -> Done {
    let mut command = folder.command(arguments);
    for setting in ["ENVOY", "ENVOY_VERSION", "IMAGE", "LOG", "RUNTIME", "USER_CODE"] {
        command.env_remove(format!("CHAINPROOF_{setting}"));
    }
    command.output().unwrap().into()
}

/// The report in that format. Standard error is left out, since it says when Envoy is being fetched.
fn report(command: &str, format: &str, status: i32) -> String {
    let folder = shop();
    let run = |flags: &str| run_with_defaults(&folder, &format!("{command} {flags}")).exits(status);
    match format {
        "terminal" => run("").stdout,
        "html" | "junit" => {
            run(&format!("--{format} report"));
            folder.read("report")
        }
        _ => run(&format!("--format {format}")).stdout,
    }
}

fn assert_snapshot(name: &str, mut report: String) {
    for (pattern, stand_in) in VARYING {
        report = Regex::new(pattern).unwrap().replace_all(&report, stand_in).into_owned();
    }
    insta::with_settings!(
        {snapshot_path => "formats/snapshots", prepend_module_to_snapshot => false, omit_expression => true},
        { insta::assert_snapshot!(name, report) }
    );
}

#[rstest]
fn run(#[values("terminal", "json", "github", "junit", "html")] format: &str) {
    assert_snapshot(&format!("run-{format}"), report("run checks", format, 1));
}

#[rstest]
fn diff(#[values("terminal", "json", "markdown", "github", "html")] format: &str) {
    assert_snapshot(&format!("diff-{format}"), report("diff old --against new --observe", format, 1));
}

#[rstest]
fn lint(#[values("terminal", "json", "github", "markdown")] format: &str) {
    assert_snapshot(&format!("lint-{format}"), report("lint old faults.yaml", format, 1));
}

#[rstest]
fn explain(#[values("terminal", "json", "html")] format: &str) {
    assert_snapshot(&format!("explain-{format}"), report("explain old --observe", format, 0));
}

#[rstest]
fn send(#[values("terminal", "json", "html")] format: &str) {
    let command = "send split.yaml --client web http://ledger.pay/entries";
    assert_snapshot(&format!("send-{format}"), report(command, format, 0));
}

#[rstest]
fn reach(#[values("terminal", "json", "html")] format: &str) {
    assert_snapshot(&format!("reach-{format}"), report("reach split.yaml old", format, 0));
}
