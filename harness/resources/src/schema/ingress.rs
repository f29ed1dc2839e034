//! The schema of Ingress.

use chainproof_xds::proto::text;

use super::gateway_api::HOSTNAME;
use super::shape::Rule::*;
use super::shape::*;
use super::syntax::is_address;

const SERVICE_PORT: Shape = object(&[field("name", TEXT), field("number", PORT)])
    .schema(&[AtLeastOne(&["name", "number"]), AtMostOne(&["name", "number"])]);

const BACKEND: Shape = object(&[
    field("service", object(&[required("name", SOME_TEXT), required("port", SERVICE_PORT)])),
    field("resource", object(&[field("apiGroup", TEXT), required("kind", SOME_TEXT), required("name", SOME_TEXT)])),
])
.schema(&[AtLeastOne(&["service", "resource"]), AtMostOne(&["service", "resource"])]);

const PATH: Shape = object(&[
    field("path", TEXT),
    required("pathType", choice(&["Exact", "Prefix", "ImplementationSpecific"])),
    required("backend", BACKEND),
])
.schema(&[Holds(
    |path| text(&path["path"]).starts_with('/') || (path["pathType"] == "ImplementationSpecific" && !has(path, "path")),
    "have a `path` that starts with `/`",
)]);

const HOST: Shape = TEXT.schema(&[Text(
    |host| {
        host.is_empty() || (super::syntax::is_subdomain(host.strip_prefix("*.").unwrap_or(host)) && !is_address(host))
    },
    "be a lower-case host name, which may start with `*.`",
)]);

const RULE: Shape =
    object(&[field("host", HOST), field("http", object(&[required("paths", list(&PATH).schema(&[NOT_EMPTY]))]))]);

pub const INGRESS: Shape = object(&[
    // It decides whether the Ingress is read at all.
    harmless("ingressClassName", TEXT),
    field("defaultBackend", BACKEND),
    field("rules", list(&RULE)),
    field("tls", list(&object(&[field("hosts", list(&HOSTNAME)), harmless("secretName", TEXT)]))),
])
.schema(&[AtLeastOne(&["rules", "defaultBackend"])]);
