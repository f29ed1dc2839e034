//! The harness's own certificates and token key, in Envoy's config.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chainproof_planner::config::{Chain, Config};
use chainproof_resources::names::DOWNSTREAM_TLS_TYPE;
use chainproof_xds::proto::{self, items};
use serde_json::{Value, json};

use super::HopSetup;
use crate::transport::authority::{AUTHORITY, Authority, MESH_AUTHORITY};

const SPIFFE: &str = "spiffe://";
const SAN_MATCHERS: [&str; 2] = ["match_subject_alt_names", "match_typed_subject_alt_names"];
const PINS: [&str; 3] = ["verify_certificate_hash", "verify_certificate_spki", "crl"];

/// Envoy's `TlsCertificate`.
pub(super) fn tls_certificate() -> Value {
    json!({
        "certificate_chain": {"inline_string": AUTHORITY.server_pem()},
        "private_key": {"inline_string": AUTHORITY.key_pem()},
    })
}

/// Envoy's `DataSource`.
pub(super) fn root_certificate() -> Value {
    json!({"inline_string": AUTHORITY.root_pem()})
}

pub static TOKEN_SECRET: LazyLock<[u8; 32]> = LazyLock::new(rand::random);
pub const TOKEN_KEY_ID: &str = "chainproof";

/// The provider's own keys and the harness's, so that both the user's tokens and a scenario's verify.
pub(super) fn key_set(own: &str) -> Value {
    let own: Value = match serde_json::from_str(own) {
        Ok(parsed) => parsed,
        Err(_) if ["", "[redacted]"].contains(&own) => Value::Null,
        // Envoy is the one to refuse it.
        Err(_) => return json!({"inline_string": own}),
    };
    let secret = URL_SAFE_NO_PAD.encode(*TOKEN_SECRET);
    let mut keys = items(&own["keys"]).to_vec();
    keys.push(json!({"kty": "oct", "alg": "HS256", "kid": TOKEN_KEY_ID, "k": secret}));
    json!({"inline_string": json!({"keys": keys}).to_string()})
}

/// What a `DownstreamTlsContext` asks of a client's certificate.
fn validation_of(context: &Value) -> Option<&Value> {
    let common = &context["common_tls_context"];
    let combined = common.get("combined_validation_context").map(|combined| &combined["default_validation_context"]);
    combined.or(common.get("validation_context")).or(common.get("validation_context_sds_secret_config"))
}

/// The SPIFFE ID, or the start of one, that a matcher of names asks for.
fn wanted_principal(matcher: &Value) -> Option<&str> {
    let text_matcher = matcher.get("matcher").unwrap_or(matcher);
    text_matcher["prefix"].as_str().or(text_matcher["exact"].as_str())?.strip_prefix(SPIFFE)
}

/// The mesh's trust domain is the first that its proxies accept.
pub fn trust_domain<'a>(config: &'a Config, dialled: Option<&'a Chain>) -> Option<&'a str> {
    let accepted_by = |chain: &'a Chain| {
        let validation = validation_of(&chain.body["transport_socket"]["typed_config"])?;
        let mut matchers = SAN_MATCHERS.iter().flat_map(|field| items(&validation[field]));
        matchers.find_map(wanted_principal)?.split('/').next()
    };
    let mut chains = dialled.into_iter().chain(config.listeners.iter().flat_map(|listener| &listener.chains));
    chains.find_map(accepted_by)
}

/// The harness's client can have any SPIFFE ID, but no other kind of name.
fn can_meet(matchers: &[Value]) -> bool {
    matchers.iter().all(|matcher| wanted_principal(matcher).is_some())
}

/// Whether it asks for something that only a real client's certificate has, so that [`tls_context`] drops the check.
pub(super) fn pins_clients(context: &Value) -> bool {
    validation_of(context).is_some_and(|validation| {
        PINS.iter().any(|field| validation.get(field).is_some())
            || SAN_MATCHERS.iter().any(|field| !can_meet(items(&validation[field])))
    })
}

/// The names of Istio's agent for a workload's own certificate, and for the root of the mesh.
const WORKLOAD_SECRET: &str = "default";
const MESH_ROOT_SECRET: &str = "ROOTCA";

/// A `DownstreamTlsContext` with the harness's keys.
pub(super) fn tls_context(original: &Value, hop: Option<&HopSetup>) -> Value {
    let is_mutual = original["require_client_certificate"] == true;
    let mut common = handshake_settings(original);
    common["tls_certificates"] = vec![own_certificate(original, hop)].into();
    if is_mutual || validation_of(original).is_some() {
        common["validation_context"] = own_validation(original, hop, can_meet);
    }
    proto::any(DOWNSTREAM_TLS_TYPE, json!({"common_tls_context": common, "require_client_certificate": is_mutual}))
}

/// The same for the `UpstreamTlsContext` of a hop. It shows a certificate, and checks one, only if the original does.
pub(super) fn upstream_tls_context(original: &Value, hop: &HopSetup) -> Value {
    let written = &original["common_tls_context"];
    let mut common = handshake_settings(original);
    if ["tls_certificates", "tls_certificate_sds_secret_configs"].iter().any(|field| written.get(field).is_some()) {
        common["tls_certificates"] = vec![own_certificate(original, Some(hop))].into();
    }
    if written.get("combined_validation_context").is_some()
        || validation_of(original).is_some_and(|checks| *checks != json!({}))
    {
        common["validation_context"] = own_validation(original, Some(hop), |_| true);
    }
    let mut context = original.clone();
    context["common_tls_context"] = common;
    context
}

/// Keeps what decides a handshake. Ciphers and curves go with the real keys, and are dropped.
fn handshake_settings(context: &Value) -> Value {
    let common = &context["common_tls_context"];
    let mut versions = common["tls_params"].clone();
    for field in ["cipher_suites", "ecdh_curves"] {
        proto::take(&mut versions, field);
    }
    proto::compact(json!({"alpn_protocols": common["alpn_protocols"], "tls_params": versions}))
}

fn own_certificate(context: &Value, hop: Option<&HopSetup>) -> Value {
    let issued = |authority: &Authority, names: &[String]| {
        let chain = authority.certificate(names).ok()?.pem();
        Some(
            json!({"certificate_chain": {"inline_string": chain}, "private_key": {"inline_string": authority.key_pem()}}),
        )
    };
    let is_workloads =
        context["common_tls_context"]["tls_certificate_sds_secret_configs"][0]["name"] == WORKLOAD_SECRET;
    let for_hop = match hop {
        Some(hop) if is_workloads => issued(&MESH_AUTHORITY, std::slice::from_ref(&hop.principal)),
        Some(hop) if !hop.server_names.is_empty() => issued(&AUTHORITY, &hop.server_names),
        _ => None,
    };
    for_hop.unwrap_or_else(tls_certificate)
}

/// A `CertificateValidationContext` with the harness's root, and with those lists of names that `is_kept` passes.
fn own_validation(context: &Value, hop: Option<&HopSetup>, is_kept: fn(&[Value]) -> bool) -> Value {
    let root = &context["common_tls_context"]["combined_validation_context"]["validation_context_sds_secret_config"];
    let authority = if hop.is_some() && root["name"] == MESH_ROOT_SECRET { &MESH_AUTHORITY } else { &AUTHORITY };
    let mut validation = json!({"trusted_ca": {"inline_string": authority.root_pem()}});
    let original = validation_of(context).unwrap_or(&Value::Null);
    if let Some(leniency) = original.get("trust_chain_verification") {
        validation["trust_chain_verification"] = leniency.clone();
    }
    for field in SAN_MATCHERS {
        let matchers = items(&original[field]);
        if !matchers.is_empty() && is_kept(matchers) {
            validation[field] = matchers.into();
        }
    }
    validation
}

/// The names of which a TLS context accepts any one in its peer's certificate.
pub(super) fn exact_names(context: &Value) -> impl Iterator<Item = &str> {
    let matchers =
        validation_of(context).into_iter().flat_map(|checks| SAN_MATCHERS.map(|field| items(&checks[field])));
    matchers.flatten().filter_map(|matcher| matcher.get("matcher").unwrap_or(matcher)["exact"].as_str())
}
