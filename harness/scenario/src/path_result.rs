//! One way that a request took through the mesh, as reports and goldens show it.

use std::sync::Arc;

use chainproof_mesh::Mesh;
use chainproof_observe::Observation;
use chainproof_observe::path::{Client, Hop, HopRole, Journey, Passage, Security, Url};
use chainproof_planner::config::{Chain, Config};
use serde::Serialize;

#[derive(Clone, Serialize)]
pub struct PathResult {
    pub client: String,
    pub url: String,
    pub reached: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub served_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_by: Option<String>,
    /// Why it reached nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    pub hops: Vec<HopResult>,
}

#[derive(Clone, Serialize)]
pub struct HopResult {
    pub proxy: String,
    pub role: HopRole,
    pub tls: Security,
    /// `None` for ztunnel, which is modelled.
    #[serde(flatten)]
    pub observation: Option<Observation>,
    #[serde(rename = "modelled", skip_serializing_if = "std::ops::Not::not")]
    is_modelled: bool,
    /// Kept only if a report needs to say where each filter came from.
    #[serde(skip)]
    chain: Option<ServingChain>,
}

/// A filter chain, by its place in a config.
#[derive(Clone)]
pub(crate) struct ServingChain {
    pub config: Arc<Config>,
    pub listener: usize,
    pub chain: usize,
}

impl ServingChain {
    fn of(passage: &Passage) -> Option<Self> {
        Some(Self { config: passage.plan.config.clone(), listener: passage.dial.listener, chain: passage.dial.chain? })
    }

    pub fn get(&self) -> &Chain {
        &self.config.listeners[self.listener].chains[self.chain]
    }
}

impl PathResult {
    pub(crate) fn new(client: &Client, url: &Url, journey: &Journey, mesh: &Mesh, keeps_chains: bool) -> Self {
        Self {
            client: client.name().to_owned(),
            url: url.to_string(),
            reached: journey.is_reached(),
            served_by: journey.served_by().map(str::to_owned),
            stopped_by: journey.stopped_by().map(|hop| hop.pod.id.clone()),
            why: journey.why(mesh).map(|why| why.words),
            hops: journey.hops.iter().map(|hop| HopResult::new(hop, keeps_chains)).collect(),
        }
    }
}

impl HopResult {
    fn new(hop: &Hop, keeps_chain: bool) -> Self {
        let mut observation = hop.envoy.as_ref().map(|passage| passage.seen.clone());
        if let Some(seen) = &mut observation {
            seen.forget_headers();
        }
        Self {
            proxy: hop.pod.id.clone(),
            role: hop.role,
            tls: hop.tls,
            is_modelled: observation.is_none(),
            observation,
            chain: if keeps_chain { hop.envoy.as_ref().and_then(ServingChain::of) } else { None },
        }
    }

    pub fn chain(&self) -> Option<&Chain> {
        self.chain.as_ref().map(ServingChain::get)
    }
}
