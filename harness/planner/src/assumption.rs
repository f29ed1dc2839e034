//! What a plan takes for granted where the input is silent.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Assumption {
    Listener { port: u16 },
    CatchAllRoute { domain: String, port: u16 },
    TcpRoute { port: u16 },
    WaypointServices { namespace: String },
    Pod { host: String },
    Clusters { first: String, more: usize },
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Listener { port } => write!(f, "a listener for port {port}, which nothing declares"),
            Self::CatchAllRoute { domain, port } => write!(f, "a catch-all route for {domain}:{port}, which has none"),
            Self::TcpRoute { port } => write!(f, "a TCP route for port {port}, which has none"),
            Self::Clusters { first, more: 0 } => write!(f, "the cluster {first}, which nothing in the input gives"),
            Self::Clusters { first, more } => {
                write!(f, "the cluster {first} and {more} more, which nothing in the input gives")
            }
            Self::Pod { host } => write!(f, "a pod behind the headless Service {host}"),
            Self::WaypointServices { namespace } => {
                write!(f, "the services of {namespace} as those that use the waypoint")
            }
        }
    }
}
