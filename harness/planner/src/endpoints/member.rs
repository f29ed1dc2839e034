//! One endpoint of a cluster: its address, and the metadata by which Envoy picks a socket and labels metrics (EP4, EP5).

use chainproof_mesh::{Backend, Role};
use chainproof_resources::names::HBONE_PORT;
use chainproof_resources::{ClientTls, ClientTlsMode, Endpoint, Labels, MtlsMode};
use chainproof_xds::proto::object;
use serde_json::{Value, json};

use super::ServiceSubset;
use super::name::Purpose;
use super::tls_mode::ISTIO_TLS;
use super::tunnel::{Tunnel, socket_address};
use crate::select::{Selection, port_mtls};

const NAME_LABELS: [&str; 3] = ["service.istio.io/canonical-name", "app.kubernetes.io/name", "app"];
const REVISION_LABELS: [&str; 3] = ["service.istio.io/canonical-revision", "app.kubernetes.io/version", "version"];

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub backend: Backend<'a>,
    /// What the cluster's `transport_socket_matches` see. `None` picks plain text.
    pub tls_mode: Option<&'a str>,
    pub tunnel: Option<Tunnel>,
}

impl<'a> Member<'a> {
    pub fn new(selection: &Selection, target: ServiceSubset, purpose: Purpose, backend: Backend<'a>) -> Self {
        let Backend { endpoint, port } = backend;
        let own_mode = endpoint.tls_mode();
        let uses_mtls = match stated_tls(selection, target) {
            Some(tls) => tls.mode == ClientTlsMode::IstioMutual,
            None => {
                own_mode == ISTIO_TLS
                    && port_mtls(selection.mesh, &endpoint.namespace, &endpoint.labels, port) != MtlsMode::Disable
            }
        };
        let is_marked = uses_mtls && !["", "disabled"].contains(&own_mode);
        Self { backend, tls_mode: is_marked.then_some(own_mode), tunnel: Tunnel::to_pod(selection, backend, purpose) }
    }

    pub fn weight(&self) -> u32 {
        self.backend.endpoint.weight.max(1)
    }

    /// As an `LbEndpoint`.
    pub fn to_json(self, selection: &Selection) -> Value {
        let Backend { endpoint, port } = self.backend;
        let address = match endpoint.socket_path() {
            Some(path) => json!({"pipe": {"path": path}}),
            None => json!({"socket_address": {"address": endpoint.address, "port_value": port}}),
        };
        let mut metadata = object([("istio", object([("workload", telemetry_label(selection, endpoint).into())]))]);
        if let Some(mode) = self.tls_mode {
            metadata["envoy.transport_socket_match"] = json!({"tlsMode": mode});
        }
        let mut member = object([
            ("endpoint", object([("address", address)])),
            ("metadata", object([("filter_metadata", metadata)])),
            ("load_balancing_weight", self.weight().into()),
        ]);
        if let Some(tunnel) = self.tunnel {
            tunnel.redirect(&mut member);
        }
        // Only Kubernetes says how its endpoints are.
        if is_draining(endpoint) {
            member["health_status"] = "DRAINING".into();
        } else if endpoint.is_from_kubernetes() {
            member["health_status"] = "HEALTHY".into();
        }
        member
    }
}

fn stated_tls<'a>(selection: &Selection, target: ServiceSubset<'a>) -> Option<&'a ClientTls> {
    let rule = target.rule?;
    match rule.own_tls(target.port.number, target.subset) {
        None if selection.dialect().endpoints.subsets_inherit_tls_mode => rule.own_tls(target.port.number, None),
        own => own,
    }
}

pub fn is_draining(endpoint: &Endpoint) -> bool {
    endpoint.labels.get("istio.io/draining").is_some_and(|value| !value.is_empty())
}

/// Its workload, namespace, canonical name, revision and cluster.
fn telemetry_label(selection: &Selection, endpoint: &Endpoint) -> String {
    let Endpoint { workload, namespace, labels, .. } = endpoint;
    let first_of = |keys: [&str; 3]| keys.into_iter().find_map(|key| labels.get(key)).map(String::as_str);
    let name = first_of(NAME_LABELS).unwrap_or(workload);
    let revision = first_of(REVISION_LABELS).filter(|&revision| revision != "latest").unwrap_or_default();
    format!("{workload};{namespace};{name};{revision};{}", selection.mesh.install.cluster_id)
}

/// A gateway's endpoints for a service that asks it to go through its waypoint: the waypoint's, whatever the subset.
pub fn through_waypoint<'a>(selection: &Selection<'a>, target: ServiceSubset) -> Option<Vec<Member<'a>>> {
    let mesh = selection.mesh;
    let waypoint = mesh.waypoints.in_front_of(target.service).filter(|_| selection.proxy.role == Role::Gateway)?;
    let (address, _) = target.service.address.range()?;
    let destination = (address, target.port.number).into();
    let member = |backend| {
        let tunnel = Tunnel { destination, waypoint: socket_address(backend), picks_socket: true };
        Member { backend, tls_mode: None, tunnel: Some(tunnel) }
    };
    Some(mesh.backends(waypoint, waypoint.port(HBONE_PORT)?, &Labels::new()).into_iter().map(member).collect())
}
