//! `diff` between dialects and between inputs.

use rstest::rstest;
use serde_json::Value;

use crate::fixtures::*;
use crate::support::Done;

pub fn changes(done: &Done) -> Value {
    list(&done.json()["differences"]).iter().flat_map(|difference| list(&difference["changes"])).cloned().collect()
}

/// X10 and X11.
#[test]
fn an_upgrade_loses_an_anchor_flips_a_tie_and_renames() {
    let manifests = plugin("auth", "phase: AUTHN")
        + &plugin("auth-v2", "phase: AUTHN")
        + &envoy_filter("audit", &[&insert("audit", "INSERT_AFTER", &wasm_name("auth"))]);
    let (folder, command) = (mesh(&manifests), "diff mesh.yaml --dialect istio-1.27 --to istio-1.30");
    let changes = changes(&folder.run(&format!("{command} --format json")).exits(1));
    assert_eq!(column(&changes, "change"), ["removed", "moved", "renamed", "renamed", "stops-applying"]);
    assert_eq!(changes[0]["name"], "audit");
    assert_eq!(changes[2]["name"], wasm_name("auth"));
    assert_eq!(changes[2]["to"], "extensions.istio.io/trafficextension/istio-system.auth~istio-translated-wasmplugin");
    assert_eq!(changes[4]["line"], line_of(&manifests, "subFilter"));
    folder.run(command).exits(1).says("removed  audit").says("stops applying").says("5 changes");
}

#[rstest]
#[case::added(two_plugins() + &plugin("log", "phase: STATS"), "added")]
#[case::removed(plugin("auth", "phase: AUTHN"), "removed")]
#[case::moved(two_plugins().replace("priority: 20", "priority: 5"), "moved")]
fn one_edit_is_one_change(#[case] other: String, #[case] change: &str) {
    let done = mesh(&two_plugins()).write("new.yaml", other).run("diff mesh.yaml --against new.yaml --format json");
    assert_eq!(column(&changes(&done.exits(1)), "change"), [change]);
}

#[test]
fn a_change_to_any_addressed_proxy_counts() {
    let sidecar = plugin("log", "selector: {matchLabels: {app: cart}}").replace("istio-system", "shop");
    let folder = mesh(&two_plugins());
    folder.write("new.yaml", two_plugins() + &sidecar);
    folder.run("diff mesh.yaml --against new.yaml").exits(1).says("shop.log");
    folder.run("diff mesh.yaml --against new.yaml --role gateway -n istio-system").exits(0);
}

#[rstest]
#[case::other_priorities_in_the_same_order("--against new.yaml")]
#[case::dialects_that_agree("--dialect higress-2.2 --to proposal")]
fn no_difference_exits_0(#[case] flags: &str) {
    let folder = mesh(&two_plugins());
    folder.write("new.yaml", two_plugins().replace("priority: 20", "priority: 11"));
    folder.run(&format!("diff mesh.yaml {flags}")).exits(0).says("0 changes");
}
