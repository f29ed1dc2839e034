//! Where a control plane is, and who chainproof says that it is.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use chainproof_envoy::Breakdown;
use chainproof_mesh::{Mesh, Proxy};
use chainproof_xds::proto;
use envoy_types::pb::envoy::config::core::v3::Node as Introduction;
use prost::Message;
use serde_json::json;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Identity};

use super::Node;
use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub struct Endpoint {
    /// `host:port`, or a URL.
    pub address: String,
    pub node_id: Option<String>,
    pub ca: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub server_name: Option<String>,
    pub cluster_id: Option<String>,
    pub token_file: Option<PathBuf>,
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| Error::file(path, error))
}

fn bearer_token(path: &Path) -> Result<AsciiMetadataValue> {
    let content = read(path)?;
    let token = content.trim_ascii();
    let is_one_token = !token.is_empty() && token.iter().all(u8::is_ascii_graphic);
    match AsciiMetadataValue::try_from([b"Bearer ", token].concat()) {
        Ok(mut value) if is_one_token => {
            value.set_sensitive(true);
            Ok(value)
        }
        _ => Err(Error::usage(format!("{} must hold one token and nothing else", path.display()))),
    }
}

impl Endpoint {
    /// What `node_id` says of the proxy.
    pub fn node(&self) -> Option<Node> {
        self.node_id.as_deref().map(Node::from_id)
    }

    fn has_tls(&self) -> bool {
        self.address.starts_with("https://") || self.ca.is_some() || self.identity.is_some()
    }

    fn authority(&self) -> &str {
        self.address.rsplit("://").next().unwrap_or_default()
    }

    fn is_loopback(&self) -> bool {
        let host = self.authority().rsplit_once(':').map_or(self.authority(), |(host, _)| host);
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    /// The caller sets the deadline: tonic's own does not cover the TLS handshake.
    pub(super) async fn connect(&self) -> Result<Channel> {
        let url = format!("{}://{}", if self.has_tls() { "https" } else { "http" }, self.authority());
        let mut endpoint =
            Channel::from_shared(url).map_err(|error| Error::usage(format!("--xds {}: {error}", self.address)))?;
        if self.has_tls() {
            crate::transport::tls::install_provider();
            let unusable = |error| Error::usage(format!("the TLS files: {}", chainproof_text::with_causes(&error)));
            endpoint = endpoint.tls_config(self.tls()?).map_err(unusable)?;
        }
        Ok(endpoint.connect().await.map_err(Breakdown::system(format!("connect to {}", self.address)))?)
    }

    fn tls(&self) -> Result<ClientTlsConfig> {
        let mut tls = match &self.ca {
            Some(ca) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(ca)?)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((certificate, key)) = &self.identity {
            tls = tls.identity(Identity::from_pem(read(certificate)?, read(key)?));
        }
        if let Some(name) = &self.server_name {
            tls = tls.domain_name(name);
        }
        Ok(tls)
    }

    /// As Istio's agent sends them. istiod checks the token with the cluster that is named.
    pub(super) fn headers(&self) -> Result<MetadataMap> {
        let mut headers = MetadataMap::new();
        if let Some(id) = &self.cluster_id {
            let value = id.parse().map_err(|_| Error::usage("--xds-cluster-id has a control character"))?;
            headers.insert("clusterid", value);
        }
        if let Some(path) = &self.token_file {
            if !self.has_tls() && !self.is_loopback() {
                return Err(Error::usage("a token is not sent in plain text: write --xds https://HOST:PORT"));
            }
            headers.insert("authorization", bearer_token(path)?);
        }
        Ok(headers)
    }

    /// istiod takes the namespace and the address from the metadata, so those must agree with the id.
    pub(super) fn introduction(&self, mesh: &Mesh, proxy: &Proxy) -> Option<Introduction> {
        let id = self.node_id.clone().unwrap_or_else(|| proxy.node_id());
        let address = id.split('~').nth(1).and_then(|address| address.parse().ok()).unwrap_or(Proxy::SOME_ADDRESS);
        let mut metadata = mesh.agent_metadata(proxy, &address.to_string());
        if let Some(namespace) = self.node().and_then(|node| node.namespace) {
            metadata["NAMESPACE"] = namespace.into();
        }
        if let Some(id) = &self.cluster_id {
            metadata["CLUSTER_ID"] = id.as_str().into();
        }
        let node = json!({"id": id, "cluster": proxy.cluster(), "metadata": metadata});
        Introduction::decode(&*proto::encode("envoy.config.core.v3.Node", &node).ok()?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_needs_tls_or_loopback() {
        let cases = [
            ("istiod.example:15010", true),
            ("http://192.0.2.1:15010", true),
            ("localhost.example:15010", true),
            ("https://istiod.example:15012", false),
            ("127.0.0.1:15010", false),
            ("[::1]:15010", false),
            ("localhost:15010", false),
        ];
        for (address, is_refused) in cases {
            let endpoint =
                Endpoint { address: address.into(), token_file: Some("absent".into()), ..Endpoint::default() };
            let error = endpoint.headers().unwrap_err().to_string();
            assert_eq!(error.contains("plain text"), is_refused, "{address}: {error}");
        }
    }
}
