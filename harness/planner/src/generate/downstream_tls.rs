//! How a chain ends TLS: for the mesh's own clients, and as a server's `tls` says (TL1 to TL4).

use chainproof_resources::dialect::Switch;
use chainproof_resources::names::{DOWNSTREAM_TLS_TYPE, TLS_SOCKET};
use chainproof_resources::{MeshTls, ServerTls, ServerTlsVersion, TlsMode};
use chainproof_xds::proto::{any, compact, object};
use serde_json::{Value, json};

use super::tls;
use crate::config::Wire;
use crate::select::Selection;

const HTTP_ALPN: &[&str] = &["h2", "http/1.1"];
const EXCHANGE_ALPN: &[&str] = &["istio-peer-exchange", "h2", "http/1.1"];
const MESH_CIPHERS: [&str; 6] = [
    "ECDHE-ECDSA-AES256-GCM-SHA384",
    "ECDHE-RSA-AES256-GCM-SHA384",
    "ECDHE-ECDSA-AES128-GCM-SHA256",
    "ECDHE-RSA-AES128-GCM-SHA256",
    "AES256-GCM-SHA384",
    "AES128-GCM-SHA256",
];

/// A sidecar's, which takes the clients of the domains that the mesh trusts (TL1).
pub fn mesh_socket(selection: &Selection, wire: Wire) -> Value {
    if selection.outlines_chains() {
        return socket(json!({}), TlsMode::IstioMutual);
    }
    let config = &selection.mesh.config;
    let written = &config.mesh_mtls.cipher_suites;
    let ciphers = if written.is_empty() { json!(MESH_CIPHERS) } else { json!(written) };
    let parameters = json!({
        "tls_minimum_protocol_version": minimum_version(&config.mesh_mtls).unwrap_or(ServerTlsVersion::V12),
        "tls_maximum_protocol_version": ServerTlsVersion::V13,
        "cipher_suites": ciphers,
    });
    let prefixes = config.accepted_trust_domains().map(|domain| json!({"prefix": format!("spiffe://{domain}/")}));
    let checks = compact(object([("match_subject_alt_names", prefixes.collect())]));
    let files = Files::of_workload(selection);
    let exchanges_metadata = wire == Wire::Tcp && selection.is_on(Switch::MetadataExchange);
    let common = object([
        ("tls_params", parameters),
        ("tls_certificate_sds_secret_configs", files.certificates.into()),
        ("combined_validation_context", tls::combined_validation(checks, files.root)),
        ("alpn_protocols", if exchanges_metadata { EXCHANGE_ALPN } else { HTTP_ALPN }.into()),
    ]);
    socket(common, TlsMode::IstioMutual)
}

/// That of a gateway's server, or of a Sidecar's port (TL2).
pub fn server_socket(selection: &Selection, settings: &ServerTls, wire: Wire) -> Value {
    if selection.outlines_chains() {
        return socket(json!({}), settings.mode);
    }
    let is_mesh = settings.mode == TlsMode::IstioMutual;
    let mut common = if is_mesh {
        Files::of_workload(selection).into_context(settings)
    } else if settings.credential_name.is_empty() && settings.credential_names.is_empty() {
        Files::of_server(settings).into_context(settings)
    } else {
        from_credentials(settings)
    };
    common["alpn_protocols"] = if is_mesh && wire == Wire::Tcp {
        EXCHANGE_ALPN
    } else if selection.dialect().optional_alpn_h2 && selection.proxy_config.disable_alpn_h2 {
        &["http/1.1"]
    } else {
        HTTP_ALPN
    }
    .into();
    let parameters = parameters(settings, &selection.mesh.config.tls_defaults);
    if !is_mesh && parameters != json!({}) {
        common["tls_params"] = parameters;
    }
    socket(common, settings.mode)
}

fn socket(common: Value, mode: TlsMode) -> Value {
    let context =
        object([("common_tls_context", common), ("require_client_certificate", mode.requires_certificate().into())]);
    object([("name", TLS_SOCKET.into()), ("typed_config", any(DOWNSTREAM_TLS_TYPE, context))])
}

/// The mesh's settings know no version below 1.2.
fn minimum_version(settings: &MeshTls) -> Option<ServerTlsVersion> {
    match settings.min_protocol_version.as_str() {
        "" | "TLS_AUTO" => None,
        "TLSV1_3" => Some(ServerTlsVersion::V13),
        _ => Some(ServerTlsVersion::V12),
    }
}

/// A server's own, over the mesh's `tlsDefaults` (TL3).
fn parameters(settings: &ServerTls, defaults: &MeshTls) -> Value {
    let stated = |version| (version != ServerTlsVersion::Auto).then_some(version);
    let ciphers = settings.usable_ciphers();
    compact(json!({
        "tls_minimum_protocol_version": stated(settings.min_protocol_version).or(minimum_version(defaults)),
        "tls_maximum_protocol_version": stated(settings.max_protocol_version),
        "cipher_suites": if ciphers.is_empty() { json!(defaults.cipher_suites) } else { json!(ciphers) },
        "ecdh_curves": defaults.ecdh_curves,
    }))
}

/// Keys that the control plane serves. With these, a revocation list is not read.
fn from_credentials(settings: &ServerTls) -> Value {
    let names = match &settings.credential_names[..] {
        [] => std::slice::from_ref(&settings.credential_name),
        several => several,
    };
    let mut common =
        object([("tls_certificate_sds_secret_configs", names.iter().map(|name| tls::credential(name)).collect())]);
    if settings.mode.checks_certificate() {
        let root = match settings.ca_cert_credential_name.as_str() {
            "" => tls::credential(&format!("{}{}", names[0], tls::ROOT_SUFFIX)),
            own => tls::credential(own),
        };
        let mut checks = client_checks(settings);
        checks["verify_certificate_spki"] = json!(settings.verify_certificate_spki);
        checks["verify_certificate_hash"] = json!(settings.verify_certificate_hash);
        common["combined_validation_context"] = tls::combined_validation(compact(checks), root);
    } else if !settings.subject_alt_names.is_empty() {
        common["validation_context"] = tls::name_checks(&settings.subject_alt_names);
    }
    common
}

fn client_checks(settings: &ServerTls) -> Value {
    let mut checks = tls::name_checks(&settings.subject_alt_names);
    if settings.insecure_skip_verify {
        checks["trust_chain_verification"] = "ACCEPT_UNTRUSTED".into();
    }
    checks
}

/// Keys that Istio's agent serves: from the files that are named, and else the workload's own.
struct Files {
    certificates: Vec<Value>,
    root: Value,
}

impl Files {
    fn of_workload(selection: &Selection) -> Self {
        let path = |key: &str| selection.proxy.metadata.get(key).map_or("", String::as_str);
        let certificate = Self::certificate(path("TLS_SERVER_CERT_CHAIN"), path("TLS_SERVER_KEY"));
        Self { certificates: vec![certificate], root: Self::root(path("TLS_SERVER_ROOT_CERT")) }
    }

    fn of_server(settings: &ServerTls) -> Self {
        let certificates = match &settings.tls_certificates[..] {
            [] => vec![Self::certificate(&settings.server_certificate, &settings.private_key)],
            pairs => pairs.iter().map(|pair| Self::certificate(&pair.server_certificate, &pair.private_key)).collect(),
        };
        Self { certificates, root: Self::root(&settings.ca_certificates) }
    }

    fn certificate(chain: &str, key: &str) -> Value {
        if chain.is_empty() || key.is_empty() { tls::workload_certificate() } else { tls::file_certificate(chain, key) }
    }

    fn root(path: &str) -> Value {
        if path.is_empty() { tls::mesh_root() } else { tls::file_root(path) }
    }

    /// With these keys, a certificate's hash is not checked.
    fn into_context(self, settings: &ServerTls) -> Value {
        let mut common = object([("tls_certificate_sds_secret_configs", self.certificates.into())]);
        if settings.mode.checks_certificate() {
            let mut checks = client_checks(settings);
            if !settings.ca_crl.is_empty() {
                checks["crl"] = json!({"filename": settings.ca_crl});
            }
            common["combined_validation_context"] = tls::combined_validation(checks, self.root);
        }
        common
    }
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::Role;
    use chainproof_xds::proto::{items, text};
    use itertools::join;

    use super::*;
    use crate::testing::{mesh, mesh_settings, plan, proxy, resource};

    /// The `common_tls_context` of a gateway's server.
    fn of_server(settings: &str, tls: &str) -> Value {
        let server = format!("port: {{number: 443, name: a, protocol: HTTPS}}, hosts: ['*'], tls: {{{tls}}}");
        let yaml = mesh_settings(settings) + &resource("Gateway", "edge", &format!("servers: [{{{server}}}]"));
        let config = plan(&mesh("istio-1.30", &yaml), &proxy(Role::Gateway, "")).config;
        config.listeners[0].chains[0].body["transport_socket"]["typed_config"]["common_tls_context"].clone()
    }

    /// The certificates, and behind a bar the root.
    fn secrets(common: &Value) -> String {
        let certificates = items(&common["tls_certificate_sds_secret_configs"]).iter().map(|sds| text(&sds["name"]));
        let root = &common["combined_validation_context"]["validation_context_sds_secret_config"];
        format!("{}|{}", join(certificates, " "), text(&root["name"]))
    }

    #[test]
    fn tl2_the_mode_and_the_way_of_naming_keys_decide_a_server_s_secrets() {
        for (tls, expected) in [
            ("mode: SIMPLE, credentialName: a", "kubernetes://a|"),
            ("mode: MUTUAL, credentialNames: [a, b]", "kubernetes://a kubernetes://b|kubernetes://a-cacert"),
            ("mode: OPTIONAL_MUTUAL, credentialName: a, caCertCredentialName: ca", "kubernetes://a|kubernetes://ca"),
            ("mode: MUTUAL, serverCertificate: /c, privateKey: /k, caCertificates: /r", "file-cert:/c~/k|file-root:/r"),
            ("mode: ISTIO_MUTUAL", "default|ROOTCA"),
        ] {
            assert_eq!(secrets(&of_server("", tls)), expected, "{tls}");
        }
    }

    #[test]
    fn tl2_a_hash_is_checked_only_with_credentials_and_a_revocation_list_only_with_files() {
        for (keys, expected) in [
            ("credentialName: a", json!({"verify_certificate_hash": ["ab"]})),
            ("serverCertificate: /c, privateKey: /k, caCertificates: /r", json!({"crl": {"filename": "/l"}})),
        ] {
            let common = of_server("", &format!("mode: MUTUAL, verifyCertificateHash: [ab], caCrl: /l, {keys}"));
            assert_eq!(common["combined_validation_context"]["default_validation_context"], expected, "{keys}");
        }
    }

    #[test]
    fn tl3_a_server_s_parameters_go_over_the_mesh_s() {
        const DEFAULTS: &str = "tlsDefaults: {minProtocolVersion: TLSV1_3, cipherSuites: [AES256-SHA]}";
        let parameters = |version, cipher| json!({"tls_minimum_protocol_version": version, "cipher_suites": [cipher]});
        for (tls, expected) in [
            ("mode: SIMPLE, credentialName: a, cipherSuites: [ROT13]", parameters("TLSv1_3", "AES256-SHA")),
            (
                "mode: SIMPLE, credentialName: a, minProtocolVersion: TLSV1_0, cipherSuites: [AES128-SHA, AES128-SHA]",
                parameters("TLSv1_0", "AES128-SHA"),
            ),
            ("mode: ISTIO_MUTUAL, minProtocolVersion: TLSV1_0", Value::Null),
        ] {
            assert_eq!(of_server(DEFAULTS, tls)["tls_params"], expected, "{tls}");
        }
    }

    #[test]
    fn tl1_a_sidecar_takes_the_trust_domains_of_the_mesh_s_other_authorities() {
        let settings = "trustDomainAliases: [old], caCertificates: [{pem: x, trustDomains: [partner, old]}]";
        let config = plan(&mesh("istio-1.30", &mesh_settings(settings)), &proxy(Role::SidecarInbound, "")).config;
        let socket = config.listeners[0].chains.iter().find_map(|chain| chain.body.get("transport_socket")).unwrap();
        let validation = &socket["typed_config"]["common_tls_context"]["combined_validation_context"];
        let matchers = items(&validation["default_validation_context"]["match_subject_alt_names"]);
        let prefixes = join(matchers.iter().map(|matcher| text(&matcher["prefix"])), " ");
        assert_eq!(prefixes, "spiffe://cluster.local/ spiffe://old/ spiffe://partner/");
    }

    #[test]
    fn tl4_a_sidecar_s_own_tls_needs_the_switch_and_a_port_without_mtls() {
        let port = "port: {number: 8443, protocol: HTTPS}, tls: {mode: SIMPLE, serverCertificate: /c, privateKey: /k}";
        for (is_on, mode, expected) in [
            (true, "DISABLE", ("file-cert:/c~/k|", true)),
            (true, "STRICT", ("default|ROOTCA", true)),
            (false, "STRICT", ("default|ROOTCA", false)),
            (false, "DISABLE", ("|", false)),
        ] {
            let yaml = resource("Sidecar", "own", &format!("ingress: [{{{port}}}]"))
                + &resource("PeerAuthentication", "all", &format!("mtls: {{mode: {mode}}}"));
            let mut mesh = mesh("istio-1.30", &yaml);
            mesh.control_plane.switches.insert(Switch::SidecarIngressTls, is_on);
            let config = plan(&mesh, &proxy(Role::SidecarInbound, "")).config;
            let chain = config.listeners[0].chains.iter().find(|chain| chain.destination_port() == Some(8443)).unwrap();
            let secrets = secrets(&chain.body["transport_socket"]["typed_config"]["common_tls_context"]);
            assert_eq!((secrets.as_str(), chain.manager().is_some()), expected, "{is_on}, {mode}");
        }
    }
}
