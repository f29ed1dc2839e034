//! The schemas of Gateway and Sidecar.

use chainproof_xds::proto::{items, text};
use itertools::Itertools;
use serde_json::Value;

use super::common::*;
use super::destination_rule::CONNECTION_POOL;
use super::shape::Rule::*;
use super::shape::*;
use super::syntax::*;
use crate::Protocol;
use crate::dialect::Crds;

const TLS_VERSION: Shape = choice(&["TLS_AUTO", "TLSV1_0", "TLSV1_1", "TLSV1_2", "TLSV1_3"]);
const CERTIFICATE: Shape =
    object(&[field("serverCertificate", TEXT), field("privateKey", TEXT), harmless("caCertificates", TEXT)]);
const NAMED_KEYS: &[&str] = &["credentialName", "credentialNames"];

const SERVER_TLS: Shape = object(&[
    field("mode", choice(&["PASSTHROUGH", "SIMPLE", "MUTUAL", "AUTO_PASSTHROUGH", "ISTIO_MUTUAL", "OPTIONAL_MUTUAL"])),
    field("httpsRedirect", BOOLEAN),
    field("credentialName", TEXT),
    field("credentialNames", TEXTS.schema(&[Size(1, 2)])),
    field("caCertCredentialName", TEXT).since(Crds::Istio128),
    field("serverCertificate", TEXT),
    field("privateKey", TEXT),
    field("caCertificates", TEXT),
    field("tlsCertificates", list(&CERTIFICATE).schema(&[Size(1, 2)])),
    field("minProtocolVersion", TLS_VERSION),
    field("maxProtocolVersion", TLS_VERSION),
    field("cipherSuites", TEXTS),
    field("caCrl", TEXT),
    field("subjectAltNames", TEXTS),
    field("verifyCertificateHash", TEXTS),
    field("verifyCertificateSpki", TEXTS),
    field("insecureSkipVerify", BOOLEAN).since(Crds::Istio131),
])
.schema(&[AtMostOne(&["credentialName", "credentialNames"]), AtMostOne(&["credentialNames", "tlsCertificates"])])
.webhook(&[
    Holds(
        |tls| {
            tls["mode"] != "ISTIO_MUTUAL"
                || !(has_any(tls, NAMED_KEYS)
                    || has_any(tls, &["serverCertificate", "privateKey", "caCertificates", "tlsCertificates"]))
        },
        "name no certificate for the mode ISTIO_MUTUAL",
    ),
    Holds(
        |tls| !(has_key_pair(tls) && (has_any(tls, NAMED_KEYS) || has(tls, "tlsCertificates"))),
        "name its certificate in one way",
    ),
    Holds(
        |tls| {
            !reads_files(tls)
                || has_key_pair(tls)
                || (has(tls, "tlsCertificates") && items(&tls["tlsCertificates"]).iter().all(has_key_pair))
        },
        "have `credentialName`, or `serverCertificate` and `privateKey`",
    ),
    Holds(
        |tls| !reads_files(tls) || tls["mode"] == "SIMPLE" || has(tls, "caCertificates"),
        "have `caCertificates` to check clients against",
    ),
]);

fn has_key_pair(tls: &Value) -> bool {
    has(tls, "serverCertificate") && has(tls, "privateKey")
}

fn reads_files(tls: &Value) -> bool {
    ["SIMPLE", "MUTUAL", "OPTIONAL_MUTUAL"].contains(&text(&tls["mode"])) && !has_any(tls, NAMED_KEYS)
}

fn protocol(listener: &Value) -> Protocol {
    Protocol::parse(text(&listener["port"]["protocol"]))
}

fn is_tls(listener: &Value) -> bool {
    matches!(protocol(listener), Protocol::Https | Protocol::Tls)
}

/// `*`, or a name with a dot whose first label may be `*`.
fn is_full_host(host: &str) -> bool {
    host == "*" || (host.contains('.') && is_wildcard_domain(host) && !host.trim_start_matches("*.").contains('*'))
}

/// An IPv6 address has no dot, and so counts as a short name.
fn is_server_host(host: &str) -> bool {
    is_full_host(host) || (host.contains('.') && is_address(host))
}

/// `namespace/host`, where the namespace may be `*` or `.`.
fn is_scoped_host(text: &str, is_host: fn(&str) -> bool) -> bool {
    let is_sound = |(scope, host): (&str, &str)| (["*", "."].contains(&scope) || is_label(scope)) && is_host(host);
    text.split_once('/').is_some_and(is_sound)
}

const NO_TARGET_PORT: Field =
    field("targetPort", UINT32.webhook(&[Holds(|port| *port == 0, "be left out, as it has no effect")]));
const BIND: Shape = TEXT.webhook(&[Text(
    |bind| bind.is_empty() || is_address(bind) || is_socket(bind),
    "be an IP address or a unix:// path",
)]);
const PORT_OR_SOCKET: Rule = Holds(
    |listener| {
        !has(listener, "port") || is_socket(text(&listener["bind"])) == (listener["port"]["number"].as_u64() <= Some(0))
    },
    "have a port from 1 to 65535, or 0 for a unix:// socket",
);

const SERVER_PORT: Shape = object(&[
    required("number", OPTIONAL_PORT),
    required("protocol", TEXT.webhook(&[Text(is_protocol, "be a protocol such as HTTP, HTTPS, GRPC, TLS or TCP")])),
    required("name", TEXT.webhook(&[NOT_EMPTY])),
    NO_TARGET_PORT,
]);

const SERVER_HOST: Shape = TEXT.webhook(&[Text(
    |host| is_scoped_host(host, is_server_host) || is_server_host(host),
    "be `host` or `namespace/host`, with no port, where the host is `*` or has a dot",
)]);

const SERVER: Shape = object(&[
    required("port", SERVER_PORT),
    required("hosts", list(&SERVER_HOST).webhook(&[NOT_EMPTY])),
    field("tls", SERVER_TLS),
    field("bind", BIND),
    field("name", TEXT),
    harmless("defaultEndpoint", TEXT),
])
.webhook(&[
    PORT_OR_SOCKET,
    Holds(|server| !is_tls(server) || has(server, "tls"), "have `tls` for the protocol HTTPS or TLS"),
    Holds(
        |server| {
            is_tls(server) || !has(server, "tls") || (protocol(server).is_http() && only_redirects(&server["tls"]))
        },
        "have no `tls` on a plain port, apart from `httpsRedirect` on an HTTP one",
    ),
]);

fn only_redirects(tls: &Value) -> bool {
    ["", "PASSTHROUGH", "AUTO_PASSTHROUGH"].contains(&text(&tls["mode"]))
        && !has_any(tls, &["serverCertificate", "privateKey", "caCertificates"])
}

pub const GATEWAY: Shape =
    object(&[field("selector", TEXT_MAP), field("servers", list(&SERVER).webhook(&[Unique("/port/name")]))])
        .webhook(&[AtLeastOne(&["servers"])]);

const CAPTURE_MODE: Shape = choice(&["DEFAULT", "IPTABLES", "NONE"]);
pub const OPTIONAL_PROTOCOL: Shape = TEXT.webhook(&[Text(
    |name| name.is_empty() || is_protocol(name),
    "be a protocol such as HTTP, HTTPS, GRPC, TLS or TCP",
)]);
const SIDECAR_PORT: Shape = object(&[
    field("number", OPTIONAL_PORT),
    field("protocol", OPTIONAL_PROTOCOL),
    field("name", OPTIONAL_LABEL),
    NO_TARGET_PORT,
]);

fn is_local_endpoint(text: &str) -> bool {
    let is_local = |(host, port): (&str, &str)| {
        ["", "127.0.0.1", "0.0.0.0", "[::1]", "[::]"].contains(&host) && port.parse::<u16>().is_ok_and(|port| port != 0)
    };
    text.is_empty() || is_socket(text) || text.rsplit_once(':').is_some_and(is_local)
}

const INGRESS: Shape = object(&[
    required("port", SIDECAR_PORT),
    field("bind", BIND),
    field("captureMode", CAPTURE_MODE),
    harmless(
        "defaultEndpoint",
        TEXT.webhook(&[Text(is_local_endpoint, "be a loopback or wildcard address with a port, or a unix:// path")]),
    ),
    field("tls", SERVER_TLS),
    field("connectionPool", CONNECTION_POOL),
])
.webhook(&[
    Holds(|ingress| ingress["port"]["number"].as_u64() > Some(0), "have a port from 1 to 65535"),
    Holds(|ingress| is_tls(ingress) || !has(ingress, "tls"), "have `tls` only for the protocol HTTPS or TLS"),
    Holds(
        |ingress| {
            !has_any(&ingress["tls"], &["credentialName", "credentialNames", "tlsCertificates", "subjectAltNames"])
        },
        "name its certificate as files, with no `subjectAltNames`",
    ),
]);

const EGRESS_HOST: Shape = TEXT.webhook(&[Text(
    |host| {
        is_scoped_host(
            &host.strip_prefix("~/").map_or(host.trim_start_matches('~').to_owned(), |host| format!("*/{host}")),
            is_full_host,
        )
    },
    "be `namespace/host`, where the host is `*` or has a dot",
)]);

const EGRESS: Shape = object(&[
    required("hosts", list(&EGRESS_HOST).webhook(&[NOT_EMPTY])),
    field("port", SIDECAR_PORT),
    field("bind", BIND),
    field("captureMode", CAPTURE_MODE),
])
.webhook(&[PORT_OR_SOCKET]);

const OUTBOUND_POLICY: Shape = object(&[
    field("mode", choice(&["REGISTRY_ONLY", "ALLOW_ANY"])),
    field("egressProxy", DESTINATION),
])
.webhook(&[Holds(
    |policy| !has(policy, "egressProxy") || (policy["mode"] == "ALLOW_ANY" && has(&policy["egressProxy"], "port")),
    "have an `egressProxy` only with a port and the mode ALLOW_ANY",
)]);

pub const SIDECAR: Shape = object(&[
    field("workloadSelector", WORKLOAD_SELECTOR),
    field("ingress", list(&INGRESS).webhook(&[Unique("/port/number")])),
    field(
        "egress",
        list(&EGRESS).webhook(&[
            Holds(
                |all| items(all).iter().rev().skip(1).all(|egress| has(egress, "port")),
                "have a listener with no port only at its end",
            ),
            Holds(has_distinct_ports, "not have a port twice"),
        ]),
    ),
    field("outboundTrafficPolicy", OUTBOUND_POLICY),
    field("inboundConnectionPool", CONNECTION_POOL),
])
.webhook(&[AtLeastOne(&["ingress", "egress", "outboundTrafficPolicy", "inboundConnectionPool"])]);

/// Sockets all have the port 0.
fn has_distinct_ports(listeners: &Value) -> bool {
    let ports = items(listeners).iter().filter_map(|egress| egress["port"]["number"].as_u64());
    ports.filter(|&port| port != 0).all_unique()
}
