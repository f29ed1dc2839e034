//! What a proxy's own settings put in its connection managers: headers, protocols and limits (LS1, LS2).

use chainproof_mesh::Role;
use chainproof_resources::{ClientCertDetails, ConnectionSettings, Duration, ProxyHeaders};
use chainproof_xds::proto::{self, any, compact};
use serde_json::{Value, json};

use crate::select::Selection;

const PRESERVE_CASE_TYPE: &str = "envoy.extensions.http.header_formatters.preserve_case.v3.PreserveCaseFormatterConfig";

pub fn add_proxy_settings(manager: &mut Value, selection: &Selection, role: Role) {
    let headers = &selection.proxy_config.proxy_headers;
    add_server_header(manager, headers, role);
    if role == Role::SidecarInbound {
        add_client_certificate(manager, headers);
    }
    if headers.request_id.disabled {
        manager["generate_request_id"] = false.into();
    }
    if headers.x_forwarded_port.enabled && selection.dialect().forwarded_host_and_port {
        manager["append_x_forwarded_port"] = true.into();
    }
    if role == Role::Gateway {
        manager["http_protocol_options"] = json!({});
    }
    if selection.proxy.metadata.get("HTTP10").is_some_and(|flag| flag == "1") {
        manager["http_protocol_options"]["accept_http_10"] = true.into();
    }
    if headers.preserve_http1_header_case {
        let formatter = json!({"name": "preserve_case", "typed_config": any(PRESERVE_CASE_TYPE, json!({}))});
        manager["http_protocol_options"]["header_key_format"]["stateful_formatter"] = formatter;
    }
    if let Some(timeout) = idle_timeout(selection) {
        manager["common_http_protocol_options"]["idle_timeout"] = timeout.into();
    }
    if let Some(settings) = connection_settings(selection) {
        add_limits(manager, &settings);
    }
}

/// The few that count at a tunnel's end, which always tells the same of the client's certificate.
pub fn add_tunnel_settings(manager: &mut Value, selection: &Selection) {
    let headers = &selection.proxy_config.proxy_headers;
    add_server_header(manager, headers, Role::SidecarInbound);
    add_client_certificate(manager, headers);
    manager["set_current_client_cert_details"] = json!({"subject": true, "dns": true, "uri": true});
    if headers.request_id.disabled {
        manager["generate_request_id"] = false.into();
    }
}

/// How long the proxy keeps a connection on which nothing is sent, if its metadata says.
pub fn idle_timeout(selection: &Selection) -> Option<String> {
    proto::duration(selection.proxy.metadata.get("IDLE_TIMEOUT")?)
}

/// Whether a rewritten host is kept in `x-forwarded-host`.
pub fn forwards_host(selection: &Selection) -> bool {
    selection.proxy_config.proxy_headers.x_forwarded_host.enabled && selection.dialect().forwarded_host_and_port
}

/// Has a client's virtual host send `x-envoy-attempt-count`, unless that is switched off.
pub fn count_attempts(host: &mut Value, selection: &Selection) {
    if !selection.proxy_config.proxy_headers.attempt_count.disabled {
        host["include_request_attempt_count"] = true.into();
    }
}

/// The proxy's own, or else the mesh's.
pub fn connection_settings(selection: &Selection) -> Option<ConnectionSettings> {
    let of_mesh = &selection.mesh.config.default_config.connection_settings;
    let written = selection.proxy_config.connection_settings.as_ref().or(of_mesh.as_ref());
    let settings = written.filter(|_| selection.dialect().connection_settings)?.clone();
    Some(if selection.proxy.role == Role::Gateway { settings.for_gateway() } else { settings })
}

fn add_server_header(manager: &mut Value, headers: &ProxyHeaders, role: Role) {
    if headers.server.disabled {
        manager["server_header_transformation"] = "PASS_THROUGH".into();
    } else if !headers.server.value.is_empty() {
        manager["server_name"] = headers.server.value.as_str().into();
    } else if role != Role::SidecarOutbound {
        manager["server_name"] = "istio-envoy".into();
    }
}

fn add_client_certificate(manager: &mut Value, headers: &ProxyHeaders) {
    let details = headers.forwarded_client_cert.or(ClientCertDetails::AppendForward);
    if details != ClientCertDetails::Sanitize {
        manager["forward_client_cert_details"] = json!(details);
    }
    let parts = &headers.set_current_client_cert_details;
    let mut set = compact(json!({"cert": parts.cert, "chain": parts.chain, "dns": parts.dns, "uri": parts.uri}));
    // This one is a wrapper, in which false is not the same as unset.
    set["subject"] = parts.subject.into();
    manager["set_current_client_cert_details"] = set;
}

fn add_limits(manager: &mut Value, settings: &ConnectionSettings) {
    const COMMON: &str = "common_http_protocol_options";
    const HTTP2: &str = "http2_protocol_options";
    let time = |duration: &Option<Duration>| json!(duration.as_ref().map(Duration::as_str));
    let limits: [(&[&str], Value); 13] = [
        (&[COMMON, "idle_timeout"], time(&settings.http_idle_timeout)),
        (&[COMMON, "max_connection_duration"], time(&settings.http_max_connection_duration)),
        (&[COMMON, "max_stream_duration"], time(&settings.http_max_stream_duration)),
        (&[COMMON, "headers_with_underscores_action"], settings.underscores_action().into()),
        (&[HTTP2, "max_concurrent_streams"], settings.http_max_concurrent_streams.into()),
        (&[HTTP2, "initial_stream_window_size"], settings.http2_initial_stream_window_size.into()),
        (&[HTTP2, "initial_connection_window_size"], settings.http2_initial_connection_window_size.into()),
        (&["stream_idle_timeout"], time(&settings.http_stream_idle_timeout)),
        (&["request_timeout"], time(&settings.http_request_timeout)),
        (&["request_headers_timeout"], time(&settings.http_request_headers_timeout)),
        (&["drain_timeout"], time(&settings.http_drain_timeout)),
        (&["merge_slashes"], settings.http_merge_slashes.into()),
        (&["path_with_escaped_slashes_action"], settings.escaped_slashes_action().into()),
    ];
    for (path, value) in limits.into_iter().filter(|(_, value)| !value.is_null()) {
        *path.iter().fold(&mut *manager, |message, field| &mut message[*field]) = value;
    }
    // Protobuf leaves out a field that has its default.
    if settings.http_merge_slashes == Some(false) {
        proto::take(manager, "merge_slashes");
    }
    if settings.underscores_action() == Some("ALLOW") {
        proto::take(&mut manager[COMMON], "headers_with_underscores_action");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{mesh, mesh_settings, plan, proxy};

    fn manager(dialect: &str, role: Role, proxy_config: &str) -> Value {
        let mesh = mesh(dialect, &mesh_settings(&format!("defaultConfig: {{{proxy_config}}}")));
        let config = plan(&mesh, &proxy(role, "")).config;
        let mut chains = config.listeners.iter().flat_map(|listener| &listener.chains);
        chains.find_map(|chain| chain.manager()).unwrap().config().clone()
    }

    #[test]
    fn ls1_proxy_headers_change_a_connection_manager() {
        use Role::{Gateway, SidecarInbound};
        const XFCC: &str = "forward_client_cert_details";
        const PORT: &str = "append_x_forwarded_port";
        for (dialect, role, headers, field, expected) in [
            ("istio-1.30", Gateway, "", "server_name", json!("istio-envoy")),
            ("istio-1.30", Gateway, "server: {value: edge}", "server_name", json!("edge")),
            ("istio-1.30", Gateway, "server: {disabled: true}", "server_header_transformation", json!("PASS_THROUGH")),
            ("istio-1.30", Gateway, "requestId: {disabled: true}", "generate_request_id", json!(false)),
            ("istio-1.30", Gateway, "forwardedClientCert: FORWARD_ONLY", XFCC, json!("SANITIZE_SET")),
            ("istio-1.30", SidecarInbound, "forwardedClientCert: FORWARD_ONLY", XFCC, json!("FORWARD_ONLY")),
            ("istio-1.30", SidecarInbound, "", XFCC, json!("APPEND_FORWARD")),
            ("istio-1.28", Gateway, "xForwardedPort: {enabled: true}", PORT, json!(true)),
            ("istio-1.27", Gateway, "xForwardedPort: {enabled: true}", PORT, Value::Null),
        ] {
            let manager = manager(dialect, role, &format!("proxyHeaders: {{{headers}}}"));
            assert_eq!(manager[field], expected, "{dialect}, {role}, {headers}");
        }
    }

    #[test]
    fn ls2_the_edge_profile_fills_in_only_a_gateway_s_limits() {
        for (dialect, role, settings, expected) in [
            ("istio-1.31", Role::Gateway, "profile: EDGE", json!("300s")),
            ("istio-1.31", Role::Gateway, "profile: EDGE, httpRequestTimeout: 9s", json!("9s")),
            ("istio-1.31", Role::SidecarInbound, "profile: EDGE", Value::Null),
            ("istio-1.30", Role::Gateway, "httpRequestTimeout: 9s", Value::Null),
        ] {
            let manager = manager(dialect, role, &format!("connectionSettings: {{{settings}}}"));
            assert_eq!(manager["request_timeout"], expected, "{dialect}, {role}, {settings}");
        }
    }
}
