//! What a command that starts Envoy needs: a runtime, a pool, and a clean end after Ctrl-C.

use chainproof_observe::error::Result;
use chainproof_observe::{EnvoyPool, Settings};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::signal::unix::{SignalKind, signal};

/// The exit status after Ctrl-C.
pub const INTERRUPTED: u8 = 130;

pub fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = chainproof_observe::runtime()?;
    let outcome = runtime.block_on(command);
    // A thread may still be waiting for the cache's lock.
    runtime.shutdown_background();
    outcome
}

/// Listens from the moment that it is called.
pub fn interrupted() -> impl Future<Output = ()> {
    let signals = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
    async {
        let waits = signals.into_iter().flatten().map(|mut signal| async move { signal.recv().await });
        waits.collect::<FuturesUnordered<_>>().next().await;
    }
}

/// Cleans up after `work`, however that ends. `None` after Ctrl-C.
pub async fn with_pool<T>(settings: Settings, work: impl AsyncFnOnce(&EnvoyPool) -> Result<T>) -> Result<Option<T>> {
    let stop = interrupted();
    let pool = EnvoyPool::open(settings).await?;
    let outcome = tokio::select! {
        biased;
        () = stop => Ok(None),
        done = work(&pool) => done.map(Some),
    };
    pool.close().await;
    outcome
}
