//! The schemas of the Gateway API's routes.

use chainproof_xds::proto::{items, text};
use serde_json::Value;

use super::common::{GROUP, KIND};
use super::gateway_api::*;
use super::shape::Rule::*;
use super::shape::*;
use super::syntax::*;

const UP_TO_16: &[Rule] = &[Size(0, 16)];
const NAMED_ONCE: &[Rule] = &[Size(0, 16), Unique("/name")];
const HEADER_NAME: Shape = TEXT.schema(&[Text(is_header_name, "be a header's name"), Size(1, 256)]);
const HEADER_VALUE: Shape = TEXT.schema(&[Size(1, 4096)]);
const MATCH_TYPE: Shape = choice(&["Exact", "RegularExpression"]);
const DURATION: Shape = TEXT.schema(&[Text(
    |text| text != "0" && !text.contains(['.', '-', 'u', 'n']) && nanoseconds(text).is_some(),
    "be a duration in whole h, m, s or ms",
)]);

const PARENT: Shape = object(&[
    field("group", GROUP),
    field("kind", KIND),
    required("name", NAME),
    field("namespace", NAMESPACE),
    field("sectionName", SECTION),
    field("port", PORT),
]);

const PARENTS: Field = field("parentRefs", list(&PARENT).schema(&[Size(0, 32), Unique("")]));
const HOSTNAMES: Field = field("hostnames", list(&HOSTNAME).schema(UP_TO_16));
const DEFAULT_GATEWAYS: Field = field("useDefaultGateways", choice(&["All", "None"]));

/// The fields of a reference to a backend, and those given.
macro_rules! backend {
    ($($more:expr),*) => {
        object(&[
            field("group", GROUP),
            field("kind", KIND),
            required("name", NAME),
            field("namespace", NAMESPACE),
            field("port", PORT),
            $($more),*
        ])
        .schema(&[Holds(has_port_if_service, "have a `port` for a Service")])
    };
}

fn has_port_if_service(backend: &Value) -> bool {
    has(backend, "port") || has(backend, "group") || backend["kind"].as_str().is_some_and(|kind| kind != "Service")
}

const WEIGHT: Field = field("weight", INTEGER.schema(&[Range(0, 1_000_000)]));

const HEADER_VALUES: Shape =
    list(&object(&[required("name", HEADER_NAME), required("value", HEADER_VALUE)])).schema(NAMED_ONCE);
const HEADER_CHANGES: Shape =
    object(&[field("set", HEADER_VALUES), field("add", HEADER_VALUES), field("remove", TEXTS.schema(UP_TO_16))]);

const MIRROR: Shape = object(&[
    required("backendRef", backend!()),
    field("percent", INTEGER.schema(&[Range(0, 100)])),
    field("fraction", object(&[required("numerator", UINT32), field("denominator", UINT32)])),
])
.schema(&[AtMostOne(&["percent", "fraction"])]);

const NEW_PATH: Shape = object(&[
    required("type", choice(&["ReplaceFullPath", "ReplacePrefixMatch"])),
    field("replaceFullPath", TEXT),
    field("replacePrefixMatch", TEXT),
])
.schema(&[MATCHES_ITS_TYPE]);

const MATCHES_ITS_TYPE: Rule = Holds(
    |union| {
        let settings = union.as_object().into_iter().flatten().filter(|(name, _)| *name != "type");
        settings.map(|(name, _)| name.eq_ignore_ascii_case(text(&union["type"]))).eq([true])
    },
    "have the one field that its `type` names",
);

const REDIRECT: Shape = object(&[
    field("scheme", choice(&["http", "https"])),
    field("hostname", SECTION),
    field("path", NEW_PATH),
    field("port", PORT),
    field(
        "statusCode",
        INTEGER.schema(&[Holds(
            |code| matches!(code.as_u64(), Some(301..=303 | 307 | 308)),
            "be 301, 302, 303, 307 or 308",
        )]),
    ),
]);

const CORS: Shape = object(&[
    field("allowOrigins", TEXTS),
    field("allowMethods", TEXTS),
    field("allowHeaders", list(&HEADER_NAME)),
    field("exposeHeaders", list(&HEADER_NAME)),
    field("allowCredentials", BOOLEAN),
    field("maxAge", INTEGER.schema(&[Range(1, i32::MAX as i64)])),
]);

#[rustfmt::skip]
const HTTP_FILTER_TYPE: Shape = choice(&[
    "RequestHeaderModifier", "ResponseHeaderModifier", "RequestMirror", "RequestRedirect", "URLRewrite", "ExtensionRef",
    "CORS", "ExternalAuth",
]);

const HTTP_FILTER: Shape = object(&[
    required("type", HTTP_FILTER_TYPE),
    field("requestHeaderModifier", HEADER_CHANGES),
    field("responseHeaderModifier", HEADER_CHANGES),
    field("requestMirror", MIRROR),
    field("requestRedirect", REDIRECT),
    field("urlRewrite", object(&[field("hostname", SECTION), field("path", NEW_PATH)])),
    field("extensionRef", LOCAL_REFERENCE),
    field("cors", CORS),
    field("externalAuth", map(&ANY)),
])
.schema(&[MATCHES_ITS_TYPE]);

const GRPC_FILTER: Shape = object(&[
    required("type", choice(&["RequestHeaderModifier", "ResponseHeaderModifier", "RequestMirror", "ExtensionRef"])),
    field("requestHeaderModifier", HEADER_CHANGES),
    field("responseHeaderModifier", HEADER_CHANGES),
    field("requestMirror", MIRROR),
    field("extensionRef", LOCAL_REFERENCE),
])
.schema(&[MATCHES_ITS_TYPE]);

fn count_of(filters: &Value, types: &[&str]) -> usize {
    items(filters).iter().filter(|filter| types.contains(&text(&filter["type"]))).count()
}

const FILTER_RULES: &[Rule] = &[
    Size(0, 16),
    Holds(
        |all| count_of(all, &["RequestRedirect", "URLRewrite"]) < 2,
        "have at most one RequestRedirect or URLRewrite",
    ),
    Holds(
        |all| ["RequestHeaderModifier", "ResponseHeaderModifier", "CORS"].iter().all(|kind| count_of(all, &[kind]) < 2),
        "not have a header modifier or CORS twice",
    ),
];
const HTTP_FILTERS: Field = field("filters", list(&HTTP_FILTER).schema(FILTER_RULES));
const GRPC_FILTERS: Field = field("filters", list(&GRPC_FILTER).schema(FILTER_RULES));

const NAMED_MATCHES: Shape =
    list(&object(&[field("type", MATCH_TYPE), required("name", HEADER_NAME), required("value", HEADER_VALUE)]))
        .schema(NAMED_ONCE);

fn is_plain_path(path: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-/._~!$&'()*+,;=:@%".contains(&byte);
    let has_dots = path.split('/').any(|segment| segment == "." || segment == "..");
    path.starts_with('/')
        && path.bytes().all(is_allowed)
        && !has_dots
        && !["//", "%2f", "%2F"].iter().any(|part| path.contains(part))
}

const PATH_MATCH: Shape = object(&[
    field("type", choice(&["Exact", "PathPrefix", "RegularExpression"])),
    field("value", TEXT.schema(&[Size(0, 1024)])),
])
.schema(&[Holds(
    |path| path["type"] == "RegularExpression" || path["value"].as_str().is_none_or(is_plain_path),
    "be a plain path that starts with `/`, or of the type RegularExpression",
)]);

const HTTP_MATCH: Shape = object(&[
    field("path", PATH_MATCH),
    field("headers", NAMED_MATCHES),
    field("queryParams", NAMED_MATCHES),
    field("method", choice(&["GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"])),
]);

const TIMEOUTS: Shape = object(&[field("request", DURATION), field("backendRequest", DURATION)]).schema(&[Holds(
    |timeouts| {
        let whole = nanoseconds(text(&timeouts["request"])).filter(|limit| *limit > 0);
        whole.is_none() || nanoseconds(text(&timeouts["backendRequest"])) <= whole
    },
    "not have a `backendRequest` longer than its `request`",
)]);

const RETRY: Shape = object(&[
    field("attempts", INTEGER),
    field("codes", list(&INTEGER.schema(&[Range(400, 599)]))),
    harmless("backoff", DURATION),
]);

fn replaces_one_prefix(rule: &Value) -> bool {
    let mut paths = items(&rule["filters"])
        .iter()
        .flat_map(|filter| [&filter["requestRedirect"]["path"], &filter["urlRewrite"]["path"]]);
    let has_one_prefix = match items(&rule["matches"]) {
        [] => true,
        [only] => only["path"]["type"].as_str().is_none_or(|kind| kind == "PathPrefix"),
        _ => false,
    };
    has_one_prefix || !paths.any(|path| path["type"] == "ReplacePrefixMatch")
}

const HTTP_RULE: Shape = object(&[
    field("name", SECTION),
    field("matches", list(&HTTP_MATCH).schema(&[Size(0, 64)])),
    HTTP_FILTERS,
    field("backendRefs", list(&backend!(WEIGHT, HTTP_FILTERS)).schema(UP_TO_16)),
    field("timeouts", TIMEOUTS),
    field("retry", RETRY),
    field("sessionPersistence", map(&ANY)),
])
.schema(&[
    Holds(
        |rule| !has(rule, "backendRefs") || count_of(&rule["filters"], &["RequestRedirect"]) == 0,
        "have no `backendRefs` beside a RequestRedirect",
    ),
    Holds(replaces_one_prefix, "have exactly one match, a PathPrefix, to use ReplacePrefixMatch"),
]);

const GRPC_METHOD: Shape = object(&[field("type", MATCH_TYPE), field("service", TEXT), field("method", TEXT)])
    .schema(&[AtLeastOne(&["service", "method"])]);

const GRPC_RULE: Shape = object(&[
    field("name", SECTION),
    field(
        "matches",
        list(&object(&[field("method", GRPC_METHOD), field("headers", NAMED_MATCHES)])).schema(&[Size(0, 64)]),
    ),
    GRPC_FILTERS,
    field("backendRefs", list(&backend!(WEIGHT, GRPC_FILTERS)).schema(UP_TO_16)),
    field("sessionPersistence", map(&ANY)),
]);

const STREAM_RULES: Field = required(
    "rules",
    list(&object(&[harmless("name", SECTION), field("backendRefs", list(&backend!(WEIGHT)).schema(&[Size(1, 16)]))]))
        .schema(&[Size(1, 16)]),
);

pub const HTTP_ROUTE: Shape =
    object(&[PARENTS, HOSTNAMES, DEFAULT_GATEWAYS, field("rules", list(&HTTP_RULE).schema(NAMED_ONCE))]);
pub const GRPC_ROUTE: Shape =
    object(&[PARENTS, HOSTNAMES, DEFAULT_GATEWAYS, field("rules", list(&GRPC_RULE).schema(NAMED_ONCE))]);
pub const TLS_ROUTE: Shape = object(&[PARENTS, HOSTNAMES, DEFAULT_GATEWAYS, STREAM_RULES]);
pub const TCP_ROUTE: Shape = object(&[PARENTS, DEFAULT_GATEWAYS, STREAM_RULES]);
