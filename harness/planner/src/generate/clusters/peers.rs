//! What a client knows of the other end: who it should be, and whether it takes the mesh's mTLS (CL5, CL9).

use std::collections::BTreeSet;

use chainproof_resources::{DestinationRule, Endpoint, Labels, MtlsMode, Resolution, Subset};

use super::upstream::Upstream;
use crate::endpoints::ServiceSubset;
use crate::select::{Selection, namespace_mtls};

/// The names that the service's certificates may have, in order. They are the same for each port and subset.
pub fn identities(selection: &Selection, upstream: &Upstream) -> Vec<String> {
    let service = upstream.target.service;
    if service.resolution == Resolution::DynamicDns {
        return Vec::new();
    }
    let config = &selection.mesh.config;
    let mut accounts: BTreeSet<_> = service.dialling.service_accounts.iter().collect();
    for namesake in selection.mesh.namesakes(service) {
        let is_served =
            |endpoint: &Endpoint| namesake.ports.iter().any(|port| endpoint.target(namesake, port).is_some());
        let served = namesake.endpoints.iter().filter(|endpoint| is_served(endpoint));
        accounts.extend(served.map(|endpoint| &endpoint.service_account).filter(|account| !account.is_empty()));
    }
    let identity = |account| format!("spiffe://{}/ns/{}/sa/{account}", config.trust_domain(), service.namespace);
    let mut names: BTreeSet<_> = accounts.into_iter().map(identity).collect();
    names.extend(service.dialling.subject_alt_names.iter().cloned());

    let paths: Vec<_> = names.iter().filter_map(|name| workload_path(name)).map(str::to_owned).collect();
    for alias in config.trust_domains().skip(1) {
        names.extend(paths.iter().map(|path| format!("spiffe://{alias}/{path}")));
    }
    names.into_iter().collect()
}

/// The `ns/NAMESPACE/sa/ACCOUNT` of an identity in the mesh.
fn workload_path(name: &str) -> Option<&str> {
    let (_domain, path) = name.strip_prefix("spiffe://")?.split_once('/')?;
    matches!(path.split('/').collect::<Vec<_>>()[..], ["ns", _, "sa", _]).then_some(path)
}

/// Whether mTLS is automatic. Traffic that is passed through has one socket for all endpoints, so all must take it.
pub fn accept_mtls(selection: &Selection, upstream: &Upstream) -> bool {
    let ServiceSubset { service, port, rule, subset } = upstream.target;
    let mesh = selection.mesh;
    let is_stated = subset.map_or(rule.is_some_and(DestinationRule::passes_through), Subset::passes_through);
    let all_have_proxies = || {
        let backends = mesh.backends(service, port, &Labels::new());
        !backends.is_empty() && backends.iter().all(|backend| backend.endpoint.tls_mode() != "disabled")
    };
    mesh.config.has_auto_mtls()
        && !service.is_external
        && (!(is_stated || service.resolution == Resolution::None) || all_have_proxies())
        && namespace_mtls(mesh, &service.namespace) != MtlsMode::Disable
}
