//! What a config is instrumented for.

use std::collections::HashSet;
use std::hash::Hash;
use std::net::SocketAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chainproof_envoy::Version;
use chainproof_envoy::ads::Encoder;
use chainproof_network::Preference;
use chainproof_xds::contrib;
use serde_json::{Value, json};

use super::{NativeTracer, WASM_TRACER};

/// What the Envoy at hand, and the harness around it, have to offer.
pub struct Rig<'a> {
    /// `None` for an Envoy that the harness does not start.
    pub version: Option<Version>,
    /// The config types that Envoy has. `None` when it is not known yet, and a stock build is assumed.
    pub types: Option<&'a HashSet<String>>,
    pub native_tracer: Option<&'static NativeTracer>,
    /// The Wasm tracer, as a DataSource.
    pub wasm_tracer: Value,
    /// The Envoy address of the loopback upstream.
    pub upstream: Value,
    /// The Envoy address of the loopback gRPC services.
    pub services: Option<Value>,
    pub entry: Entry,
    /// Why users' Lua and Wasm get stand-ins, if they do.
    pub code_ban: Option<String>,
    pub is_confined: bool,
    /// The encoder that will get the resources. With one, the parts that many runs have are only referred to.
    pub encoder: Option<&'a Encoder>,
    /// Which member of a split gets its requests.
    pub preference: Preference,
}

/// How requests come in.
pub enum Entry {
    /// For the harness's client, on a shared Envoy. Names get the suffix, so that no run meets an earlier one's state.
    Pooled { suffix: String },
    /// For any client: one chain at one address, with marks that a person can read.
    Direct(SocketAddr),
}

impl Rig<'_> {
    /// For an Envoy that the harness did not start, and that cannot read its files.
    pub fn foreign(address: SocketAddr, upstream: Value, services: Option<Value>) -> Self {
        let wasm_tracer = json!({"inline_bytes": STANDARD.encode(WASM_TRACER)});
        Self {
            version: None,
            types: None,
            native_tracer: None,
            wasm_tracer,
            upstream,
            services,
            entry: Entry::Direct(address),
            code_ban: None,
            is_confined: false,
            encoder: None,
            preference: Preference::default(),
        }
    }

    pub(super) fn is_pooled(&self) -> bool {
        matches!(self.entry, Entry::Pooled { .. })
    }

    pub(super) fn suffixed(&self, name: &str) -> String {
        match &self.entry {
            Entry::Pooled { suffix } => format!("{name}{suffix}"),
            Entry::Direct(_) => name.to_owned(),
        }
    }

    /// A cluster, or a part of a listener, that follows from its name alone. With an encoder it is built once, and
    /// what comes back is only a reference to it.
    pub(super) fn shared(&self, name: impl Hash, build: impl FnOnce() -> Value) -> Value {
        match self.encoder {
            Some(encoder) => encoder.share(name, build),
            None => build(),
        }
    }

    /// Whether Envoy has the extension whose config is of this type.
    pub(crate) fn has(&self, message: &str) -> bool {
        self.types.map_or_else(|| contrib::is_stock(message), |types| types.contains(message))
    }
}
