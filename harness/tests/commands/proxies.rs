//! `proxies`, `--workload`, and the findings that rest on the inventory.

use rstest::rstest;

use crate::fixtures::{column, list, text};
use crate::support::Folder;

const SHOP: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec: {template: {metadata: {labels: {app: cart, tier: web}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: sweep, namespace: shop}
spec: {jobTemplate: {spec: {template: {metadata: {labels: {app: sweep, sidecar.istio.io/inject: 'false'}}}}}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: shop}
spec: {gatewayClassName: istio, listeners: [{name: web, port: 80, protocol: HTTP}]}
---
";

fn with_plugin(spec: &str) -> String {
    let head = "apiVersion: extensions.istio.io/v1alpha1\nkind: WasmPlugin\nmetadata: {name: guard, namespace: shop}";
    format!("{SHOP}{head}\nspec: {{url: 'oci://example.com/guard', {spec}}}\n")
}

#[test]
fn each_proxy_is_listed_once_with_its_filters() {
    let input = with_plugin("selector: {matchLabels: {tier: web}}");
    let report = Folder::new().write("in.yaml", &input).run("proxies in.yaml --format json").exits(0).json();
    assert_eq!(column(&report["proxies"], "name"), ["cart", "edge"]);
    assert_eq!(column(&report["proxies"], "role"), ["sidecar", "gateway"]);
    let counts: Vec<_> = list(&report["proxies"]).iter().map(|proxy| list(&proxy["filters"]).len()).collect();
    assert_eq!(counts, [1, 0]);
}

#[rstest]
#[case::a_workload("--workload cart", 0, "tier=web")]
#[case::a_gateway("--workload shop/edge", 0, "gateway in shop")]
#[case::the_others("", 0, "shop/edge")]
#[case::no_sidecar("--workload sweep", 2, "has no sidecar")]
#[case::misspelt("--workload crat", 2, "Did you mean `cart`?")]
fn explain_picks_one(#[case] flags: &str, #[case] status: i32, #[case] words: &str) {
    let input = with_plugin("selector: {matchLabels: {tier: web}}");
    Folder::new().write("in.yaml", &input).run(&format!("explain in.yaml {flags}")).exits(status).says(words);
}

#[rstest]
#[case::a_slip_in_a_label("selector: {matchLabels: {app: crat}}", "write `app: cart`")]
#[case::a_label_too_many("selector: {matchLabels: {app: cart, zone: a}}", "remove `zone`")]
#[case::no_sidecar("selector: {matchLabels: {app: sweep}}", "turn injection on")]
#[case::a_slip_in_a_target("targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: egde}]", "write edge")]
#[case::the_wrong_side(
    "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}], match: [{mode: SERVER}]",
    "change the mode"
)]
#[case::advice_that_is_not_enough(
    "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: egde}], match: [{mode: SERVER}]",
    "no single edit"
)]
fn a_plugin_on_no_proxy_is_reported(#[case] spec: &str, #[case] help: &str) {
    let report = Folder::new().write("in.yaml", with_plugin(spec)).run("lint in.yaml --format json").exits(0).json();
    assert_eq!(column(&report["findings"], "code"), ["no-match"]);
    assert!(text(&report["findings"][0]["help"]).contains(help), "{report:#}");
}
