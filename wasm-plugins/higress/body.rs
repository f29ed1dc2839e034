//! Copies of a request's body, since stock Envoy keeps none for a replay.

use std::cell::{Cell, RefCell};

use crate::Filter;
use crate::envoy::Stream;

const FORWARDED_STATE: &str = "chainproof.forwarded_body";

/// The body as it passes one place in the chain.
#[derive(Default)]
pub struct BodyCopy {
    pub bytes: RefCell<Vec<u8>>,
    pub is_whole: Cell<bool>,
}

impl BodyCopy {
    pub fn take_part(&self, stream: &Stream, is_last: bool) {
        self.bytes.borrow_mut().extend(stream.request_part());
        self.is_whole.set(is_last);
    }
}

/// Stands in front of the router.
#[derive(Default)]
pub struct ForwardedBody(BodyCopy);

impl ForwardedBody {
    /// `None` unless the router got all of it.
    pub fn of(stream: &Stream) -> Option<Vec<u8>> {
        stream.filter_state(FORWARDED_STATE)
    }
}

impl Filter for ForwardedBody {
    fn on_request_part(&self, stream: &Stream, is_last: bool) {
        self.0.take_part(stream, is_last);
        if is_last {
            stream.set_filter_state(FORWARDED_STATE, &self.0.bytes.take());
        }
    }
}
