//! Which other clients must have got the same answers as one that was tried.

use chainproof_mesh::Mesh;
use chainproof_network::{Clients, ztunnel};
use chainproof_resources::AuthorizationPolicy;
use itertools::Itertools;

use super::Probe;

/// Words with which a filter's config reads who the client is.
const IDENTITY_WORDS: [&str; 8] =
    ["spiffe", "principal", "client-cert", "urisan", "uri_san", "remote_ip", "source_ip", "remoteaddress"];

/// Whether a filter with this config may treat one client otherwise than another.
pub fn reads_identity(config: &str) -> bool {
    let config = config.to_lowercase();
    IDENTITY_WORDS.iter().any(|word| config.contains(word))
}

/// All that looked at the client's identity on some ways.
#[derive(Default)]
pub struct Likeness<'m> {
    policies: Vec<&'m AuthorizationPolicy>,
    /// A filter of the user's own may do anything with it.
    is_read_by_filter: bool,
}

impl<'m> Likeness<'m> {
    pub fn after(mesh: &'m Mesh, probes: &[Probe]) -> Self {
        let mut likeness = Self::default();
        let hops = probes.iter().flat_map(|probe| &probe.journey.hops);
        for hop in hops.unique_by(|hop| (&hop.pod.id, hop.role, hop.envoy.as_ref().map(|passage| passage.dial.chain))) {
            let Some(passage) = &hop.envoy else {
                likeness.policies.extend(ztunnel::policies(mesh, &hop.pod));
                continue;
            };
            likeness.policies.extend(passage.policies(mesh, &mesh.store.authorization));
            let filters = passage.chain().into_iter().flat_map(|chain| chain.all_filters()).map(|(_, filter)| filter);
            let mut users =
                filters.filter(|filter| filter.origin.source.is_users() && filter.origin.source.class() != "policy");
            likeness.is_read_by_filter |= users.any(|filter| {
                reads_identity(&passage.config().extension(filter.name()).unwrap_or(&filter.body).to_string())
            });
        }
        likeness
    }

    /// Takes out of `untried` the client that was tried, and those that are the same to everything that it met.
    pub fn take_like(&self, clients: &Clients, tried: usize, untried: &mut Vec<usize>) -> Vec<usize> {
        let standing = clients.standing(tried, &self.policies);
        let is_like = |client: &mut usize| {
            *client == tried || (!self.is_read_by_filter && clients.standing(*client, &self.policies) == standing)
        };
        untried.extract_if(.., is_like).collect()
    }
}
