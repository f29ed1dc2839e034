//! The services and pods that use each waypoint.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use chainproof_resources::{Labels, Service};

use crate::Index;

pub const MANAGED_LABEL: &str = "gateway.istio.io/managed";
pub const WAYPOINT_CONTROLLER: &str = "istio.io-mesh-controller";

/// A waypoint's namespace and name.
pub(crate) type Key = (String, String);

/// The users of each waypoint. One whose Gateway is not in the input takes all that name it.
#[derive(Default)]
pub struct Waypoints {
    pub(crate) services: Index<Key, Arc<Service>>,
    pub(crate) pods: Index<Key, IpAddr>,
    /// The waypoint's own Service, by the namespace and the host of each service that gateways reach through it.
    pub(crate) for_gateways: HashMap<(String, String), Arc<Service>>,
}

/// What a client dials.
#[derive(Clone, Copy)]
pub enum Addressed {
    Service,
    Pod,
}

/// Whether these are the labels of a waypoint's pod or Service.
pub fn is_of_waypoint(labels: &Labels) -> bool {
    labels.get(MANAGED_LABEL).is_some_and(|controller| controller == WAYPOINT_CONTROLLER)
}

impl Waypoints {
    /// From oldest to newest.
    pub fn services(&self, namespace: &str, name: &str) -> &[Arc<Service>] {
        self.services.get(&(namespace.to_owned(), name.to_owned()))
    }

    pub fn pods(&self, namespace: &str, name: &str) -> &[IpAddr] {
        self.pods.get(&(namespace.to_owned(), name.to_owned()))
    }

    /// The Service of the waypoint to which a gateway sends this service's traffic, if it is to (WP9).
    pub fn in_front_of(&self, service: &Service) -> Option<&Service> {
        if self.for_gateways.is_empty() {
            return None;
        }
        self.for_gateways.get(&(service.namespace.clone(), service.host.clone())).map(|own| &**own)
    }
}
