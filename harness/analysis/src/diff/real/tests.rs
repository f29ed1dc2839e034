//! The real side here is the plan of other files, or of the same with an edit that a cluster would make.

use chainproof_mesh::Role;
use chainproof_planner::config::Config;
use chainproof_planner::testing::{mesh, plan, proxy, resource};
use chainproof_xds::proto::walk_mut;
use serde_json::{Value, json};

use super::*;

type Edit<'a> = &'a dyn Fn(&mut Value);

fn service(name: &str, port: &str, more: &str) -> String {
    resource("Service", name, &format!("selector: {{app: {name}}}, ports: [{{{port}}}], {more}"))
}

fn pod(name: &str) -> String {
    let metadata = format!("{{name: {name}, namespace: shop, labels: {{app: {name}}}}}");
    format!(
        "---\n{{apiVersion: v1, kind: Pod, metadata: {metadata}, spec: {{containers: [{{name: app, image: a}}]}}}}\n"
    )
}

fn shop(cart: &str, store: &str) -> String {
    pod("cart")
        + &pod("store")
        + &service("cart", "name: http, port: 80", cart)
        + &service("store", "name: tcp, port: 5432", store)
}

/// The name of each changed object, and the notes.
fn drift(files: &str, cluster: &str, edit: impl FnOnce(&mut Config)) -> (Vec<String>, String) {
    let proxy = proxy(Role::SidecarInbound, "app=cart");
    let mut config = plan(&mesh("istio-1.30", cluster), &proxy).config;
    edit(&mut config);
    let served = Served { config, sections: Sections::ALL, is_traced: false };
    let drift = compare_with_real(&mesh("istio-1.30", files), &proxy, &Connection::default(), served).unwrap();
    let changes = drift.comparison.groups.iter().flat_map(|group| &group.changes);
    (changes.map(|change| serde_json::to_string(&change.what).unwrap()).collect(), drift.notes.join("\n"))
}

#[track_caller]
fn assert_drift(changes: &[String], expected: &str) {
    let is_met = if expected.is_empty() { changes.is_empty() } else { changes.iter().any(|it| it.contains(expected)) };
    assert!(is_met, "expected `{expected}` in {changes:#?}");
}

#[test]
fn what_a_cluster_adds_by_itself_is_no_drift_and_an_edit_is() {
    let files = shop("", "");
    let far = |port| service("far", port, "").replace("shop", "far");
    let routes = |host, to| {
        resource(
            "VirtualService",
            "r",
            &format!("hosts: [{host}], http: [{{route: [{{destination: {{host: {to}}}}}]}}]"),
        )
    };
    let limit =
        resource("DestinationRule", "cart", "host: cart, trafficPolicy: {connectionPool: {tcp: {maxConnections: 7}}}");
    for (cluster, expected) in [
        (files.clone(), ""),
        (shop("clusterIP: 10.96.0.7", "clusterIP: 10.96.0.8"), ""),
        (files.clone() + &far("name: http, port: 80"), ""),
        (files.clone() + &far("name: http, port: 81"), ""),
        (files.clone() + &far("name: tcp, port: 5432"), ""),
        (files.clone() + &far("port: 80"), ""),
        (files.clone() + &limit, "max_connections"),
        (files.clone() + &routes("back.example.com", "cart"), "back.example.com"),
        (files.clone() + &far("name: http, port: 80") + &routes("cart", "far.far.svc.cluster.local"), "far.far"),
        (files.replace("port: 5432", "port: 5433"), "5433"),
        (files.replace(&pod("store"), ""), "/endpoints/store.shop"),
    ] {
        assert_drift(&drift(&files, &cluster, |_| {}).0, expected);
    }
    let (_, notes) = drift(&files, &(files.clone() + &far("name: http, port: 80")), |_| {});
    assert_eq!(notes, "not compared, since the files lack them: 1 service (far.far.svc.cluster.local)");
}

#[test]
fn an_address_that_the_files_state_must_be_the_real_one() {
    let files = shop("", "clusterIP: 10.96.0.8");
    assert_drift(&drift(&files, &files, |_| {}).0, "");
    assert_drift(&drift(&files, &shop("", "clusterIP: 10.96.0.9"), |_| {}).0, "10.96.0.8");
}

#[test]
fn the_health_and_the_zone_of_a_pod_are_no_drift() {
    let files = shop("", "");
    let (changes, _) = drift(&files, &files, |config| {
        for group in config.endpoints.iter_mut().map(|assignment| &mut assignment["endpoints"][0]) {
            group["locality"] = json!({"region": "north", "zone": "a"});
            group["lb_endpoints"][0]["health_status"] = "UNHEALTHY".into();
        }
    });
    assert_drift(&changes, "");
}

#[test]
fn a_plugin_is_compared_as_the_agent_hands_it_to_envoy() {
    let plugin = |more| {
        let fetching = "url: 'oci://example.com/p', imagePullPolicy: Always, imagePullSecret: pull";
        shop("", "") + &resource("WasmPlugin", "p", &format!("{fetching}, {more}"))
    };
    let as_agent = |config: &mut Config| {
        let vm = json!({"runtime": "envoy.wasm.runtime.v8", "code": {"local": {"filename": "/data/p.wasm"}}});
        config.extensions[0]["typed_config"]["config"]["vm_config"] = vm;
    };
    let (changes, notes) = drift(&plugin(""), &plugin(""), as_agent);
    assert_drift(&changes, "");
    assert!(notes.contains("the URLs of Wasm modules"), "{notes}");
    assert_drift(&drift(&plugin(""), &plugin("failStrategy: FAIL_OPEN"), as_agent).0, "failure_policy");
    assert_drift(&drift(&plugin(""), &plugin("").replace("com/p", "com/q"), |_| {}).0, "http_uri");
}

#[test]
fn fetched_keys_and_redacted_secrets_are_not_compared() {
    let jwt =
        |keys| shop("", "") + &resource("RequestAuthentication", "a", &format!("jwtRules: [{{issuer: a, {keys}}}]"));
    let with_keys = |keys: &'static str| {
        move |config: &mut Config| {
            let chains = config.listeners.iter_mut().flat_map(|listener| &mut listener.chains);
            for filter in chains.flat_map(|chain| &mut chain.filters).flat_map(|manager| &mut manager.http) {
                walk_mut(&mut filter.body, &mut |value: &mut Value| {
                    value.pointer_mut("/local_jwks/inline_string").into_iter().for_each(|held| *held = keys.into());
                });
            }
        }
    };
    let fetched = jwt("jwksUri: 'https://example.com/keys'");
    let inline = jwt(r#"jwks: '{"keys":[{"kty":"oct","k":"b25l"}]}'"#);
    for (files, real_keys, expected) in
        [(&fetched, "other", ""), (&inline, "[redacted]", ""), (&inline, "other", "local_jwks")]
    {
        assert_drift(&drift(files, files, with_keys(real_keys)).0, expected);
    }
}

#[test]
fn a_message_with_no_schema_is_compared_in_either_spelling_unless_it_came_as_bytes() {
    let name = "istio.envoy.config.filter.http.alpn.v2alpha1.FilterConfig";
    let files = shop("", "");
    let as_bytes = json!({"@type": "type.googleapis.com/xds.type.v3.TypedStruct", "type_url": format!("x/{name}")});
    let respell = |config: &mut Value| {
        *config = serde_json::from_str(&config.to_string().replace("alpn_override", "alpnOverride")).unwrap();
    };
    let edits: [(Edit, &str); 3] = [
        (&respell, ""),
        (&|config| *config = as_bytes.clone(), ""),
        (&|config| config["alpn_override"] = json!([]), "alpn_override"),
    ];
    for (edit, expected) in edits {
        let (changes, _) = drift(&files, &files, |config| {
            let chains = config.listeners.iter_mut().flat_map(|listener| &mut listener.chains);
            let filters = chains.flat_map(|chain| &mut chain.filters).flat_map(|manager| &mut manager.http);
            filters
                .filter(|filter| filter.config_type() == name)
                .for_each(|filter| edit(&mut filter.body["typed_config"]));
        });
        assert_drift(&changes, expected);
    }
}

#[test]
fn of_a_lone_plugin_only_the_filters_are_compared() {
    let plugin = |more| resource("WasmPlugin", "p", &format!("url: 'oci://example.com/p', {more}"));
    let (changes, notes) = drift(&plugin(""), &(shop("", "") + &plugin("")), |_| {});
    assert_drift(&changes, "");
    assert!(notes.contains("only the order of filters and the configs of yours"), "{notes}");
    assert_drift(&drift(&plugin(""), &(shop("", "") + &plugin("failStrategy: FAIL_OPEN")), |_| {}).0, "failure_policy");
}
