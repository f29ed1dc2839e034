use chainproof_resources::finding::Code;

use crate::inventory::{Hints, proxies};
use crate::testing::{mesh, resource};
use crate::{Mesh, Proxy};

const INJECTED: &str = "istio-injection: enabled";

fn object(version: &str, kind: &str, metadata: &str, rest: &str) -> String {
    format!("---\n{{apiVersion: {version}, kind: {kind}, metadata: {{{metadata}}}, {rest}}}\n")
}

fn namespace(labels: &str) -> String {
    object("v1", "Namespace", &format!("name: shop, labels: {{{labels}}}"), "")
}

fn cart(metadata: &str, spec: &str) -> String {
    let template = format!("spec: {{template: {{metadata: {{{metadata}}}, spec: {{{spec}}}}}}}");
    object("apps/v1", "Deployment", "name: cart", &template)
}

fn config_map(id: &str, key: &str, text: &str) -> String {
    let (namespace, name) = id.split_once('/').unwrap();
    object("v1", "ConfigMap", &format!("name: {name}, namespace: {namespace}"), &format!("data: {{{key}: '{text}'}}"))
}

fn istiod(container: &str) -> String {
    let spec = format!("spec: {{template: {{spec: {{containers: [{{name: discovery, {container}}}]}}}}}}");
    object("apps/v1", "Deployment", "name: istiod, namespace: istio-system, labels: {app: istiod}", &spec)
}

fn proxy_named(mesh: &Mesh, name: &str) -> Option<Proxy> {
    proxies(mesh, &Hints::default()).into_iter().find(|member| member.name == name).map(|member| member.proxy)
}

fn entry<'a>(entries: &'a chainproof_resources::Labels, key: &str) -> &'a str {
    entries.get(key).map_or("", String::as_str)
}

#[test]
fn in1_the_injectors_policy_decides_for_a_pod_that_does_not() {
    let picks_cart = "[{matchLabels: {app: cart}}]";
    for (settings, choice, is_injected) in [
        ("policy: enabled".to_owned(), "False", true),
        ("policy: enabled".to_owned(), "false", false),
        ("policy: disabled".to_owned(), "yes", false),
        ("policy: disabled".to_owned(), "true", true),
        ("policy: sometimes".to_owned(), "true", false),
        (format!("policy: disabled, alwaysInjectSelector: {picks_cart}"), "", true),
        (format!("policy: enabled, alwaysInjectSelector: {picks_cart}, neverInjectSelector: {picks_cart}"), "", false),
        (format!("policy: enabled, neverInjectSelector: {picks_cart}"), "true", true),
        ("policy: enabled, neverInjectSelector: [{}]".to_owned(), "", true),
    ] {
        let yaml = namespace(INJECTED)
            + &cart(&format!("labels: {{app: cart}}, annotations: {{sidecar.istio.io/inject: '{choice}'}}"), "")
            + &config_map("istio-system/istio-sidecar-injector", "config", &format!("{{{settings}}}"));
        assert_eq!(proxy_named(&mesh("istio-1.30", &yaml), "cart").is_some(), is_injected, "{yaml}");
    }
}

#[test]
fn ztunnel_and_control_planes_run_no_envoy() {
    for (labels, container) in [
        ("app: ztunnel", "name: istio-proxy, args: [proxy, ztunnel]"),
        ("higress: higress-system-higress-controller", "name: higress-core"),
        ("istio: pilot", "name: discovery, args: [discovery]"),
    ] {
        let yaml = cart(&format!("labels: {{{labels}}}"), &format!("containers: [{{{container}}}]"));
        assert_eq!(proxy_named(&mesh("istio-1.30", &yaml), "cart"), None, "{container}");
    }
}

#[test]
fn in2_injection_adds_the_labels_that_a_pod_lacks() {
    let placeholder = "containers: [{name: istio-proxy, image: auto}]";
    let whole = "containers: [{name: istio-proxy, args: [proxy, router]}]";
    for (labels, spec, key, expected) in [
        ("", "", "service.istio.io/canonical-name", "cart"),
        ("app: a", "", "service.istio.io/canonical-name", "a"),
        ("app: a, app.kubernetes.io/name: b", "", "service.istio.io/canonical-name", "b"),
        ("app: a, service.istio.io/canonical-name: c", "", "service.istio.io/canonical-name", "c"),
        ("", "", "service.istio.io/canonical-revision", "latest"),
        ("version: v2", "", "service.istio.io/canonical-revision", "v2"),
        ("", "", "security.istio.io/tlsMode", "istio"),
        ("", "", "networking.istio.io/tunnel", ""),
        ("istio.io/dataplane-mode: ambient", "", "networking.istio.io/tunnel", "http"),
        ("app: a", placeholder, "service.istio.io/canonical-name", "a"),
        ("app: a", placeholder, "security.istio.io/tlsMode", ""),
        ("app: a", whole, "service.istio.io/canonical-name", ""),
    ] {
        let mesh = mesh("istio-1.30", &(namespace(INJECTED) + &cart(&format!("labels: {{{labels}}}"), spec)));
        assert_eq!(entry(&proxy_named(&mesh, "cart").unwrap().labels, key), expected, "{labels} {spec} {key}");
    }
}

#[test]
fn in3_the_metadata_names_the_workload_and_the_install() {
    let values = r#"{"global": {"network": "east", "multiCluster": {"clusterName": "one"}}}"#;
    let injector = config_map("istio-system/istio-sidecar-injector", "config: 'policy: enabled', values", values);
    let pod = cart("annotations: {sidecar.istio.io/interceptionMode: TPROXY}", "serviceAccountName: carts");
    let proxy = proxy_named(&mesh("istio-1.30", &(pod + &injector)), "cart").unwrap();
    for (key, expected) in [
        ("WORKLOAD_NAME", "cart"),
        ("OWNER", "kubernetes://apis/apps/v1/namespaces/shop/deployments/cart"),
        ("SERVICE_ACCOUNT", "carts"),
        ("INTERCEPTION_MODE", "TPROXY"),
        ("CLUSTER_ID", "one"),
        ("NETWORK", "east"),
        ("MESH_ID", "cluster.local"),
    ] {
        assert_eq!(entry(&proxy.metadata, key), expected, "{key}");
    }
}

#[test]
fn in4_each_source_of_a_variable_overrides_those_before_it() {
    let sets = |value: &str| format!("environmentVariables: {{ISTIO_META_FROM: {value}}}");
    let annotation = "annotations: {proxy.istio.io/config: 'proxyMetadata: {ISTIO_META_FROM: annotation}'}";
    let container = "containers: [{name: app}, {name: istio-proxy, env: [{name: ISTIO_META_FROM, value: container}]}]";
    let sources = ["mesh", "root", "namespace", "annotation", "workload", "container"];
    for (last, expected) in sources.into_iter().enumerate() {
        let given =
            |source: &str, text: &str| if sources[..=last].contains(&source) { text.to_owned() } else { String::new() };
        let yaml = [
            config_map("istio-system/istio", "mesh", "defaultConfig: {proxyMetadata: {ISTIO_META_FROM: mesh}}"),
            given("root", &resource("ProxyConfig", "istio-system/all", &sets("root"))),
            given("namespace", &resource("ProxyConfig", "all", &sets("namespace"))),
            given(
                "workload",
                &resource("ProxyConfig", "cart", &(sets("workload") + ", selector: {matchLabels: {app: cart}}")),
            ),
            cart(
                &format!("labels: {{app: cart}}, {}", given("annotation", annotation)),
                &given("container", container),
            ),
        ];
        let proxy = proxy_named(&mesh("istio-1.30", &yaml.concat()), "cart").unwrap();
        assert_eq!(entry(&proxy.metadata, "FROM"), expected);
    }
}

#[test]
fn in5_a_gateways_pod_takes_its_annotations_unless_infrastructure_or_an_overlay_has_others() {
    let trusting = |hops: u32| {
        format!(r#"annotations: {{proxy.istio.io/config: "gatewayTopology: {{numTrustedProxies: {hops}}}"}}"#)
    };
    let overlay =
        config_map("shop/options", "deployment", &format!("spec: {{template: {{metadata: {{{}}}}}}}", trusting(3)));
    for (infrastructure, expected) in [
        ("labels: {team: web}", 1),
        ("annotations: {team: web}", 0),
        (&trusting(2), 2),
        ("parametersRef: {group: '', kind: ConfigMap, name: options}", 3),
    ] {
        let listeners = "listeners: [{name: web, port: 80, protocol: HTTP}]";
        let spec = format!("spec: {{gatewayClassName: istio, {listeners}, infrastructure: {{{infrastructure}}}}}");
        let gateway = object("gateway.networking.k8s.io/v1", "Gateway", &format!("name: edge, {}", trusting(1)), &spec);
        let mesh = mesh("istio-1.30", &(gateway + &overlay));
        let proxy = proxy_named(&mesh, "edge").unwrap();
        assert_eq!(mesh.proxy_config(&proxy).gateway_topology.num_trusted_proxies, expected, "{infrastructure}");
        assert_eq!(entry(&proxy.metadata, "SERVICE_ACCOUNT"), "edge-istio");
    }
}

#[test]
fn in6_a_resource_of_another_revision_is_not_read() {
    let blue = istiod("env: [{name: REVISION, value: blue}]");
    for (rest, revision, is_read, code) in [
        (String::new(), "green", true, None),
        (blue.clone(), "blue", true, None),
        (blue + &namespace("istio.io/rev: stable"), "stable", false, Some(Code::ResourceIgnored)),
        (namespace(INJECTED), "default", true, None),
        (namespace(INJECTED), "green", true, Some(Code::NotModelled)),
        (namespace("istio.io/rev: blue"), "green", false, Some(Code::ResourceIgnored)),
        (namespace(INJECTED) + &cart("labels: {istio.io/rev: green}", ""), "green", true, Some(Code::NotModelled)),
    ] {
        let metadata = format!("name: closed, labels: {{istio.io/rev: {revision}}}");
        let yaml = rest + &object("security.istio.io/v1", "AuthorizationPolicy", &metadata, "spec: {}");
        let mesh = mesh("istio-1.30", &yaml);
        assert_eq!(mesh.store.authorization.get("shop").len(), usize::from(is_read), "{yaml}");
        assert_eq!(mesh.findings.first().map(|finding| finding.code), code, "{yaml}");
    }
}

#[test]
fn in7_only_the_namespaces_that_are_selected_have_services() {
    let by_name = "{matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [shop]}]}";
    for (selector, written, is_seen) in [
        ("{matchLabels: {mesh: one}}", namespace("mesh: one"), true),
        ("{matchLabels: {mesh: one}}", namespace(""), false),
        ("{matchLabels: {mesh: one}}", String::new(), true),
        (by_name, String::new(), false),
        ("{}", namespace(""), true),
    ] {
        let yaml = config_map("istio-system/istio", "mesh", &format!("discoverySelectors: [{selector}]"))
            + &written
            + &resource("Service", "cart", "ports: [{port: 80}]");
        assert_eq!(mesh("istio-1.30", &yaml).store.services.len(), usize::from(is_seen), "{yaml}");
    }
}

#[test]
fn in7_services_and_short_hosts_are_under_the_clusters_domain() {
    for arguments in ["--domain, corp.example", "--domain=corp.example"] {
        let yaml = istiod(&format!("args: [discovery, {arguments}]"))
            + &resource("Service", "cart", "ports: [{port: 80}]")
            + &resource("VirtualService", "cart", "hosts: [cart], http: [{route: [{destination: {host: cart}}]}]");
        let store = mesh("istio-1.30", &yaml).store;
        assert_eq!([&store.services[0].host, &store.mesh_routes[0].hosts[0]], ["cart.shop.svc.corp.example"; 2]);
    }
}

#[test]
fn in8_an_istio_operator_has_the_gateways_of_its_profile_and_its_own() {
    let operator = |spec: &str| object("install.istio.io/v1alpha1", "IstioOperator", "", &format!("spec: {{{spec}}}"));
    for (spec, expected) in [
        ("", "istio-ingressgateway"),
        ("profile: minimal", ""),
        ("profile: demo", "istio-egressgateway istio-ingressgateway"),
        ("components: {ingressGateways: [{name: istio-ingressgateway, enabled: false}, {name: inner}]}", "inner"),
    ] {
        let members = proxies(&mesh("istio-1.30", &operator(spec)), &Hints::default());
        assert_eq!(itertools::join(members.iter().map(|member| &member.name), " "), expected, "{spec}");
    }
    let annotations = "podAnnotations: {proxy.istio.io/config: 'gatewayTopology: {numTrustedProxies: 1}'}";
    let entry = format!("{{name: inner, k8s: {{{annotations}, overlays: [{{kind: Service}}]}}}}");
    let mesh = mesh("istio-1.30", &operator(&format!("components: {{ingressGateways: [{entry}]}}")));
    assert_eq!(mesh.proxy_config(&proxy_named(&mesh, "inner").unwrap()).gateway_topology.num_trusted_proxies, 1);
    assert_eq!(Vec::from_iter(mesh.findings.iter().map(|finding| finding.code)), [Code::NotModelled]);
}
