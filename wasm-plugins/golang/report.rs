//! What the host tells the harness, through Envoy's log.

use crate::envoy::{self, Buffer};

const WARNING: u32 = 3;
const ERROR: u32 = 4;
pub const LEVELS: std::ops::RangeInclusive<u32> = 0..=5;

/// A line that the filter logs of its own accord.
pub fn log(level: u32, message: &[u8]) {
    envoy::log(level.min(*LEVELS.end()), Buffer::of(&[b"golang log: ", message].concat()));
}

/// Something that the user should know, and that changes no result.
pub fn note(message: &str) {
    log(WARNING, message.as_bytes());
}

/// An error of the request at hand, or the reason why a config is refused. `mark` is the filter's, or empty.
pub fn failure(mark: &str, message: &str) {
    envoy::log(ERROR, Buffer::of(format!("golang failure {mark}: {message}").as_bytes()));
}

/// `call` is named as the filter's author wrote it.
pub fn unserved(mark: &str, call: &str) {
    failure(mark, &format!("chainproof cannot serve {call}"));
}
