//! The resources that Higress, as it is set up, does not read (H53, H54).

use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Created, Kind, Meta};

use crate::Mesh;

/// Why it passes over a resource that may well be meant for it.
pub fn why_unread(meta: &Meta, mesh: &Mesh) -> Option<Finding> {
    let controller = &mesh.install.higress;
    let ignored = |pointer, cause: &str, help: &str| {
        Some(Code::ResourceIgnored.at(meta.locate(pointer), format!("{meta} is ignored: {cause}")).help(help))
    };
    let is_watched_kind = match meta.kind {
        Kind::Ingress => controller.takes_class_of(meta),
        kind => matches!(kind, Kind::HigressPlugin | Kind::McpBridge | Kind::Http2Rpc),
    };
    // The controller hands what it generates to pilot itself.
    let is_istios = meta.kind.group().ends_with(".istio.io") && meta.created != Created::Generated;
    if is_watched_kind && !controller.watches(&meta.namespace) {
        let cause = format!("Higress watches only the namespace {} (H53)", controller.watched_namespace);
        ignored("/metadata/namespace", &cause, "move it there, or empty `global.watchNamespace`")
    } else if meta.kind == Kind::Ingress && !is_watched_kind {
        // Another controller may serve it.
        let own = controller.ingress_class.as_ref()?;
        let is_likely_meant = meta.manifest.ingress_class().is_none_or(|class| class == "higress");
        let cause = format!("Higress serves only the class {own} (H53)");
        ignored("/spec/ingressClassName", &cause, "give it that `ingressClassName`")
            .filter(|_| is_likely_meant)
            .map(Finding::noted)
    } else if meta.kind.is_gateway_api() && !controller.serves_gateway_api {
        ignored("/kind", "Higress is installed without the Gateway API (H53)", "turn `global.enableGatewayAPI` on")
    } else if is_istios && !mesh.config.has_kubernetes_source() {
        ignored("/kind", "the mesh's `configSources` have no k8s:// (H54)", "turn `global.enableIstioAPI` on")
    } else {
        None
    }
}
