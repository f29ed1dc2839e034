//! The version of HTTP that a cluster speaks, and its settings for HTTP connections (CL8).

use chainproof_mesh::Role;
use chainproof_resources::{ConnectionPool, Http2Upgrade, HttpPool, Protocol};
use chainproof_xds::proto::{any, compact, object};
use serde_json::{Value, json};

use super::fields::{duration, positive};
use super::upstream::Upstream;
use crate::select::Selection;

const OPTIONS: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
const BY_TYPE: &str = "typed_extension_protocol_options";

#[derive(Clone, Copy, PartialEq)]
enum Version {
    /// HTTP/1.1, because nothing says otherwise.
    Unstated,
    Http1KeepingCase,
    Http2,
    /// HTTP/2 with none of the pool's settings for it.
    PlainHttp2,
    AsDownstream {
        keeps_case: bool,
    },
}

/// For a cluster that leads to the proxy's own pod, which is never upgraded.
pub fn set_inbound(selection: &Selection, cluster: &mut Value, protocol: Protocol, pool: Option<&ConnectionPool>) {
    set(cluster, declared_version(selection, protocol), pool);
}

pub fn set_outbound(selection: &Selection, cluster: &mut Value, upstream: &Upstream) {
    let protocol = upstream.target.port.protocol;
    let pool = upstream.policy.connection_pool;
    let version = match declared_version(selection, protocol) {
        declared if !is_upgraded(selection, protocol, pool) => declared,
        _ if selection.dialect().clusters.upgrade_replaces_protocol => Version::PlainHttp2,
        // A waypoint upgrades only after it has applied the pool.
        Version::Unstated if upstream.is_served => Version::PlainHttp2,
        Version::Unstated => Version::Http2,
        declared => declared,
    };
    set(cluster, version, pool);
}

/// For a cluster that takes what no service does, in whichever version the client speaks.
pub fn set_passthrough(selection: &Selection, cluster: &mut Value) {
    let keeps_case = selection.dialect().clusters.passthrough_keeps_header_case && keeps_header_case(selection);
    set_as_downstream(cluster, keeps_case);
}

pub fn set_as_downstream(cluster: &mut Value, keeps_case: bool) {
    let mut options = version_options(Version::AsDownstream { keeps_case }, &HttpPool::default());
    options["common_http_protocol_options"] = json!({"idle_timeout": "300s"});
    cluster[BY_TYPE] = object([(OPTIONS, any(OPTIONS, options))]);
}

/// Whether it speaks HTTP/2 whatever the client does.
pub fn speaks_http2(cluster: &Value) -> bool {
    cluster[BY_TYPE][OPTIONS]["explicit_http_config"]["http2_protocol_options"].is_object()
}

/// The cluster's `HttpProtocolOptions`. One that has none gets those for HTTP/1.1.
pub fn options_mut(cluster: &mut Value) -> &mut Value {
    let options = &mut cluster[BY_TYPE][OPTIONS];
    if options.is_null() {
        *options = any(OPTIONS, version_options(Version::Unstated, &HttpPool::default()));
    }
    options
}

fn keeps_header_case(selection: &Selection) -> bool {
    selection.proxy_config.proxy_headers.preserve_http1_header_case
}

fn declared_version(selection: &Selection, protocol: Protocol) -> Version {
    let keeps_case = protocol.may_be_http() && keeps_header_case(selection);
    match protocol {
        _ if protocol.is_http2() => Version::Http2,
        Protocol::Undeclared if selection.proxy.role != Role::Gateway => Version::AsDownstream { keeps_case },
        _ if keeps_case => Version::Http1KeepingCase,
        _ => Version::Unstated,
    }
}

/// A rule upgrades any port, and the mesh only one that is declared as HTTP.
fn is_upgraded(selection: &Selection, protocol: Protocol, pool: Option<&ConnectionPool>) -> bool {
    match pool.map(|pool| &pool.http) {
        Some(http) if http.use_client_protocol => false,
        Some(http) if http.h2_upgrade_policy != Http2Upgrade::Default => {
            http.h2_upgrade_policy == Http2Upgrade::Upgrade
        }
        _ => protocol.is_http() && selection.mesh.config.h2_upgrade_policy == Http2Upgrade::Upgrade,
    }
}

fn set(cluster: &mut Value, mut version: Version, pool: Option<&ConnectionPool>) {
    let unset = ConnectionPool::default();
    let pool = pool.unwrap_or(&unset);
    if pool.http.use_client_protocol {
        version = Version::AsDownstream { keeps_case: version == Version::Http1KeepingCase };
    }
    let common = common_options(pool);
    if version == Version::Unstated && common.is_none() {
        return;
    }
    let mut options = version_options(version, &pool.http);
    if let Some(common) = common {
        options["common_http_protocol_options"] = common;
    }
    cluster[BY_TYPE] = object([(OPTIONS, any(OPTIONS, options))]);
}

/// A setting for HTTP/2 alone still makes the message, which is then empty.
fn common_options(pool: &ConnectionPool) -> Option<Value> {
    let ConnectionPool { tcp, http } = pool;
    let idle_timeout = if http.idle_timeout.is_some() { &http.idle_timeout } else { &tcp.idle_timeout };
    let has_common =
        idle_timeout.is_some() || tcp.max_connection_duration.is_some() || http.max_requests_per_connection > 0;
    let has_http2 = http.max_concurrent_streams > 0 || http.http2_keep_alive.is_some();
    (has_common || has_http2).then(|| {
        compact(json!({
            "idle_timeout": duration(idle_timeout),
            "max_connection_duration": duration(&tcp.max_connection_duration),
            "max_requests_per_connection": positive(http.max_requests_per_connection),
        }))
    })
}

fn version_options(version: Version, pool: &HttpPool) -> Value {
    match version {
        Version::Unstated => json!({"explicit_http_config": {"http_protocol_options": {}}}),
        Version::Http1KeepingCase => json!({"explicit_http_config": {"http_protocol_options": http1_options(true)}}),
        Version::Http2 => json!({"explicit_http_config": {"http2_protocol_options": http2_options(pool)}}),
        Version::PlainHttp2 => json!({"explicit_http_config": {"http2_protocol_options": {}}}),
        Version::AsDownstream { keeps_case } => json!({"use_downstream_protocol_config": {
            "http_protocol_options": http1_options(keeps_case),
            "http2_protocol_options": {},
        }}),
    }
}

fn http1_options(keeps_case: bool) -> Value {
    if !keeps_case {
        return json!({});
    }
    let config = any("envoy.extensions.http.header_formatters.preserve_case.v3.PreserveCaseFormatterConfig", json!({}));
    json!({"header_key_format": {"stateful_formatter": {"name": "preserve_case", "typed_config": config}}})
}

fn http2_options(pool: &HttpPool) -> Value {
    let keepalive = pool.http2_keep_alive.as_ref().map(|keepalive| {
        compact(json!({"interval": duration(&keepalive.interval), "timeout": duration(&keepalive.timeout)}))
    });
    compact(json!({"max_concurrent_streams": positive(pool.max_concurrent_streams), "connection_keepalive": keepalive}))
}
