//! A result says what it rests on, and `--strict` makes that a failure.

use crate::fixtures::*;
use crate::support::Folder;

fn with_a_refused_plugin(rest: &str) -> Folder {
    let folder = check(&format!("{IN_ORDER}\n{rest}"));
    folder.write("checks/other.yaml", "requests: [{expect: {status: 200}}]");
    folder.write("mesh.yaml", two_plugins() + &plugin("throttle", "phase: AUTHORIZE"));
    folder
}

#[test]
fn a_resource_that_is_left_out_shows_in_every_format() {
    let folder = with_a_refused_plugin("");
    let done = folder.run("run checks --format github --junit junit.xml --html page.html").exits(0);
    done.says("PASS checks/order.yaml").says("error[invalid-resource]").says("::warning file=checks/../mesh.yaml");
    assert!(["junit.xml", "page.html"].iter().all(|report| folder.read(report).contains("AUTHORIZE")));
    let report = folder.run("run checks --format json --strict").exits(1).json();
    assert_eq!(column(&report["results"][0]["caveats"], "code"), ["invalid-resource"]);
    assert_eq!(column(&report["results"][1]["caveats"], "code"), [""; 0]);
}

#[test]
fn a_finding_that_the_scenario_expects_is_not_printed() {
    let done = with_a_refused_plugin("findings: [invalid-resource]").run("run checks --strict").exits(1);
    assert!(!done.stderr.contains("invalid-resource"), "{}", done.stderr);
    assert!(!done.stdout.contains("invalid-resource"), "{}", done.stdout);
}

#[test]
fn a_run_in_which_nothing_ran_says_so() {
    let folder = check(&format!("{IN_ORDER}\nmin_envoy: '1.999'"));
    folder.run("run checks").exits(0).says("Nothing ran");
    folder.run("run checks --strict").exits(1).says("--strict");
}
