//! What a scenario says about its webhook.

use serde::Deserialize;
use serde_json::Value;

use super::consent::{self, AllowedWebhook};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Webhook {
    /// Your own webhook.
    pub url: Option<String>,
    /// A built-in webhook that applies JSON Patches.
    pub patch: Option<Patches>,
    /// A built-in webhook that fails.
    pub fault: Option<Fault>,
    pub timeout_ms: Option<u32>,
    pub on_error: OnError,
    pub cache: Option<Cache>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Patches {
    #[schemars(with = "Vec<Value>")]
    pub listeners: json_patch::Patch,
    #[schemars(with = "Vec<Value>")]
    pub clusters: json_patch::Patch,
    #[schemars(with = "Vec<Value>")]
    pub routes: json_patch::Patch,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    Refused,
    Slow,
    #[serde(rename = "status-500")]
    Status500,
    NotJson,
    InvalidConfig,
    Oversized,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnError {
    #[default]
    Fail,
    FallBack,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
pub enum Cache {
    #[serde(rename = "pilot-0.6")]
    Pilot,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Counts {
    pub calls: usize,
    pub errors: usize,
}

impl Webhook {
    /// Why it must not be called. A built-in one always may.
    pub fn refusal(&self, allowed: &[AllowedWebhook], trusts_loopback: bool) -> Option<String> {
        consent::refusal(self.url.as_ref()?, allowed, trusts_loopback)
    }

    /// What is wrong with these settings, if anything.
    pub fn fault(&self) -> Option<&'static str> {
        let is_http = |url: &String| url::Url::parse(url).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        let given = [self.url.is_some(), self.patch.is_some(), self.fault.is_some()];
        match given.into_iter().filter(|&is_given| is_given).count() {
            1 if self.url.as_ref().is_none_or(is_http) => None,
            1 => Some("`url` must start with http:// or https://"),
            _ => Some("a webhook needs exactly one of `url`, `patch` and `fault`"),
        }
    }
}
