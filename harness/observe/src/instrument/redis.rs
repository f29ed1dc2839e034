//! How an adapted module's Redis calls come to the harness's bridge.

use serde_json::{Value, json};

use super::own::loopback_cluster;
use super::{Rig, calls};

pub const BRIDGE_CLUSTER: &str = "chainproof.redis";
/// Holds the service, the user and the password. Each half of a byte is a letter.
pub const LOGIN_HEADER: &str = "x-chainproof-redis";
pub const LOGIN_SEPARATOR: u8 = b'.';
/// The letter for 0.
pub const LOGIN_ZERO: u8 = b'a';

/// It has one connection, so commands arrive in the order in which they were sent, as on Higress.
pub(super) fn bridge_cluster(rig: &Rig) -> Value {
    let mut cluster = loopback_cluster(BRIDGE_CLUSTER, &rig.upstream);
    cluster["circuit_breakers"] = json!({"thresholds": [{"max_connections": 1, "max_pending_requests": u32::MAX}]});
    let mut clusters = vec![cluster];
    calls::label(&mut clusters, [].into_iter(), rig);
    clusters.swap_remove(0)
}
