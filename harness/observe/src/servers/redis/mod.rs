//! The bridge: it takes the HTTP calls that carry a module's Redis commands, and passes them to that run's real Redis.

mod resp;
mod store;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use hyper::HeaderMap;
use store::Login;
pub use store::{Redis, RedisSeed, SharedRedis};

use crate::instrument::calls::Call;
use crate::instrument::redis::{BRIDGE_CLUSTER, LOGIN_HEADER, LOGIN_SEPARATOR, LOGIN_ZERO};

/// By run.
#[derive(Default)]
pub(crate) struct Bridge(Mutex<HashMap<String, Served>>);

struct Served {
    redis: Weak<Redis>,
    /// The clusters that have an endpoint.
    reachable: HashSet<String>,
}

impl Bridge {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Served>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// It holds for as long as the run keeps its Redis.
    pub fn serve(&self, run: &str, redis: &Arc<Redis>, reachable: HashSet<String>) {
        let mut runs = self.lock();
        runs.retain(|_, served| served.redis.strong_count() > 0);
        runs.insert(run.to_owned(), Served { redis: Arc::downgrade(redis), reachable });
    }

    /// `None` if the request is not for the bridge. An empty reply stands for a network error.
    pub async fn relay(&self, headers: &HeaderMap, command: &[u8]) -> Option<Vec<u8>> {
        let login = headers.get(LOGIN_HEADER)?;
        let reply = async {
            // The call that looks for the service's cluster goes there, and carries no command.
            let call = Call::from_via(headers).filter(|call| call.cluster == BRIDGE_CLUSTER)?;
            let login = read_login(login.as_bytes())?;
            let redis = self
                .lock()
                .get(&call.run)
                .filter(|served| served.reachable.contains(&login.cluster))?
                .redis
                .upgrade()?;
            redis.relay(login, command).await
        };
        Some(reply.await.unwrap_or_default())
    }
}

fn read_login(header: &[u8]) -> Option<Login> {
    let byte = |letters: &[u8]| letters.iter().fold(0u8, |byte, letter| byte << 4 | letter.wrapping_sub(LOGIN_ZERO));
    let mut parts = header.split(|&letter| letter == LOGIN_SEPARATOR).map(|part| part.chunks(2).map(byte).collect());
    let service = String::from_utf8(parts.next()?).ok()?;
    let (cluster, options) = service.split_once('?').unwrap_or((&service, ""));
    Some(Login {
        cluster: cluster.to_owned(),
        database: options.split('&').find_map(|option| option.strip_prefix("db=")).map(str::to_owned),
        username: parts.next()?,
        password: parts.next()?,
    })
}
