//! A workload's place in a service.

use std::sync::Arc;

use chainproof_resources::Endpoint;

/// A service that selects a workload, and the endpoint that it has in it.
pub struct Membership {
    pub host: String,
    pub endpoint: Arc<Endpoint>,
}
