//! Real input fits within the limits, and input past them is refused before it can exhaust memory.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rstest::rstest;
use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::{Value, json};

use crate::rig::{Rig, start};
use crate::support::{BINARY, Done};

const GATEWAY: &str = "--dialect istio-1.30 --role gateway --namespace istio-system --port 8080";

#[allow(unsafe_code, reason = "a limit can be set only between fork and exec")]
fn within_a_gigabyte(command: &mut Command) -> Done {
    let cap = Rlimit { current: Some(1 << 30), maximum: Some(1 << 30) };
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    start(unsafe { command.pre_exec(move || Ok(setrlimit(Resource::As, cap)?)) }).finish()
}

fn plugin(name: &str, namespace: &str, spec: Value) -> Value {
    let mut plugin = json!({
        "apiVersion": "extensions.istio.io/v1alpha1", "kind": "WasmPlugin",
        "metadata": {"name": name, "namespace": namespace}, "spec": spec,
    });
    plugin["spec"]["url"] = "oci://registry.example.com/plugin:1".into();
    plugin
}

/// They run from the last to the first.
fn plugins(count: usize) -> String {
    let one = |index| plugin(&format!("p{index}"), "istio-system", json!({"priority": index + 1}));
    (0..count).map(|index| format!("---\n{}\n", one(index))).collect()
}

/// Ten to the power of `levels` copies of `leaf`.
fn aliases(leaf: &str, levels: usize) -> String {
    let level = |index: usize| format!("a{0}: &a{0} [{1}]\n", index + 1, format!("*a{index}, ").repeat(10));
    format!("a0: &a0 {leaf}\n{}", (0..levels).map(level).collect::<String>())
}

#[rstest]
#[case::lint("lint huge")]
#[case::run("run huge")]
#[case::dump("explain --config-dump huge")]
#[case::endless_input("lint -")]
fn a_file_past_the_size_limit_is_refused(#[case] arguments: &str) {
    let rig = Rig::new();
    File::create(rig.path("huge")).unwrap().set_len(4 << 30).unwrap();
    let done = within_a_gigabyte(rig.command(arguments).stdin(File::open("/dev/zero").unwrap()));
    done.exits(2).says("size is past the limit of 128 MB");
}

#[rstest]
#[case::flow_nesting(format!("a: {}", "[".repeat(100_000)), "nesting is past the limit of 100 levels")]
#[case::block_nesting("- ".repeat(100_000), "nesting is past the limit of 100 levels")]
#[case::nesting_through_aliases(
    (0..200).fold("a0: &a0 x\n".to_owned(), |text, n| format!("{text}a{0}: &a{0} [*a{n}]\n", n + 1)),
    "nesting is past the limit of 100 levels"
)]
#[case::aliased_values(aliases("x", 12), "alias expansion is past the limit")]
#[case::aliased_text(aliases(&"x".repeat(1 << 20), 4), "alias expansion is past the limit")]
#[case::values(format!("a: [{}]", "1,".repeat(40_000_000)), "number of values is past the limit")]
#[case::filters(plugins(501), "past the limit of 500 filters")]
fn a_manifest_past_a_limit_is_refused(#[case] text: String, #[case] refusal: &str) {
    let rig = Rig::new();
    rig.write("input.yaml", text);
    let done = within_a_gigabyte(&mut rig.command(&format!("explain input.yaml {GATEWAY}")));
    let done = done.exits(2).says(refusal).says("input.yaml:");
    assert!(done.stderr.len() < 4000, "the refusal is {} bytes long", done.stderr.len());
}

#[rstest]
#[case::nesting("[".repeat(100_000))]
#[case::values(format!("[{}1]", r#"{"a":1},"#.repeat(13_000_000)))]
fn a_dump_past_a_limit_is_refused(#[case] text: String) {
    let rig = Rig::new();
    rig.write("dump.json", text);
    within_a_gigabyte(&mut rig.command("explain --config-dump dump.json")).exits(2).says("limit");
}

#[test]
fn a_chain_of_200_filters_traces_whole() {
    let rig = Rig::new();
    rig.write("input.yaml", plugins(200));
    let report = rig.run(&format!("explain input.yaml {GATEWAY} --observe --format json")).exits(0).json();
    let numbers = |path: &str| -> Vec<usize> {
        let names = report["observed"][path].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
        let digits = |name: &str| name.split_once("istio-system.p")?.1.split('~').next()?.parse().ok();
        names.filter_map(digits).collect()
    };
    assert_eq!(numbers("http"), (0..200).rev().collect::<Vec<_>>(), "{}", report["observed"]);
    assert_eq!(numbers("response"), (0..200).collect::<Vec<_>>());
}

/// Explains a file that `wrap` makes of many `item`s: 50 MB of them under `.ci/run release`, else 1 MB.
fn explain_large(arguments: &str, item: impl Fn(usize) -> Value, wrap: impl Fn(Vec<Value>) -> Value) -> String {
    let (binary, bytes) =
        std::env::var("CHAINPROOF_RELEASE_BINARY").map_or((BINARY.into(), 1 << 20), |b| (b, 50 << 20));
    let size = |count| format!("{:#}", wrap((0..count).map(&item).collect())).len();
    let rig = Rig::new();
    rig.write("large.json", format!("{:#}", wrap((0..=bytes / (size(2) - size(1))).map(&item).collect())));
    let report = within_a_gigabyte(&mut rig.command_of(binary, &format!("explain {arguments} --format json")));
    report.exits(0).json()["http"].to_string()
}

#[test]
fn a_large_cluster_export_loads() {
    let item = |index: usize| match (format!("app-{index}"), format!("team-{}", index % 499)) {
        (name, namespace) if index.is_multiple_of(10) => plugin(&name, &namespace, json!({"phase": "AUTHN"})),
        (name, namespace) => json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": {
                "name": name, "namespace": namespace, "labels": {"app": name, "team": namespace},
                "creationTimestamp": "2025-01-01T00:00:00Z",
                "managedFields": [{"manager": "kubectl", "fieldsV1": {"f:spec": {"f:ports": {}, "f:selector": {}}}}],
            },
            "spec": {"selector": {"app": name}, "ports": [{"name": "http", "port": 80, "targetPort": 8080}]},
            "status": {"loadBalancer": {}},
        }),
    };
    let list = |mut items: Vec<Value>| {
        items.push(plugin("the-last-item", "istio-system", json!({})));
        json!({"apiVersion": "v1", "kind": "List", "items": items})
    };
    let chain = explain_large(&format!("large.json {GATEWAY}"), item, list);
    assert!(chain.contains("the-last-item") && !chain.contains("app-"), "{chain}");
}

#[test]
fn a_large_config_dump_loads() {
    let typed = |name: &str| format!("type.googleapis.com/envoy.{name}");
    let listener = |name: &str, port: usize| {
        let route = json!({"match": {"prefix": "/"}, "route": {"cluster": name}});
        let manager = json!({
            "@type": typed("extensions.filters.network.http_connection_manager.v3.HttpConnectionManager"),
            "stat_prefix": name,
            "route_config": {"virtual_hosts": [{"name": name, "domains": ["*"], "routes": [route]}]},
            "http_filters": [
                {"name": name, "typed_config": {"@type": typed("extensions.filters.http.cors.v3.Cors")}},
                {"name": "router", "typed_config": {"@type": typed("extensions.filters.http.router.v3.Router")}},
            ],
        });
        json!({"name": name, "active_state": {"listener": {
            "name": name, "address": {"socket_address": {"address": "0.0.0.0", "port_value": port}},
            "filter_chains": [{"filters": [{"name": "envoy.filters.network.http_connection_manager", "typed_config": manager}]}],
        }}})
    };
    let dump = |mut listeners: Vec<Value>| {
        listeners.push(listener("the-last-item", 8080));
        json!({"configs": [{"@type": typed("admin.v3.ListenersConfigDump"), "dynamic_listeners": listeners}]})
    };
    let item = |index| listener(&format!("app-{index}"), 10_000 + index);
    let chain = explain_large("--config-dump large.json --port 8080", item, dump);
    assert!(chain.contains("the-last-item"), "{chain}");
}
