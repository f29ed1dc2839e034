//! What a gateway is told about the proxies in front of it (R13).

use chainproof_resources::names::GATEWAY_NAME_LABEL;
use chainproof_resources::{GatewayTopology, Kind, Labels, Meta, selects};
use chainproof_source::pointer::escape;

use crate::Mesh;
use crate::store::OwnTopology;

const ANNOTATION: &str = "proxy.istio.io/config";

impl Mesh {
    /// A pod's own takes the place of the mesh's, whole.
    pub fn gateway_topology(&self, namespace: &str, labels: &Labels) -> &GatewayTopology {
        // Either side may know only some of the labels.
        let is_meant = |pod: &Labels| !labels.is_empty() && (selects(labels, pod) || selects(pod, labels));
        let own = self.store.own_topologies.get(namespace).iter().find(|own| is_meant(&own.labels));
        own.map_or(&self.config.default_config.gateway_topology, |own| &own.topology)
    }
}

/// The one that a workload or a Gateway API Gateway gives its pods.
pub fn annotated(meta: &Meta) -> Option<OwnTopology> {
    let place = match meta.kind {
        Kind::ApiGateway if meta.manifest.spec().get("infrastructure").is_some() => "/spec/infrastructure",
        Kind::ApiGateway | Kind::Pod => "/metadata",
        _ => "/spec/template/metadata",
    };
    let document = meta.document();
    document.value().pointer(place)?["annotations"].get(ANNOTATION)?;
    let pointer = format!("{place}/annotations/{}", escape(ANNOTATION));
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
    (!labels.is_empty()).then_some(OwnTopology { labels, topology })
}
