//! What a gateway is told about the proxies in front of it (R13).

use chainproof_resources::names::GATEWAY_NAME_LABEL;
use chainproof_resources::{GatewayTopology, Kind, Labels, Meta, selects};
use chainproof_source::pointer_step;

use crate::{Index, Mesh};

const ANNOTATION: &str = "proxy.istio.io/config";

/// The topologies that pods set for themselves, by namespace and with the pods' labels.
pub type OwnTopologies = Index<String, (Labels, GatewayTopology)>;

impl Mesh {
    /// A pod's own takes the place of the mesh's, whole.
    pub fn gateway_topology(&self, namespace: &str, labels: &Labels) -> &GatewayTopology {
        // Either side may know only some of the labels.
        let is_meant = |pod: &Labels| !labels.is_empty() && (selects(labels, pod) || selects(pod, labels));
        let own = self.store.own_topologies.get(namespace).iter().find(|(pod, _)| is_meant(pod));
        own.map_or(&self.config.default_config.gateway_topology, |(_, topology)| topology)
    }
}

/// The one that a workload or a Gateway API Gateway gives its pods, and their labels.
pub(super) fn annotated(meta: &Meta) -> Option<(Labels, GatewayTopology)> {
    let place = match meta.kind {
        Kind::ApiGateway if meta.manifest.spec().get("infrastructure").is_some() => "/spec/infrastructure",
        Kind::ApiGateway | Kind::Pod => "/metadata",
        _ => "/spec/template/metadata",
    };
    let document = meta.document();
    document.value().pointer(place)?["annotations"].get(ANNOTATION)?;
    let pointer = format!("{place}/annotations/{}", pointer_step(ANNOTATION));
    // An annotation that is no YAML is reported with the others.
    let settings = document.embedded(&pointer).ok()??;
    settings.value().get("gatewayTopology")?;
    let unreadable =
        |_: &_| meta.left_out(&pointer, format!("the unreadable `gatewayTopology` in the annotation {ANNOTATION}"));
    let topology = settings.read("/gatewayTopology").inspect_err(unreadable).ok()?;
    let labels = match meta.kind {
        Kind::ApiGateway => Labels::from([(GATEWAY_NAME_LABEL.to_owned(), meta.name.clone())]),
        _ => document.read(&format!("{place}/labels")).ok()?,
    };
    (!labels.is_empty()).then_some((labels, topology))
}
