//! One proxy of the inventory.

use chainproof_source::Location;

use crate::Proxy;

/// A gateway, a waypoint, or one side of a sidecar.
#[derive(Clone)]
pub struct Member {
    /// That of its workload or Gateway. An assumed one is named for its labels.
    pub name: String,
    pub proxy: Proxy,
    pub is_assumed: bool,
    /// Where its workload or Gateway is written.
    pub location: Option<Location>,
}

impl Member {
    /// `namespace/name`, as `--workload` takes it.
    pub fn id(&self) -> String {
        format!("{}/{}", self.proxy.namespace, self.name)
    }
}
