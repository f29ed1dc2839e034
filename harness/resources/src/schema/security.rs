//! The schemas of `security.istio.io`.

use chainproof_xds::proto::{items, text};
use serde_json::Value;

use super::common::*;
use super::shape::Rule::*;
use super::shape::*;
use super::syntax::*;
use crate::dialect::Crds;

const VALUES: Shape = list(&TEXT.webhook(&[NOT_EMPTY]));
const PORTS: Shape = list(&TEXT.webhook(&[Text(is_port, "be a port number")]));
const PATHS: Shape = list(&TEXT.webhook(&[
    NOT_EMPTY,
    Text(is_path, "have braces only as the whole segments {*} and {**}, with no `*` beside them and {**} last"),
]));
const ACCOUNTS: Shape =
    list(&TEXT.schema(&[Size(0, 320)]).webhook(&[Text(is_account, "be `account` or `namespace/account`")]))
        .schema(&[Size(0, 16)]);
const TRUST_DOMAINS: Shape =
    list(&TEXT.webhook(&[Text(is_trust_domain, "be a trust domain, with at most a `*` at one end")]));

const SOURCE: Shape = object(&[
    field("principals", VALUES),
    field("notPrincipals", VALUES),
    field("requestPrincipals", VALUES),
    field("notRequestPrincipals", VALUES),
    field("namespaces", VALUES),
    field("notNamespaces", VALUES),
    field("serviceAccounts", ACCOUNTS),
    field("notServiceAccounts", ACCOUNTS),
    field("trustDomains", TRUST_DOMAINS).since(Crds::Istio130),
    field("notTrustDomains", TRUST_DOMAINS).since(Crds::Istio130),
    field("ipBlocks", ADDRESS_BLOCKS),
    field("notIpBlocks", ADDRESS_BLOCKS),
    field("remoteIpBlocks", ADDRESS_BLOCKS),
    field("notRemoteIpBlocks", ADDRESS_BLOCKS),
])
.schema(&[Holds(
    |source| {
        !has_any(source, &["serviceAccounts", "notServiceAccounts"])
            || !has_any(source, &["principals", "notPrincipals", "namespaces", "notNamespaces"])
    },
    "not have service accounts beside principals or namespaces",
)])
.webhook(&[HAS_CONDITION]);

const OPERATION: Shape = object(&[
    field("hosts", VALUES),
    field("notHosts", VALUES),
    field("methods", VALUES),
    field("notMethods", VALUES),
    field("paths", PATHS),
    field("notPaths", PATHS),
    field("ports", PORTS),
    field("notPorts", PORTS),
])
.webhook(&[HAS_CONDITION]);

const HAS_CONDITION: Rule = Holds(|lists| filled_lists(lists).next().is_some(), "have a condition");

/// Admission checks its key, since which keys there are depends on the release.
const WHEN: Shape = object(&[required("key", TEXT), field("values", VALUES), field("notValues", VALUES)]).webhook(&[
    AtLeastOne(&["values", "notValues"]),
    Holds(has_fitting_values, "have values of the form that its key takes"),
]);

const RULE: Shape = object(&[
    field(
        "from",
        list(&object(&[field("source", SOURCE)]).webhook(&[AtLeastOne(&["source"])]))
            .schema(&[Size(0, 512)])
            .webhook(&[NOT_EMPTY]),
    ),
    field(
        "to",
        list(&object(&[field("operation", OPERATION)]).webhook(&[AtLeastOne(&["operation"])])).webhook(&[NOT_EMPTY]),
    ),
    field("when", list(&WHEN)),
]);

pub const AUTHORIZATION_POLICY: Shape = object(&[
    field("selector", SELECTOR),
    field("targetRef", TARGET),
    field("targetRefs", TARGETS),
    field("action", choice(&["ALLOW", "DENY", "AUDIT", "CUSTOM"])),
    field("provider", object(&[field("name", TEXT)])),
    field("rules", list(&RULE).schema(&[Size(0, 512)])),
])
.schema(&[ONE_WAY_TO_ATTACH])
.webhook(&[
    Holds(
        |spec| !["DENY", "CUSTOM"].contains(&text(&spec["action"])) || spec.get("rules").is_some(),
        "have `rules` for the action DENY or CUSTOM: `rules: [{}]` matches every request",
    ),
    Holds(
        |spec| spec["action"] != "CUSTOM" || has(&spec["provider"], "name"),
        "name a `provider` for the action CUSTOM",
    ),
    Holds(|spec| spec["action"] == "CUSTOM" || !has(spec, "provider"), "have a `provider` only for the action CUSTOM"),
    Holds(
        |spec| spec["action"] != "CUSTOM" || !items(&spec["rules"]).iter().any(asks_for_identity),
        "not ask for a peer's identity or a token with the action CUSTOM",
    ),
]);

fn filled_lists(lists: &Value) -> impl Iterator<Item = &String> {
    lists.as_object().into_iter().flatten().filter(|(_, list)| !items(list).is_empty()).map(|(name, _)| name)
}

fn asks_for_identity(rule: &Value) -> bool {
    let mut sources = items(&rule["from"]).iter().flat_map(|from| filled_lists(&from["source"]));
    let mut keys = items(&rule["when"]).iter().map(|when| text(&when["key"]));
    sources.any(|name| !name.ends_with("Blocks"))
        || keys.any(|key| key.starts_with("request.auth.") || (key.starts_with("source.") && key != "source.ip"))
}

fn has_fitting_values(when: &Value) -> bool {
    let fits = match text(&when["key"]) {
        "source.ip" | "remote.ip" | "destination.ip" => is_address_block,
        "destination.port" => is_port,
        "source.serviceAccount" => is_account,
        "source.trustDomain" => is_trust_domain,
        _ => return true,
    };
    items(&when["values"]).iter().chain(items(&when["notValues"])).map(text).all(fits)
}

fn is_port(text: &str) -> bool {
    !text.starts_with('+') && text.parse::<u16>().is_ok()
}

fn is_account(text: &str) -> bool {
    !text.contains('*') && text.split('/').count() <= 2 && text.split('/').all(|part| !part.is_empty())
}

fn is_trust_domain(text: &str) -> bool {
    let fixed = text.strip_prefix('*').or(text.strip_suffix('*')).unwrap_or(text);
    !text.is_empty() && !fixed.contains(['*', '/'])
}

fn is_path(path: &str) -> bool {
    let is_operator = |segment: &str| segment == "{*}" || segment == "{**}";
    let is_literal = |segment: &str| {
        !segment.is_empty()
            && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~%!$&'()+,;:@=".contains(&byte))
    };
    let segments = || path.trim_matches('/').split('/');
    let is_template = || {
        segments().all(|segment| is_operator(segment) || is_literal(segment))
            && !segments().skip_while(|segment| *segment != "{**}").skip(1).any(is_operator)
    };
    !path.contains(['{', '}']) || is_template()
}

const KEY_SET_URI: Shape = TEXT.schema(&[
    Size(1, 2048),
    Text(
        |uri| url::Url::parse(uri).is_ok_and(|uri| ["http", "https"].contains(&uri.scheme())),
        "be an http or https URL",
    ),
]);

const OUTPUT_HEADER: Shape = SOME_TEXT.schema(&[Text(
    |name| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)),
    "be a header's name",
)]);

const JWT_RULE: Shape = object(&[
    field("issuer", SOME_TEXT),
    field("audiences", list(&SOME_TEXT)),
    field("jwks", TEXT.webhook(&[Text(is_key_set, "be a JSON Web Key Set")])),
    field("jwksUri", KEY_SET_URI),
    field("jwks_uri", KEY_SET_URI),
    field("fromHeaders", list(&object(&[required("name", SOME_TEXT), field("prefix", TEXT)]))),
    field("fromParams", list(&SOME_TEXT)),
    field("fromCookies", list(&SOME_TEXT)),
    field("forwardOriginalToken", BOOLEAN),
    field("outputPayloadToHeader", TEXT),
    field("outputClaimToHeaders", list(&object(&[required("header", OUTPUT_HEADER), required("claim", SOME_TEXT)]))),
    field("spaceDelimitedClaims", list(&SOME_TEXT).schema(&[Size(0, 64)])).since(Crds::Istio128),
    // How long the control plane waits for the keys.
    harmless("timeout", DURATION),
])
.schema(&[AtMostOne(&["jwks", "jwksUri", "jwks_uri"])])
.webhook(&[AtLeastOne(&["issuer", "jwksUri", "jwks_uri"])]);

fn is_key_set(text: &str) -> bool {
    text.is_empty() || serde_json::from_str::<Value>(text).is_ok_and(|set| set["keys"].is_array() || has(&set, "kty"))
}

pub const REQUEST_AUTHENTICATION: Shape = object(&[
    field("selector", SELECTOR),
    field("targetRef", TARGET),
    field("targetRefs", TARGETS),
    field("jwtRules", list(&JWT_RULE).schema(&[Size(0, 4096)])),
])
.schema(&[ONE_WAY_TO_ATTACH]);

const MTLS: Shape = object(&[field("mode", choice(&["UNSET", "DISABLE", "PERMISSIVE", "STRICT"]))]);

pub const PEER_AUTHENTICATION: Shape = object(&[
    field("selector", SELECTOR),
    field("mtls", MTLS),
    field(
        "portLevelMtls",
        map(&MTLS)
            .schema(&[Keys(|port| is_port(port) && port != "0", "have port numbers as keys")])
            .webhook(&[NOT_EMPTY]),
    ),
])
.schema(&[Holds(
    |spec| {
        !has(spec, "portLevelMtls")
            || spec["selector"]["matchLabels"].as_object().is_some_and(|labels| !labels.is_empty())
    },
    "have a `selector` with labels to have `portLevelMtls`",
)]);
