//! A throwaway certificate and token key, made afresh by each process.

use std::sync::LazyLock;

use base64::Engine;
use serde_json::{Value, json};

pub struct Certificate {
    pub der: Vec<u8>,
    pub pem: String,
    pub key_der: Vec<u8>,
    pub key_pem: String,
}

/// Self-signed. It serves as the server's certificate, the client's, and the one that each trusts.
pub static CERTIFICATE: LazyLock<Certificate> = LazyLock::new(|| {
    let generate = || -> Result<_, rcgen::Error> {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let signed = rcgen::CertificateParams::new(["localhost".to_owned()])?.self_signed(&key)?;
        Ok(Certificate {
            der: signed.der().to_vec(),
            pem: signed.pem(),
            key_der: key.serialize_der(),
            key_pem: key.serialize_pem(),
        })
    };
    generate().expect("the parameters are fixed and valid")
});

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
    let secret = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(*TOKEN_SECRET);
    let mut keys = chainproof_xds::proto::items(&own["keys"]).to_vec();
    keys.push(json!({"kty": "oct", "alg": "HS256", "kid": TOKEN_KEY_ID, "k": secret}));
    json!({"inline_string": json!({"keys": keys}).to_string()})
}

/// Keeps what decides a handshake, and replaces the keys.
pub(super) fn tls_context(original: &Value) -> Value {
    let inline = |pem: &str| json!({"inline_string": pem});
    let mut common = chainproof_xds::proto::compact(json!({
        "tls_certificates": [{"certificate_chain": inline(&CERTIFICATE.pem), "private_key": inline(&CERTIFICATE.key_pem)}],
        "alpn_protocols": original["common_tls_context"]["alpn_protocols"],
        "tls_params": original["common_tls_context"]["tls_params"],
    }));
    let is_mutual = original["require_client_certificate"] == true;
    if is_mutual {
        common["validation_context"] = json!({"trusted_ca": inline(&CERTIFICATE.pem)});
    }
    chainproof_xds::proto::any(
        chainproof_model::names::DOWNSTREAM_TLS_TYPE,
        json!({"common_tls_context": common, "require_client_certificate": is_mutual}),
    )
}
