//! The proxies that the input gives, with the user's filters on each.

use chainproof_analysis::{self as analysis, Listed};
use chainproof_mesh::inventory::Inventory;
use chainproof_observe::error::Result;
use chainproof_resources::dialect::Dialect;

use crate::subject::Subject;

pub struct ProxyList {
    pub dialect: &'static Dialect,
    /// Those that the subject's hints admit.
    pub proxies: Vec<Listed>,
    /// The workloads with no sidecar, as `NAMESPACE/NAME`.
    pub proxyless: Vec<String>,
    /// How many resources reach no proxy.
    pub unreached: usize,
}

impl ProxyList {
    pub fn of(subject: &Subject) -> Result<Self> {
        let Subject { mesh, hints, .. } = subject;
        let mut inventory = Inventory::take(mesh, hints);
        inventory.members.retain(|member| hints.admit(&member.proxy));
        Ok(Self {
            dialect: mesh.control_plane.dialect,
            proxies: analysis::list(mesh, &inventory.members)?,
            proxyless: inventory.proxyless.iter().map(|(pod, _)| format!("{}/{}", pod.namespace, pod.name)).collect(),
            unreached: inventory.unreached.len(),
        })
    }
}
