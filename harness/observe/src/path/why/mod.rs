//! Says in words where a request ended, and why. What happened is Envoy's word, and the manifests only explain it.

mod gateway;
mod policy;
mod route;
mod rule;
mod tls;

use std::collections::BTreeMap;

use chainproof_mesh::Mesh;
use chainproof_network::Refusal;
use chainproof_resources::names::short;
use chainproof_resources::{Kind, ResourceId};
use chainproof_source::Location;

use super::{Ending, Hop, Journey, Passage};
use crate::Outcome;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Why {
    pub kind: Obstacle,
    /// One or two sentences, without the last full stop.
    pub words: String,
    /// The resources that are to blame.
    pub because: Vec<ResourceId>,
    /// For those of them in which one field is, its JSON Pointer.
    fields: BTreeMap<ResourceId, String>,
}

pub struct Blamed {
    pub resource: ResourceId,
    /// `None` for one that the control plane makes.
    pub at: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    /// A policy or a filter turned the client away.
    Denial,
    /// A route or a filter gave an answer of its own, such as a redirect.
    Answer,
    /// The request had no way to go on.
    Fault,
}

impl Why {
    fn new(kind: Obstacle, words: impl Into<String>) -> Self {
        Self { kind, words: words.into(), because: Vec::new(), fields: BTreeMap::new() }
    }

    fn because(mut self, resources: impl IntoIterator<Item = ResourceId>) -> Self {
        self.because.extend(resources);
        self
    }

    fn because_of_field(mut self, resource: ResourceId, pointer: String) -> Self {
        self.fields.insert(resource.clone(), pointer);
        self.because([resource])
    }

    /// The resources that are to blame, each with its line.
    pub fn blamed(&self, mesh: &Mesh) -> Vec<Blamed> {
        let locate = |resource: &ResourceId| {
            let meta = mesh.resources.iter().find(|meta| meta.id() == *resource && !meta.is_installed());
            let field = self.fields.get(resource).map_or("", String::as_str);
            Blamed { resource: resource.clone(), at: meta.map(|meta| meta.locate(field)) }
        };
        self.because.iter().map(locate).collect()
    }
}

impl Journey {
    /// `None` for a request that reached its server.
    pub fn why(&self, mesh: &Mesh) -> Option<Why> {
        let of_ending = || match &self.ending {
            Ending::Served(_) => None,
            Ending::Refused(refusal) => Some(of_refusal(mesh, self, refusal)),
            Ending::NotUnderstood { server, arrived } => Some(tls::not_understood(mesh, self, server, *arrived)),
            Ending::Stopped => Some(match self.hops.last() {
                Some(hop @ Hop { envoy: Some(passage), .. }) => of_passage(mesh, self, hop, passage),
                _ => Why::new(Obstacle::Fault, "the connection ended before the request was sent"),
            }),
        };
        if self.is_reached() { None } else { tls::disagreement(mesh, self).or_else(of_ending) }
    }
}

fn of_refusal(mesh: &Mesh, journey: &Journey, refusal: &Refusal) -> Why {
    let kind = if refusal.policies().is_empty() { Obstacle::Fault } else { Obstacle::Denial };
    let why = Why::new(kind, refusal.to_string()).because(refusal.policies().to_vec());
    match (refusal, journey.passages().last()) {
        (Refusal::Loop { .. }, Some(last)) => route::blaming_route(why, mesh, last, &last.seen.route),
        _ => policy::ztunnel_denial(mesh, journey, refusal).unwrap_or(why),
    }
}

fn of_passage(mesh: &Mesh, journey: &Journey, hop: &Hop, passage: &Passage) -> Why {
    let Passage { seen, logged, dial, deployment, .. } = passage;
    let proxy = &hop.pod.id;
    let fault = |words: String| Why::new(Obstacle::Fault, words);
    let details = if seen.details.is_empty() { &logged.termination } else { &seen.details };
    match &deployment.outcome {
        Outcome::Rejected(message) => return fault(format!("Envoy rejects the config of {proxy}: {message}")),
        warming @ Outcome::Warming(_) => return fault(format!("on {proxy}, {}", warming.detail().unwrap_or_default())),
        Outcome::Served => {}
    }
    if let Some(why) = tls::failed_handshake(mesh, hop, passage) {
        return why;
    }
    if dial.chain.is_none() {
        return tls::no_chain(mesh, journey, hop, passage);
    }
    if let Some(matched) = bracketed(details, "rbac_access_denied_matched_policy") {
        return policy::denial(mesh, journey, hop, passage, matched);
    }
    if let Some(cause) = details.strip_prefix("jwt_authn_access_denied") {
        let cause = cause.trim_matches(['{', '}']).replace('_', " ");
        let policies = passage.policies(mesh, &mesh.store.authentication).into_iter().map(|policy| policy.meta.id());
        return Why::new(Obstacle::Denial, format!("{proxy} refuses the token: {cause}")).because(policies);
    }
    route::dead_end(mesh, journey, hop, passage).unwrap_or_else(|| of_filter(proxy, passage, details))
}

/// The text in `name[…]`.
fn bracketed<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    text.strip_prefix(name)?.strip_prefix('[')?.strip_suffix(']')
}

fn of_filter(proxy: &str, passage: &Passage, details: &str) -> Why {
    let Some(name) = passage.seen.answered_by() else {
        return Why::new(Obstacle::Fault, format!("{proxy} closes the connection before any filter has seen it"));
    };
    let resource = passage.users_resource(name).map(|meta| meta.id());
    let origin = resource.as_ref().map(|resource| format!(", which {resource} adds,")).unwrap_or_default();
    let is_policy = resource.as_ref().is_some_and(|resource| resource.kind == Kind::AuthorizationPolicy);
    let (kind, act) = match passage.seen.status {
        Some(status @ (401 | 403 | 407)) => (Obstacle::Denial, format!("answers {status}")),
        Some(status) if is_policy => (Obstacle::Denial, format!("answers {status}")),
        Some(status @ (400 | 500..)) => (Obstacle::Fault, format!("answers {status}")),
        Some(status) => (Obstacle::Answer, format!("answers {status}")),
        None => (Obstacle::Fault, "closes the connection".to_owned()),
    };
    let details = if details.is_empty() { String::new() } else { format!(" ({details})") };
    Why::new(kind, format!("the filter `{}` of {proxy}{origin} {act}{details}", short(name))).because(resource)
}
