//! What a run that is cut short leaves behind.

use rstest::rstest;
use rustix::process::Signal;

use crate::peers::Gate;
use crate::rig::{Rig, SOUND, start};

#[rstest]
#[case::ctrl_c(Signal::INT)]
#[case::terminate(Signal::TERM)]
#[case::hang_up(Signal::HUP)]
fn an_interrupted_run_leaves_no_process_and_no_file(#[case] signal: Signal) {
    let (rig, gate) = (Rig::new(), Gate::new());
    rig.wrap_envoy("");
    rig.write("a.yaml", gate.scenario());
    let running = start(&mut rig.command("run a.yaml --envoy ./envoy"));
    gate.wait_for_the_run();
    assert_eq!(rig.list("tmp").len(), 1);
    running.signal(signal);
    running.finish().exits(130);
    rig.assert_children_end();
    rig.assert_no_temporary_files();
}

#[rstest]
#[case::envoy_is_the_child("./envoy")]
#[case::envoy_is_under_a_wrapper("./forking")]
fn a_killed_run_leaves_no_envoy_and_the_next_run_removes_its_files(#[case] envoy: &str) {
    let (rig, gate) = (Rig::new(), Gate::new());
    rig.wrap_envoy("");
    rig.script("forking", &format!("{:?} \"$@\"\nexit", rig.path("envoy")));
    rig.write("a.yaml", gate.scenario()).write("b.yaml", SOUND);
    let running = start(&mut rig.command(&format!("run a.yaml --envoy {envoy}")));
    gate.wait_for_the_run();
    running.signal(Signal::KILL);
    running.finish();
    rig.assert_children_end();
    assert_eq!(rig.list("tmp").len(), 1);
    rig.run("run b.yaml").exits(0);
    rig.assert_no_temporary_files();
}

/// A file that is never written in place cannot be left half-written.
#[test]
fn blessing_swaps_in_a_whole_new_golden() {
    let (rig, golden) = (Rig::new(), "golden/a@istio-1.30.snap");
    rig.write("scenarios/a.yaml", SOUND).write(golden, "old");
    std::fs::hard_link(rig.path(golden), rig.path("old-file")).unwrap();
    rig.run("run --bless").exits(0);
    assert!(rig.read(golden).contains("status: 200"));
    assert_eq!(rig.read("old-file"), "old");
    assert_eq!(rig.list("golden").len(), 1);
}
