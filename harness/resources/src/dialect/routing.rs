//! What differs between control planes in gateways and routes.

#[derive(Debug)]
pub struct Routing {
    /// A mirrored request keeps its host, without the suffix `-shadow` (R7).
    pub mirrors_keep_host: bool,
    /// In an HTTPRoute's CORS filter `*` is a wildcard, and a preflight that does not match is not forwarded (G7).
    pub cors_wildcards: bool,
    /// A Gateway's `tls.frontend` asks clients for a certificate (G3).
    pub frontend_validation: bool,
    /// Its mode `AllowInsecureFallback` lets clients in without one (G3).
    pub insecure_fallback: bool,
    /// A listener's option `tls-terminate-mode` decides even where the Gateway checks clients (TL5).
    pub terminate_mode_over_validation: bool,
    /// A listener's option `tls-cipher-suites` is read (TL5).
    pub listener_ciphers: bool,
    /// The status from an HTTPRoute's rule that lists no backend (G8).
    pub status_without_backends: u32,
    /// HTTPRoutes and GRPCRoutes for one host are ranked together (G9).
    pub grpc_routes_merge_with_http: bool,
    /// TLS listeners and TLSRoutes need no alpha switch, and a TLSRoute can follow termination (G3).
    pub stable_tls_routes: bool,
    /// TCP listeners and TCPRoutes need no alpha switch (G3).
    pub stable_tcp_routes: bool,
    /// ListenerSets add listeners to a Gateway (G2).
    pub listener_sets: bool,
    /// A listener that clashes with an earlier one of its Gateway is dropped before routes attach (G3).
    pub listener_conflicts: bool,
    /// A Gateway API gateway takes Istio's Gateways only from its own namespace (L9).
    pub strict_gateway_merging: bool,
    /// Gateways of the controller's class are served by the bundled gateway (G1).
    pub bundled_class: bool,
    /// Each rule has the name of its route resource (G6).
    pub rules_named_by_resource: bool,
}

pub(super) const ROUTING_1_27: Routing = Routing {
    mirrors_keep_host: false,
    cors_wildcards: false,
    frontend_validation: false,
    insecure_fallback: false,
    terminate_mode_over_validation: false,
    listener_ciphers: false,
    status_without_backends: 500,
    grpc_routes_merge_with_http: false,
    stable_tls_routes: false,
    stable_tcp_routes: false,
    listener_sets: false,
    listener_conflicts: false,
    strict_gateway_merging: false,
    bundled_class: false,
    rules_named_by_resource: false,
};

pub(super) const ROUTING_1_28: Routing =
    Routing { mirrors_keep_host: true, cors_wildcards: true, frontend_validation: true, ..ROUTING_1_27 };

pub(super) const ROUTING_1_29: Routing = Routing { listener_ciphers: true, ..ROUTING_1_28 };

pub(super) const ROUTING_1_30: Routing = Routing {
    terminate_mode_over_validation: true,
    status_without_backends: 404,
    grpc_routes_merge_with_http: true,
    stable_tls_routes: true,
    listener_sets: true,
    ..ROUTING_1_29
};

pub(super) const ROUTING_1_31: Routing = Routing {
    status_without_backends: 500,
    insecure_fallback: true,
    stable_tcp_routes: true,
    listener_conflicts: true,
    strict_gateway_merging: true,
    ..ROUTING_1_30
};

pub(super) const ROUTING_HIGRESS: Routing =
    Routing { bundled_class: true, rules_named_by_resource: true, ..ROUTING_1_27 };
