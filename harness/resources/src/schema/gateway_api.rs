//! The schemas of the Gateway API, apart from its routes.
//!
//! Its CRDs are installed apart from Istio, so these take what any release up to 1.5 takes, in either channel.

use chainproof_xds::proto::{items, text};
use itertools::Itertools;
use serde_json::Value;

use super::common::{GROUP, KIND};
use super::shape::Rule::*;
use super::shape::*;
use super::syntax::*;

pub const NAME: Shape = TEXT.schema(&[Size(1, 253)]);
pub const SECTION: Shape = TEXT.schema(&[Text(is_subdomain, "be a lower-case DNS name")]);
pub const NAMESPACE: Shape = TEXT.schema(&[Text(is_lower_case_label, "be a namespace's name")]);
pub const HOSTNAME: Shape = TEXT.schema(&[Text(
    |host| is_subdomain(host.strip_prefix("*.").unwrap_or(host)),
    "be a lower-case host name, which may start with `*.`",
)]);
pub const LOCAL_REFERENCE: Shape = object(&[required("group", GROUP), required("kind", KIND), required("name", NAME)]);
const REFERENCE: Shape =
    object(&[field("group", GROUP), field("kind", KIND), required("name", NAME), field("namespace", NAMESPACE)]);

const EXPRESSION: Shape = object(&[required("key", TEXT), required("operator", TEXT), field("values", TEXTS)]);
const LABEL_SELECTOR: Shape = object(&[field("matchLabels", TEXT_MAP), field("matchExpressions", list(&EXPRESSION))]);

const ALLOWED_ROUTES: Shape = object(&[
    field(
        "namespaces",
        object(&[field("from", choice(&["All", "Selector", "Same"])), field("selector", LABEL_SELECTOR)]),
    ),
    field("kinds", list(&object(&[field("group", GROUP), required("kind", KIND)])).schema(&[Size(0, 8)])),
]);

const LISTENER_TLS: Shape = object(&[
    field("mode", choice(&["Terminate", "Passthrough"])),
    field("certificateRefs", list(&REFERENCE).schema(&[Size(0, 64)])),
    field("options", TEXT_MAP),
    field("frontendValidation", map(&ANY)),
])
.schema(&[Holds(
    |tls| tls["mode"] == "Passthrough" || has_any(tls, &["certificateRefs", "options"]),
    "have `certificateRefs` or `options` to terminate TLS",
)]);

const LISTENER: Shape = object(&[
    required("name", SECTION),
    required("port", PORT),
    required("protocol", TEXT.schema(&[Text(|name| is_label(name) || is_label_key(name), "be a protocol's name")])),
    field("hostname", HOSTNAME),
    field("tls", LISTENER_TLS),
    field("allowedRoutes", ALLOWED_ROUTES),
])
.schema(&[
    Holds(
        |listener| !speaks(listener, &["HTTP", "TCP", "UDP"]) || !has(listener, "tls"),
        "have no `tls` for HTTP, TCP or UDP",
    ),
    Holds(
        |listener| !speaks(listener, &["HTTPS"]) || listener["tls"]["mode"] != "Passthrough",
        "terminate TLS for HTTPS",
    ),
    Holds(
        |listener| !speaks(listener, &["TCP", "UDP"]) || !has(listener, "hostname"),
        "have no `hostname` for TCP or UDP",
    ),
]);

fn speaks(listener: &Value, protocols: &[&str]) -> bool {
    protocols.contains(&text(&listener["protocol"]))
}

fn are_distinct_listeners(listeners: &Value) -> bool {
    items(listeners).iter().map(|listener| ["port", "protocol", "hostname"].map(|key| &listener[key])).all_unique()
}

const LISTENERS: Field = required(
    "listeners",
    list(&LISTENER).schema(&[
        Size(1, 64),
        Unique("/name"),
        Holds(are_distinct_listeners, "not have the same port, protocol and hostname twice"),
    ]),
);

pub const LISTENER_SET: Shape = object(&[required("parentRef", REFERENCE), LISTENERS]);

/// Its parameters shape the Deployment and the Service, and not the proxy's config.
const INFRASTRUCTURE: Shape = object(&[
    field("labels", TEXT_MAP.schema(&[Size(0, 8)])),
    harmless("annotations", TEXT_MAP),
    harmless("parametersRef", LOCAL_REFERENCE),
]);

pub const GATEWAY: Shape = object(&[
    required("gatewayClassName", NAME),
    LISTENERS,
    field("addresses", list(&object(&[field("type", SOME_TEXT), field("value", TEXT)])).schema(&[Size(0, 16)])),
    field("infrastructure", INFRASTRUCTURE),
    field(
        "allowedListeners",
        object(&[field(
            "namespaces",
            object(&[field("from", choice(&["All", "Selector", "Same", "None"])), field("selector", LABEL_SELECTOR)]),
        )]),
    ),
    field("defaultScope", choice(&["All", "None"])),
    field("tls", map(&ANY)),
    field("backendTLS", map(&ANY)),
]);

pub const GATEWAY_CLASS: Shape = object(&[
    required("controllerName", SOME_TEXT),
    harmless("description", TEXT),
    harmless("parametersRef", map(&ANY)),
]);

const GRANTEE: Shape = object(&[required("group", GROUP), required("kind", KIND), required("namespace", NAMESPACE)]);
const GRANTED: Shape = object(&[required("group", GROUP), required("kind", KIND), field("name", NAME)]);

pub const REFERENCE_GRANT: Shape = object(&[
    required("from", list(&GRANTEE).schema(&[Size(1, 16)])),
    required("to", list(&GRANTED).schema(&[Size(1, 16)])),
]);
