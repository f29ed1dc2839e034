//! What Higress's settings, flags, values and Secrets do to its gateway (H50 to H57).

use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_resources::finding::Code;
use chainproof_xds::proto::{items, text};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::config::Config;
use crate::testing::{mesh, names, proxy, resource};
use crate::{Coverage, Options};

const ROOT: &str = "higress-system";

fn object(api: &str, kind: &str, id: &str, mut rest: Value) -> String {
    let (namespace, name) = id.split_once('/').unwrap_or((ROOT, id));
    rest["apiVersion"] = api.into();
    rest["kind"] = kind.into();
    rest["metadata"]["namespace"] = namespace.into();
    rest["metadata"]["name"] = name.into();
    format!("---\n{rest}\n")
}

fn ingress(id: &str, class: Option<&str>, annotations: Value) -> String {
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
    let spec = json!({"ingressClassName": class, "rules": [{"host": "a.test", "http": {"paths": paths}}]});
    object("networking.k8s.io/v1", "Ingress", id, json!({"metadata": {"annotations": annotations}, "spec": spec}))
}

fn web() -> String {
    ingress("shop/web", Some("higress"), json!({}))
}

fn settings(written: Value) -> String {
    object("v1", "ConfigMap", "higress-config", json!({"data": {"higress": written.to_string()}}))
}

fn controller(flags: &[&str], pilot_variables: Option<Value>) -> String {
    let mut containers = vec![json!({"name": "higress-core", "image": "higress:2.2.4", "args": flags})];
    containers.extend(pilot_variables.map(|env| json!({"name": "discovery", "image": "pilot:2.2.4", "env": env})));
    let labels = json!({"app": "controller"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    object("apps/v1", "Deployment", "controller", json!({"spec": spec}))
}

fn release(values: Value) -> String {
    let spec = json!({"chart": {"spec": {"chart": "higress"}}, "values": values});
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "higress", json!({"spec": spec}))
}

fn load(yaml: &str) -> Mesh {
    mesh("higress-2.2", yaml)
}

fn config(mesh: &Mesh) -> Config {
    let labels = mesh.install.higress.gateway_labels(ROOT);
    let gateway = Proxy { namespace: ROOT.to_owned(), labels, ..proxy(Role::Gateway, "") };
    crate::plan(mesh, &gateway, Options { coverage: Coverage::Whole, ..Options::default() }).unwrap().config
}

fn extension<'a>(config: &'a Config, ending: &str) -> Option<&'a Value> {
    let found = config.extensions.iter().find(|extension| text(&extension["name"]).ends_with(ending))?;
    Some(&found["typed_config"])
}

/// Whether the findings are none, or else one with this code and text.
#[track_caller]
fn assert_says(mesh: &Mesh, expected: Option<(Code, &str)>) {
    let is_met = match (&mesh.findings[..], expected) {
        ([], None) => true,
        ([only], Some((code, part))) => only.code == code && only.message.contains(part),
        _ => false,
    };
    assert!(is_met, "{expected:?}: {:?}", mesh.findings.iter().map(|finding| &finding.message).collect_vec());
}

#[test]
fn h50_the_mcp_filters_get_the_settings_and_then_the_rules_of_ingresses() {
    let annotations = json!({
        "higress.io/mcp-server": "true", "higress.io/mcp-server-match-rule-type": "prefix",
        "higress.io/mcp-server-match-rule-value": "/tools", "higress.io/mcp-server-match-rule-domains": "a.test,b.test",
    });
    let server = json!({"name": "pg", "path": "/pg", "type": "database", "config": {"dbType": "postgres"}});
    let written = json!({
        "enable": true, "sse_path_suffix": "/sse", "redis": {"address": "redis:6379", "db": 2}, "servers": [server],
        "match_list": [{"match_rule_domain": "*", "match_rule_path": r"^/v\\d", "match_rule_type": "regex"}],
    });
    let mesh = load(&(ingress("shop/web", None, annotations) + &settings(json!({"mcpServer": written}))));
    assert_says(&mesh, None);
    let config = config(&mesh);

    let session = &extension(&config, "mcp-session").unwrap()["plugin_config"]["value"];
    let show = |rule: &Value| format!("{}{}", text(&rule["match_rule_domain"]), text(&rule["match_rule_path"]));
    assert_eq!(items(&session["match_list"]).iter().map(show).join(" "), r"*^/v\d a.test/tools b.test/tools");
    assert_eq!(session["redis"], json!({"address": "redis:6379", "username": "", "password": "", "db": 2}));
    assert_eq!(session["sse_path_suffix"], "/sse");
    assert_eq!(extension(&config, "mcp-server").unwrap()["plugin_config"]["value"], json!({"servers": [server]}));
}

#[test]
fn h50_a_text_that_json_cannot_take_leaves_the_filter_without_a_config() {
    let rule = json!({"match_rule_path": r"^/v\d", "match_rule_type": "regex"});
    let mesh = load(&settings(json!({"mcpServer": {"enable": true, "match_list": [rule]}})));
    assert_says(&mesh, Some((Code::InvalidResource, "gets no config")));
    assert_eq!(extension(&config(&mesh), "mcp-session"), None);
}

#[test]
fn h50_only_the_config_map_shows_that_annotations_do_nothing() {
    let annotations = json!({"higress.io/mcp-server": "true", "higress.io/mcp-server-match-rule-type": "prefix"});
    for (install, code) in [
        (String::new(), Code::NotModelled),
        (release(json!({})), Code::NotModelled),
        (settings(json!({"gzip": {"enable": true}})), Code::ResourceIgnored),
    ] {
        let mesh = load(&(install + &ingress("shop/web", Some("higress"), annotations.clone())));
        assert_says(&mesh, Some((code, "the MCP annotations")));
    }
}

#[test]
fn h51_the_limits_are_the_config_map_s_then_the_chart_s_values_then_the_defaults() {
    let limit = |bytes: u32| json!({"connectionBufferLimits": bytes});
    let values = release(json!({"higress-core": {"downstream": limit(1), "upstream": limit(2)}}));
    for (install, listener, cluster) in [
        (String::new(), 32768, 10_485_760),
        (settings(json!({"DownStream": {"connectionbufferlimits": 3}})), 3, 10_485_760),
        (values.clone(), 1, 2),
        (values + &settings(json!({"upstream": limit(4)})), 1, 4),
    ] {
        let mesh = load(&(web() + &install));
        assert_says(&mesh, None);
        let config = config(&mesh);
        assert_eq!(config.listeners[0].body["per_connection_buffer_limit_bytes"], listener, "{install}");
        assert_eq!(config.clusters[0]["per_connection_buffer_limit_bytes"], cluster, "{install}");
        assert_eq!(config.clusters[0]["common_http_protocol_options"]["idle_timeout"], "10s");
    }
}

#[test]
fn h52_each_collector_gets_its_tracer() {
    for kind in ["zipkin", "skywalking", "opentelemetry"] {
        let tracing = json!({"enable": true, "sampling": 12.34, kind: {"service": "spans.dns", "port": 9411}});
        let config = config(&load(&(web() + &settings(json!({"tracing": tracing})))));
        let managers = config.filters().map(|(_, filter)| &filter.config()["tracing"]);
        let tracing = managers.filter(|tracing| tracing.is_object()).exactly_one().ok().unwrap();
        assert_eq!(tracing["provider"]["name"], format!("envoy.tracers.{kind}"));
        assert!(tracing["provider"].to_string().contains("outbound|9411||spans.dns"), "{tracing}");
        assert_eq!(tracing["random_sampling"]["value"], 12.3);
    }
}

#[test]
fn h53_the_flags_decide_which_ingresses_are_served() {
    for (flags, class, is_served) in [
        (None, None, true),
        (None, Some("nginx"), true),
        (Some("serve"), Some("higress"), true),
        (Some("serve"), None, false),
        (Some("serve"), Some("nginx"), false),
        (Some("--ingressClass=edge"), Some("higress"), false),
        (Some("--ingressClass edge"), Some("edge"), true),
        (Some("--ingressClass=nginx"), None, true),
        (Some("--ingressClass="), Some("other"), true),
        (Some("--watchNamespace=shop"), Some("higress"), true),
        (Some("--watchNamespace=pay"), Some("higress"), false),
    ] {
        let install = flags.map(|flags| controller(&flags.split(' ').collect_vec(), None)).unwrap_or_default();
        let mesh = load(&(install + &ingress("shop/web", class, json!({}))));
        assert_eq!(!mesh.store.gateways.is_empty(), is_served, "{flags:?} {class:?}");
    }
}

#[test]
fn h54_what_is_neither_read_nor_as_in_the_chart_is_named() {
    let variable = |name: &str, value: &str| controller(&["serve"], Some(json!([{"name": name, "value": value}])));
    let core = |values: Value| release(json!({"higress-core": values}));
    for (install, expected) in [
        (variable("ISTIO_DUAL_STACK", "false"), None),
        (variable("ISTIO_DUAL_STACK", "true"), Some((Code::NotModelled, "ISTIO_DUAL_STACK of Higress's pilot"))),
        (variable("ON_DEMAND_RDS", "true"), None),
        (controller(&["--keepStaleWhenEmpty"], None), Some((Code::NotModelled, "the flag --keepStaleWhenEmpty"))),
        (controller(&["serve"], None).replace("2.2.4", "2.1.9"), Some((Code::NotModelled, "Higress 2.1"))),
        (core(json!({"gateway": {"replicas": 5, "labels": {}}, "global": {"enableH3": false}})), None),
        (release(json!({"global": {"enableH3": true}})), Some((Code::NotModelled, "`global.enableH3`"))),
        (release(json!({"gzip": {"enable": false}})), Some((Code::ResourceIgnored, "ignores the value `gzip`"))),
        (core(json!({"upstream": {"idle": 5}})), Some((Code::ResourceIgnored, "`upstream.idle`"))),
    ] {
        assert_says(&load(&install), expected);
    }
}

#[test]
fn h56_a_plugin_gets_the_values_of_secrets_unless_one_reference_fails() {
    let secret = |id: &str, rest: Value| object("v1", "Secret", id, rest);
    let own = secret("keys", json!({"stringData": {"a": "plain", "line": "x\n"}, "data": {"b": "ZW5jb2RlZA=="}}));
    let others = secret("shop/keys", json!({"stringData": {"a.b": "far"}}))
        + &secret("sealed", json!({"data": {"a": "ENC[AES256_GCM,data:x]"}, "sops": {"mac": "m"}}));
    for (written, read, expected) in [
        ("${secret.keys.a} ${secret.keys.b} ${secret.shop/keys.a.b}", Some("plain encoded far"), None),
        ("${secret.keys.a} ${secret.gone.a}", Some("plain ${secret.gone.a}"), Some((Code::NotModelled, "system/gone"))),
        ("${secret.sealed.a}", None, Some((Code::NotModelled, "encrypted Secret"))),
        ("${secret.keys.a} ${secret.keys.c}", None, Some((Code::ResourceIgnored, "is missing"))),
        ("${secret.keys.a} ${secret.keys.line}", None, Some((Code::ResourceIgnored, "line break"))),
        ("${secret.keys.a} ${user.home.dir}", None, Some((Code::ResourceIgnored, "names no Secret"))),
        ("${user.home.dir}", None, None),
    ] {
        let spec = json!({"url": "oci://example.com/a:1", "defaultConfig": {"key": written}});
        let plugin = object("extensions.higress.io/v1alpha1", "WasmPlugin", "auth", json!({"spec": spec}));
        // A Secret counts whether it comes before the plugin or after it.
        let mesh = load(&format!("{own}{plugin}{others}"));
        assert_says(&mesh, expected);
        let config = config(&mesh);
        let given = text(&extension(&config, "auth").unwrap()["config"]["configuration"]["value"]);
        assert_eq!(serde_json::from_str::<Value>(given).unwrap()["key"], read.unwrap_or(written));
    }
}

#[test]
fn h57_only_what_is_routed_to_or_in_a_registry_has_a_cluster() {
    let registries = json!({"spec": {"registries": [{"name": "llm", "type": "dns", "domain": "a.com", "port": 80}]}});
    let services = ["web", "login"].map(|name| resource("Service", name, "ports: [{name: http, port: 80}]")).concat()
        + &object("networking.higress.io/v1", "McpBridge", "default", registries);
    let off = |value: &str| web() + &release(json!({"global": {value: false}}));
    for (more, expected) in [
        (web(), "llm web"),
        (off("onlyPushRouteCluster"), "llm login web"),
        (off("enablePushAllMCPClusters"), "web"),
        // Pilot's own default is not the chart's.
        (web() + &controller(&["serve"], Some(json!([]))), "llm login web"),
        // Routes that the input is silent on could name any.
        (String::new(), "llm login web"),
    ] {
        let clusters = names(&config(&load(&format!("{services}{more}"))).clusters);
        let held = ["llm", "login", "web"].into_iter().filter(|name| clusters.contains(&format!("||{name}.")));
        assert_eq!(held.collect_vec().join(" "), expected, "{more}");
    }
}
