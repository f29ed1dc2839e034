//! The flags that take a config from a real control plane.

use std::path::PathBuf;
use std::time::Duration;

use chainproof_mesh::Mesh;
use chainproof_observe::error::Result;
use chainproof_observe::live::{Endpoint, Freshness, Node, Real, read_dump};
use chainproof_resources::dialect::Dialect;
use chainproof_scenario::subject::Subject;
use clap::Args;

use super::args::SubjectArgs;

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
    pub fn endpoint(&self) -> Option<Endpoint> {
        let (node_id, ca, server_name) = (self.node_id.clone(), self.xds_ca.clone(), self.xds_server_name.clone());
        Some(Endpoint {
            address: self.xds.clone()?,
            node_id,
            ca,
            server_name,
            cluster_id: self.xds_cluster_id.clone(),
            token_file: self.xds_token_file.clone(),
            identity: self.xds_cert.clone().zip(self.xds_key.clone()),
        })
    }

    /// Each flag with its value, for a command that reruns.
    pub fn flags(&self) -> impl Iterator<Item = (&'static str, Option<String>)> {
        let paths = [
            ("--config-dump", &self.config_dump),
            ("--xds-ca", &self.xds_ca),
            ("--xds-cert", &self.xds_cert),
            ("--xds-key", &self.xds_key),
            ("--xds-token-file", &self.xds_token_file),
        ];
        let words = [
            ("--xds", &self.xds),
            ("--node-id", &self.node_id),
            ("--xds-server-name", &self.xds_server_name),
            ("--xds-cluster-id", &self.xds_cluster_id),
        ];
        let paths = paths.map(|(flag, path)| (flag, path.as_ref().map(|path| path.display().to_string())));
        words.map(|(flag, word)| (flag, word.clone())).into_iter().chain(paths)
    }

    pub fn is_given(&self) -> bool {
        self.config_dump.is_some() || self.xds.is_some()
    }

    /// The config, if the flags name a source. The subject is then about the proxy that the source describes.
    pub async fn fetch(&self, subject: &mut Subject, flags: &SubjectArgs, deadline: Duration) -> Result<Option<Real>> {
        let Some(endpoint) = self.endpoint() else {
            let real = self.config_dump.as_deref().map(read_dump).transpose()?;
            if let Some(node) = real.as_ref().and_then(|real| real.node.as_ref()) {
                describe(subject, flags, node)?;
            }
            return Ok(real);
        };
        if let Some(node) = endpoint.node() {
            describe(subject, flags, &node)?;
        }
        let mut watch = endpoint.watch(&subject.proxy(), deadline).await?;
        watch.config(Freshness::Any).await.map(Some)
    }
}

/// Takes from the node whatever the flags and the files leave open.
fn describe(subject: &mut Subject, flags: &SubjectArgs, node: &Node) -> Result<()> {
    node.fill(&mut subject.hints);
    let plane = &mut subject.load.control_plane;
    let is_default = flags.dialect.is_none() && plane.dialect.name == Dialect::default_for(false).name;
    if let Some(dialect) = node.dialect().filter(|dialect| is_default && dialect.name != plane.dialect.name) {
        plane.dialect = dialect;
        subject.mesh = Mesh::load(&subject.inputs, &subject.load)?;
    }
    Ok(())
}
