//! The flags that take a config from a real control plane.

use std::path::PathBuf;
use std::time::Duration;

use chainproof_observe::error::Result;
use chainproof_observe::live::{Endpoint, Real};
use chainproof_scenario::subject::{RealSource, Subject};
use clap::Args;

#[derive(Args)]
#[command(next_help_heading = "A real control plane, in place of the planner")]
pub struct SourceArgs {
    /// Envoy's admin dump, or the JSON of `istioctl proxy-config listener` or `all`
    #[arg(long, value_name = "FILE", conflicts_with = "xds")]
    pub config_dump: Option<PathBuf>,
    /// An ADS server: HOST:PORT for plain text, or https://HOST:PORT
    #[arg(long, value_name = "ADDRESS")]
    xds: Option<String>,
    /// [default: as Istio's agent would form it for the proxy]
    #[arg(long, value_name = "ID", requires = "xds")]
    node_id: Option<String>,
    /// The PEM certificate to trust [default: the system's]
    #[arg(long, value_name = "FILE", requires = "xds")]
    xds_ca: Option<PathBuf>,
    /// The client's PEM certificate
    #[arg(long, value_name = "FILE", requires_all = ["xds", "xds_key"])]
    xds_cert: Option<PathBuf>,
    /// The client's PEM key
    #[arg(long, value_name = "FILE", requires = "xds_cert")]
    xds_key: Option<PathBuf>,
    /// The name on the server's certificate, if it is not the address's
    #[arg(long, value_name = "NAME", requires = "xds")]
    xds_server_name: Option<String>,
    /// The cluster that the proxy says it is in, such as istiod's own, `Kubernetes`
    #[arg(long, value_name = "ID", requires = "xds")]
    xds_cluster_id: Option<String>,
    /// A file with a service account's token, as from `kubectl create token ACCOUNT --audience istio-ca`
    #[arg(long, value_name = "FILE", requires = "xds")]
    xds_token_file: Option<PathBuf>,
}

impl SourceArgs {
    pub fn source(&self) -> Option<RealSource> {
        match self.endpoint() {
            Some(endpoint) => Some(RealSource::Xds(Box::new(endpoint))),
            None => self.config_dump.clone().map(RealSource::Dump),
        }
    }

    fn endpoint(&self) -> Option<Endpoint> {
        Some(Endpoint {
            address: self.xds.clone()?,
            node_id: self.node_id.clone(),
            ca: self.xds_ca.clone(),
            server_name: self.xds_server_name.clone(),
            cluster_id: self.xds_cluster_id.clone(),
            token_file: self.xds_token_file.clone(),
            identity: self.xds_cert.clone().zip(self.xds_key.clone()),
        })
    }

    /// The flags as words again, for a command that reruns.
    pub fn words(&self) -> Vec<String> {
        let shown = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let flags = [
            ("--xds", self.xds.clone()),
            ("--node-id", self.node_id.clone()),
            ("--xds-server-name", self.xds_server_name.clone()),
            ("--xds-cluster-id", self.xds_cluster_id.clone()),
            ("--config-dump", shown(&self.config_dump)),
            ("--xds-ca", shown(&self.xds_ca)),
            ("--xds-cert", shown(&self.xds_cert)),
            ("--xds-key", shown(&self.xds_key)),
            ("--xds-token-file", shown(&self.xds_token_file)),
        ];
        flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten().collect()
    }

    /// The config, if the flags name a source. The subject is then about the proxy that the source describes.
    pub async fn fetch(&self, subject: &mut Subject, deadline: Duration) -> Result<Option<Real>> {
        let Some(source) = self.source() else { return Ok(None) };
        subject.fetch(&source, deadline).await.map(Some)
    }
}
