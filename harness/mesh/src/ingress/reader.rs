//! An Ingress, with those of its annotations that every step needs.

use chainproof_resources::Weighted;

use super::annotations::Annotations;
use super::backends::{Backends, Services};
use super::canary::Canary;
use super::matching::Matching;
use super::spec::Ingress;

pub struct Reader<'a> {
    pub ingress: &'a Ingress,
    pub annotations: Annotations<'a>,
    pub backends: Backends<'a>,
    pub matching: Matching,
    pub canary: Option<Canary>,
    pub route_name: String,
}

/// The Service that answers for the statuses in `custom-http-errors`.
pub struct ErrorPages {
    /// As `namespace/name`.
    pub service: String,
    pub destination: Weighted,
}

impl<'a> Reader<'a> {
    pub fn new(ingress: &'a Ingress, services: &'a Services<'a>, root_namespace: &str) -> Self {
        let meta = &ingress.meta;
        let annotations = Annotations::of(meta);
        let is_local = meta.namespace == root_namespace;
        Self {
            ingress,
            backends: Backends::read(&annotations, services, &meta.namespace, root_namespace),
            matching: Matching::read(&annotations),
            canary: Canary::read(&annotations),
            route_name: if is_local { meta.name.clone() } else { format!("{}/{}", meta.namespace, meta.name) },
            annotations,
        }
    }

    pub fn error_pages(&self) -> Option<ErrorPages> {
        let service = self.backends.fallback.as_ref()?;
        self.annotations.either().text("custom-http-errors")?;
        Some(ErrorPages {
            service: format!("{}/{}", service.namespace, service.name),
            destination: service.destination(),
        })
    }
}
