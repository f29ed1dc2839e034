//! What is said of the parts of an Ingress that its routes do not reflect.

use std::fmt::Display;

use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Kind, Meta};

use super::annotations::{Annotations, HIGRESS, NGINX, Usage};
use super::guards::ALLOW_LIST;
use super::reader::Reader;
use crate::Mesh;
use crate::higress::McpRule;

/// The starts of those that Higress reads and the model does not, by what they change.
const LEFT_OUT: [(&str, &str); 2] = [
    (
        "how the gateway connects to the backend",
        "load-balance upstream-hash-by affinity session-cookie- backend-protocol proxy-ssl- mcp-sse-stateful-",
    ),
    ("the TLS versions or ciphers that the gateway accepts", "ssl-cipher tls-min-protocol- tls-max-protocol-"),
];
/// The console's notes to itself.
const HARMLESS: [&str; 2] = ["comment", "resource-"];

pub fn no_route(ingress: &Meta, pointer: &str, cause: impl Display, help: &str) -> Finding {
    let message = format!("Higress makes no route of this part of {ingress}: {cause}");
    Code::ResourceIgnored.at(ingress.locate(pointer), message).help(help)
}

/// To be asked once the routes are made, since an annotation that nothing has read by then is reported.
pub fn of_annotations(reader: &Reader, mesh: &Mesh) -> Vec<Finding> {
    let meta = &reader.ingress.meta;
    let mut findings = partly_modelled(reader, mesh);
    // The install has made the rules. This notes which annotations it used.
    McpRule::annotated(&reader.annotations);
    findings.extend(basic_auth(meta, &reader.annotations));
    for (key, value) in &meta.manifest.annotations {
        findings.extend(unreflected(meta, &reader.annotations, key).map(|finding| finding.about_value(value.as_str())));
    }
    findings
}

/// The annotations that are read, and do more on a real gateway.
fn partly_modelled(reader: &Reader, mesh: &Mesh) -> Vec<Finding> {
    let annotations = &reader.annotations;
    let meta = &reader.ingress.meta;
    let mut findings = Vec::new();
    let mut left_out = |name, what: &str| {
        findings.push(Code::NotModelled.at(annotations.locate(name), format!("`{name}` of {meta}: {what}")));
    };
    if reader.backends.fallback.is_some() {
        let taken = "a Service is taken to have healthy pods, unless the input has the default backend and lacks it";
        left_out("default-backend", &format!("the health of pods is not modelled, so {taken} (H7)"));
    }
    if reader.error_pages().is_some() {
        let what = "the error page's route is built, but stock Envoy cannot send a failed request on to it (H7)";
        left_out("custom-http-errors", what);
    }
    if annotations.either().has(ALLOW_LIST) && mesh.resources_of(Kind::AuthorizationPolicy).next().is_some() {
        let what = "on its routes Higress joins the allow list with AuthorizationPolicies, which is not modelled";
        left_out(ALLOW_LIST, what);
    }
    if annotations.own().text("rpc-destination-name").is_some() {
        left_out("rpc-destination-name", "the Dubbo transcoder's config for the route is not modelled (C5)");
    }
    findings
}

fn basic_auth(meta: &Meta, annotations: &Annotations) -> Option<Finding> {
    annotations.either().text("auth-type")?;
    // Reading the others spares each a finding of its own.
    for name in ["auth-secret", "auth-secret-type", "auth-realm"] {
        annotations.either().text(name);
    }
    let message = format!("the basic-auth annotations of {meta} add no filter since Higress 2.0 (C5)");
    Some(Code::ResourceIgnored.at(meta.locate("/metadata/annotations"), message).help("use the basic-auth plugin"))
}

/// For an annotation under Higress's prefixes that the routes do not reflect.
fn unreflected(meta: &Meta, annotations: &Annotations, key: &str) -> Option<Finding> {
    let name = key.strip_prefix(NGINX).or(key.strip_prefix(HIGRESS))?;
    let at = annotations.locate_key(key);
    let left_out = LEFT_OUT.iter().find(|(_, starts)| starts.split(' ').any(|start| name.starts_with(start)));
    let is_shadowed = matches!(annotations.usage(&format!("{NGINX}{name}")), Some(Usage::Used));
    Some(match (annotations.usage(key), left_out) {
        (Some(Usage::Unusable(expected)), _) => Code::ResourceIgnored
            .at(at, format!("Higress ignores the annotation {key} of {meta}: it is not {expected} (H2)"))
            .help("correct the value"),
        (None, _) if is_shadowed => Code::ResourceIgnored
            .at(at, format!("Higress ignores the annotation {key} of {meta}: {NGINX}{name} comes first (H2)"))
            .help("keep one of the two"),
        (_, Some((effect, _))) => {
            Code::NotModelled.at(at, format!("the annotation {key} of {meta} changes {effect}, which is not modelled"))
        }
        (Some(Usage::Used), _) => return None,
        (None, _) if HARMLESS.iter().any(|start| name.starts_with(start)) => return None,
        (None, _) => Code::NotModelled
            .at(at, format!("the annotation {key} of {meta} is left out: Higress 2.2 does not read it here"))
            .help("check its name, its prefix, and the annotation that turns it on"),
    })
}
