//! Keeps secrets out of what chainproof prints and writes.
//!
//! No list of names could say which values are secret. So wherever users write free text, all of it is taken for a
//! secret unless it is known to be harmless. Input is [learnt](learn) as it is read, and each output is then searched
//! for what was learnt, by whichever way it got there.

mod formats;
mod harmless;
mod known;
mod lua;
mod placeholder;
mod telling;
#[cfg(test)]
mod tests;
mod walk;
mod words;
mod zones;

use std::path::Path;
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub use known::Secrets;
pub use placeholder::REDACTED;
use serde_json::{Value, json};
pub use telling::is_credential;
use zones::Zone;

/// A process has one stdout, and so one set of secrets to keep from it.
static SECRETS: LazyLock<RwLock<Secrets>> = LazyLock::new(RwLock::default);

/// All that this process has learnt.
pub fn secrets() -> RwLockReadGuard<'static, Secrets> {
    SECRETS.read().unwrap_or_else(PoisonError::into_inner)
}

fn secrets_mut() -> RwLockWriteGuard<'static, Secrets> {
    SECRETS.write().unwrap_or_else(PoisonError::into_inner)
}

/// Takes note of the secrets in a manifest, or in the manifests that a list or a scenario holds.
pub fn learn(document: &Value) {
    secrets_mut().learn(document, Zone::Outside);
}

/// The same for config that a real control plane made.
pub fn learn_xds(config: &Value) {
    secrets_mut().learn(config, Zone::Mesh);
}

/// The same for a request that flags describe. Each header is written as `NAME:VALUE`, or may be meant so.
pub fn learn_request(target: &str, headers: &[String], body: &str) {
    let mut known = secrets_mut();
    known.learn(&json!({"url": target}), Zone::Outside);
    for header in headers {
        let (name, value) = header.split_once(':').unwrap_or(("unnamed", header));
        known.learn(&json!({name.trim(): value.trim()}), Zone::Compared);
    }
    // A body that is no JSON is read as a form, whose fields are written like a query's.
    let fields = walk::json_in(body).unwrap_or_else(|| json!([body, format!("/?{body}")]));
    known.learn(&fields, Zone::Compared);
}

/// A file's name is no secret, and a report must be able to point at it.
pub fn learn_file_name(path: &Path) {
    secrets_mut().learn_file_name(&path.to_string_lossy());
}

/// Turns all hiding off. It is called before any input is read.
pub fn show() {
    secrets_mut().are_shown = true;
}
