//! Goldens that dialects share, and files that blessing must leave alone.

use crate::fixtures::*;
use crate::support::Folder;

fn suite(dialects: &str) -> Folder {
    let folder = mesh(&two_plugins());
    folder.write("scenarios/order.yaml", scenario(IN_ORDER).replace("istio-1.27", dialects));
    folder
}

fn goldens(folder: &Folder) -> Vec<String> {
    let entries = std::fs::read_dir(folder.path("golden")).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

#[test]
fn a_group_of_dialects_has_one_golden_for_each_trace() {
    let folder = suite("istio");
    folder.run("run --bless").exits(0);
    assert_eq!(goldens(&folder), ["order@istio-1.27.snap", "order@istio-1.30.snap"]);

    let shared = "golden/order@istio-1.27.snap";
    folder.write(shared, folder.read(shared).replace("200", "201"));
    folder.run("run --dialect istio-1.29").exits(1).says("differs from the golden golden/order@istio-1.27.snap");
    folder.run("run --dialect istio-1.31").exits(0);
}

#[test]
fn dialects_that_are_served_the_same_config_run_once() {
    let report = suite("higress").run("run --bless --format json").exits(0).json();
    assert_eq!(column(&report["results"], "dialect"), ["higress-2.2", "proposal"]);
    assert_eq!(report["results"][1]["same_as"], "higress-2.2");
}

#[test]
fn a_dialect_with_its_own_expectations_runs_although_its_config_is_the_same() {
    let folder = suite("higress");
    let own = "\nby_dialect: {proposal: {requests: [{expect: {status: 404}}]}}";
    folder.write("scenarios/order.yaml", folder.read("scenarios/order.yaml") + own);
    folder.run("run --bless").exits(1).says("1 passed, 1 failed");
}

#[test]
fn blessing_deletes_only_orphans_that_chainproof_wrote_and_says_so() {
    let folder = suite("istio-1.27");
    folder.run("run --bless").exits(0).says("Wrote golden/order@istio-1.27.snap");
    let trace = folder.read("golden/order@istio-1.27.snap");
    folder.write("golden/gone@proposal.snap", &trace).write("golden/copy.snap", &trace);
    folder.write("golden/other@proposal.snap", "---\nsource: tests/parser.rs\n---\nAdd(1, 2)\n");
    folder.write("golden/broken@proposal.snap", &trace).write("scenarios/broken.yaml", "requests: [");
    folder.run("run --bless").exits(2).says("Deleted golden/gone@proposal.snap").says("0 failed");
    assert_eq!(goldens(&folder), ["broken@proposal.snap", "copy.snap", "order@istio-1.27.snap", "other@proposal.snap"]);
}

#[test]
fn a_run_with_no_place_for_goldens_says_so() {
    check(IN_ORDER).run("run checks --bless").exits(0).says("No golden").says("--golden DIR");
}

#[test]
fn folders_that_share_a_golden_folder_keep_each_others_goldens() {
    let folder = mesh(&two_plugins());
    for name in ["a/first.yaml", "a/gone.yaml", "b/second.yaml", "c/first.yaml"] {
        folder.write(name, scenario(IN_ORDER));
    }
    folder.run("run a --golden golden --bless").exits(0);
    std::fs::remove_file(folder.path("a/gone.yaml")).unwrap();
    folder.write("golden/old@proposal.snap", "---\nsource: harness/tests/scenarios.rs\n---\n- outcome: served\n");
    folder.run("run b --golden golden --bless").exits(0).omits("Deleted");
    folder.run("run b --golden golden").exits(0);
    folder.run("run c --golden golden --bless").exits(2).says("is the golden of");
    folder.run("run a --golden golden --bless").exits(0).says("Deleted golden/gone@");
    assert_eq!(goldens(&folder), ["first@istio-1.27.snap", "old@proposal.snap", "second@istio-1.27.snap"]);
}

#[test]
fn a_golden_in_its_usual_place_is_not_replaced_for_a_namesake() {
    let folder = mesh(&two_plugins());
    folder.write("scenarios/first.yaml", scenario(IN_ORDER)).write("other/first.yaml", scenario(IN_ORDER));
    folder.run("run scenarios --bless").exits(0);
    folder.run("run other --golden golden --bless").exits(2).says("is the golden of");
}
