//! The schemas of the plugin kinds (V12 to V15).

use super::common::*;
use super::shape::Rule::*;
use super::shape::*;

const PHASE: Shape = choice(&["UNSPECIFIED_PHASE", "AUTHN", "AUTHZ", "STATS"]);
const PULL_POLICY: Field = field("imagePullPolicy", choice(&["UNSPECIFIED_POLICY", "IfNotPresent", "Always"]));
const VALUE_SOURCE: Field = field("valueFrom", choice(&["INLINE", "HOST"]));

const VARIABLE: Shape = object(&[
    required("name", TEXT.schema(&[Size(1, 256)])),
    field("value", TEXT.schema(&[Size(0, 2048)])),
    VALUE_SOURCE,
])
.schema(&[Holds(
    |variable| variable["valueFrom"] != "HOST" || variable.get("value").is_none(),
    "set a `value` only where `valueFrom` is INLINE",
)]);

const TRAFFIC: Shape = object(&[
    field("mode", choice(&["UNDEFINED", "CLIENT", "SERVER", "CLIENT_AND_SERVER"])),
    field("ports", list(&object(&[required("number", PORT)])).schema(&[Unique("/number")])),
]);

/// What stands before the first colon is a scheme if it can be one, so a registry with a port needs `oci://`.
fn is_module_url(text: &str) -> bool {
    let is_scheme = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let is_garbled = text.is_empty() || text.starts_with(['#', '%']) || text.contains(char::is_whitespace);
    let parsed = match text.split_once(':').map(|(word, _)| word).filter(is_scheme) {
        Some(_) => url::Url::parse(text),
        None => url::Url::parse(&format!("oci://{text}")),
    };
    !is_garbled && parsed.is_ok_and(|url| ["file", "http", "https", "oci"].contains(&url.scheme()))
}

fn is_digest(text: &str) -> bool {
    text.is_empty() || (text.len() == 64 && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')))
}

/// The fields that describe a module, and those given.
macro_rules! module {
    ($($more:expr),*) => {
        object(&[
            required("url", TEXT.schema(&[Text(is_module_url, "be a file, http, https or oci URL (a registry with a port needs oci://)")])).under("V13"),
            field("sha256", TEXT.schema(&[Text(is_digest, "be 64 lower-case hex digits")])).under("V13"),
            PULL_POLICY.under("V13"),
            field("imagePullSecret", TEXT.schema(&[Size(1, 253)])).under("V13"),
            harmless("verificationKey", TEXT),
            field("pluginName", TEXT.schema(&[Size(1, 256)])).under("V13"),
            field("pluginConfig", map(&ANY)).under("V13"),
            field("failStrategy", choice(&["FAIL_CLOSE", "FAIL_OPEN", "FAIL_RELOAD"])).under("V13"),
            field("type", choice(&["UNSPECIFIED_PLUGIN_TYPE", "HTTP", "NETWORK"])).under("V13"),
            field("vmConfig", object(&[field("env", list(&VARIABLE).schema(&[Size(0, 256), Unique("/name")]))])).under("V14"),
            $($more),*
        ])
    };
}

const BY_LABELS: Field = field("selector", SELECTOR).under("V2");
const BY_TARGETS: Field = field("targetRefs", TARGETS).under("V12");
const MATCH: Field = field("match", list(&TRAFFIC)).under("V13");
const PRIORITY: Field = field("priority", INT32);

pub const WASM_PLUGIN: Shape =
    module!(BY_LABELS, field("targetRef", TARGET), BY_TARGETS, field("phase", PHASE), PRIORITY, MATCH)
        .schema(&[ONE_WAY_TO_ATTACH]);

pub const TRAFFIC_EXTENSION: Shape = object(&[
    BY_LABELS,
    BY_TARGETS,
    field("phase", choice(&["UNSPECIFIED", "AUTHN", "AUTHZ", "STATS"])),
    PRIORITY,
    MATCH,
    field("wasm", module!()),
    field("lua", object(&[required("inlineCode", TEXT.schema(&[Size(1, 65536)]))])),
])
.schema(&[AtMostOne(&["selector", "targetRefs"]), AtMostOne(&["wasm", "lua"]), AtLeastOne(&["wasm", "lua"])]);

const MATCH_RULE: Shape = object(&[
    field("config", map(&ANY)),
    field("configDisable", BOOLEAN),
    field("domain", TEXTS),
    field("ingress", TEXTS),
    field("service", TEXTS),
    field("routeType", choice(&["HTTP", "GRPC"])),
]);

pub const HIGRESS_PLUGIN: Shape = object(&[
    field("url", TEXT),
    field("sha256", TEXT),
    PULL_POLICY,
    field("imagePullSecret", TEXT),
    harmless("verificationKey", TEXT),
    field("pluginName", TEXT),
    field("pluginConfig", map(&ANY)),
    field("failStrategy", choice(&["FAIL_CLOSE", "FAIL_OPEN"])).under("W5"),
    field(
        "vmConfig",
        object(&[field("env", list(&object(&[field("name", TEXT), field("value", TEXT), VALUE_SOURCE])))]),
    ),
    field("phase", PHASE),
    PRIORITY,
    field("defaultConfig", map(&ANY)),
    field("defaultConfigDisable", BOOLEAN),
    field("matchRules", list(&MATCH_RULE)),
]);
