//! Names of Envoy's filters and config types.

/// The name of a secret that the control plane never serves.
pub const INVALID_CREDENTIAL: &str = "invalid://";

pub const HTTP_PREFIX: &str = "envoy.filters.http.";
pub const NETWORK_PREFIX: &str = "envoy.filters.network.";

pub const HCM: &str = "envoy.filters.network.http_connection_manager";
pub const TCP_PROXY: &str = "envoy.filters.network.tcp_proxy";
pub const ROUTER: &str = "envoy.filters.http.router";
pub const CORS: &str = "envoy.filters.http.cors";
pub const RBAC: &str = "envoy.filters.http.rbac";
pub const JWT_AUTHN: &str = "envoy.filters.http.jwt_authn";
pub const EXT_AUTHZ: &str = "envoy.filters.http.ext_authz";

pub const HCM_TYPE: &str = "envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager";
pub const TCP_PROXY_TYPE: &str = "envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy";
pub const ROUTER_TYPE: &str = "envoy.extensions.filters.http.router.v3.Router";
pub const LUA_TYPE: &str = "envoy.extensions.filters.http.lua.v3.Lua";
pub const WASM_TYPE: &str = "envoy.extensions.filters.http.wasm.v3.Wasm";
pub const NETWORK_WASM_TYPE: &str = "envoy.extensions.filters.network.wasm.v3.Wasm";
pub const RBAC_TYPE: &str = "envoy.extensions.filters.http.rbac.v3.RBAC";
pub const NETWORK_RBAC_TYPE: &str = "envoy.extensions.filters.network.rbac.v3.RBAC";
pub const JWT_AUTHN_TYPE: &str = "envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication";
pub const LOCAL_RATE_LIMIT_TYPE: &str = "envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit";
pub const GOLANG_TYPE: &str = "envoy.extensions.filters.http.golang.v3alpha.Config";
pub const PROXY_PROTOCOL_TYPE: &str = "envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol";
pub const TLS_INSPECTOR_TYPE: &str = "envoy.extensions.filters.listener.tls_inspector.v3.TlsInspector";
pub const HTTP_INSPECTOR_TYPE: &str = "envoy.extensions.filters.listener.http_inspector.v3.HttpInspector";
pub const DOWNSTREAM_TLS_TYPE: &str = "envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext";
pub const STRING_VALUE_TYPE: &str = "google.protobuf.StringValue";
pub const TLS_SOCKET: &str = "envoy.transport_sockets.tls";

/// Legacy names and what the filters are called now, after `envoy.filters.`. Few of them match in a patch (P9).
const LEGACY: [(&str, &str); 28] = [
    ("envoy.buffer", "http.buffer"),
    ("envoy.cors", "http.cors"),
    ("envoy.csrf", "http.csrf"),
    ("envoy.http_dynamo_filter", "http.dynamo"),
    ("envoy.ext_authz", "http.ext_authz"),
    ("envoy.fault", "http.fault"),
    ("envoy.grpc_http1_bridge", "http.grpc_http1_bridge"),
    ("envoy.grpc_json_transcoder", "http.grpc_json_transcoder"),
    ("envoy.grpc_web", "http.grpc_web"),
    ("envoy.gzip", "http.gzip"),
    ("envoy.health_check", "http.health_check"),
    ("envoy.ip_tagging", "http.ip_tagging"),
    ("envoy.lua", "http.lua"),
    ("envoy.rate_limit", "http.ratelimit"),
    ("envoy.router", "http.router"),
    ("envoy.squash", "http.squash"),
    ("envoy.listener.http_inspector", "listener.http_inspector"),
    ("envoy.listener.original_dst", "listener.original_dst"),
    ("envoy.listener.original_src", "listener.original_src"),
    ("envoy.listener.proxy_protocol", "listener.proxy_protocol"),
    ("envoy.listener.tls_inspector", "listener.tls_inspector"),
    ("envoy.client_ssl_auth", "network.client_ssl_auth"),
    ("envoy.ext_authz", "network.ext_authz"),
    ("envoy.http_connection_manager", "network.http_connection_manager"),
    ("envoy.mongo_proxy", "network.mongo_proxy"),
    ("envoy.ratelimit", "network.ratelimit"),
    ("envoy.redis_proxy", "network.redis_proxy"),
    ("envoy.tcp_proxy", "network.tcp_proxy"),
];

/// The three lists of filters that a listener has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Layer {
    Listener,
    Network,
    Http,
}

impl Layer {
    pub fn word(self) -> &'static str {
        match self {
            Self::Listener => "listener",
            Self::Network => "network",
            Self::Http => "http",
        }
    }

    /// Today's name for a legacy name in this layer.
    pub fn current_name(self, legacy: &str) -> Option<String> {
        let (_, current) = LEGACY.iter().find(|(old, new)| *old == legacy && new.starts_with(self.word()))?;
        Some(format!("envoy.filters.{current}"))
    }
}
