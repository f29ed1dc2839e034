//! Stands on both sides of a plugin, and applies the buffer limit that it has asked for before it gets more of a body.

use crate::Filter;
use crate::envoy::{Metadata, Stream};
use crate::fork::LIMIT_PROPERTIES;

pub struct BufferLimit;

/// Each wish counts once, since both directions have one limit and the latest wish holds.
fn apply(stream: &Stream) {
    let new_wish = |property: &&str| {
        let wish = String::from_utf8(stream.filter_state(&format!("wasm.{property}"))?).ok()?;
        if stream.metadata(Metadata::Dynamic, property).is_some_and(|applied| applied == wish) {
            return None;
        }
        stream.note(property, &wish);
        wish.trim().parse().ok()
    };
    if let Some(limit) = LIMIT_PROPERTIES.iter().filter_map(new_wish).max() {
        stream.set_buffer_limit(limit);
    }
}

impl Filter for BufferLimit {
    /// The router reads the limit with the headers, and keeps that much of a body for a retry.
    fn on_request_headers(&self, stream: &Stream, _is_last: bool) {
        apply(stream);
    }

    fn on_request_part(&self, stream: &Stream, _is_last: bool) {
        apply(stream);
    }

    fn on_response_part(&self, stream: &Stream) {
        apply(stream);
    }
}
