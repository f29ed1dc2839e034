//! Encoded resources, and the cache that spares encoding them again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::proto::{self, CodecError};

/// In the order in which updates are pushed, so that nothing is referred to before it exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Cluster,
    Listener,
    Route,
    Extension,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Cluster, Self::Listener, Self::Route, Self::Extension];

    pub fn message(self) -> &'static str {
        [proto::CLUSTER, proto::LISTENER, proto::ROUTE_CONFIGURATION, proto::EXTENSION_CONFIG][self as usize]
    }

    pub fn service(self) -> &'static str {
        ["CDS", "LDS", "RDS", "ECDS"][self as usize]
    }

    pub fn of(type_url: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.message() == proto::message_name(type_url))
    }

    /// Whether a response is the whole set, so that leaving a resource out deletes it.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Cluster | Self::Listener)
    }
}

pub type Key = [u8; 32];

pub struct Resource {
    pub name: String,
    pub key: Key,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Snapshot(pub(super) [Vec<Arc<Resource>>; 4]);

#[derive(Debug, thiserror::Error)]
pub enum EncodeError {
    #[error(transparent)]
    Codec(#[from] CodecError),
    #[error("the generation cache holds another value under the key of {0}")]
    KeyClash(String),
}

const CACHE_BYTES: usize = 4 << 20;

/// A resource's key is its type and its whole JSON, which is all that its encoding depends on.
pub struct Encoder {
    cache: Mutex<(HashMap<Key, Arc<Resource>>, usize)>,
    /// Encodes on a hit too, and fails if the two differ.
    is_strict: bool,
}

impl Default for Encoder {
    fn default() -> Self {
        let is_strict = cfg!(debug_assertions) || std::env::var_os("CHAINPROOF_STRICT_CACHE").is_some();
        Self { cache: Mutex::default(), is_strict }
    }
}

impl Encoder {
    /// The lists are in the order of [`Kind::ALL`].
    pub fn snapshot(&self, lists: [&[Value]; 4]) -> Result<Snapshot, EncodeError> {
        let mut snapshot = Snapshot::default();
        for (kind, list) in Kind::ALL.into_iter().zip(lists) {
            for value in list {
                let key = Sha256::new()
                    .chain_update(kind.message())
                    .chain_update(serde_json::to_vec(value).unwrap_or_default());
                snapshot.0[kind as usize].push(self.encode(key.finalize().into(), kind, value)?);
            }
        }
        Ok(snapshot)
    }

    fn encode(&self, key: Key, kind: Kind, value: &Value) -> Result<Arc<Resource>, EncodeError> {
        let (cache, size) = &mut *self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let name = proto::text(&value["name"]).to_owned();
        if let Some(hit) = cache.get(&key) {
            // Protobuf maps have no fixed order on the wire, so the bytes cannot be compared.
            let read = |bytes: &[u8]| proto::decode(kind.message(), bytes);
            if self.is_strict && read(&hit.bytes)? != read(&proto::encode(kind.message(), value)?)? {
                return Err(EncodeError::KeyClash(name));
            }
            return Ok(hit.clone());
        }
        let resource = Arc::new(Resource { name, key, bytes: proto::encode(kind.message(), value)? });
        if *size > CACHE_BYTES {
            (*cache, *size) = Default::default();
        }
        *size += resource.bytes.len();
        cache.insert(key, resource.clone());
        Ok(resource)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_resource_is_encoded_once_for_each_type_and_content() {
        let (encoder, named) = (Encoder::default(), [json!({"name": "a"})]);
        let first = encoder.snapshot([&named, &named, &[], &[]]).unwrap();
        let second = encoder.snapshot([&named, &[json!({"name": "a", "stat_prefix": "b"})], &[], &[]]).unwrap();
        assert!(Arc::ptr_eq(&first.0[0][0], &second.0[0][0]));
        assert_ne!(first.0[0][0].key, first.0[1][0].key);
        assert_ne!(first.0[1][0].key, second.0[1][0].key);
    }

    #[test]
    fn strict_mode_fails_when_one_key_yields_two_values() {
        let encoder = Encoder { cache: Mutex::default(), is_strict: true };
        encoder.encode([0; 32], Kind::Cluster, &json!({"name": "a"})).unwrap();
        let clash = encoder.encode([0; 32], Kind::Cluster, &json!({"name": "a", "connect_timeout": "1s"}));
        assert!(matches!(clash, Err(EncodeError::KeyClash(_))));
    }
}
