//! The stretch of a path from a client or an Envoy to the next Envoy, or to the end.

use std::sync::Arc;

use itertools::Itertools;

use crate::{Destination, Entrance, Pod, Refusal};

pub struct Leg {
    /// Those that it passes, or that refuses it.
    pub ztunnels: Vec<ZtunnelHop>,
    pub end: End,
    /// The other workloads that could have been picked on the way.
    pub alternatives: Vec<String>,
}

pub enum End {
    Proxy(Entrance),
    Server(Server),
    Refused(Refusal),
}

/// ztunnel, acting for one pod.
#[derive(Clone)]
pub struct ZtunnelHop {
    pub pod: Arc<Pod>,
    pub side: Side,
    /// Whether the connection comes to it through a tunnel.
    pub is_tunnelled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Client,
    Server,
}

/// An application in a pod, or a server that is not the cluster's.
#[derive(Clone)]
pub struct Server {
    pub at: Destination,
    pub tls: TlsUse,
}

/// What a server speaks, as far as the input shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TlsUse {
    Never,
    Always,
    /// Plain text or TLS, but not the mesh's mTLS, which only a proxy can end.
    AsAsked,
    /// The mesh's mTLS too, since it may have a proxy.
    AnyKind,
}

/// The names of the workloads and the clusters to take, wherever chance would pick among several. An earlier
/// one goes before a later one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Preference(Vec<String>);

/// One of several, and the names of the rest.
pub(crate) struct Picked<T> {
    pub chosen: T,
    pub others: Vec<String>,
}

impl Preference {
    pub fn and_first(&self, name: &str) -> Self {
        Self(std::iter::once(name.to_owned()).chain(self.0.iter().cloned()).collect())
    }

    pub fn first(&self) -> Option<&str> {
        self.0.first().map(String::as_str)
    }

    /// Zero for the most preferred, and `None` for a name that it does not have.
    pub fn rank(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|preferred| preferred == name)
    }

    /// The preferred one, or else the first by name, so that every run takes the same way.
    pub(crate) fn pick<T>(&self, among: Vec<T>, name: impl Fn(&T) -> &str) -> Option<Picked<T>> {
        let mut others = among.iter().map(|one| name(one).to_owned()).sorted().dedup().collect_vec();
        let chosen =
            among.into_iter().min_by_key(|one| (self.rank(name(one)).unwrap_or(usize::MAX), name(one).to_owned()))?;
        others.retain(|other| other != name(&chosen));
        Some(Picked { chosen, others })
    }
}

impl Leg {
    /// With other workloads that could have been picked before it starts.
    pub(crate) fn among(mut self, alternatives: Vec<String>) -> Self {
        self.alternatives.extend(alternatives);
        self
    }

    /// With a ztunnel at its start.
    pub(crate) fn behind(mut self, ztunnel: ZtunnelHop) -> Self {
        self.ztunnels.insert(0, ztunnel);
        self
    }
}

impl From<End> for Leg {
    fn from(end: End) -> Self {
        Self { ztunnels: Vec::new(), end, alternatives: Vec::new() }
    }
}

impl From<Refusal> for Leg {
    fn from(refusal: Refusal) -> Self {
        End::Refused(refusal).into()
    }
}
