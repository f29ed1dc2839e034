//! Gives a TLS context the harness's keys in place of those that only a real proxy has.
//!
//! Envoy builds a context, and so checks its ciphers and the like, only once it has the keys.

use chainproof_xds::proto::{self, items, take, text};
use serde_json::{Value, json};

use super::caveat::Cause;
use super::spelling::respell;
use crate::instrument::credentials::{root_certificate, tls_certificate};

const FIELDS: &str = "tls_certificates tls_certificate_sds_secret_configs validation_context trusted_ca \
    validation_context_sds_secret_config combined_validation_context default_validation_context sds_config \
    path_config_source";

/// `context` is a `CommonTlsContext`.
pub(super) fn replace_keys(context: &mut Value, causes: &mut Vec<Cause>) {
    proto::walk_mut(context, &mut |message| respell(message, &[FIELDS]));
    let secrets = take(context, "tls_certificate_sds_secret_configs");
    for secret in secrets.iter().flat_map(items) {
        note_secret(secret, causes);
    }
    if context.get("tls_certificates").is_none() || is_out_of_reach(context.get_mut("tls_certificates"), causes) {
        context["tls_certificates"] = json!([tls_certificate()]);
    }

    let mut root_secret = take(context, "validation_context_sds_secret_config");
    if let Some(mut combined) = take(context, "combined_validation_context") {
        root_secret = take(&mut combined, "validation_context_sds_secret_config");
        context["validation_context"] = take(&mut combined, "default_validation_context").unwrap_or_default();
    }
    if let Some(secret) = &root_secret {
        note_secret(secret, causes);
    }
    if is_out_of_reach(context.pointer_mut("/validation_context/crl"), causes) {
        take(&mut context["validation_context"], "crl");
    }
    let is_replaced =
        root_secret.is_some() || is_out_of_reach(context.pointer_mut("/validation_context/trusted_ca"), causes);
    if is_replaced && (context["validation_context"].is_object() || context["validation_context"].is_null()) {
        context["validation_context"]["trusted_ca"] = root_certificate();
    }
}

/// Istio's agent serves files under names such as `file-cert:CHAIN~KEY`.
fn note_secret(secret: &Value, causes: &mut Vec<Cause>) {
    let name = text(&secret["name"]);
    let by_agent = name.strip_prefix("file-cert:").or(name.strip_prefix("file-root:")).filter(|&path| path != "system");
    let by_envoy =
        secret["sds_config"]["path_config_source"]["path"].as_str().or(secret["sds_config"]["path"].as_str());
    let paths = by_agent.into_iter().flat_map(|paths| paths.split('~')).chain(by_envoy);
    causes.extend(paths.map(|path| Cause::ReadsFile(path.to_owned())));
}

/// Whether the keys are in files, or redacted.
fn is_out_of_reach(keys: Option<&mut Value>, causes: &mut Vec<Cause>) -> bool {
    let Some(keys) = keys else { return false };
    let before = causes.len();
    proto::walk_mut(keys, &mut |source| {
        causes.extend(source["filename"].as_str().map(|path| Cause::ReadsFile(path.to_owned())));
    });
    causes.len() > before || ["[redacted]", "W3JlZGFjdGVkXQ=="].iter().any(|word| keys.to_string().contains(word))
}
