//! The schema of VirtualService.

use chainproof_xds::proto::{items, text};
use itertools::Itertools;
use serde_json::Value;

use super::common::*;
use super::shape::Rule::*;
use super::shape::*;
use super::syntax::*;
use crate::dialect::Crds;
use crate::hosts::host_matches;

const IS_REGEX: &str = "be an RE2 regular expression of 1 to 1024 bytes";
const REGEX: Shape = TEXT.webhook(&[Text(is_regex, IS_REGEX)]);
const ONE_MATCH: &[Rule] = &[AtMostOne(&["exact", "prefix", "regex"])];
const URI_MATCH: Shape =
    object(&[field("exact", TEXT), field("prefix", TEXT), field("regex", REGEX)]).schema(ONE_MATCH);
const STRING_MATCH: Shape = URI_MATCH.webhook(&[Holds(|test| test["prefix"] != "", "not have an empty prefix")]);
/// Under `withoutHeaders`, the pattern `*` stands for any value.
const ABSENCE_MATCH: Shape = object(&[
    field("exact", TEXT),
    field("prefix", TEXT.webhook(&[NOT_EMPTY])),
    field("regex", TEXT.webhook(&[Text(|pattern| pattern == "*" || is_regex(pattern), IS_REGEX)])),
])
.schema(ONE_MATCH);

const MATCHED_HEADERS: &[Rule] =
    &[Keys(|name| is_header_name(name.trim_start_matches(':')) || is_claim(name), "have headers' names as keys")];

fn is_claim(name: &str) -> bool {
    name.to_ascii_lowercase().starts_with("@request.auth.claims")
}

const GATEWAYS: Shape = list(&TEXT.webhook(&[Text(
    |name| name.split_once('/').map_or(is_domain(name), |(namespace, name)| is_label(namespace) && is_label(name)),
    "be `name` or `namespace/name`",
)]));

const HTTP_MATCH: Shape = object(&[
    field("name", TEXT),
    field("uri", URI_MATCH),
    field("scheme", STRING_MATCH),
    field("method", STRING_MATCH),
    field("authority", STRING_MATCH),
    field("headers", map(&STRING_MATCH).webhook(MATCHED_HEADERS)),
    field("withoutHeaders", map(&ABSENCE_MATCH).webhook(MATCHED_HEADERS)),
    field("queryParams", map(&STRING_MATCH)),
    field("ignoreUriCase", BOOLEAN),
    field("port", OPTIONAL_PORT),
    field("sourceLabels", LABELS),
    field("sourceNamespace", OPTIONAL_LABEL),
    field("gateways", GATEWAYS),
    harmless("statPrefix", TEXT),
]);

fn is_authority(name: &str) -> bool {
    name.eq_ignore_ascii_case("host") || name.eq_ignore_ascii_case(":authority")
}

fn is_ordinary_header(name: &str) -> bool {
    !name.is_empty() && !name.starts_with(':') && !is_authority(name)
}

/// A `%` opens one of Envoy's variables, or is doubled.
const HEADER_VALUE: Shape = TEXT.webhook(&[Text(
    |value| {
        !value.contains(|c: char| c.is_ascii_control() && c != '\t')
            && (value.contains('(') || value.matches('%').count() % 2 == 0)
    },
    "have no control character, and no lone `%`",
)]);
const ORDINARY: &str = "name no pseudo-header and not `host`";
const REMOVED: Field = field("remove", list(&TEXT.webhook(&[Text(is_ordinary_header, ORDINARY)])));
const REQUEST_VALUES: Shape = map(&HEADER_VALUE)
    .webhook(&[Keys(|name| is_ordinary_header(name) || is_authority(name), "name no pseudo-header but `:authority`")]);
const RESPONSE_VALUES: Shape = map(&HEADER_VALUE).webhook(&[Keys(is_ordinary_header, ORDINARY)]);
const HEADERS: Shape = object(&[
    field("request", object(&[field("set", REQUEST_VALUES), field("add", REQUEST_VALUES), REMOVED])),
    field("response", object(&[field("set", RESPONSE_VALUES), field("add", RESPONSE_VALUES), REMOVED])),
]);

const PERCENTAGE: Shape = object(&[field("value", NUMBER.webhook(&[Range(0, 100)]))]);
const STATUS: Shape = INTEGER.webhook(&[Range(200, 600)]);
const SOME_WEIGHT: &[Rule] = &[Holds(
    |all| items(all).len() < 2 || items(all).iter().any(|to| to["weight"].as_u64() > Some(0)),
    "give one of several destinations a weight",
)];

const CORS_HEADERS: Shape = list(&TEXT.webhook(&[Text(is_header_name, "be a header's name")]));
const CORS_METHOD: Shape = TEXT.webhook(&[Text(
    |method| "GET HEAD POST PUT PATCH DELETE CONNECT OPTIONS TRACE *".split(' ').any(|known| known == method),
    "be an HTTP method, in capitals",
)]);
const CORS: Shape = object(&[
    field("allowOrigin", TEXTS),
    field("allowOrigins", list(&URI_MATCH.webhook(&[AtLeastOne(&["exact", "prefix", "regex"])]))),
    field("allowMethods", list(&CORS_METHOD)),
    field("allowHeaders", CORS_HEADERS),
    field("exposeHeaders", CORS_HEADERS),
    field(
        "maxAge",
        DURATION.webhook(&[Text(|age| nanoseconds(age).is_some_and(|n| n % 1_000_000_000 == 0), "be whole seconds")]),
    ),
    field("allowCredentials", BOOLEAN),
    field("unmatchedPreflights", choice(&["UNSPECIFIED", "FORWARD", "IGNORE"])),
]);

const GRPC_STATUSES: &str = "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS \
    PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE \
    DATA_LOSS UNAUTHENTICATED";
const UNSUPPORTED: Shape = TEXT.webhook(&[Holds(|_| false, "be left out, as Istio does not support it")]);
const ABORT: Shape = object(&[
    field("httpStatus", STATUS),
    field(
        "grpcStatus",
        TEXT.webhook(&[Text(
            |name| GRPC_STATUSES.split(' ').any(|known| known == name),
            "name a gRPC status, such as NOT_FOUND",
        )]),
    ),
    field("http2Error", UNSUPPORTED),
    field("percentage", PERCENTAGE),
])
.schema(&[AtMostOne(&["httpStatus", "grpcStatus", "http2Error"])]);
const DELAY: Shape = object(&[
    field("fixedDelay", DURATION),
    field("exponentialDelay", UNSUPPORTED),
    field("percent", INT32),
    field("percentage", PERCENTAGE),
]);

const REDIRECT: Shape = object(&[
    field("uri", TEXT),
    field("prefixRewrite", TEXT).since(Crds::Istio131),
    field("authority", TEXT),
    field("scheme", TEXT.webhook(&[Text(|scheme| ["", "http", "https"].contains(&scheme), "be http or https")])),
    field("port", OPTIONAL_PORT),
    field("derivePort", choice(&["FROM_PROTOCOL_DEFAULT", "FROM_REQUEST_PORT"])),
    field(
        "redirectCode",
        UINT32.webhook(&[Holds(|code| matches!(code.as_u64(), Some(0 | 300..400)), "be from 300 to 399")]),
    ),
])
.schema(&[AtMostOne(&["port", "derivePort"])])
.webhook(&[
    AtMostOne(&["uri", "prefixRewrite"]),
    AtLeastOne(&["uri", "authority", "scheme", "port", "derivePort", "prefixRewrite"]),
]);

const DIRECT_RESPONSE: Shape = object(&[
    required("status", STATUS),
    field(
        "body",
        object(&[field("string", TEXT.webhook(&[Size(0, 1 << 20)])), field("bytes", TEXT)])
            .schema(&[AtMostOne(&["string", "bytes"])]),
    ),
]);

const REWRITE: Shape = object(&[
    field("uri", TEXT),
    field("authority", TEXT),
    field(
        "uriRegexRewrite",
        object(&[field("match", REGEX), field("rewrite", TEXT)])
            .webhook(&[AtLeastOne(&["match"]), AtLeastOne(&["rewrite"])]),
    ),
])
.webhook(&[AtMostOne(&["uri", "uriRegexRewrite"]), AtLeastOne(&["uri", "uriRegexRewrite", "authority"])]);

const RETRY_CONDITIONS: &str = "5xx gateway-error reset reset-before-request connect-failure retriable-4xx \
    refused-stream retriable-status-codes retriable-headers envoy-ratelimited http3-post-connect-failure cancelled \
    deadline-exceeded internal resource-exhausted unavailable";

fn is_retry_condition(name: &str) -> bool {
    name.parse().is_ok_and(|status: u16| (100..=511).contains(&status))
        || RETRY_CONDITIONS.split(' ').any(|known| known == name)
}

const RETRIES: Shape = object(&[
    field("attempts", COUNT),
    field("perTryTimeout", DURATION),
    field(
        "retryOn",
        TEXT.webhook(&[Text(
            |all| all.is_empty() || all.split(',').all(is_retry_condition),
            "list Envoy's retry conditions or statuses, with commas and no spaces",
        )]),
    ),
    harmless("retryRemoteLocalities", BOOLEAN),
    harmless("retryIgnorePreviousHosts", BOOLEAN),
    harmless("backoff", DURATION),
])
.webhook(&[Holds(
    |retries| {
        retries["attempts"].as_u64() > Some(0)
            || !has_any(retries, &["perTryTimeout", "retryOn", "retryRemoteLocalities"])
    },
    "have `attempts` above 0 to say how to retry",
)]);

const HTTP_DESTINATION: Shape =
    object(&[required("destination", DESTINATION), field("weight", COUNT), field("headers", HEADERS)]);

const HTTP_ROUTE: Shape = object(&[
    field("name", TEXT),
    field("match", list(&HTTP_MATCH)),
    field("route", list(&HTTP_DESTINATION).webhook(SOME_WEIGHT)),
    field("redirect", REDIRECT),
    field("directResponse", DIRECT_RESPONSE),
    field("delegate", object(&[field("name", TEXT), field("namespace", TEXT)])),
    field("rewrite", REWRITE),
    field("timeout", DURATION),
    field("retries", RETRIES),
    field("fault", object(&[field("abort", ABORT), field("delay", DELAY)]).webhook(&[AtLeastOne(&["abort", "delay"])])),
    field("mirror", DESTINATION),
    field("mirrors", list(&object(&[required("destination", DESTINATION), field("percentage", PERCENTAGE)]))),
    field("mirrorPercent", UINT32.webhook(&[Range(0, 100)])),
    field("mirror_percent", UINT32.webhook(&[Range(0, 100)])),
    field("mirrorPercentage", PERCENTAGE),
    field("corsPolicy", CORS),
    field("headers", HEADERS),
])
.webhook(&[
    AtLeastOne(&["route", "redirect", "directResponse", "delegate"]),
    AtMostOne(&["route", "redirect", "directResponse"]),
    AtMostOne(&["route", "redirect", "delegate"]),
    AtMostOne(&["mirror", "mirrors"]),
    Holds(
        |route| !has_any(route, &["redirect", "directResponse"]) || !has_any(route, &["fault", "rewrite"]),
        "have no `fault` or `rewrite` beside a redirect or a direct response",
    ),
    Holds(sets_authority_once, "set the authority only once"),
]);

fn sets_authority_once(route: &Value) -> bool {
    let changed = ["set", "add"].into_iter().filter_map(|how| route["headers"]["request"][how].as_object()).flatten();
    changed.filter(|(name, _)| is_authority(name)).count() + usize::from(has(&route["rewrite"], "authority")) < 2
}

const STREAM_DESTINATIONS: Shape =
    list(&object(&[required("destination", DESTINATION), field("weight", COUNT)])).webhook(SOME_WEIGHT);

const TCP_MATCH: Shape = object(&[
    field("port", OPTIONAL_PORT),
    field("destinationSubnets", ADDRESS_BLOCKS),
    field("sourceLabels", LABELS),
    field("sourceNamespace", TEXT),
    // Istio takes no notice of it.
    harmless("sourceSubnet", TEXT),
    field("gateways", GATEWAYS),
]);

const TLS_MATCH: Shape = object(&[
    required("sniHosts", TEXTS.webhook(&[NOT_EMPTY])),
    field("port", OPTIONAL_PORT),
    field("destinationSubnets", ADDRESS_BLOCKS),
    field("sourceLabels", LABELS),
    field("sourceNamespace", TEXT),
    field("gateways", GATEWAYS),
]);

const HAS_ROUTE: &[Rule] = &[AtLeastOne(&["route"])];

/// The names of a multi-network gateway's clusters, such as `outbound_.80_._.a.b`, are hosts too.
const ROUTED_HOST: Shape = TEXT.webhook(&[Text(
    |host| is_wildcard_domain(host) || is_address(host) || host.starts_with("outbound_."),
    "be a host name or an IP address, with no port",
)]);

pub const VIRTUAL_SERVICE: Shape = object(&[
    field("hosts", list(&ROUTED_HOST).webhook(&[Holds(are_distinct_hosts, "not have two hosts that overlap")])),
    field("gateways", GATEWAYS),
    field("exportTo", EXPORT_TO),
    field("http", list(&HTTP_ROUTE)),
    field(
        "tcp",
        list(&object(&[field("match", list(&TCP_MATCH)), field("route", STREAM_DESTINATIONS)]).webhook(HAS_ROUTE)),
    ),
    field(
        "tls",
        list(
            &object(&[required("match", list(&TLS_MATCH).webhook(&[NOT_EMPTY])), field("route", STREAM_DESTINATIONS)])
                .webhook(HAS_ROUTE),
        ),
    ),
])
.webhook(&[
    AtLeastOne(&["http", "tcp", "tls"]),
    Holds(
        |spec| {
            has(spec, "hosts")
                || !(has_any(spec, &["gateways", "tcp", "tls"])
                    || items(&spec["http"]).iter().any(|route| has(route, "delegate")))
        },
        "have `hosts`: without them it is a delegate, which has only plain `http` routes",
    ),
    Holds(
        |spec| !is_for_sidecars(spec) || items(&spec["hosts"]).iter().all(|host| host != "*"),
        "name `gateways`, other than mesh, to have the host `*`",
    ),
    Holds(
        |spec| !is_for_sidecars(spec) || !routes_by_claim(spec),
        "name `gateways`, other than mesh, to route by a token's claims",
    ),
    Holds(has_own_server_names, "have each of its `sniHosts` among its `hosts`"),
]);

fn is_for_sidecars(spec: &Value) -> bool {
    !has(spec, "gateways") || items(&spec["gateways"]).iter().any(|name| name == "mesh")
}

fn matches<'a>(spec: &'a Value, protocol: &str) -> impl Iterator<Item = &'a Value> {
    items(&spec[protocol]).iter().flat_map(|route| items(&route["match"]))
}

fn routes_by_claim(spec: &Value) -> bool {
    let tests = matches(spec, "http").flat_map(|test| [&test["headers"], &test["withoutHeaders"]]);
    tests.filter_map(Value::as_object).flatten().any(|(name, _)| is_claim(name))
}

fn has_own_server_names(spec: &Value) -> bool {
    let is_own =
        |name: &str| is_address(name) || items(&spec["hosts"]).iter().any(|host| host_matches(text(host), name));
    matches(spec, "tls").flat_map(|test| items(&test["sniHosts"])).map(text).all(is_own)
}

fn are_distinct_hosts(written: &Value) -> bool {
    if !items(written).iter().all_unique() {
        return false;
    }
    let hosts = || items(written).iter().map(text);
    let mut wildcards = hosts().filter(|host| host.starts_with('*'));
    !wildcards.any(|pattern| hosts().any(|host| host != pattern && host_matches(pattern, host)))
}
