//! The post-generation webhook of Istio 0.6's Pilot, and that Pilot's cache, on today's resources.

mod builtin;
mod call;
mod consent;
mod transport;

use std::collections::HashMap;
use std::time::Duration;

use call::Resources;
use chainproof_envoy::Breakdown;
use chainproof_mesh::Proxy;
use chainproof_planner::config::{Config, Filter, Listener, Origin};
use chainproof_resources::finding::{Code, Finding};
use chainproof_source::Location;
pub use consent::AllowedWebhook;
use serde::Deserialize;
use serde_json::Value;
use transport::Client;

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

    pub fn fault(&self) -> Option<&'static str> {
        let is_http = |url: &String| url::Url::parse(url).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        match [self.url.is_some(), self.patch.is_some(), self.fault.is_some()]
            .into_iter()
            .filter(|&given| given)
            .count()
        {
            1 if self.url.as_ref().is_none_or(is_http) => None,
            1 => Some("`url` must start with http:// or https://"),
            _ => Some("a webhook needs exactly one of `url`, `patch` and `fault`"),
        }
    }
}

/// The state that lasts across the generations of one run.
#[derive(Default)]
pub struct Hook {
    pub counts: Counts,
    /// Each cached response, with the webhook that gave it.
    cache: HashMap<Resources, (Webhook, Vec<Value>)>,
}

impl Hook {
    /// Pilot emptied its whole cache on any change to the mesh.
    pub fn flush(&mut self) {
        self.cache.clear();
    }

    /// A call that fails leaves its resources as they were, and gives `webhook-failed`.
    pub async fn transform(
        &mut self,
        webhook: &Webhook,
        at: &Location,
        proxy: &Proxy,
        config: &mut Config,
    ) -> Result<Vec<Finding>, Breakdown> {
        let server = builtin::start(webhook).map_err(Breakdown::system("start the built-in webhook"))?;
        let timeout = Duration::from_millis(webhook.timeout_ms.unwrap_or(5000).into());
        let client = Client::new(webhook.url.as_deref().unwrap_or(&server.url), timeout)
            .map_err(Breakdown::system("make an HTTP client"))?;
        let mut findings = Vec::new();
        for kind in Resources::ALL {
            let generated = match kind {
                Resources::Listeners => config.listeners.iter().map(Listener::to_json).collect(),
                Resources::Clusters => config.clusters.clone(),
                Resources::Routes => config.routes.clone(),
            };
            let served = if let Some((author, cached)) = self.cache.get(&kind).filter(|_| webhook.cache.is_some()) {
                if author != webhook {
                    let message = format!(
                        "the {kind} come from the cache, which skips the webhook, so the edit to it has no effect"
                    );
                    findings.push(
                        Code::StaleCache
                            .at(at.clone(), message)
                            .help("change any resource to flush the cache, or remove `cache`"),
                    );
                }
                cached.clone()
            } else {
                self.counts.calls += 1;
                let served = call::call(&client, proxy, kind, &generated).await.unwrap_or_else(|error| {
                    self.counts.errors += 1;
                    let message = format!("the webhook failed on the {kind}, which stay untransformed: {error}");
                    findings.push(
                        Code::WebhookFailed
                            .at(at.clone(), message)
                            .help("a successful discovery does not show that the webhook ran: check the trace"),
                    );
                    generated.clone()
                });
                // Pilot counted the resources before the transform, and cached only a response that had some.
                if webhook.cache.is_some() && !generated.is_empty() {
                    self.cache.insert(kind, (webhook.clone(), served.clone()));
                }
                served
            };
            match kind {
                Resources::Listeners => {
                    config.listeners =
                        served.into_iter().map(|listener| with_origins(listener, &config.listeners)).collect()
                }
                Resources::Clusters => config.clusters = served,
                Resources::Routes => config.routes = served,
            }
        }
        Ok(findings)
    }
}

/// A filter that was there before keeps its origin.
fn with_origins(listener: Value, generated: &[Listener]) -> Listener {
    fn restore(filters: &mut [Filter], known: &[&Filter]) {
        for filter in filters {
            if let Some(original) = known.iter().find(|original| original.name() == filter.name()) {
                filter.origin = original.origin.clone();
            }
            restore(&mut filter.http, known);
        }
    }
    let mut listener = Listener::from_json(listener, &Origin::external("webhook"));
    let same = generated.iter().filter(|original| original.name() == listener.name());
    let known: Vec<_> = same
        .flat_map(|original| &original.chains)
        .flat_map(|chain| chain.all_filters())
        .map(|(_, filter)| filter)
        .collect();
    listener.chains.iter_mut().for_each(|chain| restore(&mut chain.filters, &known));
    listener
}
