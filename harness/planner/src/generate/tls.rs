//! What both directions of TLS share: where Envoy gets keys and roots from, and how it checks a peer (CL9).

use chainproof_resources::names::TLS_SOCKET;
use chainproof_xds::names::INVALID_CREDENTIAL;
use chainproof_xds::proto::{any, compact, object};
use serde_json::{Value, json};

use crate::select::Selection;

/// Ends the name under which the control plane serves a credential's root certificate.
pub const ROOT_SUFFIX: &str = "-cacert";

/// The workload's own certificate, which Istio's agent gets from the mesh's authority.
pub fn workload_certificate() -> Value {
    awaited(from_agent("default"))
}

/// The root certificate of the mesh's authority.
pub fn mesh_root() -> Value {
    awaited(from_agent("ROOTCA"))
}

/// The `CommonTlsContext` of both ends of an HBONE tunnel. It takes a peer of a trusted domain, or one whose identity
/// starts with `also`.
pub fn tunnel_context(selection: &Selection, also: Option<String>) -> Value {
    let domains = selection.mesh.config.accepted_trust_domains().map(|domain| format!("spiffe://{domain}/"));
    let names = domains.chain(also).map(|prefix| json!({"san_type": "URI", "matcher": {"prefix": prefix}}));
    let checks = compact(object([("match_typed_subject_alt_names", names.collect())]));
    object([
        ("tls_params", json!({"tls_minimum_protocol_version": "TLSv1_3", "tls_maximum_protocol_version": "TLSv1_3"})),
        ("tls_certificate_sds_secret_configs", vec![workload_certificate()].into()),
        ("combined_validation_context", combined_validation(checks, mesh_root())),
        ("alpn_protocols", json!(["h2"])),
    ])
}

/// A certificate and its key, in files of the proxy's pod.
pub fn file_certificate(chain: &str, key: &str) -> Value {
    from_agent(&format!("file-cert:{chain}~{key}"))
}

/// Root certificates in a file of the proxy's pod. The path `system` stands for those of its image.
pub fn file_root(path: &str) -> Value {
    from_agent(&format!("file-root:{path}"))
}

/// What a `credentialName` names. With [`ROOT_SUFFIX`] behind the name, it is that credential's root.
pub fn credential(name: &str) -> Value {
    let resource = match name.split_once("://") {
        Some(("builtin", "")) => return workload_certificate(),
        Some(("builtin", ROOT_SUFFIX)) => return mesh_root(),
        Some(("builtin", _)) => "default".to_owned(),
        Some(("invalid", _)) => INVALID_CREDENTIAL.to_owned(),
        Some(("configmap" | "kubernetes" | "kubernetes-gateway" | "kubernetes-ingress", _)) => name.to_owned(),
        _ => format!("kubernetes://{name}"),
    };
    json!({"name": resource, "sds_config": {"ads": {}, "resource_api_version": "V3"}})
}

fn from_agent(name: &str) -> Value {
    json!({"name": name, "sds_config": {
        "api_config_source": {
            "api_type": "GRPC",
            "transport_api_version": "V3",
            "grpc_services": [{"envoy_grpc": {"cluster_name": "sds-grpc"}}],
            "set_node_on_first_message_only": true,
        },
        "resource_api_version": "V3",
    }})
}

/// Envoy waits for such a secret without end.
fn awaited(mut secret: Value) -> Value {
    secret["sds_config"]["initial_fetch_timeout"] = "0s".into();
    secret
}

/// A `CertificateValidationContext` that takes a peer with one of these names, or any peer if there are none.
pub fn name_checks(names: &[String]) -> Value {
    let matchers = names.iter().map(|name| json!({"exact": name})).collect();
    compact(object([("match_subject_alt_names", matchers)]))
}

/// A `combined_validation_context`: the peer's certificate must come from `root`, and pass `checks`.
pub fn combined_validation(checks: Value, root: Value) -> Value {
    object([("default_validation_context", checks), ("validation_context_sds_secret_config", root)])
}

/// The transport socket for an `UpstreamTlsContext`.
pub fn upstream_socket(context: Value) -> Value {
    let config = any("envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext", context);
    object([("name", TLS_SOCKET.into()), ("typed_config", config)])
}

/// The transport socket for plain text.
pub fn raw_socket() -> Value {
    let config = any("envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer", json!({}));
    object([("name", "envoy.transport_sockets.raw_buffer".into()), ("typed_config", config)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cl9_a_credential_s_scheme_decides_its_name_and_who_serves_it() {
        for (written, name, source) in [
            ("shop", "kubernetes://shop", "ads"),
            ("kubernetes-gateway://edge/shop-cacert", "kubernetes-gateway://edge/shop-cacert", "ads"),
            ("configmap://pay/ca-cacert", "configmap://pay/ca-cacert", "ads"),
            ("invalid://-cacert", "invalid://", "ads"),
            ("builtin://", "default", "api_config_source"),
            ("builtin://-cacert", "ROOTCA", "api_config_source"),
        ] {
            let secret = credential(written);
            assert_eq!(secret["name"], name);
            assert!(secret["sds_config"][source].is_object(), "{written}");
        }
    }
}
