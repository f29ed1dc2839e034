//! The post-generation webhook of Istio 0.6's Pilot, and that Pilot's cache, on today's resources.

mod builtin;
mod call;
mod consent;
mod settings;
mod transport;

use std::collections::HashMap;
use std::time::Duration;

use call::{CallError, Resources};
use chainproof_envoy::Breakdown;
use chainproof_mesh::Proxy;
use chainproof_planner::config::{Config, Filter, Listener, Origin};
use chainproof_resources::finding::{Code, Finding};
use chainproof_source::Location;
pub use consent::AllowedWebhook;
use serde_json::Value;
pub use settings::{Cache, Counts, Fault, OnError, Patches, Webhook};
use transport::Client;

/// The state that lasts across the generations of one run.
#[derive(Default)]
pub struct Hook {
    pub counts: Counts,
    cache: HashMap<Resources, Cached>,
}

/// A response, with the webhook that gave it.
struct Cached {
    webhook: Webhook,
    resources: Vec<Value>,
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
            let served = if webhook.cache.is_some()
                && let Some(cached) = self.cache.get(&kind)
            {
                if cached.webhook != *webhook {
                    findings.push(stale_cache(kind, at));
                }
                cached.resources.clone()
            } else {
                self.counts.calls += 1;
                let served = call::call(&client, proxy, kind, &generated).await.unwrap_or_else(|error| {
                    self.counts.errors += 1;
                    findings.push(failed_call(kind, &error, at));
                    generated.clone()
                });
                // Pilot counted the resources before the transform, and cached only a response that had some.
                if webhook.cache.is_some() && !generated.is_empty() {
                    self.cache.insert(kind, Cached { webhook: webhook.clone(), resources: served.clone() });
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

fn stale_cache(kind: Resources, at: &Location) -> Finding {
    let message = format!("the {kind} come from the cache, which skips the webhook, so the edit to it has no effect");
    Code::StaleCache.at(at.clone(), message).help("change any resource to flush the cache, or remove `cache`")
}

fn failed_call(kind: Resources, error: &CallError, at: &Location) -> Finding {
    let message = format!("the webhook failed on the {kind}, which stay untransformed: {error}");
    let help = "a successful discovery does not show that the webhook ran: check the trace";
    Code::WebhookFailed.at(at.clone(), message).help(help)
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
    for chain in &mut listener.chains {
        restore(&mut chain.filters, &known);
    }
    listener
}
