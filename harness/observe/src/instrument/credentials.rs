//! The harness's own certificates and token key, in Envoy's config.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chainproof_planner::config::{Chain, Config};
use chainproof_resources::names::DOWNSTREAM_TLS_TYPE;
use chainproof_xds::proto::{self, items};
use serde_json::{Value, json};

use crate::transport::authority::AUTHORITY;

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

/// Keeps what decides a handshake, and replaces the keys. Ciphers and curves go with the real keys, and are dropped.
pub(super) fn tls_context(original: &Value) -> Value {
    let mut versions = original["common_tls_context"]["tls_params"].clone();
    for field in ["cipher_suites", "ecdh_curves"] {
        proto::take(&mut versions, field);
    }
    let mut common = proto::compact(json!({
        "tls_certificates": [tls_certificate()],
        "alpn_protocols": original["common_tls_context"]["alpn_protocols"],
        "tls_params": versions,
    }));
    let is_mutual = original["require_client_certificate"] == true;
    let validation = validation_of(original);
    if is_mutual || validation.is_some() {
        common["validation_context"] = json!({"trusted_ca": root_certificate()});
    }
    for field in SAN_MATCHERS {
        let matchers = items(validation.map_or(&Value::Null, |validation| &validation[field]));
        if !matchers.is_empty() && can_meet(matchers) {
            common["validation_context"][field] = matchers.into();
        }
    }
    proto::any(DOWNSTREAM_TLS_TYPE, json!({"common_tls_context": common, "require_client_certificate": is_mutual}))
}
