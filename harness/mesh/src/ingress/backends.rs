//! Where the routes of an Ingress lead (H7).

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use chainproof_resources::{ClusterDomain, Destination, Kind, Meta, Weighted};
use chainproof_xds::proto::items;
use serde_json::Value;

use super::annotations::Annotations;
use super::spec::Backend;

/// The Kubernetes Services of the input.
pub struct Services<'a> {
    /// By namespace and name.
    by_id: HashMap<(&'a str, &'a str), &'a Meta>,
    domain: &'a ClusterDomain,
}

pub struct Named<'a> {
    pub namespace: String,
    pub name: String,
    host: String,
    /// `None` if the input lacks the Service.
    pub ports: Option<&'a [Value]>,
}

impl<'a> Services<'a> {
    pub fn among(resources: &'a [Arc<Meta>], domain: &'a ClusterDomain) -> Self {
        let services = resources.iter().filter(|meta| meta.kind == Kind::Service);
        let by_id = services.map(|meta| ((meta.namespace.as_str(), meta.name.as_str()), &**meta)).collect();
        Self { by_id, domain }
    }

    /// From `name` or `namespace/name`.
    pub fn named(&self, written: &str, namespace: &str) -> Named<'a> {
        let (namespace, name) = written.split_once('/').unwrap_or((namespace, written));
        let ports = self.by_id.get(&(namespace, name)).copied().map(|meta| items(&meta.manifest.spec()["ports"]));
        Named {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            host: self.domain.service_host(name, namespace),
            ports,
        }
    }
}

fn number(port: &Value) -> Option<u16> {
    port["port"].as_u64()?.try_into().ok()
}

impl Named<'_> {
    pub fn host(&self) -> String {
        self.host.clone()
    }

    pub fn first_port(&self) -> Option<u16> {
        number(self.ports?.first()?)
    }

    pub fn destination(&self) -> Weighted {
        Weighted::to(self.host(), self.first_port(), 100)
    }
}

/// Why the controller makes no route of a path.
pub enum Unroutable {
    NoDestination,
    NoSuchPort { service: String, port: String },
}

impl fmt::Display for Unroutable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoDestination => {
                f.write_str("its backend is no Service, and it has no usable higress.io/destination")
            }
            Self::NoSuchPort { service, port } => write!(f, "the Service {service} has no port named `{port}`"),
        }
    }
}

pub struct Backends<'a> {
    services: &'a Services<'a>,
    namespace: &'a str,
    /// For a `resource` backend.
    annotated: Option<Vec<Weighted>>,
    /// The annotation `default-backend`.
    pub fallback: Option<Named<'a>>,
}

impl<'a> Backends<'a> {
    pub fn read(annotations: &Annotations, services: &'a Services<'a>, namespace: &'a str, root: &str) -> Self {
        let lines = |text: &str| {
            text.lines().filter(|line| !line.is_empty()).map(|line| destination(line, services.domain, root)).collect()
        };
        Self {
            services,
            namespace,
            annotated: annotations.own().parsed("destination", "lines of `[N%] host[:port] [subset]`", lines),
            fallback: annotations.either().text("default-backend").map(|written| services.named(&written, namespace)),
        }
    }

    /// The sum that weights are shares of, if the annotations give one.
    pub fn weight_total(&self) -> u32 {
        self.annotated.iter().flatten().fold(0, |sum, to| sum.saturating_add(to.weight))
    }

    pub fn resolve(&self, backend: &Backend) -> Result<Vec<Weighted>, Unroutable> {
        let Some(written) = &backend.service else {
            let annotated = self.annotated.clone().filter(|all| backend.resource.is_some() && !all.is_empty());
            return annotated.ok_or(Unroutable::NoDestination);
        };
        let service = self.services.named(&written.name.0, self.namespace);
        let port = match (written.port.number, service.ports) {
            (None, Some(ports)) => {
                let named = ports.iter().find(|port| port["name"].as_str().unwrap_or_default() == written.port.name);
                let missing =
                    || Unroutable::NoSuchPort { service: service.name.clone(), port: written.port.name.clone() };
                Some(named.and_then(number).ok_or_else(missing)?)
            }
            (number, _) => number,
        };
        Ok(vec![Weighted::to(service.host(), port, 100)])
    }

    /// The default backend, if the input has that Service and lacks the backend's own.
    pub fn replacement(&self, backend: &Backend) -> Option<Weighted> {
        let is_missing = self.services.named(&backend.service.as_ref()?.name.0, self.namespace).ports.is_none();
        self.fallback.as_ref().filter(|fallback| is_missing && fallback.ports.is_some()).map(Named::destination)
    }
}

fn destination(line: &str, domain: &ClusterDomain, root_namespace: &str) -> Option<Weighted> {
    let mut words = line.split_whitespace().peekable();
    let weight = match words.next_if(|word| word.ends_with('%')) {
        Some(share) => share.strip_suffix('%')?.parse().ok()?,
        None => 100,
    };
    let address = words.next()?;
    let is_scheme = |scheme: &str| ["http", "https"].contains(&&*scheme.to_lowercase());
    let address = address.split_once("://").filter(|(scheme, _)| is_scheme(scheme)).map_or(address, |(_, rest)| rest);
    let with_port = address.rsplit_once(':').and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
    let (host, port) = with_port.unwrap_or((address, None));
    let subset = words.next().unwrap_or_default().to_owned();
    let destination = Destination { subset, ..Destination::new(domain.qualify(host, root_namespace), port) };
    Some(Weighted { destination, weight, headers: None })
}

/// Turns weights into whole percents, rounded down. The first destination gets what the others leave.
pub fn normalise(destinations: &mut [Weighted], total: u32) {
    let Some((first, others)) = destinations.split_first_mut() else { return };
    let total = others.iter().fold(0_u32, |sum, to| sum.saturating_add(to.weight)).max(total).max(1);
    for other in others.iter_mut() {
        // In single precision, as the controller does it.
        other.weight = (other.weight as f32 / total as f32 * 100.0) as u32;
    }
    first.weight = 100_u32.saturating_sub(others.iter().map(|to| to.weight).sum());
}
