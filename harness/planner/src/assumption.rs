//! What a plan takes for granted where the input is silent, or where stock Envoy cannot follow it.

use std::fmt;

use crate::config::Config;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Assumption {
    Listener { port: u16 },
    CatchAllRoute { domain: String, port: u16 },
    TcpRoute { port: u16 },
    WaypointServices { namespace: String },
    HeadlessPod { host: String },
    Clusters { names: Vec<String> },
    CalledCluster { name: String },
    Pod { cluster: String },
    SharedByScopes { field: String },
}

impl Assumption {
    /// Those that a request rests on, of a plan's and of its pods. `reached` is the cluster that took the request.
    pub fn under_request(of_plan: &[Self], config: &Config, reached: Option<&str>) -> Vec<Self> {
        let narrowed = |assumption: &Self| match assumption {
            Self::Clusters { names } => {
                let name = names.iter().find(|name| Some(name.as_str()) == reached)?;
                Some(Self::Clusters { names: vec![name.clone()] })
            }
            other => Some(other.clone()),
        };
        of_plan
            .iter()
            .filter_map(narrowed)
            .chain(reached.and_then(|cluster| Self::pod_behind(config, cluster)))
            .collect()
    }

    /// The pod that takes a cluster's requests, if the input does not show it. No plan lists these, since most
    /// clusters get no request.
    pub fn pod_behind(config: &Config, cluster: &str) -> Option<Self> {
        config.clusters_with_assumed_pods.contains(cluster).then(|| Self::Pod { cluster: cluster.to_owned() })
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Listener { port } => write!(f, "a listener for port {port}, which nothing declares"),
            Self::CatchAllRoute { domain, port } => write!(f, "a catch-all route for {domain}:{port}, which has none"),
            Self::TcpRoute { port } => write!(f, "a TCP route for port {port}, which has none"),
            Self::Clusters { names } => {
                let first = names.first().map_or("", String::as_str);
                let more = if names.len() > 1 { format!(" and {} more", names.len() - 1) } else { String::new() };
                write!(f, "the cluster {first}{more}, which nothing in the input gives")
            }
            Self::CalledCluster { name } => {
                write!(f, "the cluster {name}, which a filter calls and nothing in the input gives")
            }
            Self::HeadlessPod { host } => write!(f, "a pod behind the headless Service {host}"),
            Self::Pod { cluster } => write!(f, "a pod behind the cluster {cluster}"),
            Self::SharedByScopes { field } => {
                write!(f, "one `{field}` for hosts that differ in it, since stock Envoy has no scoped routes")
            }
            Self::WaypointServices { namespace } => {
                write!(f, "the services of {namespace} as those that use the waypoint")
            }
        }
    }
}
