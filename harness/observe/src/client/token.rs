//! Tokens that the chain's `jwt_authn` accepts, or refuses for a chosen reason.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chainproof_planner::config::Chain;
use chainproof_resources::names::JWT_AUTHN_TYPE;
use chainproof_xds::proto;
use ring::hmac;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::instrument::{TOKEN_KEY_ID, TOKEN_SECRET};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TokenKind {
    #[default]
    Valid,
    Expired,
    WrongIssuer,
}

#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Token {
    pub kind: TokenKind,
    pub issuer: Option<String>,
    pub subject: Option<String>,
    pub claims: Map<String, Value>,
}

impl Token {
    /// The chain's JWT provider for this token's issuer, or its first if the token names none.
    pub(crate) fn provider<'a>(&self, chain: &'a Chain) -> Option<&'a Value> {
        let filters = chain.http_filters().iter().filter(|filter| filter.config_type() == JWT_AUTHN_TYPE);
        let mut providers = filters.filter_map(|filter| filter.config()["providers"].as_object()).flat_map(Map::values);
        providers.find(|provider| self.issuer.as_ref().is_none_or(|issuer| provider["issuer"] == *issuer))
    }

    /// As a value of the header `authorization`.
    pub(crate) fn bearer(&self, provider: Option<&Value>) -> String {
        let issuer = match self.kind {
            TokenKind::WrongIssuer => "https://wrong-issuer.invalid",
            _ => self
                .issuer
                .as_deref()
                .or(provider.and_then(|provider| provider["issuer"].as_str()))
                .unwrap_or("https://issuer.invalid"),
        };
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed();
        let expiry = now + if self.kind == TokenKind::Expired { -3600 } else { 3600 };
        let audience = provider.map(|provider| &provider["audiences"][0]);
        let mut claims = proto::compact(
            json!({"iss": issuer, "sub": self.subject.as_deref().unwrap_or("tester"), "aud": audience, "exp": expiry}),
        );
        for (name, value) in &self.claims {
            claims[name] = value.clone();
        }
        let header = json!({"typ": "JWT", "alg": "HS256", "kid": TOKEN_KEY_ID});
        let signed = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &*TOKEN_SECRET), signed.as_bytes());
        format!("Bearer {signed}.{}", URL_SAFE_NO_PAD.encode(signature))
    }
}
