//! The servers that Envoy talks to.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::serve::Listener;
use chainproof_envoy::Breakdown;
use chainproof_envoy::ads::Ads;
use chainproof_peers::fakes;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tonic::service::Routes;

use super::upstream::{self, Mailboxes};

/// The ADS server with the gRPC fakes, and the upstream. Dropping it stops them.
pub struct Loopback {
    pub ads: Ads,
    pub services: SocketAddr,
    pub upstream: SocketAddr,
    pub(super) mailboxes: Arc<Mailboxes>,
    _tasks: JoinSet<()>,
}

impl Loopback {
    pub async fn start(ads_address: SocketAddr) -> Result<Self, Breakdown> {
        let ((services, grpc), (upstream, http)) =
            (bind(ads_address).await?, bind((Ipv4Addr::LOCALHOST, 0).into()).await?);
        Ok(Self::serve(services, grpc, upstream, http))
    }

    /// Not async, or the servers would be compiled into each crate that starts them.
    fn serve(services: SocketAddr, grpc: TcpListener, upstream: SocketAddr, http: TcpListener) -> Self {
        let (ads, mailboxes) = (Ads::default(), Arc::<Mailboxes>::default());
        let recipients = mailboxes.clone();
        let routes = fakes::routes(Arc::new(move |entry| _ = recipients.note_connection(entry)));
        let mut tasks = JoinSet::new();
        tasks.spawn(serve_grpc(grpc, routes.add_service(ads.service()).prepare()));
        tasks.spawn(upstream::serve(http, mailboxes.clone()));
        Self { ads, services, upstream, mailboxes, _tasks: tasks }
    }
}

async fn bind(address: SocketAddr) -> Result<(SocketAddr, TcpListener), Breakdown> {
    let bound = TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    bound.map_err(Breakdown::system(format!("listen on {address}")))
}

/// tonic's own server would also compile HTTP/1, TLS and its layers, none of which Envoy needs here.
async fn serve_grpc(mut listener: TcpListener, routes: Routes) {
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        let _ = stream.set_nodelay(true);
        let service = TowerToHyperService::new(routes.clone());
        let mut server = http2::Builder::new(TokioExecutor::new());
        tokio::spawn(server.max_concurrent_streams(None).serve_connection(TokioIo::new(stream), service));
    }
}
