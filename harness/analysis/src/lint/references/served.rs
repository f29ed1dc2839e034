//! The hosts that each gateway takes routes for.

use std::collections::HashMap;

use chainproof_mesh::Mesh;
use chainproof_resources::hosts::HostIndex;
use chainproof_resources::{Gateway, Kind};

/// For each name that routes can bind to, its servers' hosts, each with the one namespace that may route it.
pub(in crate::lint) struct ServedHosts(HashMap<String, HostIndex<Option<String>>>);

impl ServedHosts {
    /// A Gateway that is refused counts as it is written, since mending it would not change its hosts.
    pub fn of(mesh: &Mesh) -> Self {
        let mut served = Self(HashMap::new());
        for gateway in &mesh.store.gateways {
            served.add(gateway);
        }
        for meta in mesh.resources_of(Kind::Gateway) {
            if !served.has(&format!("{}/{}", meta.namespace, meta.name))
                && let Ok(gateway) = Gateway::read(meta)
            {
                served.add(&gateway);
            }
        }
        served
    }

    fn add(&mut self, gateway: &Gateway) {
        for server in &gateway.servers {
            let hosts = self.0.entry(server.gateway.clone()).or_default();
            for (only_namespace, host) in server.scoped_hosts() {
                hosts.add(host, only_namespace.map(str::to_owned));
            }
        }
    }

    pub fn has(&self, gateway: &str) -> bool {
        self.0.contains_key(gateway)
    }

    /// `None` if there is no such gateway.
    pub fn takes(&self, gateway: &str, host: &str, namespace: &str) -> Option<bool> {
        let hosts = self.0.get(gateway)?;
        Some(hosts.overlapping(host).into_iter().any(|only| only.as_deref().is_none_or(|only| only == namespace)))
    }
}
