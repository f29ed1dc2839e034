//! The types of resource that the server has.

use std::ops::{Index, IndexMut};

use chainproof_xds::proto;

/// In the order in which updates are pushed, so that nothing is referred to before it exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Cluster,
    Listener,
    Route,
    Extension,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Cluster, Self::Listener, Self::Route, Self::Extension];

    pub fn message(self) -> &'static str {
        match self {
            Self::Cluster => proto::CLUSTER,
            Self::Listener => proto::LISTENER,
            Self::Route => proto::ROUTE_CONFIGURATION,
            Self::Extension => proto::EXTENSION_CONFIG,
        }
    }

    pub fn service(self) -> &'static str {
        match self {
            Self::Cluster => "CDS",
            Self::Listener => "LDS",
            Self::Route => "RDS",
            Self::Extension => "ECDS",
        }
    }

    pub fn of(type_url: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.message() == proto::message_name(type_url))
    }

    /// Whether a response is the whole set, so that leaving a resource out deletes it.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Cluster | Self::Listener)
    }
}

/// One value for each [`Kind`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ByKind<T> {
    pub clusters: T,
    pub listeners: T,
    pub routes: T,
    pub extensions: T,
}

impl<T> Index<Kind> for ByKind<T> {
    type Output = T;

    fn index(&self, kind: Kind) -> &T {
        match kind {
            Kind::Cluster => &self.clusters,
            Kind::Listener => &self.listeners,
            Kind::Route => &self.routes,
            Kind::Extension => &self.extensions,
        }
    }
}

impl<T> IndexMut<Kind> for ByKind<T> {
    fn index_mut(&mut self, kind: Kind) -> &mut T {
        match kind {
            Kind::Cluster => &mut self.clusters,
            Kind::Listener => &mut self.listeners,
            Kind::Route => &mut self.routes,
            Kind::Extension => &mut self.extensions,
        }
    }
}
