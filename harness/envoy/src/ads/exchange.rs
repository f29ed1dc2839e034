//! Log events for xDS messages. They hold no resource and no text of a rejection, since those can hold keys.

use envoy_types::pb::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};

fn short(type_url: &str) -> &str {
    type_url.rsplit('.').next().unwrap_or(type_url)
}

pub fn log_request(node: &str, request: &DiscoveryRequest) {
    tracing::debug!(
        node,
        kind = short(&request.type_url),
        version = request.version_info,
        nonce = request.response_nonce,
        names = request.resource_names.len(),
        is_nack = request.error_detail.is_some(),
        "xDS request"
    );
}

pub fn log_response(node: &str, response: &DiscoveryResponse) {
    tracing::debug!(
        node,
        kind = short(&response.type_url),
        version = response.version_info,
        nonce = response.nonce,
        resources = response.resources.len(),
        "xDS response"
    );
}
