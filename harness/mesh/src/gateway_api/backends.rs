//! Where a route's `backendRefs` lead (G8).

use chainproof_resources::{Destination, HttpRoute, Mention, Weighted};
use sha2::{Digest, Sha256};

use super::filters;
use super::flaw::Flaw;
use super::rules::Conversion;
use super::spec::{Reference, SERVICE};

impl Conversion<'_> {
    /// The backends of a rule that have some weight.
    pub(super) fn backends(&mut self, references: &[Reference], rule_pointer: &str) -> Result<Vec<Weighted>, Flaw> {
        let mut backends = Vec::new();
        for (index, reference) in references.iter().enumerate().filter(|(_, reference)| reference.weight() > 0) {
            let pointer = format!("{rule_pointer}/backendRefs/{index}");
            let mut changes = HttpRoute::default();
            for (index, filter) in reference.filters.iter().enumerate() {
                filters::change_headers(filter, &mut changes, &format!("{pointer}/filters/{index}"))?;
            }
            let destination = self.destination(reference, &pointer)?;
            backends.push(Weighted { destination, weight: reference.weight(), headers: changes.headers });
        }
        Ok(backends)
    }

    /// A backend that may not be used has no host. One that is malformed spoils the whole route.
    pub(super) fn destination(&mut self, reference: &Reference, pointer: &str) -> Result<Destination, Flaw> {
        let name = &reference.name;
        let namespace = reference.namespace_or(&self.route.namespace);
        let domain = &self.cluster.mesh.install.cluster_domain;
        let malformed =
            |cause: &str, help| Flaw::new(pointer, format!("the whole route is ignored: {cause} (G8)"), help);
        if self.needs_grants && !self.cluster.written.grants.allow(self.route, reference, SERVICE) {
            let cause =
                format!("no ReferenceGrant lets it use {namespace}/{name}, so traffic for that backend fails (G5)");
            self.flaws.push(Flaw::new(pointer, cause, format!("add a ReferenceGrant in {namespace}")));
            return Ok(Destination::default());
        }
        let host = match reference.group_kind(SERVICE) {
            SERVICE if name.contains('.') => {
                return Err(malformed("a Service's name has no dots", "give `name` and `namespace` apart"));
            }
            SERVICE | ("multicluster.x-k8s.io", "ServiceImport") => domain.qualify(name, namespace),
            ("networking.istio.io", "Hostname") if reference.namespace.is_some() => {
                return Err(malformed("a Hostname has no namespace", "remove `namespace`"));
            }
            ("networking.istio.io", "Hostname") => name.clone(),
            ("networking.higress.io", "Service") if self.cluster.routing().bundled_class => {
                let cause = "Higress 2.2 takes no backend of its own group, so traffic for it fails (H58)";
                let help = "give it a `port`, the group networking.istio.io and the kind Hostname";
                self.flaws.push(Flaw::new(pointer, cause, help));
                return Ok(Destination::default());
            }
            (_, "InferencePool") => {
                self.route.left_out(pointer, "the endpoint picker behind an InferencePool backend");
                self.uses_inference_pool = true;
                return Ok(Destination::new(domain.qualify(&pool_service(name), namespace), Some(POOL_PORT)));
            }
            (group, kind) => {
                let cause = format!("a {kind} of the group `{group}` is no backend, so traffic for it fails (G8)");
                self.flaws.push(Flaw::new(pointer, cause, "name a Service"));
                return Ok(Destination::default());
            }
        };
        let port = reference.port.ok_or_else(|| malformed("a backend has no port", "add `port`"))?;
        // Another cluster has the Service of an import.
        let is_local = reference.group_kind(SERVICE).1 != "ServiceImport";
        let mention = is_local.then(|| Mention::new(self.route, pointer));
        Ok(Destination { mention, ..Destination::new(host, Some(port)) })
    }
}

/// The first port of the Service that Istio makes for an InferencePool.
const POOL_PORT: u16 = 54321;

/// That Service's name, which must fit in 63 characters.
fn pool_service(pool: &str) -> String {
    let hash: String = Sha256::digest(pool)[..4].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{pool:.51}-ip-{hash}")
}
