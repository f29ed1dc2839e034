//! An ADS client that asks a control plane for one proxy's config.

use std::error::Error as _;
use std::time::Duration;

use chainproof_envoy::ads::{log_request, log_response};
use chainproof_mesh::{Mesh, Proxy};
use envoy_types::pb::envoy::config::core::v3::Node as Introduction;
use envoy_types::pb::envoy::service::discovery::v3::aggregated_discovery_service_client::AggregatedDiscoveryServiceClient;
use envoy_types::pb::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::complete::{Source, complete};
use super::note::Note;
use super::subscriptions::{Kind, Subscriptions};
use super::{Endpoint, Real};
use crate::error::{Error, Result};

/// xDS has no message for "that is all", and one `kubectl apply` can cause several pushes.
const QUIET: Duration = Duration::from_millis(400);
/// Between two tries at a control plane that is starting, or that limits the rate of new clients.
const PAUSE: Duration = Duration::from_millis(250);

/// Whether the config has to differ from the one that was last given.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    Any,
    /// Some version must change.
    New,
    /// Waits for that until the deadline, and then takes the config as it is.
    NewIfAny,
}

/// A subscription to one proxy's config.
pub struct Watch {
    client: Client,
    stream: Stream,
    /// That of the proxy which was asked about.
    namespace: String,
    subscriptions: Subscriptions,
}

struct Client {
    endpoint: Endpoint,
    node: Introduction,
    deadline: Duration,
}

struct Stream {
    requests: mpsc::UnboundedSender<DiscoveryRequest>,
    responses: tonic::Streaming<DiscoveryResponse>,
}

impl Endpoint {
    /// Connects as the proxy would. `deadline` is for this and for each later answer.
    pub async fn watch(&self, mesh: &Mesh, proxy: &Proxy, deadline: Duration) -> Result<Watch> {
        let client =
            Client { endpoint: self.clone(), node: self.introduction(mesh, proxy).unwrap_or_default(), deadline };
        let mut subscriptions = Subscriptions::default();
        let stream = client.open(&mut subscriptions, Instant::now() + deadline).await?;
        Ok(Watch { client, stream, namespace: proxy.namespace.clone(), subscriptions })
    }
}

impl Client {
    /// Tries until `limit`, for as long as the control plane asks for that.
    async fn open(&self, subscriptions: &mut Subscriptions, limit: Instant) -> Result<Stream> {
        let failed = |cause: &str| Error::system(format!("open an ADS stream to {}", self.endpoint.address), cause);
        loop {
            let (requests, outbox) = mpsc::unbounded_channel();
            for request in subscriptions.opening() {
                log_request(&self.node.id, &request);
                let _ = requests.send(DiscoveryRequest { node: Some(self.node.clone()), ..request });
            }
            let mut call = tonic::Request::new(UnboundedReceiverStream::new(outbox));
            *call.metadata_mut() = self.endpoint.headers()?;
            let opening = async {
                let mut client = AggregatedDiscoveryServiceClient::new(self.endpoint.connect().await?)
                    .max_decoding_message_size(chainproof_source::limits::FILE_BYTES as usize);
                Ok::<_, Error>(client.stream_aggregated_resources(call).await)
            };
            match timeout_at(limit, opening)
                .await
                .map_err(|_| failed(&format!("no answer in {:?}", self.deadline)))??
            {
                Ok(opened) => return Ok(Stream { requests, responses: opened.into_inner() }),
                Err(status) if may_try_again(&status, limit) => sleep(PAUSE).await,
                Err(status) => return Err(failed(&describe(&status))),
            }
        }
    }
}

/// Only the server's own word counts. A connection that breaks has the same code, and a cause.
fn may_try_again(status: &tonic::Status, limit: Instant) -> bool {
    status.code() == tonic::Code::Unavailable && status.source().is_none() && Instant::now() + 2 * PAUSE < limit
}

impl Watch {
    /// The config, once everything that its listeners refer to has come and the stream is quiet.
    pub async fn config(&mut self, freshness: Freshness) -> Result<Real> {
        let before = self.subscriptions.versions();
        let allowed = self.client.deadline;
        let deadline = Instant::now() + allowed;
        let wanted = if freshness == Freshness::Any { "the config" } else { "a new version of the config" };
        let doing = format!("get {wanted} from {}", self.client.endpoint.address);
        let failed = |cause: String| Error::system(doing.clone(), cause);
        let mut is_fresh = freshness == Freshness::Any;
        let mut quiet_at = Instant::now() + QUIET;
        loop {
            let has_all = is_fresh && self.subscriptions.is_complete();
            let until = if has_all { deadline.min(quiet_at) } else { deadline };
            // The clock is read here too, since a timeout never fires on a stream that always has more.
            if Instant::now() >= until {
                break;
            }
            let response = match timeout_at(until, self.stream.responses.message()).await {
                Err(_elapsed) => break,
                Ok(Ok(Some(response))) => response,
                Ok(Ok(None)) => return Err(failed("the control plane closed the stream".into())),
                Ok(Err(status)) if may_try_again(&status, deadline) => {
                    sleep(PAUSE).await;
                    self.stream = self.client.open(&mut self.subscriptions, deadline).await?;
                    quiet_at = Instant::now() + QUIET;
                    continue;
                }
                Ok(Err(status)) => return Err(failed(describe(&status))),
            };
            // In a large mesh, endpoints are never quiet.
            let is_config = Kind::of(&response.type_url) != Some(Kind::Endpoints);
            self.accept(response).map_err(|error| failed(error.to_string()))?;
            if is_config {
                quiet_at = Instant::now() + QUIET;
            }
            is_fresh |= self.subscriptions.versions() != before;
        }
        if !self.subscriptions.has_whole_sets() || (freshness == Freshness::New && !is_fresh) {
            return Err(failed(format!("none came in {allowed:?}")));
        }
        match &self.subscriptions.awaited(Kind::Route)[..] {
            [] => Ok(self.real()),
            routes => Err(failed(format!("these routes did not come in {allowed:?}: {}", routes.join(", ")))),
        }
    }

    fn accept(&mut self, response: DiscoveryResponse) -> Result<(), chainproof_xds::proto::CodecError> {
        log_response(&self.client.node.id, &response);
        for request in self.subscriptions.accept(response)? {
            log_request(&self.client.node.id, &request);
            // A closed stream shows on the receiving side.
            let _ = self.stream.requests.send(request);
        }
        Ok(())
    }

    fn real(&self) -> Real {
        let mut notes = Vec::new();
        let unserved = self.subscriptions.awaited(Kind::Extension);
        if !unserved.is_empty() {
            notes.push(Note::UnservedExtensions(unserved));
        }
        if let Some(sent) =
            self.client.endpoint.node().and_then(|node| node.namespace).filter(|sent| *sent != self.namespace)
        {
            notes.push(Note::NamespaceFromNodeId { sent, planned: self.namespace.clone() });
        }
        let scopes: Vec<_> = self.subscriptions.resources(Kind::Scope).cloned().collect();
        Real {
            node: self.client.endpoint.node(),
            ..complete(self.subscriptions.config(), Source::Stream, &scopes, notes)
        }
    }
}

fn describe(status: &tonic::Status) -> String {
    match status.code() {
        tonic::Code::Unauthenticated => {
            format!("{}. istiod wants --xds-token-file with --xds-cluster-id, or --xds-cert", status.message())
        }
        _ => status.message().to_owned(),
    }
}
