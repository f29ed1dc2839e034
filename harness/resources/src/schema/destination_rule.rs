//! The schema of DestinationRule.

use chainproof_xds::proto::{items, text};
use serde_json::Value;

use super::common::*;
use super::shape::Rule::*;
use super::shape::*;
use super::syntax::*;
use crate::dialect::Crds;

const PERCENT: Shape = INT32.webhook(&[Range(0, 100)]);
const SHARE: Shape = NUMBER.schema(&[Range(0, 100)]);

const HTTP_POOL: Shape = object(&[
    field("h2UpgradePolicy", choice(&["DEFAULT", "DO_NOT_UPGRADE", "UPGRADE"])),
    field("useClientProtocol", BOOLEAN),
    field("http1MaxPendingRequests", COUNT),
    field("http2MaxRequests", COUNT),
    field("maxConcurrentStreams", COUNT),
    field("maxRequestsPerConnection", COUNT),
    field("maxRetries", COUNT),
    field("idleTimeout", DURATION),
    field("http2KeepAlive", object(&[field("interval", DURATION), field("timeout", DURATION)])).since(Crds::Istio131),
])
.webhook(&[Holds(
    |http| http["h2UpgradePolicy"] != "UPGRADE" || http["useClientProtocol"] != true,
    "not both upgrade to HTTP/2 and use the client's protocol",
)]);

const TCP_POOL: Shape = object(&[
    field("maxConnections", COUNT),
    field("connectTimeout", DURATION),
    field("idleTimeout", ANY_DURATION),
    field("maxConnectionDuration", DURATION),
    field("tcpKeepalive", object(&[field("probes", UINT32), field("time", DURATION), field("interval", DURATION)])),
]);

pub const CONNECTION_POOL: Shape =
    object(&[field("http", HTTP_POOL), field("tcp", TCP_POOL)]).webhook(&[AtLeastOne(&["http", "tcp"])]);

const COOKIE: Shape = object(&[
    required("name", TEXT.webhook(&[NOT_EMPTY])),
    field("path", TEXT),
    field("ttl", ANY_DURATION),
    field("attributes", list(&object(&[required("name", TEXT), field("value", TEXT)])).webhook(&[Unique("/name")]))
        .since(Crds::Istio128),
]);

const CONSISTENT_HASH: Shape = object(&[
    field("httpHeaderName", TEXT),
    field("httpCookie", COOKIE),
    field("useSourceIp", BOOLEAN),
    field("httpQueryParameterName", TEXT),
    field("ringHash", object(&[field("minimumRingSize", INTEGER)])),
    field(
        "maglev",
        object(&[field("tableSize", INTEGER)])
            .webhook(&[Holds(has_prime_size, "have a prime `tableSize` below 5000011")]),
    ),
    field("minimumRingSize", INTEGER),
])
.schema(&[
    AtMostOne(&["httpHeaderName", "httpCookie", "useSourceIp", "httpQueryParameterName"]),
    AtMostOne(&["ringHash", "maglev"]),
]);

fn has_prime_size(maglev: &Value) -> bool {
    let is_prime = |size: u64| (2..=size.isqrt()).all(|factor| !size.is_multiple_of(factor));
    maglev["tableSize"].as_u64().is_some_and(|size| (1..5_000_011).contains(&size) && is_prime(size))
}

const FAILOVER: Shape = list(&object(&[field("from", TEXT), field("to", TEXT)]));
const DISTRIBUTION: Shape = object(&[field("from", TEXT), field("to", map(&UINT32))]).webhook(&[Holds(
    |split| split["to"].as_object().into_iter().flatten().filter_map(|(_, weight)| weight.as_u64()).sum::<u64>() == 100,
    "have weights that add up to 100",
)]);

const LOCALITY: Shape = object(&[
    field("enabled", BOOLEAN),
    field("distribute", list(&DISTRIBUTION)),
    field("failover", FAILOVER),
    field("failoverPriority", TEXTS),
])
.webhook(&[AtMostOne(&["distribute", "failover"])]);

const ZONES: Shape = object(&[
    field("enabled", BOOLEAN),
    field("failover", FAILOVER),
    field("failoverPriority", TEXTS),
    field("minClusterSize", UINT32),
]);

const LOAD_BALANCER: Shape = object(&[
    field("simple", choice(&["UNSPECIFIED", "LEAST_CONN", "RANDOM", "PASSTHROUGH", "ROUND_ROBIN", "LEAST_REQUEST"])),
    field("consistentHash", CONSISTENT_HASH),
    field("localityLbSetting", LOCALITY),
    field("zoneAwareLbSetting", ZONES).since(Crds::Istio131),
    field("warmupDurationSecs", DURATION),
    field(
        "warmup",
        object(&[
            required("duration", DURATION),
            field("minimumPercent", SHARE),
            field("aggression", NUMBER.schema(&[Range(0, i64::MAX)])),
        ]),
    ),
])
.schema(&[AtMostOne(&["simple", "consistentHash"])])
.webhook(&[AtMostOne(&["localityLbSetting", "zoneAwareLbSetting"])]);

const OUTLIER_DETECTION: Shape = object(&[
    // Istio reads neither this nor the list of codes.
    harmless("consecutiveErrors", INT32),
    field("consecutive5xxErrors", UINT32),
    field("consecutiveGatewayErrors", UINT32),
    field("consecutiveLocalOriginFailures", UINT32),
    field("splitExternalLocalOriginErrors", BOOLEAN),
    field("interval", DURATION),
    field("baseEjectionTime", DURATION),
    field("maxEjectionPercent", PERCENT),
    field("minHealthPercent", PERCENT),
    harmless("outlierDetectionHttpErrorCodes", list(&INTEGER.schema(&[Range(100, 599)]))).since(Crds::Istio131),
])
.webhook(&[Holds(
    |outlier| {
        outlier["splitExternalLocalOriginErrors"] == true
            || outlier["consecutiveLocalOriginFailures"].as_u64() <= Some(0)
    },
    "set `splitExternalLocalOriginErrors` to count local failures",
)]);

const CLIENT_TLS: Shape = object(&[
    field("mode", choice(&["DISABLE", "SIMPLE", "MUTUAL", "ISTIO_MUTUAL"])),
    field("sni", TEXT),
    field("credentialName", TEXT),
    field("clientCertificate", TEXT),
    field("privateKey", TEXT),
    field("caCertificates", TEXT),
    field("caCrl", TEXT),
    field("subjectAltNames", TEXTS),
    field("insecureSkipVerify", BOOLEAN),
])
.webhook(&[
    Holds(
        |tls| {
            !has(tls, "credentialName")
                || !["SIMPLE", "MUTUAL"].contains(&text(&tls["mode"]))
                || !has_any(tls, &["clientCertificate", "privateKey", "caCertificates", "caCrl"])
        },
        "not name files beside `credentialName`",
    ),
    Holds(
        |tls| {
            tls["mode"] != "MUTUAL"
                || has(tls, "credentialName")
                || (has(tls, "clientCertificate") && has(tls, "privateKey"))
        },
        "have `credentialName`, or `clientCertificate` and `privateKey`, for the mode MUTUAL",
    ),
    Holds(
        |tls| {
            let checks: &[&str] = match text(&tls["mode"]) {
                "SIMPLE" => &["caCertificates", "subjectAltNames", "credentialName"],
                "MUTUAL" => &["caCertificates", "subjectAltNames"],
                _ => &[],
            };
            tls["insecureSkipVerify"] != true || !has_any(tls, checks)
        },
        "not say how to check a certificate beside `insecureSkipVerify`",
    ),
]);

const PORT_POLICY: Shape = object(&[
    field("port", object(&[field("number", UINT32)])),
    field("loadBalancer", LOAD_BALANCER),
    field("connectionPool", CONNECTION_POOL),
    field("outlierDetection", OUTLIER_DETECTION),
    field("tls", CLIENT_TLS),
])
.webhook(&[AtLeastOne(&["port"]), AtLeastOne(&["loadBalancer", "connectionPool", "outlierDetection", "tls"])]);

const TUNNEL: Shape = object(&[
    field("protocol", TEXT.webhook(&[Text(|method| ["", "CONNECT", "POST"].contains(&method), "be CONNECT or POST")])),
    required(
        "targetHost",
        TEXT.webhook(&[Text(|host| is_domain(host) || is_address(host), "be a host name or an address")]),
    ),
    required("targetPort", ISTIO_PORT),
]);

const RETRY_BUDGET: Shape = object(&[
    field("percent", SHARE),
    field("minRetryConcurrency", UINT32),
    field("budgetInterval", ANY_DURATION).since(Crds::Istio131),
]);

const TRAFFIC_POLICY: Shape = object(&[
    field("loadBalancer", LOAD_BALANCER),
    field("connectionPool", CONNECTION_POOL),
    field("outlierDetection", OUTLIER_DETECTION),
    field("tls", CLIENT_TLS),
    field("portLevelSettings", list(&PORT_POLICY)),
    field("tunnel", TUNNEL),
    field("proxyProtocol", object(&[field("version", choice(&["V1", "V2"]))])),
    field("retryBudget", RETRY_BUDGET),
])
.webhook(&[NOT_EMPTY, AtMostOne(&["tunnel", "proxyProtocol"])]);

const SUBSET: Shape =
    object(&[required("name", LABEL), field("labels", LABELS), field("trafficPolicy", TRAFFIC_POLICY)]);

pub const DESTINATION_RULE: Shape = object(&[
    required("host", TEXT.webhook(&[Text(is_wildcard_domain, "be a host name")])),
    field("trafficPolicy", TRAFFIC_POLICY),
    field("subsets", list(&SUBSET).webhook(&[Unique("/name")])),
    field("exportTo", EXPORT_TO),
    field("workloadSelector", SELECTOR),
])
.webhook(&[Holds(
    |spec| !has(spec, "workloadSelector") || (items(&spec["exportTo"]).len() < 2 && spec["exportTo"][0] != "*"),
    "export a rule with a `workloadSelector` to its own namespace only",
)]);
