//! The DNS suffix of a cluster's Services.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClusterDomain(Arc<str>);

impl ClusterDomain {
    /// As many ExternalNames in a row as CoreDNS follows.
    pub const MOST_ALIASES: usize = 7;

    pub fn new(suffix: &str) -> Self {
        Self(suffix.into())
    }

    pub fn service_host(&self, name: &str, namespace: &str) -> String {
        format!("{name}.{namespace}.svc.{self}")
    }

    /// Istio reads a name without a dot as a Service of the resource's own namespace.
    pub fn qualify(&self, host: &str, namespace: &str) -> String {
        let is_whole = host.is_empty() || host.contains(['.', '*']) || host.parse::<IpAddr>().is_ok();
        if is_whole { host.to_owned() } else { self.service_host(host, namespace) }
    }

    /// The full names that the resolver of a pod in `namespace` tries, in order. One that ends with a dot is full.
    pub fn search_list(&self, name: &str, namespace: &str) -> Vec<String> {
        match name.strip_suffix('.') {
            Some(full) => vec![full.to_owned()],
            None => vec![
                self.service_host(name, namespace),
                format!("{name}.svc.{self}"),
                format!("{name}.{self}"),
                name.to_owned(),
            ],
        }
    }

    /// The `name.namespace` of a Service's host.
    pub fn stem<'h>(&self, host: &'h str) -> Option<&'h str> {
        host.strip_suffix(&*self.0)?.strip_suffix(".svc.")
    }

    /// The namespace in a Service's host.
    pub fn namespace_in<'h>(&self, host: &'h str) -> Option<&'h str> {
        self.stem(host)?.rsplit('.').next()
    }
}

impl Default for ClusterDomain {
    fn default() -> Self {
        Self::new("cluster.local")
    }
}

impl fmt::Display for ClusterDomain {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
