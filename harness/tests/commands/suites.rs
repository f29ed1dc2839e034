//! Running many scenarios: selection, independence, watching and fuzzing.

use serde_json::Value;

use crate::background::Process;
use crate::fixtures::*;
use crate::support::{Folder, project};

#[test]
fn an_envoy_older_than_min_envoy_gives_a_stated_skip() {
    let folder = check(&format!("{REVERSED}\nmin_envoy: '1.999'"));
    folder.write("checks/old.yaml", scenario(&format!("{IN_ORDER}\nmin_envoy: '1.9'")));
    folder
        .run("run checks")
        .exits(0)
        .says("SKIP checks/order.yaml")
        .says("1.999")
        .says("1 passed, 0 failed, 1 skipped");
    let report = folder.run("run checks --format json").json();
    assert_eq!(column(&report["results"], "outcome"), ["pass", "skip"]);
    assert!(text(&report["results"][1]["detail"]).contains("1.999"));
}

#[test]
fn shards_partition_the_runs_evenly() {
    let folder = mesh(&two_plugins());
    for name in ["a", "b", "c", "d"] {
        folder
            .write(&format!("checks/{name}.yaml"), scenario(IN_ORDER).replace("istio-1.27", "istio-1.27, istio-1.30"));
    }
    let runs = |flags: &str| {
        let report = folder.run(&format!("run checks --format json {flags}")).exits(0).json();
        list(&report["results"]).iter().map(|run| format!("{} {}", run["scenario"], run["dialect"])).collect::<Vec<_>>()
    };
    let shards = [1, 2, 3].map(|index| runs(&format!("--shard {index}/3")));
    assert_eq!(shards.each_ref().map(Vec::len), [3, 3, 2]);
    let mut together = shards.concat();
    together.sort();
    assert_eq!(together, runs(""));
    assert_eq!(runs("--shard 9/9"), [""; 0]);
}

#[test]
fn isolation_order_and_parallelism_do_not_change_results() {
    let (folder, plugins) = (Folder::new(), project("scenarios/plugins"));
    let results = |flags: &str| {
        let mut command = folder.command(&format!("run --dialect istio-1.30 --golden . --bless --format json {flags}"));
        let done = crate::support::Done::from(command.arg(&plugins).output().unwrap()).exits(0);
        done.json()["results"].as_array().unwrap().clone()
    };
    let by_name = |mut results: Vec<Value>| {
        results.sort_by_key(|result| result["scenario"].to_string());
        results
    };
    let (isolated, shuffled) = (results("--isolate"), results("--jobs 1 --shuffle 7"));
    assert_eq!(isolated.iter().filter(|result| text(&result["scenario"]).contains("shared-name")).count(), 2);
    assert_ne!(shuffled, isolated, "the order should differ");
    for pooled in [shuffled, results("--jobs 1"), results("--jobs 3")] {
        assert_eq!(by_name(pooled), by_name(isolated.clone()));
    }
}

#[test]
fn repeat_runs_each_scenario_that_often() {
    check(IN_ORDER).run("run checks --repeat 3").exits(0).says("3 passed");
}

#[test]
fn watch_reruns_only_what_a_saved_file_affects() {
    const IDLE: &str = "Waiting for a file";
    let (folder, alone) = (check(IN_ORDER), "requests: [{expect: {status: 200}}]");
    folder.write("checks/alone.yaml", alone);
    let watch = Process::start(folder.command("run checks --watch --verbose"));
    let save = |saved: &str, content: &str| {
        // As editors save, so that a half-written file is never read.
        std::fs::rename(folder.write("draft", content).path("draft"), folder.path(saved)).unwrap();
    };
    let verdicts = || {
        let said = watch.until(IDLE);
        let lines = said.lines().filter(|line| line.starts_with("PASS") || line.starts_with("FAIL"));
        lines.map(|line| line.split("  ").next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(verdicts(), ["PASS checks/alone.yaml", "PASS checks/order.yaml"]);

    save("mesh.yaml", &two_plugins().replace("priority: 20", "priority: 5"));
    assert_eq!(verdicts(), ["FAIL checks/order.yaml"]);

    save("checks/new.yaml", alone);
    assert_eq!(verdicts(), ["PASS checks/new.yaml"]);

    save("checks/order.yaml", &scenario("requets: []"));
    watch.until("checks/order.yaml:5");
    save("checks/order.yaml", &scenario(REVERSED));
    assert_eq!(verdicts(), ["PASS checks/order.yaml"]);
}

#[test]
fn a_short_seeded_fuzz_finds_nothing() {
    let folder = Folder::new();
    folder.run("fuzz --cases 24 --seed 1").exits(0).says("24 cases");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 0);
}
