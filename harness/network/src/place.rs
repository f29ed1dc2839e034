//! What an address stands for.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use chainproof_resources::{Service, made_up_address};

use crate::Pod;

/// Made-up addresses can collide, so a connection carries what was meant beside the address.
#[derive(Clone)]
pub struct Destination {
    pub place: Place,
    pub address: SocketAddr,
}

#[derive(Clone)]
pub enum Place {
    /// Its cluster IP, or the address of a ServiceEntry.
    Service(Arc<Service>),
    Pod(Arc<Pod>),
    /// A host or an address that is not the cluster's.
    Outside(String),
    /// A part of the mesh whose proxy the input does not give, such as a WorkloadEntry's machine.
    Unseen(String),
}

impl Destination {
    pub(crate) fn of_pod(pod: &Arc<Pod>, port: u16) -> Self {
        Self { place: Place::Pod(pod.clone()), address: (pod.address, port).into() }
    }

    pub(crate) fn outside(name: &str, port: u16) -> Self {
        // The name alone gives the address that the control plane allocates for it.
        let address = made_up_address(&format!("outside/{name}"));
        Self { place: Place::Outside(name.to_owned()), address: (address, port).into() }
    }

    pub(crate) fn unseen(name: &str, port: u16) -> Self {
        Self { place: Place::Unseen(name.to_owned()), ..Self::outside(name, port) }
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub(crate) fn on_port(&self, port: u16) -> Self {
        Self { place: self.place.clone(), address: (self.address.ip(), port).into() }
    }
}

impl Place {
    pub fn name(&self) -> &str {
        match self {
            Self::Service(service) => &service.host,
            Self::Pod(pod) => &pod.id,
            Self::Outside(name) | Self::Unseen(name) => name,
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.place.name(), self.port())
    }
}
