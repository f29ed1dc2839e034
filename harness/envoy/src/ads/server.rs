//! The gRPC side of the ADS server.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use envoy_types::pb::envoy::config::core::v3::Node as Identity;
use envoy_types::pb::envoy::service::discovery::v3::aggregated_discovery_service_server::{
    AggregatedDiscoveryService, AggregatedDiscoveryServiceServer,
};
use envoy_types::pb::envoy::service::discovery::v3::{
    DeltaDiscoveryRequest, DeltaDiscoveryResponse, DiscoveryRequest, DiscoveryResponse,
};
use futures_util::FutureExt;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Streaming};

use super::stream::Stream;
use super::{Kind, Reply, Snapshot, Status};
use super::{log_request, log_response};

type Observer = Box<dyn Fn(&str, Kind, &Reply) + Send + Sync>;

/// What is served to one node id, and what came of it. Dropping it ends its streams.
#[derive(Default)]
pub struct Node {
    snapshot: watch::Sender<Arc<Snapshot>>,
    status: watch::Sender<Status>,
    identity: OnceLock<Identity>,
    observer: Option<Observer>,
}

impl Node {
    pub fn serve(&self, snapshot: Arc<Snapshot>) {
        self.snapshot.send_replace(snapshot);
    }

    pub fn status(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    /// How the client introduced itself.
    pub fn identity(&self) -> Option<&Identity> {
        self.identity.get()
    }
}

/// The server. It holds its nodes by their ids, and under `None` the one for any other id.
#[derive(Clone, Default)]
pub struct Ads(Arc<Mutex<HashMap<Option<String>, Weak<Node>>>>);

impl Ads {
    pub fn node(&self, id: &str) -> Arc<Node> {
        self.register(Some(id.to_owned()), Node::default())
    }

    /// The node for every id that has none of its own. `observer` hears each ACK and NACK.
    pub fn any_node(&self, observer: impl Fn(&str, Kind, &Reply) + Send + Sync + 'static) -> Arc<Node> {
        self.register(None, Node { observer: Some(Box::new(observer)), ..Node::default() })
    }

    fn register(&self, id: Option<String>, node: Node) -> Arc<Node> {
        let node = Arc::new(node);
        let mut nodes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        nodes.retain(|_, node| node.strong_count() > 0);
        nodes.insert(id, Arc::downgrade(&node));
        node
    }

    fn find(&self, id: &str) -> Option<Arc<Node>> {
        let nodes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        nodes.get(&Some(id.to_owned())).or_else(|| nodes.get(&None))?.upgrade()
    }

    pub fn service(&self) -> AggregatedDiscoveryServiceServer<Self> {
        AggregatedDiscoveryServiceServer::new(self.clone())
    }

    /// Serves one stream until either side ends it.
    async fn converse(self, mut requests: Streaming<DiscoveryRequest>, out: Outbox) -> Option<()> {
        let mut first = requests.message().await.ok()??;
        // Only the first request must name the node.
        let identity = first.node.take().unwrap_or_default();
        let id = identity.id.clone();
        let Some(strong) = self.find(&id) else {
            return out.send(Err(tonic::Status::not_found(format!("no config for the node `{id}`")))).ok();
        };
        strong.identity.get_or_init(|| identity);
        let mut snapshots = strong.snapshot.subscribe();
        let status = strong.status.clone();
        // The stream must not keep its node alive, since dropping the node is what ends it.
        let node = Arc::downgrade(&strong);
        drop(strong);
        let mut stream = Stream::default();
        tracing::debug!(node = id, "xDS stream opened");
        log_request(&id, &first);
        stream.receive(first);
        loop {
            // Envoy asks for a listener's extensions one by one, in a burst. One response answers it all.
            let mut next = requests.message().now_or_never();
            if next.is_none() {
                let snapshot = snapshots.borrow_and_update().clone();
                for response in stream.responses(&snapshot) {
                    log_response(&id, &response);
                    drop(out.send(Ok(response)));
                }
                status.send_replace(stream.status.clone());
                tokio::select! {
                    changed = snapshots.changed() => changed.ok()?,
                    request = requests.message() => next = Some(request),
                }
            }
            let Some(received) = next else { continue };
            let Ok(Some(request)) = received else { break };
            log_request(&id, &request);
            if let (Some(kind), Some(observer)) = (stream.receive(request), &node.upgrade()?.observer) {
                observer(&id, kind, &stream.status.replies[kind]);
            }
        }
        tracing::debug!(node = id, "xDS stream closed");
        status.send_replace(Status::default());
        None
    }
}

type Outbox = mpsc::UnboundedSender<Result<DiscoveryResponse, tonic::Status>>;

#[tonic::async_trait]
impl AggregatedDiscoveryService for Ads {
    type StreamAggregatedResourcesStream = UnboundedReceiverStream<Result<DiscoveryResponse, tonic::Status>>;
    type DeltaAggregatedResourcesStream = tokio_stream::Empty<Result<DeltaDiscoveryResponse, tonic::Status>>;

    async fn stream_aggregated_resources(
        &self,
        request: Request<Streaming<DiscoveryRequest>>,
    ) -> Result<Response<Self::StreamAggregatedResourcesStream>, tonic::Status> {
        let (out, responses) = mpsc::unbounded_channel();
        tokio::spawn(self.clone().converse(request.into_inner(), out));
        Ok(Response::new(responses.into()))
    }

    async fn delta_aggregated_resources(
        &self,
        _: Request<Streaming<DeltaDiscoveryRequest>>,
    ) -> Result<Response<Self::DeltaAggregatedResourcesStream>, tonic::Status> {
        Err(tonic::Status::unimplemented("chainproof serves state-of-the-world xDS: set api_type to GRPC"))
    }
}
