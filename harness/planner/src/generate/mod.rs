//! The third stage: the listeners, routes and clusters that the control plane builds before any patch (L1 to L9).

mod builtin;
mod chain;
mod clusters;
mod config_source;
mod downstream_tls;
mod gateway;
mod hbone;
mod inbound;
mod istio_filters;
mod labels;
mod listener;
mod manager;
mod outbound;
mod output;
mod routes;
mod security;
mod site;
mod slots;
mod stream;
mod telemetry;
mod tls;
mod waypoint;

pub use builtin::KNOWN_NAMES;
use chainproof_resources::Context;
pub use clusters::sni_name;
pub use output::{
    Cluster, ClusterBatch, Generated, InlineRoutes, ListenerBatch, ListenerSite, RouteSite, Routes, SitedListener,
    SitedRoutes,
};
pub use routes::route_configuration;
pub use slots::wasm_type;

use crate::select::{Selection, Traffic};

pub fn generate(selection: &Selection) -> Generated {
    let mut generated = Generated::default();
    match &selection.traffic {
        Traffic::Gateway(traffic) => {
            gateway::generate(selection, traffic, &mut generated);
            hbone::add_origination(selection, Context::Gateway, &mut generated);
        }
        Traffic::Waypoint(traffic) => waypoint::generate(selection, traffic, &mut generated),
        Traffic::Sidecar { inbound, outbound } => {
            if let Some(traffic) = inbound {
                inbound::generate(selection, traffic, &mut generated);
            }
            if let Some(reach) = outbound {
                outbound::generate(selection, reach, &mut generated);
                hbone::add_origination(selection, Context::SidecarOutbound, &mut generated);
            } else {
                telemetry::add_required_clusters(selection, &mut generated);
            }
        }
    }
    generated
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::Role;

    use super::*;
    use crate::Options;
    use crate::assume::assume;
    use crate::select::select;
    use crate::testing::{http_filters, mesh, proxy, resource};

    fn generated(dialect: &str, yaml: &str, role: Role) -> Generated {
        let mesh = mesh(dialect, yaml);
        let proxy = proxy(role, "app=cart");
        generate(&assume(select(&mesh, &proxy, Options::default()), &[]))
    }

    #[test]
    fn each_phase_has_its_place_around_the_security_filters() {
        let jwt = resource("RequestAuthentication", "jwt", "jwtRules: [{issuer: example}]");
        let deny = resource("AuthorizationPolicy", "deny", "action: DENY, rules: [{}]");
        for (phase, expected) in [
            ("AUTHN", " p jwt_authn rbac"),
            ("AUTHZ", "jwt_authn p rbac"),
            ("STATS", "jwt_authn rbac p "),
            ("UNSPECIFIED_PHASE", "jwt_authn rbac p "),
        ] {
            let plugin = resource("WasmPlugin", "p", &format!("url: 'oci://example.com/p', phase: {phase}"));
            let generated = generated("istio-1.27", &format!("{jwt}{deny}{plugin}"), Role::Gateway);
            let filters = http_filters(&generated.listeners[0].listeners[0].listener.chains[0]);
            assert!(filters.contains(expected), "{phase}: {filters}");
        }
    }

    #[test]
    fn the_mtls_mode_and_the_protocol_decide_a_port_s_inbound_chains() {
        for (mode, port_name, expected) in [
            ("STRICT", "http", 1),
            ("STRICT", "web", 2),
            ("DISABLE", "tcp", 1),
            ("PERMISSIVE", "http", 2),
            ("PERMISSIVE", "tcp", 3),
            ("PERMISSIVE", "web", 5),
        ] {
            let service = format!("selector: {{app: cart}}, ports: [{{name: {port_name}, port: 80}}]");
            let yaml = resource("Service", "cart", &service)
                + &resource("PeerAuthentication", "default", &format!("mtls: {{mode: {mode}}}"));
            let generated = generated("istio-1.30", &yaml, Role::SidecarInbound);
            let chains = generated.listeners[0].listeners[0].listener.chains.iter();
            let on_port = chains.filter(|chain| chain.destination_port() == Some(80));
            assert_eq!(on_port.count(), expected, "{mode}, {port_name}");
        }
    }
}
