//! The names that Istio gives things, beside Envoy's own.

pub use chainproof_xds::names::*;

pub const METADATA_EXCHANGE: &str = "istio.metadata_exchange";
pub const VIRTUAL_INBOUND: &str = "virtualInbound";
pub const VIRTUAL_OUTBOUND: &str = "virtualOutbound";
pub const INBOUND_CAPTURE_PORT: u16 = 15006;
pub const OUTBOUND_CAPTURE_PORT: u16 = 15001;
/// Those of the listeners in a proxy's bootstrap, for readiness and for metrics.
pub const STATIC_PORTS: [u16; 2] = [15021, 15090];
/// The port on which a sidecar also has the hosts that only a VirtualService names.
pub const LOOSE_HOSTS_PORT: u16 = 80;
pub const REFERENCED_SERVICES_ANNOTATION: &str = "envoyfilter.istio.io/referenced-services";
pub const HIGRESS_CONFIG_MAP: &str = "higress-config";
pub const HBONE_PORT: u16 = 15008;
/// The listener that ends HBONE tunnels.
pub const TUNNEL_END: &str = "connect_terminate";
/// The internal listener that gets what comes out of them, on a waypoint or a sidecar.
pub const WAYPOINT_MAIN: &str = "main_internal";
/// The internal listener, and the cluster, that start them.
pub const TUNNEL_START: &str = "connect_originate";
/// The two tunnels of a connection to another network. Each names a listener and its cluster.
pub const INNER_TUNNEL: &str = "inner_connect_originate";
pub const OUTER_TUNNEL: &str = "outer_connect_originate";
/// The metadata that tells an internal listener which address a connection is for.
pub const ORIGINAL_DESTINATION: &str = "envoy.filters.listener.original_dst";
/// The annotation with which Istio's node agent marks a pod whose traffic goes through ztunnel.
pub const CAPTURED_ANNOTATION: &str = "ambient.istio.io/redirection";
/// The start of the annotations that say which of a pod's connections its sidecar gets.
pub const CAPTURE_ANNOTATIONS: &str = "traffic.sidecar.istio.io/";
pub const USE_WAYPOINT_LABEL: &str = "istio.io/use-waypoint";
/// The annotation that has an AuthorizationPolicy logged, and not enforced.
pub const DRY_RUN: &str = "istio.io/dry-run";
pub const GATEWAY_NAME_LABEL: &str = "gateway.networking.k8s.io/gateway-name";
pub const GATEWAY_CLASS_LABEL: &str = "gateway.networking.k8s.io/gateway-class-name";
pub const CANONICAL_NAME_LABEL: &str = "service.istio.io/canonical-name";
pub const CANONICAL_REVISION_LABEL: &str = "service.istio.io/canonical-revision";
pub const TLS_MODE_LABEL: &str = "security.istio.io/tlsMode";
pub const TUNNEL_LABEL: &str = "networking.istio.io/tunnel";
pub const INJECT_LABEL: &str = "sidecar.istio.io/inject";
pub const DATAPLANE_MODE_LABEL: &str = "istio.io/dataplane-mode";
pub const REVISION_LABEL: &str = "istio.io/rev";
pub const PROXY_CONFIG_ANNOTATION: &str = "proxy.istio.io/config";

/// The `<namespace>.<name>` of the plugin that a filter name stands for, in any dialect (W1, W2).
pub fn plugin_id(filter: &str) -> Option<&str> {
    let (_kind, id) = filter.strip_prefix("extensions.istio.io/")?.split_once('/')?;
    Some(id.strip_suffix(TRANSLATED_SUFFIX).unwrap_or(id))
}

pub const TRANSLATED_SUFFIX: &str = "~istio-translated-wasmplugin";

/// A name short enough for a picture or a one-line trace.
pub fn short(filter: &str) -> &str {
    let plugin = plugin_id(filter).and_then(|id| id.split_once('.')).map(|(_namespace, name)| name);
    plugin
        .or_else(|| filter.strip_prefix(HTTP_PREFIX))
        .or_else(|| filter.strip_prefix(NETWORK_PREFIX))
        .unwrap_or(filter)
}
