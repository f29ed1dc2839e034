//! Servers of the tests' own, to hold a run at a known point and to cut its connections.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock, Mutex, mpsc};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::rig::{PATIENCE, SOUND};

pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

pub fn listen() -> (TcpListener, SocketAddr) {
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// A webhook that changes nothing, and answers only once it is opened. A run that calls it has a live Envoy.
pub struct Gate {
    address: SocketAddr,
    calls: mpsc::Receiver<()>,
    is_open: watch::Sender<bool>,
}

impl Gate {
    pub fn new() -> Self {
        let ((listener, address), (call, calls), (is_open, opened)) =
            (listen(), mpsc::channel(), watch::channel(false));
        let echo = move |body: String| {
            let (_, mut opened) = (call.send(()), opened.clone());
            async move {
                let _ = opened.wait_for(|is_open| *is_open).await;
                body
            }
        };
        RUNTIME.spawn(axum::serve(listener, axum::Router::new().fallback(echo)).into_future());
        Self { address, calls, is_open }
    }

    /// A scenario that passes, once it is through this gate.
    pub fn scenario(&self) -> String {
        format!("{SOUND}{}\n", self.webhook())
    }

    pub fn webhook(&self) -> String {
        format!("webhook: {{url: 'http://{}', timeout_ms: {}}}", self.address, PATIENCE.as_millis())
    }

    #[track_caller]
    pub fn wait_for_the_run(&self) {
        self.calls.recv_timeout(PATIENCE).expect("the run calls its webhook");
    }

    pub fn open(&self) {
        self.is_open.send_replace(true);
    }
}

/// Joins pairs of connections until it is cut.
#[derive(Clone, Default)]
pub struct Relay(Arc<Mutex<JoinSet<()>>>);

impl Relay {
    pub fn join<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(&self, mut near: S, mut far: S) {
        self.0.lock().unwrap().spawn(async move { drop(tokio::io::copy_bidirectional(&mut near, &mut far).await) });
    }

    /// Closes the connections so far. There must be some.
    pub fn cut(&self) {
        let mut pairs = std::mem::take(&mut *self.0.lock().unwrap());
        assert!(!pairs.is_empty(), "nothing went through the relay");
        RUNTIME.block_on(pairs.shutdown());
    }
}
