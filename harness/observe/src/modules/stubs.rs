//! Functions that take the place of the imports that only Higress's Envoy provides.

use wasm_encoder::Function;

use super::additions::{ANYWHERE, Additions, HostCall, LOG, LogLevel};
use super::redis_calls::{self, RedisCalls, RedisImport};
use crate::instrument::Change;

/// The WASI functions that the oldest supported Envoy has. Go 1.24 imports more.
const STOCK_WASI: &str = "args_get args_sizes_get clock_time_get environ_get environ_sizes_get fd_close fd_fdstat_get \
    fd_fdstat_set_flags fd_prestat_dir_name fd_prestat_get fd_read fd_seek fd_write path_open proc_exit \
    random_get sched_yield";

/// A status that both of Higress's SDKs turn into an error. The Rust one panics on those that it does not expect.
pub(super) const INTERNAL_FAILURE: i32 = 10;
const WASI_SUCCESS: i32 = 0;
const WASI_NOT_SUPPORTED: i32 = 58;

#[derive(Clone, Copy)]
pub(super) enum Stub {
    Redis(RedisImport),
    /// Says in Envoy's log what the plugin tried to do, and fails.
    Failing(&'static str),
    /// `poll_oneoff`, which says at once that nothing has happened. Stock Envoy's fails, and Go then panics in its first
    /// garbage collection.
    Poll,
    Wasi,
}

impl Stub {
    pub fn of(module: &str, name: &str) -> Option<Self> {
        Some(match (module, name) {
            ("env", "proxy_redis_init") => Self::Redis(RedisImport::Init),
            ("env", "proxy_redis_call") => Self::Redis(RedisImport::Call),
            ("env", "proxy_inject_encoded_data_to_filter_chain") => Self::Failing("inject data into the response"),
            ("env", "proxy_get_upstream_hosts") => Self::Failing("list the upstream's hosts"),
            ("env", "proxy_set_upstream_override_host") => Self::Failing("pick the upstream's host"),
            ("wasi_snapshot_preview1", "poll_oneoff") => Self::Poll,
            ("wasi_snapshot_preview1", _) if !STOCK_WASI.split_whitespace().any(|known| known == name) => Self::Wasi,
            _ => return None,
        })
    }

    pub fn change(self, name: &str) -> Change {
        match self {
            Self::Redis(_) => Change::Redis,
            Self::Poll => Change::IdleImport(name.to_owned()),
            Self::Failing(_) | Self::Wasi => Change::FailingImport(name.to_owned()),
        }
    }

    /// Those that its body makes.
    pub fn host_calls(self) -> &'static [HostCall] {
        match self {
            Self::Redis(_) => &redis_calls::HOST_CALLS,
            Self::Failing(_) => &[LOG],
            Self::Poll | Self::Wasi => &[],
        }
    }

    /// `redis` must be there for a stub of Redis.
    pub fn body(self, additions: &Additions, redis: Option<&RedisCalls>) -> Function {
        if let (Self::Redis(import), Some(redis)) = (self, redis) {
            return redis.body(import, additions);
        }
        let mut body = Function::new([]);
        let mut code = body.instructions();
        let status = match self {
            Self::Failing(deed) => {
                additions.log(&mut code, LogLevel::Error, &cannot(deed));
                INTERNAL_FAILURE
            }
            Self::Poll => {
                let address_of_event_count = 3;
                code.local_get(address_of_event_count).i32_const(0).i32_store(ANYWHERE);
                WASI_SUCCESS
            }
            Self::Redis(_) => INTERNAL_FAILURE,
            Self::Wasi => WASI_NOT_SUPPORTED,
        };
        code.i32_const(status).end();
        body
    }
}

/// What the log says of a call that fails.
pub(super) fn cannot(deed: &str) -> String {
    format!("chainproof: the plugin tried to {deed}, which stock Envoy cannot do")
}
