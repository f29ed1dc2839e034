//! The schemas of Service, ServiceEntry, WorkloadEntry and WorkloadGroup.

use chainproof_xds::proto::{items, text};
use serde_json::Value;

use super::common::*;
use super::listeners::OPTIONAL_PROTOCOL;
use super::shape::Rule::*;
use super::shape::*;
use super::syntax::*;
use crate::Protocol;
use crate::dialect::Crds;

const SERVICE_PORT: Shape = object(&[
    field(
        "name",
        TEXT.schema(&[Text(|name| name.is_empty() || is_lower_case_label(name), "be a lower-case DNS label")]),
    ),
    required("port", PORT),
    field("protocol", choice(&["TCP", "UDP", "SCTP"])),
    field("appProtocol", TEXT),
    field("targetPort", ANY.schema(&[Holds(is_target_port, "be a port's number, without quotes, or its name")])),
    harmless("nodePort", INTEGER),
]);

fn is_target_port(port: &Value) -> bool {
    let is_name = |name: &str| name.is_empty() || (is_lower_case_label(name) && name.parse::<u64>().is_err());
    port.as_u64().is_some_and(|number| number <= 65535) || port.as_str().is_some_and(is_name)
}

const SERVICE_PORTS: Shape = list(&SERVICE_PORT).schema(&[
    Holds(|all| items(all).len() < 2 || items(all).iter().all(|port| has(port, "name")), "name each of several ports"),
    Unique("/name"),
]);

/// How traffic from outside gets to a pod, and which pod it picks, is settled before or after any filter.
pub const SERVICE: Shape = object(&[
    field("selector", TEXT_MAP),
    field("ports", SERVICE_PORTS),
    harmless("type", choice(&["", "ClusterIP", "NodePort", "LoadBalancer", "ExternalName"])),
    field("clusterIP", TEXT),
    field("externalName", TEXT),
    harmless("clusterIPs", TEXTS),
    harmless("ipFamilies", TEXTS),
    harmless("ipFamilyPolicy", TEXT),
    harmless("externalIPs", TEXTS),
    harmless("externalTrafficPolicy", TEXT),
    field("internalTrafficPolicy", TEXT),
    field("trafficDistribution", TEXT),
    harmless("sessionAffinity", TEXT),
    harmless("sessionAffinityConfig", ANY),
    harmless("publishNotReadyAddresses", BOOLEAN),
    harmless("healthCheckNodePort", INTEGER),
    harmless("allocateLoadBalancerNodePorts", BOOLEAN),
    harmless("loadBalancerClass", TEXT),
    harmless("loadBalancerIP", TEXT),
    harmless("loadBalancerSourceRanges", TEXTS),
]);

const ENDPOINT_ADDRESS: Shape = TEXT.webhook(&[Text(
    |address| address.is_empty() || is_address(address) || is_domain(address) || is_socket(address),
    "be an IP address, a host name or a unix:// path, with no port",
)]);

const ENDPOINT: Shape = object(&[
    field("address", ENDPOINT_ADDRESS),
    field("ports", map(&PORT).schema(&[Keys(is_label, "have ports' names as keys")])),
    field("labels", LABELS),
    field("network", TEXT),
    field("locality", TEXT),
    field("weight", UINT32),
    field("serviceAccount", TEXT),
]);

pub const WORKLOAD_ENTRY: Shape = ENDPOINT.schema(&[
    AtLeastOne(&["address", "network"]),
    Holds(|entry| !is_socket(text(&entry["address"])) || !has(entry, "ports"), "have no `ports` for a unix:// socket"),
]);

const PROBE_HEADER: Shape = object(&[
    field("name", TEXT.schema(&[Text(|name| is_header_name(name) && !name.contains('*'), "be a header's name")])),
    field("value", TEXT),
]);

const HTTP_PROBE: Shape = object(&[
    required("port", PORT),
    field("host", TEXT),
    field("path", TEXT),
    field("scheme", choice(&["", "HTTP", "HTTPS"])),
    field("httpHeaders", list(&PROBE_HEADER)),
]);

const PROBE: Shape = object(&[
    field("httpGet", HTTP_PROBE),
    field("tcpSocket", object(&[required("port", PORT), field("host", TEXT)])),
    field("grpc", object(&[field("port", PORT), field("service", TEXT)])),
    field("exec", object(&[required("command", list(&SOME_TEXT))])),
    field("initialDelaySeconds", UINT32),
    field("timeoutSeconds", UINT32),
    field("periodSeconds", UINT32),
    field("successThreshold", UINT32),
    field("failureThreshold", UINT32),
])
.schema(&[AtMostOne(PROBE_METHODS)])
.webhook(&[AtLeastOne(PROBE_METHODS)]);

const PROBE_METHODS: &[&str] = &["httpGet", "tcpSocket", "grpc", "exec"];

/// A template for workloads that are not there yet.
pub const WORKLOAD_GROUP: Shape = object(&[
    harmless("metadata", object(&[field("labels", LABELS), field("annotations", TEXT_MAP)])),
    required("template", ENDPOINT).harmless(),
    harmless("probe", PROBE),
]);

const ENTRY_PORT: Shape = object(&[
    required("number", PORT),
    required("name", LABEL),
    field("protocol", OPTIONAL_PROTOCOL),
    field("targetPort", PORT),
]);

fn resolution(spec: &Value) -> &str {
    spec["resolution"].as_str().unwrap_or("NONE")
}

fn all_texts(list: &Value, test: fn(&str) -> bool) -> bool {
    items(list).iter().map(text).all(test)
}

fn all_endpoints(spec: &Value, test: impl Fn(&Value) -> bool) -> bool {
    items(&spec["endpoints"]).iter().all(test)
}

fn tells_hosts_apart(port: &Value) -> bool {
    let protocol = Protocol::parse(text(&port["protocol"]));
    protocol.is_http() || matches!(protocol, Protocol::Https | Protocol::Tls)
}

fn uses_declared_ports(spec: &Value) -> bool {
    let is_declared = |name: &String| items(&spec["ports"]).iter().any(|port| port["name"] == *name);
    all_endpoints(spec, |endpoint| endpoint["ports"].as_object().is_none_or(|ports| ports.keys().all(is_declared)))
}

pub const SERVICE_ENTRY: Shape = object(&[
    required("hosts", list(&HOST).schema(&[Size(1, 256)])),
    field("addresses", ADDRESS_BLOCKS.schema(&[Size(0, 256)])),
    field("ports", list(&ENTRY_PORT).schema(&[Size(0, 256), Unique("/name"), Unique("/number")])),
    field("location", choice(&["MESH_EXTERNAL", "MESH_INTERNAL"])),
    field(
        "resolution",
        choice(&["NONE", "STATIC", "DNS", "DNS_ROUND_ROBIN", "DYNAMIC_DNS"])
            .schema(&[MemberSince("DYNAMIC_DNS", Crds::Istio128)]),
    ),
    field("endpoints", list(&WORKLOAD_ENTRY).schema(&[Size(0, 4096)])),
    field("workloadSelector", WORKLOAD_SELECTOR),
    field("exportTo", SERVICE_EXPORT_TO),
    field("subjectAltNames", TEXTS),
])
.schema(&[
    AtMostOne(&["workloadSelector", "endpoints"]),
    Holds(|spec| resolution(spec) != "NONE" || !has(spec, "endpoints"), "have a `resolution` to have `endpoints`"),
    Holds(
        |spec| {
            ["NONE", "STATIC"].contains(&resolution(spec))
                || all_texts(&spec["addresses"], |address| !address.contains('/'))
        },
        "have CIDR blocks only with the resolution NONE or STATIC",
    ),
    Holds(
        |spec| resolution(spec) != "DNS_ROUND_ROBIN" || items(&spec["endpoints"]).len() < 2,
        "have at most one endpoint for DNS_ROUND_ROBIN",
    ),
])
.webhook(&[
    Holds(
        |spec| !resolution(spec).starts_with("DNS") || has(spec, "endpoints") || all_texts(&spec["hosts"], is_domain),
        "have `endpoints` to resolve a wildcard host by DNS",
    ),
    Holds(
        |spec| resolution(spec) != "STATIC" || all_endpoints(spec, |endpoint| !is_domain(text(&endpoint["address"]))),
        "have addresses, and no host names, as STATIC endpoints",
    ),
    Holds(
        |spec| {
            resolution(spec) != "DYNAMIC_DNS"
                || (all_texts(&spec["hosts"], |host| host.starts_with('*'))
                    && !has_any(spec, &["addresses", "endpoints"]))
        },
        "have only wildcard hosts, and no addresses or endpoints, for DYNAMIC_DNS",
    ),
    Holds(
        |spec| {
            resolution(spec) == "NONE"
                || items(&spec["hosts"]).len() < 2
                || items(&spec["ports"]).iter().all(tells_hosts_apart)
        },
        "have one host, unless all its ports are HTTP or TLS",
    ),
    Holds(uses_declared_ports, "declare each port that its endpoints name"),
]);
