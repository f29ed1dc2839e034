//! Functions that stand in for the imports that only Higress's Envoy provides.

use wasm_encoder::{Function, MemArg, MemArgTarget};

use crate::instrument::Change;

/// The WASI functions that the oldest supported Envoy has. Go 1.24 imports more.
const STOCK_WASI: &str = "args_get args_sizes_get clock_time_get environ_get environ_sizes_get fd_close fd_fdstat_get \
    fd_fdstat_set_flags fd_prestat_dir_name fd_prestat_get fd_read fd_seek fd_write path_open poll_oneoff proc_exit \
    random_get sched_yield";

const OK: i32 = 0;
/// A status that both of Higress's SDKs turn into an error. The Rust one panics on those that it does not expect.
const INTERNAL_FAILURE: i32 = 10;
const WASI_NOT_SUPPORTED: i32 = 58;
const LOG_ERROR: i32 = 4;

#[derive(Clone, Copy)]
pub(super) enum Stub {
    /// Higress's Envoy does not connect at this point either, so the plugin takes its config.
    RedisInit,
    /// Says in Envoy's log what the plugin tried to do, and fails.
    Failing(&'static str),
    Wasi,
}

impl Stub {
    pub fn of(module: &str, name: &str) -> Option<Self> {
        Some(match (module, name) {
            ("env", "proxy_redis_init") => Self::RedisInit,
            ("env", "proxy_redis_call") => Self::Failing("call Redis"),
            ("env", "proxy_inject_encoded_data_to_filter_chain") => Self::Failing("inject data into the response"),
            ("env", "proxy_get_upstream_hosts") => Self::Failing("list the upstream's hosts"),
            ("env", "proxy_set_upstream_override_host") => Self::Failing("pick the upstream's host"),
            ("wasi_snapshot_preview1", _) if !STOCK_WASI.split_whitespace().any(|known| known == name) => Self::Wasi,
            _ => return None,
        })
    }

    pub fn change(self, name: &str) -> Change {
        match self {
            Self::RedisInit => Change::IdleImport(name.to_owned()),
            Self::Failing(_) | Self::Wasi => Change::FailingImport(name.to_owned()),
        }
    }

    /// `log` is the index of `proxy_log`, if the module imports it.
    pub fn body(self, log: Option<u32>) -> Function {
        let mut body = Function::new([]);
        if let (Self::Failing(deed), Some(log)) = (self, log) {
            write_log(&mut body, log, &format!("chainproof: the plugin tried to {deed}, which stock Envoy cannot do"));
        }
        let status = match self {
            Self::RedisInit => OK,
            Self::Failing(_) => INTERNAL_FAILURE,
            Self::Wasi => WASI_NOT_SUPPORTED,
        };
        body.instructions().i32_const(status).end();
        body
    }
}

/// No memory is known to be free, so the message borrows the first bytes. Their content waits on the operand stack.
fn write_log(body: &mut Function, log: u32, message: &str) {
    let anywhere = MemArg { offset: 0, align: 0, target: MemArgTarget::Memory(0), ordering: None };
    let words = || message.as_bytes().chunks(8).zip((0..).step_by(8));
    let mut code = body.instructions();
    for (text, address) in words() {
        let mut word = [0; 8];
        word[..text.len()].copy_from_slice(text);
        code.i32_const(address).i32_const(address).i64_load(anywhere);
        code.i32_const(address).i64_const(i64::from_le_bytes(word)).i64_store(anywhere);
    }
    code.i32_const(LOG_ERROR).i32_const(0).i32_const(message.len() as i32).call(log).drop();
    for _ in words() {
        code.i64_store(anywhere);
    }
}
