//! `--config-dump`: the chain of a real proxy, judged by the same scenarios.

use heck::ToLowerCamelCase;
use rstest::rstest;
use serde_json::{Value, json};

use crate::background::{Envoy, serve};
use crate::diff::changes;
use crate::fixtures::*;
use crate::render::HTTP_FILTERS;
use crate::support::Folder;

fn camel_case(value: &Value) -> Value {
    let key = |key: &String| if key == "@type" { key.clone() } else { key.to_lower_camel_case() };
    match value {
        Value::Object(fields) => fields.iter().map(|(name, field)| (key(name), camel_case(field))).collect(),
        Value::Array(items) => items.iter().map(camel_case).collect(),
        other => other.clone(),
    }
}

fn rendered(folder: &Folder) -> Value {
    folder.run("render checks/order.yaml --format json").exits(0).json()
}

/// As `istioctl proxy-config listener -o json` prints it.
fn save_listeners(folder: &Folder, config: &Value) {
    folder.write("dump.json", format!("{:#}", camel_case(&config["listeners"])));
}

/// The dump must show the planned chain, with nothing of the harness's own, and be able to fail a scenario.
fn assert_conforms(folder: &Folder) {
    let planned = folder.run("explain checks/order.yaml --format json").exits(0).json();
    let dumped = folder.run("explain --config-dump dump.json --observe --format json").exits(0).json();
    assert_eq!(column(&dumped["http"], "name"), column(&planned["http"], "name"));
    assert_eq!(dumped["observed"]["http"], json!(column(&planned["http"], "name")));
    folder.run("run checks --config-dump dump.json").exits(0).says("1 passed");
    folder.run("diff mesh.yaml --dialect istio-1.27 --config-dump dump.json").exits(0);
    folder.write("checks/order.yaml", scenario(REVERSED)).run("run checks --config-dump dump.json").exits(1);
}

#[test]
fn the_dump_of_a_static_envoy_conforms() {
    let folder = check(IN_ORDER);
    let bootstrap = folder.run("render checks/order.yaml --static --listen 127.0.0.1:0 --format json").exits(0).json();
    let envoy = Envoy::start(bootstrap);
    envoy.replies(|head| head.starts_with("HTTP/1.1 200") && head.contains("istio-system.auth"));
    assert_conforms(folder.write("dump.json", envoy.dump()));
}

#[test]
fn the_dump_of_an_envoy_fed_by_serve_conforms() {
    let folder = check(IN_ORDER);
    let (_server, ads) = serve(&folder, "checks/order.yaml");
    assert_conforms(folder.write("dump.json", Envoy::fed_by(ads, "edge").dump()));
}

#[test]
fn istioctls_listener_array_conforms() {
    let folder = check(IN_ORDER);
    save_listeners(&folder, &rendered(&folder));
    assert_conforms(&folder);
}

#[test]
fn what_a_dump_lacks_is_filled_in_and_reported() {
    let folder = check(IN_ORDER);
    let config = rendered(&folder);
    save_listeners(&folder, &config);
    for command in ["explain", "run checks"] {
        let done = folder.run(&format!("{command} --config-dump dump.json")).exits(0);
        done.says("1 route configuration that the source lacks").says("2 ECDS configs that the source lacks");
    }
    let sections = json!([
        {"dynamic_listeners": [{"active_state": {"listener": config["listeners"][0]}}]},
        {"dynamic_route_configs": [{"route_config": config["routes"][0]}]},
    ]);
    folder.write("dump.json", json!({"configs": sections}).to_string());
    folder
        .run("explain --config-dump dump.json")
        .exits(0)
        .says("1 cluster that the source lacks")
        .omits("route configuration");
}

#[test]
fn a_misordered_dump_fails_the_scenario_and_differs_from_the_model() {
    let folder = check(IN_ORDER);
    let mut config = rendered(&folder);
    config.pointer_mut(HTTP_FILTERS).unwrap().as_array_mut().unwrap().swap(1, 2);
    save_listeners(&folder, &config);
    folder.run("run checks --config-dump dump.json").exits(1).says("out of place").says("--config-dump dump.json");
    let done = folder.run("diff mesh.yaml --dialect istio-1.27 --config-dump dump.json --format json").exits(1);
    assert_eq!(column(&changes(&done), "change"), ["moved"]);
}

#[test]
fn a_sidecar_that_also_takes_hbone_is_not_taken_for_a_waypoint() {
    let folder = mesh(&two_plugins());
    let listeners = |role: &str| {
        let config = folder.run(&format!("render mesh.yaml --role {role} --port 9080 --format json")).exits(0).json();
        list(&config["listeners"]).to_vec()
    };
    save_listeners(&folder, &json!({"listeners": ([listeners("waypoint"), listeners("sidecar-inbound")].concat())}));
    let report = folder.run("explain --config-dump dump.json --format json").exits(0).json();
    assert_eq!([&report["listener"], &report["filter_chain"]], ["virtualInbound", "0.0.0.0_9080"]);
}

/// W4: Istio sends an empty `Any` for a plugin without `pluginConfig`.
#[test]
fn a_plugin_with_an_empty_configuration_is_read() {
    let folder = check(IN_ORDER);
    let mut config = rendered(&folder);
    config["extension_configs"][0]["typed_config"]["config"]["configuration"] = json!({});
    let sections = json!([
        {"dynamic_listeners": [{"active_state": {"listener": config["listeners"][0]}}]},
        {"ecds_filters": [{"ecds_filter": config["extension_configs"][0]}]},
    ]);
    folder
        .write("dump.json", json!({"configs": sections}).to_string())
        .run("run checks --config-dump dump.json")
        .exits(0);
}

#[rstest]
#[case("[]", "no listener")]
#[case("{}", "no listener")]
#[case(r#"{"configs": [{"dynamic_active_clusters": [{"cluster": {"name": "a"}}]}]}"#, "no listener")]
#[case(r#"[{"name": "outbound|80||a", "type": "EDS"}]"#, "no listener")]
#[case("ADDRESSES PORT MATCH DESTINATION\n0.0.0.0 8080 ALL Route: http.8080", "-o json")]
fn a_dump_without_a_listener_exits_2(#[case] dump: &str, #[case] cause: &str) {
    let folder = check(IN_ORDER);
    for command in ["explain", "run checks", "diff mesh.yaml"] {
        folder
            .write("dump.json", dump)
            .run(&format!("{command} --config-dump dump.json"))
            .exits(2)
            .says("dump.json")
            .says(cause);
    }
}

/// Envoy quotes a message that fails its validation in full, with the key.
fn add_invalid_jwt_filter(config: &mut Value, key: &str) {
    let keys = json!({"keys": [{"kty": "oct", "alg": "HS256", "k": key}]}).to_string();
    let provider = json!({"local_jwks": {"inline_string": keys}, "from_headers": [{"name": ""}]});
    let kind = "type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication";
    let filter = json!({"name": "jwt", "typed_config": {"@type": kind, "providers": {"main": provider}}});
    config.pointer_mut(HTTP_FILTERS).unwrap().as_array_mut().unwrap().insert(0, filter);
}

fn put_key_where_it_does_not_parse(config: &mut Value, key: &str) {
    let context = &mut config["listeners"][0]["filter_chains"][0]["transport_socket"]["typed_config"];
    context["common_tls_context"]["tls_certificates"][0]["private_key"] = key.into();
}

#[rstest]
#[case::served(|_: &mut Value, _: &str| {}, 0)]
#[case::rejected(add_invalid_jwt_filter, 1)]
#[case::unreadable(put_key_where_it_does_not_parse, 2)]
fn keys_and_certificates_reach_no_report(#[case] spoil: fn(&mut Value, &str), #[case] status: i32) {
    let made = rcgen::generate_simple_self_signed(["example.com".to_owned()]).unwrap();
    let (key, certificate) = (made.signing_key.serialize_pem(), made.cert.pem());
    let pair = json!({"private_key": {"inline_string": key}, "certificate_chain": {"inline_string": certificate}});
    let folder = check(IN_ORDER);
    let mut config = rendered(&folder);
    config["listeners"][0]["filter_chains"][0]["transport_socket"] = json!({
        "name": "envoy.transport_sockets.tls",
        "typed_config": {
            "@type": "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext",
            "common_tls_context": {"tls_certificates": [pair]},
        },
    });
    spoil(&mut config, &key);
    save_listeners(&folder, &config);

    let mut reports = String::new();
    for format in ["human", "json"] {
        let run = |command: &str| folder.run(&format!("{command} --config-dump dump.json --format {format}"));
        let all = [
            run("run checks --junit junit.xml --html run.html").exits(status),
            run("explain --observe --html explain.html").exits(if status == 2 { 2 } else { 0 }),
            run("diff mesh.yaml"),
        ];
        reports.extend(all.map(|done| done.stdout + &done.stderr));
    }
    if status != 2 {
        reports.extend(["junit.xml", "run.html", "explain.html"].map(|name| folder.read(name)));
    }
    // A PEM's first line of data is much the same in every key.
    for secret in [&key, &certificate].map(|pem| &pem.lines().nth(2).unwrap()[..24]).into_iter().chain(["-----BEGIN"]) {
        assert!(!reports.contains(secret), "{reports}");
    }
}
