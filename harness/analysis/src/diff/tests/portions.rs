//! Wide edits to a mesh of several namespaces, planned in portions and in full.

use itertools::{Itertools, iproduct};

use super::*;

const NAMESPACES: [&str; 4] = ["a", "b", "c", "d"];
/// More in all than there are examples.
const APPS: usize = 4;
const RANDOM: &str = "trafficPolicy: {loadBalancer: {simple: RANDOM}}";

fn for_each_app(write: impl Fn(&str, &str) -> String) -> String {
    iproduct!(NAMESPACES, 0..APPS).map(|(namespace, app)| write(namespace, &format!("app{app}"))).join("")
}

fn apps() -> String {
    for_each_app(|namespace, app| {
        let id = format!("{namespace}/{app}");
        let pod = format!("template: {{metadata: {{labels: {{app: {app}}}}}, spec: {{containers: [{{name: app}}]}}}}");
        resource("Service", &id, &format!("selector: {{app: {app}}}, ports: [{{name: http, port: 80}}]"))
            + &resource("Deployment", &id, &format!("selector: {{matchLabels: {{app: {app}}}}}, {pod}"))
    })
}

fn wide_edits() -> Vec<String> {
    let sidecar = |id: &str, hosts: &str| resource("Sidecar", id, &format!("egress: [{{hosts: [{hosts}]}}]"));
    vec![
        sidecar("istio-system/default", "./*"),
        NAMESPACES.map(|namespace| sidecar(&format!("{namespace}/default"), "./*, b/*")).concat(),
        sidecar("istio-system/default", "a/*, b/*, c/*, d/app0.d.svc.cluster.local"),
        resource("DestinationRule", "istio-system/all", &format!("host: '*.local', {RANDOM}")),
        resource("PeerAuthentication", "istio-system/default", "mtls: {mode: DISABLE}"),
        for_each_app(|namespace, app| {
            resource("DestinationRule", &format!("{namespace}/{app}"), &format!("host: {app}, {RANDOM}"))
        }),
    ]
}

/// Each makes the first namespace, which would plan every host, see less than the others.
fn oddities() -> Vec<String> {
    let patch =
        "applyTo: CLUSTER, match: {context: SIDECAR_OUTBOUND}, patch: {operation: MERGE, value: {lb_policy: RANDOM}}";
    vec![
        String::new(),
        resource("DestinationRule", "a/own", &format!("host: app3.d.svc.cluster.local, exportTo: [.], {RANDOM}")),
        resource("Sidecar", "a/narrow", "workloadSelector: {labels: {app: app0}}, egress: [{hosts: [./*]}]"),
        resource("EnvoyFilter", "a/random", &format!("configPatches: [{{{patch}}}]")),
    ]
}

#[test]
fn portions_find_the_same_proxies_and_name_each_change_for_some_sidecar() {
    for (edit, oddity) in iproduct!(wide_edits(), oddities()) {
        let before = apps() + &oddity;
        let old = load(&before, "istio-1.30").unwrap();
        let new = load(&(before + &edit), "istio-1.30").unwrap();
        let whole = compare(&old, &new);
        let in_portions = compare_within(&old, &new, 0);

        assert!(!in_portions.abridged.is_empty(), "{edit}{oddity}");
        assert_eq!(in_portions.changed(), whole.changed(), "{edit}{oddity}");
        let listed = |comparison| -> HashSet<_> {
            changes(comparison).map(|change| (change.what.name(), change.what.path(), change.risk)).collect()
        };
        assert_eq!(listed(&in_portions), listed(&whole), "{edit}{oddity}");
    }
}
