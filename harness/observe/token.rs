//! Tokens that the chain's `jwt_authn` accepts, or refuses for a chosen reason.

use jsonwebtoken::{EncodingKey, Header};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::config::Chain;
use crate::instrument::{TOKEN_KEY_ID, TOKEN_SECRET};
use crate::names::JWT_AUTHN_TYPE;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum TokenKind {
    #[default]
    Valid,
    Expired,
    WrongIssuer,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Token {
    pub kind: TokenKind,
    pub issuer: Option<String>,
    pub subject: Option<String>,
    pub claims: Map<String, Value>,
}

impl Token {
    pub(super) fn sign(&self, chain: Option<&Chain>) -> jsonwebtoken::errors::Result<String> {
        let filters =
            chain.map_or(&[][..], Chain::http_filters).iter().filter(|filter| filter.config_type() == JWT_AUTHN_TYPE);
        let mut providers = filters.filter_map(|filter| filter.config()["providers"].as_object()).flat_map(Map::values);
        let provider =
            providers.find(|provider| self.issuer.as_ref().is_none_or(|issuer| provider["issuer"] == *issuer));
        let issuer = match self.kind {
            TokenKind::WrongIssuer => "https://wrong-issuer.invalid",
            _ => self
                .issuer
                .as_deref()
                .or(provider.and_then(|provider| provider["issuer"].as_str()))
                .unwrap_or("https://issuer.invalid"),
        };
        let expiry = jiff::Timestamp::now().as_second() + if self.kind == TokenKind::Expired { -3600 } else { 3600 };
        let audience = provider.map(|provider| &provider["audiences"][0]);
        let mut claims = crate::proto::compact(
            json!({"iss": issuer, "sub": self.subject.as_deref().unwrap_or("tester"), "aud": audience, "exp": expiry}),
        );
        self.claims.iter().for_each(|(name, value)| claims[name] = value.clone());
        let header = Header { kid: Some(TOKEN_KEY_ID.to_owned()), ..Header::default() };
        jsonwebtoken::encode(&header, &claims, &EncodingKey::from_secret(&*TOKEN_SECRET)?)
    }
}
