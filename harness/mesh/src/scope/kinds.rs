//! The first service port and route of each kind, which stand for the others in a focus.

use std::collections::HashMap;

use chainproof_resources::{ClusterDomain, Service};

/// What a patch may ask of a service's port, short of its name.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub port: Option<u16>,
    pub tag: Option<String>,
}

impl Key {
    pub fn of_port(port: u16) -> Self {
        Self { port: Some(port), tag: None }
    }
}

#[derive(Default)]
pub struct Kinds {
    /// Among the services with a port, a tag, both or neither: the first host and port of each kind.
    pub first_ports: HashMap<Key, Vec<(String, u16)>>,
    /// The same for routes, by tag.
    pub first_routes: HashMap<Option<String>, Vec<(usize, usize)>>,
    /// By address and alias.
    hosts_by_name: HashMap<String, Vec<String>>,
}

impl Kinds {
    pub fn add_names(&mut self, service: &Service) {
        let address = service.address.range().map(|(address, _)| address.to_string());
        let endpoints = service.named_endpoints().iter().map(|endpoint| endpoint.address.clone());
        for name in address.into_iter().chain(endpoints).chain(service.aliases.iter().cloned()) {
            self.hosts_by_name.entry(name).or_default().push(service.host.clone());
        }
    }

    /// The hosts for which a listener, a domain or a cluster could have this name.
    pub fn hosts_called(&self, name: &str, namespace: &str, domain: &ClusterDomain) -> Vec<String> {
        let stem = name.trim_start_matches("*.").trim_end_matches('.');
        let stem = stem.split_once('/').map_or(stem, |(address, _length)| address);
        let mut hosts = vec![name.to_owned(), name.trim_end_matches('.').to_owned(), stem.to_owned()];
        hosts.extend([
            format!("{stem}.{domain}"),
            format!("{stem}.svc.{domain}"),
            domain.service_host(stem, namespace),
        ]);
        let others: Vec<_> = hosts.iter().filter_map(|name| self.hosts_by_name.get(name)).flatten().cloned().collect();
        hosts.extend(others);
        hosts
    }
}
