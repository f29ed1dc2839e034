//! `cargo bench`: the speed targets of docs/performance.md, each as a ratio of two measurements in this one run.
//!
//! Linux only, since CPU time and memory come from /proc. Name some of [`PARTS`] to run only those.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod inputs;
mod large;
mod meter;

use std::path::Path;
use std::process::{Command, ExitCode};

use meter::{Usage, measure};

const PARTS: [&str; 8] = ["run", "container", "explain", "lint", "large", "send", "reach", "growth"];
const JOBS: &str = "2";
const BINARY: &str = env!("CARGO_BIN_EXE_chainproof");

fn chainproof(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments.split(' ')).current_dir(folder);
    command
}

fn repeat(runs: usize, mut command: Command) -> Vec<Usage> {
    (0..runs).map(|_| measure(&mut command)).collect()
}

fn median(usages: &[Usage], figure: impl Fn(&Usage) -> f64) -> Usage {
    let mut sorted = usages.to_vec();
    sorted.sort_by(|a, b| figure(a).total_cmp(&figure(b)));
    sorted[sorted.len() / 2]
}

fn seconds(usages: &[Usage]) -> f64 {
    median(usages, |usage| usage.seconds).seconds
}

#[derive(Default)]
struct Table {
    misses: usize,
}

impl Table {
    fn row(&mut self, what: &str, [a, b]: [f64; 2], unit: &str, at_most: Option<f64>) {
        let ratio = a / b;
        let verdict = at_most.map(|bound| {
            // A figure of zero was not measured.
            let holds = ratio > 0.0 && ratio <= bound;
            self.misses += usize::from(!holds);
            format!("at most {bound:.2}: {}", if holds { "holds" } else { "MISSED" })
        });
        println!("{what:52} {a:8.3} / {b:8.3} {unit:2} = {ratio:6.2}  {}", verdict.unwrap_or_default());
    }
}

fn main() -> ExitCode {
    let parts: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if let Some(unknown) = parts.iter().find(|part| !PARTS.contains(&part.as_str())) {
        eprintln!("there is no part `{unknown}`, only {}", PARTS.join(", "));
        return ExitCode::from(2);
    }
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|named| named == part);
    let folder = tempfile::tempdir().unwrap();
    let (folder, mut table) = (folder.path(), Table::default());
    inputs::write_all(folder);
    // This fetches Envoy if need be, and warms the page cache.
    measure(&mut chainproof(folder, "run 200/0.yaml"));
    let run = |runs, arguments: &str| repeat(runs, chainproof(folder, &format!("run --jobs {JOBS} {arguments}")));

    if wants("run") {
        let (pooled, isolated, large) = (run(15, "200"), run(1, "200 --isolate"), run(3, "2000"));
        // No target: this measures how fast Envoy starts.
        table.row("200 scenarios: --isolate / pooled", [seconds(&isolated), seconds(&pooled)], "s", None);
        let typical = median(&pooled, |usage| usage.own_cpu / usage.children_cpu);
        table.row(
            "CPU time of the pooled run: harness / Envoy",
            [typical.own_cpu, typical.children_cpu],
            "s",
            Some(0.25),
        );
        table.row("2,000 scenarios / 200", [seconds(&large), seconds(&pooled)], "s", Some(11.0));
        table.row(
            "peak memory of 2,000, with the Envoys / 1 GB",
            [large.iter().map(|usage| usage.peak_megabytes).fold(0.0, f64::max), 1000.0],
            "MB",
            Some(1.0),
        );
    }
    let in_containers = "--runtime container --image local";
    if wants("container")
        && chainproof(folder, &format!("run 200/0.yaml {in_containers}")).output().unwrap().status.success()
    {
        let (pooled, isolated) =
            (run(3, &format!("200 {in_containers}")), run(1, &format!("200 {in_containers} --isolate")));
        table.row("200 scenarios in containers: --isolate / pooled", [seconds(&isolated), seconds(&pooled)], "s", None);
    } else if wants("container") {
        println!("containers are not measured, since Docker could not run one");
    }
    if wants("explain") {
        let mut version = Command::new(meter::cached_envoy());
        version.arg("--version");
        let times = [chainproof(folder, "explain few.yaml"), version].map(|command| seconds(&repeat(31, command)));
        table.row("explain on 6 resources / envoy --version", times, "s", Some(3.0));
    }
    if wants("lint") {
        let times = ["500", "50"]
            .map(|namespaces| seconds(&repeat(5, chainproof(folder, &format!("lint mesh-{namespaces}.yaml")))));
        table.row("lint on 10,000 resources / on 1,000", times, "s", Some(12.0));
    }
    if wants("large") {
        large_mesh(folder, &mut table);
    }
    if wants("send") {
        large::write_part(folder, 20);
        let commands =
            ["send 20.yaml --client team-0/app-8 http://app-2/app-2/x", "explain 20.yaml --workload app-2 --observe"];
        let times = commands.map(|arguments| seconds(&repeat(9, chainproof(folder, arguments))));
        table.row("send over two hops / explain --observe", times, "s", Some(2.0));
    }
    if wants("reach") {
        let [more, fewer] = [1000, 100].map(|workloads| {
            large::write_part(folder, workloads);
            measure(&mut chainproof(folder, &format!("reach {workloads}.yaml --jobs {JOBS} --format json")))
        });
        table.row("reach on 1,000 workloads / on 100", [more.seconds, fewer.seconds], "s", Some(15.0));
        table.row("peak memory of that, with the Envoys / 1 GB", [more.peak_megabytes, 1000.0], "MB", Some(1.0));
    }
    if wants("growth") {
        growth(folder, &mut table);
    }
    ExitCode::from(u8::from(table.misses > 0))
}

/// Commands that concern every sidecar and every Service.
fn growth(folder: &Path, table: &mut Table) {
    for (what, arguments) in [
        ("lint --observe", "lint N.yaml --observe"),
        ("diff of a mesh-wide Sidecar", "diff N.yaml --against N.yaml sidecar.yaml"),
        ("diff of a rule for each Service", "diff N.yaml --against N.yaml N-rules.yaml"),
    ] {
        let times = [1000, 100].map(|workloads| {
            large::write_part(folder, workloads);
            large::write_additions(folder, workloads);
            measure(&mut chainproof(folder, &arguments.replace('N', &workloads.to_string()))).seconds
        });
        table.row(&format!("{what}: 1,000 / 100"), times, "s", Some(15.0));
    }
}

fn large_mesh(folder: &Path, table: &mut Table) {
    large::write(folder);
    let mut parses = [(); 5].map(|()| large::parse(folder));
    parses.sort_by(f64::total_cmp);
    let mut peak = 0.0_f64;
    for (what, arguments, most) in [
        ("lint of the large mesh / parsing it", "lint large", 5.0),
        ("diff of one policy's line / parsing", "diff large --against large-one", 8.0),
        ("diff of a line for every proxy / parsing", "diff large --against large-all", 8.0),
    ] {
        let usages = repeat(3, chainproof(folder, arguments));
        table.row(what, [seconds(&usages), parses[2]], "s", Some(most));
        peak = usages.iter().map(|usage| usage.peak_megabytes).fold(peak, f64::max);
    }
    table.row("peak memory of those / 1 GB", [peak, 1000.0], "MB", Some(1.0));
}
