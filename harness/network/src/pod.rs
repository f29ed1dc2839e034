//! One workload, as the network sees it.

use std::net::IpAddr;
use std::sync::Arc;

use chainproof_mesh::Proxy;
use chainproof_planner::config::Peer;
use chainproof_resources::{Endpoint, Labels, Meta, NetworkPolicy, Workload, made_up_address};

/// It stands for all the replicas of a workload.
pub struct Pod {
    /// `namespace/name`, as `--client` takes it.
    pub id: String,
    pub namespace: String,
    pub labels: Labels,
    pub annotations: Labels,
    pub service_account: String,
    pub address: IpAddr,
    /// Whether `address` is that of a running pod, and not made up.
    pub is_running: bool,
    pub dataplane: Dataplane,
    /// `None` for a pod that is assumed.
    pub resource: Option<Arc<Meta>>,
    /// Those that may select it. They are not enforced, only named (NW5).
    pub network_policies: Vec<Arc<NetworkPolicy>>,
}

/// What handles a pod's traffic.
pub enum Dataplane {
    Sidecar { inbound: Box<Proxy>, outbound: Box<Proxy> },
    Gateway(Box<Proxy>),
    Waypoint(Box<Proxy>),
    Ambient,
    None,
}

impl Pod {
    pub(crate) fn new(id: String, workload: &Workload, dataplane: Dataplane) -> Self {
        let account = Some(workload.service_account.as_str()).filter(|account| !account.is_empty());
        Self {
            namespace: workload.namespace.clone(),
            labels: workload.labels.clone(),
            annotations: workload.annotations.clone(),
            service_account: account.unwrap_or("default").to_owned(),
            address: if workload.is_implied() { made_up_address(&id) } else { workload.pod_address() },
            is_running: workload.address.is_some(),
            dataplane,
            resource: workload.meta.clone(),
            network_policies: Vec::new(),
            id,
        }
    }

    pub fn is_assumed(&self) -> bool {
        self.resource.is_none()
    }

    /// Whether it runs an application, and is not just a proxy.
    pub fn has_application(&self) -> bool {
        !matches!(self.dataplane, Dataplane::Gateway(_) | Dataplane::Waypoint(_))
    }

    /// Its address, and the identity that its proxy or ztunnel shows for it.
    pub fn peer(&self) -> Peer {
        Peer {
            namespace: Some(self.namespace.clone()),
            service_account: Some(self.service_account.clone()),
            trust_domain: None,
            ip: Some(self.address),
        }
    }

    /// Whether ztunnel sends to it through a tunnel (WP8).
    pub fn takes_tunnels(&self) -> bool {
        let by_label = || Endpoint { labels: self.labels.clone(), ..Endpoint::default() }.takes_tunnels();
        matches!(self.dataplane, Dataplane::Ambient) || by_label()
    }
}
