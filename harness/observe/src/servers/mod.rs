//! The servers that Envoy talks to.

pub(crate) mod answers;
mod authorizer;
mod fakes;
pub(crate) mod line;
pub(crate) mod mailbox;
pub(crate) mod redis;
pub(crate) mod script;
pub(crate) mod upstream;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use chainproof_envoy::ads::Ads;
use chainproof_envoy::{Breakdown, RunDir, ServerAddress, ServerSocket};
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use mailbox::Mailboxes;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tonic::service::Routes;

use crate::transport::Stream;

/// The ADS server with the gRPC fakes, and the upstream. Dropping it stops them.
pub struct Loopback<Address> {
    pub ads: Ads,
    pub services: Address,
    pub upstream: Address,
    pub(crate) mailboxes: Arc<Mailboxes>,
    _tasks: JoinSet<io::Result<()>>,
}

enum Listener {
    Private(ServerSocket),
    Port(TcpListener),
}

impl Listener {
    async fn accept(&self) -> io::Result<Stream> {
        match self {
            Self::Private(socket) => Ok(Box::new(socket.accept().await?)),
            Self::Port(listener) => {
                let (stream, _) = listener.accept().await?;
                let _ = stream.set_nodelay(true);
                Ok(Box::new(stream))
            }
        }
    }
}

struct Bound<Address> {
    address: Address,
    listener: Listener,
}

impl Loopback<ServerAddress> {
    /// For the harness's own Envoys, and closed to other accounts.
    pub(crate) fn private(run_dir: &RunDir, deadline: Duration) -> Result<Self, Breakdown> {
        let bind = || {
            let socket = ServerSocket::bind(run_dir)?;
            Ok::<_, Breakdown>(Bound { address: socket.address.clone(), listener: Listener::Private(socket) })
        };
        Ok(Self::serve(bind()?, bind()?, Mailboxes::new(deadline)))
    }
}

impl Loopback<SocketAddr> {
    /// For an Envoy that the user starts.
    pub async fn on_ports(ads_address: SocketAddr) -> Result<Self, Breakdown> {
        let bind = async |address: SocketAddr| {
            let failed = || Breakdown::system(format!("listen on {address}"));
            let listener = TcpListener::bind(address).await.map_err(failed())?;
            let address = listener.local_addr().map_err(failed())?;
            Ok::<_, Breakdown>(Bound { address, listener: Listener::Port(listener) })
        };
        Ok(Self::serve(bind(ads_address).await?, bind((Ipv4Addr::LOCALHOST, 0).into()).await?, Mailboxes::default()))
    }
}

impl<Address> Loopback<Address> {
    fn serve(services: Bound<Address>, upstream: Bound<Address>, mailboxes: Mailboxes) -> Self {
        let ads = Ads::default();
        let mailboxes = Arc::new(mailboxes);
        let routes = fakes::routes(mailboxes.clone());
        let mut tasks = JoinSet::new();
        tasks.spawn(serve_grpc(services.listener, routes.add_service(ads.service()).prepare()));
        tasks.spawn(serve_upstream(upstream.listener, mailboxes.clone()));
        Self { ads, services: services.address, upstream: upstream.address, mailboxes, _tasks: tasks }
    }
}

async fn serve_grpc(listener: Listener, routes: Routes) -> io::Result<()> {
    loop {
        let stream = TokioIo::new(listener.accept().await?);
        let mut server = http2::Builder::new(TokioExecutor::new());
        let service = TowerToHyperService::new(routes.clone());
        tokio::spawn(server.max_concurrent_streams(None).serve_connection(stream, service));
    }
}

async fn serve_upstream(listener: Listener, mailboxes: Arc<Mailboxes>) -> io::Result<()> {
    loop {
        tokio::spawn(upstream::serve(listener.accept().await?, mailboxes.clone()));
    }
}
