use chainproof_network::testing::deployment;
use chainproof_planner::testing::{mesh_settings, resource};

use crate::lint::testing::Expected::{Note, Nothing, Warning};
use crate::lint::testing::{cart, check, check_among_pods, from_outside, gateway, mesh_route, tls_rule};
use chainproof_resources::finding::Code;

fn peers(id: &str, spec: &str) -> String {
    resource("PeerAuthentication", id, spec)
}

#[test]
fn a_rule_must_agree_with_the_server() {
    let strict = peers("istio-system/all", "mtls: {mode: STRICT}");
    let open_port = "selector: {matchLabels: {app: cart}}, portLevelMtls: {8080: {mode: DISABLE}}";
    let open_port = strict.clone() + &peers("shop/cart", open_port);
    let on_port = |port: u16, mode: &str| {
        let settings = format!("portLevelSettings: [{{port: {{number: {port}}}, tls: {{mode: {mode}}}}}]");
        resource("DestinationRule", "r", &format!("host: cart, trafficPolicy: {{{settings}}}"))
    };
    let job = deployment("shop/job", "annotations: {traffic.sidecar.istio.io/excludeInboundPorts: '80'}")
        + &resource("Service", "job", "selector: {app: job}, ports: [{port: 80}]");
    let local_exception = tls_rule("old/r", "files", "DISABLE");
    for (rule, more, expected) in [
        (tls_rule("r", "cart", "DISABLE"), "", Nothing),
        (
            tls_rule("r", "cart", "DISABLE"),
            &strict,
            Warning("port 8080 of shop/cart STRICT, so those requests get 503"),
        ),
        (tls_rule("r", "cart", "SIMPLE"), &strict, Warning("TLS with no certificate")),
        (tls_rule("r", "cart", "ISTIO_MUTUAL"), &strict, Nothing),
        (tls_rule("old/r", "cart.shop.svc.cluster.local", "DISABLE"), &strict, Warning("old/r sends plain text")),
        (on_port(80, "DISABLE"), &open_port, Nothing),
        (on_port(9090, "DISABLE"), &open_port, Warning("STRICT, so those connections are reset")),
        (on_port(80, "ISTIO_MUTUAL"), &open_port, Warning("shop/cart sets DISABLE for port 8080")),
        (tls_rule("old/r", "files", "ISTIO_MUTUAL"), "", Warning("old/files has no sidecar")),
        (tls_rule("old/r", "files", "DISABLE"), &strict, Nothing),
        (tls_rule("istio-system/r", "*.local", "ISTIO_MUTUAL"), "", Warning("has no sidecar")),
        (tls_rule("istio-system/r", "files.old.svc.cluster.local", "ISTIO_MUTUAL"), &local_exception, Nothing),
        (tls_rule("r", "job", "ISTIO_MUTUAL"), &job, Warning("does not capture port 80")),
        (tls_rule("pay/r", "ledger", "DISABLE"), &strict, Nothing),
        (tls_rule("pay/r", "ledger", "ISTIO_MUTUAL"), "", Nothing),
    ] {
        check_among_pods(Code::MtlsMismatch, &(rule + more), expected);
    }
}

#[test]
fn a_subset_counts_with_its_own_pods() {
    let legacy = deployment("shop/legacy", "labels: {app: cart, v: old, sidecar.istio.io/inject: 'false'}");
    let rule = |general: &str, of_old: &str| {
        let subsets = format!("[{{name: old, labels: {{v: old}}, trafficPolicy: {{tls: {{mode: {of_old}}}}}}}]");
        let spec = format!("host: cart, trafficPolicy: {{tls: {{mode: {general}}}}}, subsets: {subsets}");
        resource("DestinationRule", "r", &spec)
    };
    let to_old = mesh_route("cart", "host: cart, subset: old");
    for (yaml, expected) in [
        (rule("DISABLE", "ISTIO_MUTUAL"), Warning("to the subset old of cart.shop.svc.cluster.local:80")),
        (rule("ISTIO_MUTUAL", "DISABLE"), Warning("mTLS to cart.shop.svc.cluster.local:80, but shop/legacy")),
        (rule("ISTIO_MUTUAL", "DISABLE") + &to_old, Warning("mTLS to cart.shop.svc.cluster.local:9090")),
    ] {
        check_among_pods(Code::MtlsMismatch, &(yaml + &legacy), expected);
    }
}

#[test]
fn a_strict_sidecar_needs_clients_that_speak_mtls() {
    let strict = peers("shop/cart", "selector: {matchLabels: {app: cart}}, mtls: {mode: STRICT}");
    let with_tunnels = "defaultConfig: {proxyMetadata: {ISTIO_META_ENABLE_HBONE: 'true'}}";
    let manual = mesh_settings(&format!("enableAutoMtls: false, {with_tunnels}"));
    for (more, expected) in [
        (String::new(), Nothing),
        (manual.clone(), Warning("since `enableAutoMtls` is off")),
        (manual + &tls_rule("r", "cart", "ISTIO_MUTUAL"), Nothing),
        (peers("shop/all", "mtls: {mode: DISABLE}"), Warning("a namespace whose mode is DISABLE")),
        (mesh_settings(&with_tunnels.replace("true", "false")), Warning("ambient pods such as pay/ledger")),
    ] {
        check_among_pods(Code::MtlsMismatch, &(more + &strict), expected);
    }
}

#[test]
fn automatic_mtls_needs_a_sidecar_on_the_port() {
    let job = deployment("shop/job", "annotations: {traffic.sidecar.istio.io/excludeInboundPorts: '80'}")
        + &resource("Service", "job", "selector: {app: job}, ports: [{port: 80}]");
    let open_port = peers("job", "selector: {matchLabels: {app: job}}, portLevelMtls: {80: {mode: DISABLE}}");
    for (more, expected) in [
        (String::new(), Nothing),
        (from_outside("job.shop"), Warning("the sidecar of shop/job does not capture port 80")),
        (from_outside("job.shop") + &open_port, Nothing),
        (from_outside("job.shop") + &tls_rule("r", "job", "DISABLE"), Nothing),
    ] {
        check_among_pods(Code::MtlsMismatch, &(more + &job), expected);
    }
}

#[test]
fn a_gateway_s_server_has_a_mode_too() {
    let egress = deployment("shop/gate", "labels: {istio: ingressgateway}")
        + &resource("Service", "gate", "selector: {istio: ingressgateway}, ports: [{name: http, port: 8080}]")
        + &mesh_route("a.example.com", "host: gate");
    let plain = "{port: {number: 8080, name: a, protocol: HTTP}, hosts: ['*']}";
    let mutual = "{port: {number: 8080, name: a, protocol: HTTPS}, hosts: ['*'], tls: {mode: ISTIO_MUTUAL}}";
    for (server, mode, expected) in [
        (plain, "ISTIO_MUTUAL", Warning("takes only plain text on port 8080")),
        (plain, "DISABLE", Nothing),
        (mutual, "ISTIO_MUTUAL", Nothing),
        (mutual, "DISABLE", Warning("takes only ISTIO_MUTUAL")),
    ] {
        check(Code::MtlsMismatch, &(gateway("g", server) + &egress + &tls_rule("r", "gate", mode)), expected);
    }
}

#[test]
fn a_sidecar_that_is_only_assumed_gives_a_note() {
    let yaml = cart() + &tls_rule("r", "cart", "DISABLE") + &peers("istio-system/all", "mtls: {mode: STRICT}");
    check(Code::MtlsMismatch, &yaml, Note("whether it has a sidecar"));
}
