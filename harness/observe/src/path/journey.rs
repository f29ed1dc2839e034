//! What became of a request on its whole way.

use std::collections::BTreeSet;
use std::sync::Arc;

use chainproof_mesh::Role;
use chainproof_network::{Place, Pod, Refusal, Server};
use serde::Serialize;

use super::Passage;
use crate::Observation;
use crate::instrument::StandIn;
use crate::transport::opening::Opening;

#[derive(Clone)]
pub struct Journey {
    /// `None` for a client outside.
    pub client: Option<Arc<Pod>>,
    /// From the client on. If a proxy tried again, they are those of its last attempt.
    pub hops: Vec<Hop>,
    pub ending: Ending,
    /// That of the connection which comes to the server, if one does.
    pub server_tls: Option<Security>,
    /// What the client got, and what the server did. It has no filters.
    pub reply: Observation,
    /// The workloads and the clusters that chance could have picked in place of those on this way.
    pub alternatives: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Hop {
    pub pod: Arc<Pod>,
    pub role: HopRole,
    /// That of the connection which comes to it.
    pub tls: Security,
    /// `None` for ztunnel, which is modelled.
    pub envoy: Option<Passage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum HopRole {
    Ztunnel,
    #[serde(untagged)]
    #[strum(transparent)]
    Envoy(Role),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Security {
    None,
    Tls,
    /// The mesh's own.
    Mtls,
    /// A tunnel under the mesh's mTLS. It is modelled: the identity is handed on, and no tunnel is built.
    Hbone,
}

#[derive(Clone)]
pub enum Ending {
    Served(Server),
    /// The last hop's Envoy answered, closed the connection, or does not serve its config.
    Stopped,
    Refused(Refusal),
    /// The connection came to a server that does not speak what arrived.
    NotUnderstood {
        server: Server,
        arrived: Security,
    },
}

impl Security {
    /// For a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::None => "plain text",
            Self::Tls => "TLS",
            Self::Mtls => "the mesh's mTLS",
            Self::Hbone => "an HBONE tunnel",
        }
    }

    pub(super) fn of(opening: &Opening) -> Self {
        match opening.hello() {
            Some(hello) if hello.is_of_mesh() => Self::Mtls,
            Some(_) => Self::Tls,
            None => Self::None,
        }
    }
}

impl Journey {
    /// Whether it came to a pod, or to a server outside.
    pub fn is_reached(&self) -> bool {
        matches!(self.ending, Ending::Served(_))
    }

    /// `None` for a TCP connection, and for one that ended with no reply.
    pub fn status(&self) -> Option<u16> {
        self.reply.status
    }

    /// The workload, or the host outside.
    pub fn served_by(&self) -> Option<&str> {
        if let Ending::Served(server) = &self.ending { Some(server.at.place.name()) } else { None }
    }

    /// The last proxy that a request which reached nothing came to.
    pub fn stopped_by(&self) -> Option<&Hop> {
        if self.is_reached() { None } else { self.hops.last() }
    }

    /// The one that the connection came to, whether or not it took the request.
    pub fn server(&self) -> Option<&Server> {
        match &self.ending {
            Ending::Served(server) | Ending::NotUnderstood { server, .. } => Some(server),
            Ending::Stopped | Ending::Refused(_) => None,
        }
    }

    /// The client's, each hop's and the server's. One may come twice.
    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        let place = self.server().map(|server| &server.at.place);
        let last = place.and_then(|place| if let Place::Pod(pod) = place { Some(pod) } else { None });
        self.client.iter().chain(self.hops.iter().map(|hop| &hop.pod)).chain(last)
    }

    /// The names of the workloads and the clusters on this way.
    pub(crate) fn choices(&self) -> impl Iterator<Item = String> {
        let server = self.server().map(|server| server.at.place.name());
        let clusters = self.passages().map(|passage| passage.seen.cluster.as_str());
        self.hops.iter().map(|hop| hop.pod.id.as_str()).chain(clusters).chain(server).map(str::to_owned)
    }

    /// The user's own filters that it came to, and that did not run as themselves.
    pub fn users_stand_ins(&self) -> impl Iterator<Item = &StandIn> {
        self.passages().flat_map(|passage| {
            let was_met = |name: &String| passage.seen.http.contains(name) || passage.seen.network.contains(name);
            let is_users = |name: &str| passage.users_resource(name).is_some();
            passage.deployment.stand_ins.iter().filter(move |held| was_met(&held.name) && is_users(&held.name))
        })
    }

    pub fn passages(&self) -> impl Iterator<Item = &Passage> {
        self.hops.iter().filter_map(|hop| hop.envoy.as_ref())
    }
}
