//! An HTTP rule of a VirtualService.

use std::collections::BTreeMap;

use chainproof_source::Text;
use chainproof_xds::proto;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::{Destination, Labels};

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HttpRoute {
    pub name: String,
    pub r#match: Vec<HttpMatch>,
    pub route: Vec<Weighted>,
    pub redirect: Option<Redirect>,
    pub direct_response: Option<DirectResponse>,
    pub delegate: Option<Delegate>,
    pub rewrite: Option<Rewrite>,
    pub timeout: Option<Duration>,
    pub retries: Option<Retries>,
    pub fault: Option<Fault>,
    pub mirror: Option<Destination>,
    #[serde(alias = "mirror_percent")]
    pub mirror_percent: Option<u32>,
    pub mirror_percentage: Option<Percent>,
    pub mirrors: Vec<Mirror>,
    pub cors_policy: Option<CorsPolicy>,
    pub headers: Option<Headers>,
    /// Fields of Envoy's route that Istio's API cannot express. They are merged over the translation.
    #[serde(skip)]
    pub envoy: Value,
}

/// One of the destinations that share the traffic of a rule.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Weighted {
    pub destination: Destination,
    pub weight: u32,
    pub headers: Option<Headers>,
}

impl Weighted {
    pub fn to(host: String, port: Option<u16>, weight: u32) -> Self {
        Self { destination: Destination::new(host, port), weight, headers: None }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HttpMatch {
    pub name: String,
    pub uri: Option<StringMatch>,
    pub ignore_uri_case: bool,
    pub scheme: Option<StringMatch>,
    pub method: Option<StringMatch>,
    pub authority: Option<StringMatch>,
    pub headers: BTreeMap<String, StringMatch>,
    pub without_headers: BTreeMap<String, StringMatch>,
    pub query_params: BTreeMap<String, StringMatch>,
    pub port: Option<u16>,
    pub source_labels: Labels,
    pub source_namespace: String,
    pub gateways: Vec<String>,
    pub stat_prefix: String,
}

/// With none of the three, it asks only that the value be present.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct StringMatch {
    pub exact: Option<Text>,
    pub prefix: Option<Text>,
    pub regex: Option<Text>,
}

/// A [`StringMatch`], for matching on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern<'a> {
    Exact(&'a str),
    Prefix(&'a str),
    Regex(&'a str),
    Present,
}

impl StringMatch {
    pub fn exact(text: impl Into<String>) -> Self {
        Self { exact: Some(Text(text.into())), ..Self::default() }
    }

    pub fn prefix(text: impl Into<String>) -> Self {
        Self { prefix: Some(Text(text.into())), ..Self::default() }
    }

    pub fn regex(text: impl Into<String>) -> Self {
        Self { regex: Some(Text(text.into())), ..Self::default() }
    }

    pub fn pattern(&self) -> Pattern<'_> {
        match self {
            Self { exact: Some(text), .. } => Pattern::Exact(&text.0),
            Self { prefix: Some(text), .. } => Pattern::Prefix(&text.0),
            Self { regex: Some(text), .. } => Pattern::Regex(&text.0),
            _ => Pattern::Present,
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Redirect {
    pub uri: String,
    /// Replaces only the prefix that matched.
    pub prefix_rewrite: Option<String>,
    pub authority: String,
    pub scheme: String,
    pub port: Option<u16>,
    pub derive_port: Option<DerivePort>,
    pub redirect_code: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum DerivePort {
    FromProtocolDefault,
    FromRequestPort,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct DirectResponse {
    pub status: u32,
    pub body: Option<Body>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Body {
    pub string: Option<String>,
    /// In base64.
    pub bytes: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Delegate {
    pub name: String,
    pub namespace: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rewrite {
    pub uri: String,
    pub authority: String,
    pub uri_regex_rewrite: Option<RegexRewrite>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct RegexRewrite {
    pub r#match: String,
    pub rewrite: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Retries {
    pub attempts: i32,
    pub per_try_timeout: Option<Duration>,
    pub retry_on: Option<Text>,
    pub retry_remote_localities: bool,
    pub retry_ignore_previous_hosts: Option<bool>,
    pub backoff: Option<Duration>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Fault {
    pub delay: Option<Delay>,
    pub abort: Option<Abort>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Delay {
    pub fixed_delay: Option<Duration>,
    pub percent: u32,
    pub percentage: Option<Percent>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Abort {
    pub http_status: Option<u32>,
    pub grpc_status: Option<String>,
    pub percentage: Option<Percent>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Percent {
    pub value: f64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Mirror {
    pub destination: Destination,
    pub percentage: Option<Percent>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CorsPolicy {
    /// The old form of `allow_origins`, with exact names.
    pub allow_origin: Vec<String>,
    pub allow_origins: Vec<StringMatch>,
    pub allow_methods: Vec<String>,
    pub allow_headers: Vec<String>,
    pub expose_headers: Vec<String>,
    pub max_age: Option<Duration>,
    pub allow_credentials: Option<bool>,
    pub unmatched_preflights: UnmatchedPreflights,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum UnmatchedPreflights {
    #[default]
    #[serde(alias = "UNSPECIFIED")]
    Forward,
    Ignore,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Headers {
    pub request: HeaderChanges,
    pub response: HeaderChanges,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct HeaderChanges {
    pub set: BTreeMap<String, Text>,
    pub add: BTreeMap<String, Text>,
    pub remove: Vec<String>,
}

/// Written in Go's syntax, such as `1m30s`, and held in protobuf's.
#[derive(Clone)]
pub struct Duration(String);

impl Duration {
    pub fn from_seconds(seconds: u64) -> Self {
        Self(format!("{seconds}s"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_zero(&self) -> bool {
        self.0 == "0s"
    }

    pub fn whole_seconds(&self) -> &str {
        self.0.split(['.', 's']).next().unwrap_or_default()
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let normal = proto::duration(&Text::deserialize(input)?.0).map(Self);
        normal.ok_or_else(|| serde::de::Error::custom("expected a duration such as 5s or 100ms"))
    }
}
