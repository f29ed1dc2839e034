//! An ADS client that asks a control plane for one proxy's config.

use std::time::Duration;

use chainproof_envoy::ads::{log_request, log_response};
use chainproof_mesh::Proxy;
use envoy_types::pb::envoy::service::discovery::v3::aggregated_discovery_service_client::AggregatedDiscoveryServiceClient;
use envoy_types::pb::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::complete::complete;
use super::note::Note;
use super::subscriptions::{Kind, Subscriptions};
use super::{Endpoint, Real};
use crate::error::{Error, Result};

/// xDS has no message for "that is all", and one `kubectl apply` can cause several pushes.
const QUIET: Duration = Duration::from_millis(400);

/// Whether the config has to differ from the one that was last given.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    Any,
    /// Some version must change.
    New,
    /// Waits for that until the deadline, and then takes the config as it is.
    NewIfAny,
}

/// An open ADS stream.
pub struct Watch {
    endpoint: Endpoint,
    node_id: String,
    /// That of the proxy which was asked about.
    namespace: String,
    requests: mpsc::UnboundedSender<DiscoveryRequest>,
    responses: tonic::Streaming<DiscoveryResponse>,
    subscriptions: Subscriptions,
    deadline: Duration,
}

impl Endpoint {
    /// Connects as the proxy would. `deadline` is for this and for each later answer.
    pub async fn watch(&self, proxy: &Proxy, deadline: Duration) -> Result<Watch> {
        Watch::open(self, proxy, deadline).await
    }
}

impl Watch {
    async fn open(endpoint: &Endpoint, proxy: &Proxy, deadline: Duration) -> Result<Self> {
        let node = endpoint.introduction(proxy);
        let node_id = node.as_ref().map(|node| node.id.clone()).unwrap_or_default();
        let (subscriptions, first) = Subscriptions::open();
        let (requests, outbox) = mpsc::unbounded_channel();
        for request in first {
            log_request(&node_id, &request);
            let _ = requests.send(DiscoveryRequest { node: node.clone(), ..request });
        }
        let mut call = tonic::Request::new(UnboundedReceiverStream::new(outbox));
        *call.metadata_mut() = endpoint.headers()?;
        let failed = |cause: &str| Error::system(format!("open an ADS stream to {}", endpoint.address), cause);
        let opening = async {
            let mut client = AggregatedDiscoveryServiceClient::new(endpoint.connect().await?)
                .max_decoding_message_size(chainproof_source::limits::FILE_BYTES as usize);
            client.stream_aggregated_resources(call).await.map_err(|status| failed(&describe(&status)))
        };
        let opened = timeout(deadline, opening).await.map_err(|_| failed(&format!("no answer in {deadline:?}")))??;
        Ok(Self {
            endpoint: endpoint.clone(),
            node_id,
            namespace: proxy.namespace.clone(),
            requests,
            responses: opened.into_inner(),
            subscriptions,
            deadline,
        })
    }

    /// The config, once everything that its listeners refer to has come and the stream is quiet.
    pub async fn config(&mut self, freshness: Freshness) -> Result<Real> {
        let before = self.subscriptions.versions();
        let deadline = Instant::now() + self.deadline;
        let wanted = if freshness == Freshness::Any { "the config" } else { "a new version of the config" };
        let doing = format!("get {wanted} from {}", self.endpoint.address);
        let failed = |cause: String| Error::system(doing.clone(), cause);
        let mut is_fresh = freshness == Freshness::Any;
        // The clock is read here too, since a timeout never fires on a stream that always has more.
        while Instant::now() < deadline {
            let has_all = is_fresh && self.subscriptions.is_complete();
            let until = if has_all { deadline.min(Instant::now() + QUIET) } else { deadline };
            let Ok(message) = timeout_at(until, self.responses.message()).await else { break };
            let response = message.map_err(|status| failed(describe(&status)))?;
            let response = response.ok_or_else(|| failed("the control plane closed the stream".into()))?;
            self.accept(response).map_err(|error| failed(error.to_string()))?;
            is_fresh |= self.subscriptions.versions() != before;
        }
        if !self.subscriptions.has_whole_sets() || (freshness == Freshness::New && !is_fresh) {
            return Err(failed(format!("none came in {:?}", self.deadline)));
        }
        match &self.subscriptions.awaited(Kind::Route)[..] {
            [] => Ok(self.real()),
            routes => Err(failed(format!("these routes did not come in {:?}: {}", self.deadline, routes.join(", ")))),
        }
    }

    fn accept(&mut self, response: DiscoveryResponse) -> Result<(), chainproof_xds::proto::CodecError> {
        log_response(&self.node_id, &response);
        for request in self.subscriptions.accept(response)? {
            log_request(&self.node_id, &request);
            // A closed stream shows on the receiving side.
            let _ = self.requests.send(request);
        }
        Ok(())
    }

    fn real(&self) -> Real {
        let mut notes = Vec::new();
        let unserved = self.subscriptions.awaited(Kind::Extension);
        if !unserved.is_empty() {
            notes.push(Note::UnservedExtensions(unserved));
        }
        if let Some(sent) = self.endpoint.node().and_then(|node| node.namespace).filter(|sent| *sent != self.namespace)
        {
            notes.push(Note::NamespaceFromNodeId { sent, planned: self.namespace.clone() });
        }
        let scopes: Vec<_> = self.subscriptions.resources(Kind::Scope).cloned().collect();
        Real { node: self.endpoint.node(), ..complete(self.subscriptions.config(), &scopes, notes) }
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
