//! An ADS client that asks a control plane for one proxy's config.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use chainproof_envoy::Breakdown;
use chainproof_envoy::ads::Kind;
use chainproof_model::config::{Config, Listener, Origin};
use chainproof_model::plan::Proxy;
use chainproof_xds::proto::{self, text};
use envoy_types::pb::envoy::config::core::v3::Node;
use envoy_types::pb::envoy::service::discovery::v3::aggregated_discovery_service_client::AggregatedDiscoveryServiceClient;
use envoy_types::pb::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};
use prost::Message;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Identity};

use super::Real;
use crate::error::{Error, Result};

/// xDS has no message for "that is all", and one `kubectl apply` can cause several pushes.
const QUIET: Duration = Duration::from_millis(400);

#[derive(Clone, Default)]
pub struct Endpoint {
    /// `host:port`, or a URL.
    pub address: String,
    pub node_id: Option<String>,
    pub ca: Option<PathBuf>,
    pub identity: Option<(PathBuf, PathBuf)>,
    pub server_name: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    Any,
    /// Some version must change.
    New,
    /// Waits for that until the deadline, and then takes the config as it is.
    NewIfAny,
}

#[derive(Default)]
struct Subscription {
    names: BTreeSet<String>,
    version: Option<String>,
    nonce: String,
    resources: BTreeMap<String, Value>,
}

pub struct Watch {
    address: String,
    requests: mpsc::UnboundedSender<DiscoveryRequest>,
    responses: tonic::Streaming<DiscoveryResponse>,
    subscriptions: [Subscription; 4],
    deadline: Duration,
}

fn failure(doing: String, cause: impl ToString) -> Error {
    Breakdown::System { doing, cause: cause.to_string() }.into()
}

impl Endpoint {
    async fn connect(&self, deadline: Duration) -> Result<Channel> {
        let has_tls = self.address.starts_with("https://") || self.ca.is_some() || self.identity.is_some();
        let url = format!(
            "{}://{}",
            if has_tls { "https" } else { "http" },
            self.address.rsplit("://").next().unwrap_or_default()
        );
        let mut endpoint =
            Channel::from_shared(url).map_err(|error| Error::usage(format!("--xds {}: {error}", self.address)))?;
        let failed = Breakdown::system(format!("connect to {}", self.address));
        if has_tls {
            crate::observe::install_provider();
            let read = |path: &PathBuf| std::fs::read(path).map_err(|error| Error::file(path, error));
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
            endpoint = endpoint
                .tls_config(tls)
                .map_err(|error| Error::usage(format!("the TLS files: {}", chainproof_text::with_causes(&error))))?;
        }
        Ok(endpoint.connect_timeout(deadline).connect().await.map_err(failed)?)
    }

    fn node(&self, proxy: &Proxy) -> Option<Node> {
        let mut metadata = json!(proxy.metadata);
        metadata["LABELS"] = json!(proxy.labels);
        let node = json!({"id": self.node_id.clone().unwrap_or_else(|| proxy.node_id()), "cluster": proxy.cluster(), "metadata": metadata});
        Node::decode(&*proto::encode("envoy.config.core.v3.Node", &node).ok()?).ok()
    }
}

impl Watch {
    pub async fn open(endpoint: &Endpoint, proxy: &Proxy, deadline: Duration) -> Result<Self> {
        let mut client = AggregatedDiscoveryServiceClient::new(endpoint.connect(deadline).await?)
            .max_decoding_message_size(chainproof_source::limits::FILE_BYTES as usize);
        let (requests, outbox) = mpsc::unbounded_channel();
        for kind in [Kind::Cluster, Kind::Listener] {
            let _ = requests.send(DiscoveryRequest {
                node: endpoint.node(proxy),
                type_url: proto::type_url(kind.message()),
                ..Default::default()
            });
        }
        let doing = || format!("open an ADS stream to {}", endpoint.address);
        let opened = timeout(
            deadline,
            client.stream_aggregated_resources(tokio_stream::wrappers::UnboundedReceiverStream::new(outbox)),
        )
        .await;
        let responses = opened
            .map_err(|error| failure(doing(), error))?
            .map_err(|status| failure(doing(), status.message()))?
            .into_inner();
        Ok(Self { address: endpoint.address.clone(), requests, responses, subscriptions: Default::default(), deadline })
    }

    fn versions(&self) -> [Option<String>; 4] {
        self.subscriptions.each_ref().map(|subscription| subscription.version.clone())
    }

    /// The config, once listeners and clusters have come and the stream is quiet.
    pub async fn config(&mut self, freshness: Freshness) -> Result<Real> {
        let fresh = freshness != Freshness::Any;
        let (before, deadline) = (self.versions(), Instant::now() + self.deadline);
        let doing =
            format!("get {} from {}", if fresh { "a new version of the config" } else { "the config" }, self.address);
        loop {
            let versions = self.versions();
            let has_enough = versions[..2].iter().all(Option::is_some) && (!fresh || versions != before);
            match timeout_at(
                if has_enough { deadline.min(Instant::now() + QUIET) } else { deadline },
                self.responses.message(),
            )
            .await
            {
                Ok(Ok(Some(response))) => self.accept(response).map_err(|error| failure(doing.clone(), error))?,
                Ok(Ok(None)) => return Err(failure(doing, "the control plane closed the stream")),
                Ok(Err(status)) => return Err(failure(doing, status.message())),
                Err(_) if has_enough || freshness == Freshness::NewIfAny => {
                    return Ok(super::complete(self.assemble()));
                }
                Err(_) => return Err(failure(doing, format!("none came in {:?}", self.deadline))),
            }
        }
    }

    fn assemble(&self) -> Config {
        let [clusters, listeners, routes, extensions] =
            self.subscriptions.each_ref().map(|s| s.resources.values().cloned().collect::<Vec<_>>());
        let listeners = listeners
            .into_iter()
            .map(|listener| Listener::from_json(listener, &Origin::external("control plane")))
            .collect();
        Config { listeners, routes, clusters, extensions }
    }

    fn accept(&mut self, response: DiscoveryResponse) -> Result<(), proto::CodecError> {
        let Some(kind) = Kind::of(&response.type_url) else { return Ok(()) };
        let subscription = &mut self.subscriptions[kind as usize];
        if kind.is_whole() {
            subscription.resources.clear();
        }
        for resource in &response.resources {
            let value = proto::decode(kind.message(), &resource.value)?;
            subscription.resources.insert(text(&value["name"]).to_owned(), value);
        }
        (subscription.version, subscription.nonce) = (Some(response.version_info), response.nonce);
        self.request(kind);
        if kind == Kind::Listener {
            let config = self.assemble();
            let filters = || config.filters().map(|(_, filter)| filter);
            let routes = filters()
                .filter_map(|filter| filter.config()["rds"]["route_config_name"].as_str())
                .map(str::to_owned)
                .collect();
            let extensions =
                filters().filter(|filter| filter.is_discovered()).map(|filter| filter.name().to_owned()).collect();
            for (kind, names) in [(Kind::Route, routes), (Kind::Extension, extensions)] {
                let subscription = &mut self.subscriptions[kind as usize];
                if subscription.names != names {
                    subscription.names = names;
                    subscription.resources.retain(|name, _| subscription.names.contains(name));
                    self.request(kind);
                }
            }
        }
        Ok(())
    }

    fn request(&self, kind: Kind) {
        let subscription = &self.subscriptions[kind as usize];
        // A closed stream shows on the receiving side.
        let _ = self.requests.send(DiscoveryRequest {
            type_url: proto::type_url(kind.message()),
            version_info: subscription.version.clone().unwrap_or_default(),
            response_nonce: subscription.nonce.clone(),
            resource_names: subscription.names.iter().cloned().collect(),
            ..Default::default()
        });
    }
}

/// Runs the user's `--apply` or `--delete` command in a shell. The manifests go to its standard input, never into it.
pub async fn pipe_to(command: &str, manifests: &str, deadline: Duration) -> Result<()> {
    let run = async {
        let mut shell = tokio::process::Command::new("sh");
        let mut child = shell
            .args(["-c", command])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let input = child.stdin.take();
        // A command is free not to read its input.
        let feed = async move { input?.write_all(manifests.as_bytes()).await.ok() };
        tokio::join!(feed, child.wait_with_output()).1
    };
    let doing = || format!("run `{command}`");
    let output = timeout(deadline, run)
        .await
        .map_err(|error| failure(doing(), error))?
        .map_err(|error| failure(doing(), error))?;
    if output.status.success() {
        Ok(())
    } else {
        Err(failure(doing(), format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim())))
    }
}
