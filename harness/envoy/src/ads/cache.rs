//! The generation cache, which spares encoding a resource, or a part of one, again.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use chainproof_xds::proto::{self, CodecError};
use serde_json::Value;

use super::shared::SharedParts;
use super::snapshot::{Key, Resource, Snapshot, digest};
use super::{ByKind, Kind};

#[derive(Debug, thiserror::Error)]
pub enum EncodeError {
    #[error(transparent)]
    Codec(#[from] CodecError),
    #[error("the generation cache holds another value under the key of {0}")]
    KeyClash(String),
}

const CACHE_BYTES: usize = 4 << 20;

/// Encodes resources through a cache. Its key is the type and the whole JSON value: all that an encoding depends on.
pub struct Encoder {
    cache: Mutex<Cache>,
    /// Encodes each resource without the cache too, and fails if the two differ.
    is_strict: bool,
}

#[derive(Default)]
struct Cache {
    resources: HashMap<Key, Arc<Resource>>,
    /// No two runs have the same listener, but they share most of its filters.
    parts: HashMap<Key, Bytes>,
    bytes: usize,
    /// Never dropped, since a resource that is yet to be encoded may refer to them.
    shared: SharedParts,
}

fn key_of(message: &str, value: &Value) -> Key {
    let mut flat = Vec::with_capacity(4096);
    flatten_text(message, &mut flat);
    flatten(value, &mut flat);
    digest(&flat)
}

/// Writes bytes that no other value would give. JSON would do, but escaping it takes longer than hashing it.
fn flatten(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::String(text) => flatten_text(text, out),
        Value::Array(items) => {
            out.push(b'[');
            for item in items {
                flatten(item, out);
            }
            out.push(b']');
        }
        Value::Object(fields) => {
            out.push(b'{');
            for (name, field) in fields {
                flatten_text(name, out);
                flatten(field, out);
            }
            out.push(b'}');
        }
        scalar => drop(write!(out, "{scalar},")),
    }
}

/// The text ends with a byte that UTF-8 never has, so it needs no escapes.
fn flatten_text(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(0xff);
}

impl Cache {
    fn resource(&mut self, key: Key, kind: Kind, value: &Value) -> Result<Arc<Resource>, CodecError> {
        if let Some(hit) = self.resources.get(&key) {
            return Ok(hit.clone());
        }
        if self.bytes > CACHE_BYTES {
            self.resources = HashMap::new();
            self.parts = HashMap::new();
            self.bytes = 0;
        }
        let bytes = match self.shared.encoded(kind.message(), value)? {
            Some(whole) => whole.into(),
            None => proto::assemble(kind.message(), value, &mut |message, part| self.part(message, part))?,
        };
        // A part is held only with a resource that contains it, so this bounds both.
        self.bytes += bytes.len();
        let name = proto::text(&self.shared.resolve(value)["name"]).to_owned();
        let resource = Arc::new(Resource { name, key, bytes });
        self.resources.insert(key, resource.clone());
        Ok(resource)
    }

    fn part(&mut self, message: &str, value: &Value) -> Result<Bytes, CodecError> {
        if let Some(bytes) = self.shared.encoded(message, value)? {
            return Ok(bytes);
        }
        Ok(match self.parts.entry(key_of(message, value)) {
            Entry::Occupied(hit) => hit.get().clone(),
            Entry::Vacant(slot) => slot.insert(proto::encode(message, value)?.into()).clone(),
        })
    }
}

impl Default for Encoder {
    fn default() -> Self {
        let is_strict = cfg!(debug_assertions) || std::env::var_os("CHAINPROOF_STRICT_CACHE").is_some();
        Self { cache: Mutex::default(), is_strict }
    }
}

impl Encoder {
    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What to put in the place of a cluster, a filter's `typed_config`, an access log or a `local_reply_config` that
    /// many runs have. `build` is called once for each name, and must not use the encoder.
    pub fn share(&self, name: impl Hash, build: impl FnOnce() -> Value) -> Value {
        self.cache().shared.refer(name, build)
    }

    pub fn snapshot(&self, lists: ByKind<&[Value]>) -> Result<Snapshot, EncodeError> {
        let mut snapshot = Snapshot::default();
        for kind in Kind::ALL {
            for value in lists[kind] {
                snapshot.0[kind].push(self.encode(key_of(kind.message(), value), kind, value)?);
            }
        }
        Ok(snapshot)
    }

    fn encode(&self, key: Key, kind: Kind, value: &Value) -> Result<Arc<Resource>, EncodeError> {
        let resource = self.cache().resource(key, kind, value)?;
        if self.is_strict {
            let mut whole = value.clone();
            self.cache().shared.expand(&mut whole);
            let afresh = proto::encode(kind.message(), &whole)?;
            // Fields have no fixed order on the wire, so equal messages may have other bytes.
            if afresh != resource.bytes
                && proto::decode(kind.message(), &afresh)? != proto::decode(kind.message(), &resource.bytes)?
            {
                return Err(EncodeError::KeyClash(resource.name.clone()));
            }
        }
        Ok(resource)
    }
}

#[cfg(test)]
mod tests {
    use chainproof_xds::names::{HCM_TYPE, LUA_TYPE, ROUTER_TYPE};
    use chainproof_xds::proto::any;
    use serde_json::json;

    use super::*;

    fn snapshot_of(encoder: &Encoder, clusters: &[Value], listeners: &[Value]) -> ByKind<Vec<Arc<Resource>>> {
        encoder.snapshot(ByKind { clusters, listeners, ..ByKind::default() }).unwrap().0
    }

    #[test]
    fn a_resource_is_encoded_once_for_each_type_and_content() {
        let encoder = Encoder::default();
        let named = [json!({"name": "a"})];
        let changed = [json!({"name": "a", "stat_prefix": "b"})];
        let first = snapshot_of(&encoder, &named, &named);
        let second = snapshot_of(&encoder, &named, &changed);
        assert!(Arc::ptr_eq(&first.clusters[0], &second.clusters[0]));
        assert_ne!(first.clusters[0].key, first.listeners[0].key);
        assert_ne!(first.listeners[0].key, second.listeners[0].key);
    }

    #[test]
    fn values_that_differ_only_in_shape_have_other_keys() {
        let values = json!([["a", "b"], ["ab"], ["a\"b"], {"a": "b"}, [["a"], "b"], [["a", "b"]], [1, 2], [12], ["12"], [null], []]);
        let keys: std::collections::HashSet<_> = proto::items(&values).iter().map(|value| key_of("", value)).collect();
        assert_eq!(keys.len(), proto::items(&values).len());
    }

    #[test]
    fn two_listeners_share_the_config_that_they_have_in_common() {
        let listener = |name: &str, script: &str| {
            let lua = json!({"name": "lua", "typed_config": any(LUA_TYPE, json!({"inline_code": script}))});
            let router = json!({"name": "router", "typed_config": any(ROUTER_TYPE, json!({}))});
            let manager = any(HCM_TYPE, json!({"stat_prefix": name, "http_filters": [lua, router]}));
            json!({"name": name, "filter_chains": [{"filters": [{"name": "manager", "typed_config": manager}]}]})
        };
        let encoder = Encoder::default();
        let listeners = [listener("a", "-- a"), listener("b", "-- b")];
        let snapshot = snapshot_of(&encoder, &[], &listeners);
        assert_eq!(encoder.cache.lock().unwrap().parts.len(), 3);
        assert_eq!(proto::decode(proto::LISTENER, &snapshot.listeners[1].bytes).unwrap(), listeners[1]);
    }

    #[test]
    fn a_shared_part_is_built_once_and_encoded_in_its_place() {
        let encoder = Encoder::default();
        let lua = any(LUA_TYPE, json!({"inline_code": "-- a"}));
        let listener =
            |config: Value| json!({"filter_chains": [{"filters": [{"name": "lua", "typed_config": config}]}]});
        encoder.share("lua", || lua.clone());
        let referring = listener(encoder.share("lua", || panic!("built again")));
        let snapshot = snapshot_of(&encoder, &[], &[referring]);
        assert_eq!(proto::decode(proto::LISTENER, &snapshot.listeners[0].bytes).unwrap(), listener(lua));
    }

    #[test]
    fn a_shared_cluster_is_served_under_its_own_name() {
        let encoder = Encoder::default();
        let cluster = json!({"name": "a", "connect_timeout": "5s"});
        let snapshot = snapshot_of(&encoder, &[encoder.share("a", || cluster.clone())], &[]);
        let served = &snapshot.clusters[0];
        assert_eq!((served.name.as_str(), proto::decode(proto::CLUSTER, &served.bytes).unwrap()), ("a", cluster));
    }

    #[test]
    fn strict_mode_fails_when_one_key_yields_two_values() {
        let encoder = Encoder { cache: Mutex::default(), is_strict: true };
        encoder.encode([0; 32], Kind::Cluster, &json!({"name": "a"})).unwrap();
        let clash = encoder.encode([0; 32], Kind::Cluster, &json!({"name": "a", "connect_timeout": "1s"}));
        assert!(matches!(clash, Err(EncodeError::KeyClash(_))));
    }
}
