//! The resources that one Envoy is served, encoded.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::ByKind;

/// A SHA-256.
pub type Key = [u8; 32];

pub(super) fn digest(bytes: &[u8]) -> Key {
    Sha256::digest(bytes).into()
}

pub struct Resource {
    pub name: String,
    pub key: Key,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Snapshot(pub(super) ByKind<Vec<Arc<Resource>>>);
