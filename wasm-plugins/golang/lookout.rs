//! What a filter at each end of the chain notes in filter state, so that the host can pass data on safely.
//!
//! Envoy's Golang filter injects its data into the chain. A module can only add it to Envoy's one buffer and continue,
//! which sends all of that buffer on, and with it the end of the stream if that has come into the chain at all.

use crate::envoy::{self, Body, Buffer, Filter};
use crate::stream::Direction;

const HAS_REACHED_ROUTER: &str = "chainproof.golang.has_reached_router";

#[derive(Clone, Copy, PartialEq)]
pub enum Lookout {
    First,
    BeforeRouter,
}

fn end_of(direction: Direction) -> &'static str {
    direction.pick("chainproof.golang.has_request_ended", "chainproof.golang.has_response_ended")
}

fn is_noted(filter: Filter, key: &str) -> bool {
    envoy::fetch(|value| envoy::http_get_filter_state_bytes(filter, Buffer::of(key.as_bytes()), value)).is_some()
}

fn note(filter: Filter, key: &str) {
    if !is_noted(filter, key) {
        envoy::http_set_filter_state_bytes(filter, Buffer::of(key.as_bytes()), Buffer::of(b"true"));
    }
}

impl Lookout {
    /// For data, and for trailers.
    pub fn see(self, filter: Filter, direction: Direction, is_end: bool) {
        if is_end {
            note(filter, end_of(direction));
        }
        if self == Self::BeforeRouter && envoy::http_get_body_size(filter, Body::RequestChunk) > 0 {
            note(filter, HAS_REACHED_ROUTER);
        }
    }
}

/// If so and a filter has not seen the end, then an earlier one holds it.
pub fn has_ended(filter: Filter, direction: Direction) -> bool {
    is_noted(filter, end_of(direction))
}

/// The router keeps what it has sent in the buffer, in case of a retry, and must not get that again. Until it has got
/// any, the buffer is that of a filter which collects the body there, and needs it whole.
pub fn take_routers_copy(filter: Filter) -> Option<Vec<u8>> {
    is_noted(filter, HAS_REACHED_ROUTER).then(|| filter.take_body(Body::RequestBuffer))
}

/// Past the limit Envoy would stop reading the request, and the router would have given up its copy.
pub fn restore_routers_copy(filter: Filter, mut copy: Vec<u8>) {
    copy.extend(filter.take_body(Body::RequestBuffer));
    if !copy.is_empty() && copy.len() as u64 <= envoy::http_get_buffer_limit(filter) {
        envoy::http_append_body(filter, Body::RequestBuffer, Buffer::of(&copy));
    }
}
