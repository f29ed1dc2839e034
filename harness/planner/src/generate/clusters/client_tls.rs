//! The TLS context with which a cluster connects (CL5, CL9).

use chainproof_mesh::Role;
use chainproof_resources::dialect::Switch;
use chainproof_resources::{ClientTls, ClientTlsMode, DestinationRule};
use chainproof_xds::proto::{compact, object};
use serde_json::{Value, json};

use super::peers;
use super::protocol::{options_mut, speaks_http2};
use super::upstream::Upstream;
use crate::generate::tls::{
    ROOT_SUFFIX, combined_validation, credential, file_certificate, file_root, mesh_root, name_checks, upstream_socket,
    workload_certificate,
};
use crate::select::Selection;

/// The socket for these settings, if they give one. It also sets what goes with it in the cluster's HTTP options.
pub fn socket(selection: &Selection, cluster: &mut Value, upstream: &Upstream, tls: &ClientTls) -> Option<Value> {
    let common = match tls.mode {
        ClientTlsMode::Disable => return None,
        ClientTlsMode::IstioMutual => {
            if is_forward_proxy(cluster) {
                name_by_request(cluster, tls);
            }
            mesh_context(selection, tls, speaks_http2(cluster))
        }
        _ if is_withheld(selection, upstream.target.rule, tls) => return None,
        ClientTlsMode::Simple | ClientTlsMode::Mutual => {
            name_by_request(cluster, tls);
            own_context(selection, upstream, tls, speaks_http2(cluster))?
        }
    };
    Some(upstream_socket(compact(object([("common_tls_context", common), ("sni", tls.sni.as_str().into())]))))
}

pub fn is_forward_proxy(cluster: &Value) -> bool {
    cluster.get("cluster_type").is_some()
}

/// A sidecar is given a Secret only by a rule that selects it. Without that it connects in plain text.
fn is_withheld(selection: &Selection, rule: Option<&DestinationRule>, tls: &ClientTls) -> bool {
    let needs_secret = !tls.credential_name.is_empty() && !tls.credential_name.starts_with("configmap://");
    let is_sidecar = matches!(selection.proxy.role, Role::SidecarInbound | Role::SidecarOutbound);
    needs_secret && is_sidecar && rule.and_then(DestinationRule::selector).is_none()
}

/// Where the settings name no server, each request's host is asked for, and checked.
fn name_by_request(cluster: &mut Value, tls: &ClientTls) {
    let is_dynamic = is_forward_proxy(cluster);
    let asks = tls.sni.is_empty();
    let checks = (is_dynamic || (asks && tls.subject_alt_names.is_empty())) && !tls.insecure_skip_verify;
    if is_dynamic && !(asks && checks) {
        cluster["cluster_type"]["typed_config"]["allow_insecure_cluster_options"] = true.into();
    }
    if asks || checks {
        options_mut(cluster)["upstream_http_protocol_options"] =
            compact(json!({"auto_sni": asks, "auto_san_validation": checks}));
    }
}

fn versions() -> Value {
    json!({"tls_minimum_protocol_version": "TLSv1_2", "tls_maximum_protocol_version": "TLSv1_3"})
}

/// The mesh's `meshMTLS` has no part in it: that is for servers alone.
fn mesh_context(selection: &Selection, tls: &ClientTls, is_http2: bool) -> Value {
    let exchange = selection.is_on(Switch::MetadataExchange).then_some("istio-peer-exchange");
    let protocols = exchange.into_iter().chain(["istio"]).chain(is_http2.then_some("h2"));
    object([
        ("tls_params", versions()),
        ("tls_certificate_sds_secret_configs", vec![workload_certificate()].into()),
        ("combined_validation_context", combined_validation(name_checks(&tls.subject_alt_names), mesh_root())),
        ("alpn_protocols", protocols.collect()),
    ])
}

/// `None` for mutual TLS that lacks a certificate or a key.
fn own_context(selection: &Selection, upstream: &Upstream, tls: &ClientTls, is_http2: bool) -> Option<Value> {
    let defaults = &selection.mesh.config.tls_defaults;
    let mut parameters = versions();
    parameters["cipher_suites"] = json!(defaults.cipher_suites);
    parameters["ecdh_curves"] = json!(defaults.ecdh_curves);
    let mut context = object([("tls_params", compact(parameters))]);

    let is_in_files = tls.credential_name.is_empty();
    if tls.mode == ClientTlsMode::Mutual {
        let certificate = match (tls.client_certificate.as_str(), tls.private_key.as_str()) {
            _ if !is_in_files => credential(&tls.credential_name),
            ("", _) | (_, "") => return None,
            (chain, key) => file_certificate(chain, key),
        };
        context["tls_certificate_sds_secret_configs"] = vec![certificate].into();
    }
    if !tls.insecure_skip_verify {
        context["combined_validation_context"] = own_validation(selection, upstream, tls);
    } else if is_in_files {
        context["validation_context"] = json!({});
    }
    if is_http2 {
        context["alpn_protocols"] = json!(["h2"]);
    }
    Some(context)
}

/// Where the rule lists no names, those of a ServiceEntry count, except on its own waypoint.
fn own_validation(selection: &Selection, upstream: &Upstream, tls: &ClientTls) -> Value {
    let mut checks =
        if tls.subject_alt_names.is_empty() && !upstream.target.service.is_kubernetes() && !upstream.is_served {
            name_checks(&peers::identities(selection, upstream))
        } else {
            name_checks(&tls.subject_alt_names)
        };
    if !tls.credential_name.is_empty() {
        return combined_validation(checks, credential(&format!("{}{ROOT_SUFFIX}", tls.credential_name)));
    }
    if !tls.ca_crl.is_empty() {
        checks["crl"] = json!({"filename": tls.ca_crl});
    }
    combined_validation(checks, file_root(if tls.ca_certificates.is_empty() { "system" } else { &tls.ca_certificates }))
}
