//! What gRPC adds to HTTP/2: a frame around each message, and a status of its own.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use chainproof_source::Text;
use hyper::HeaderMap;
use hyper::header::CONTENT_TYPE;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub(crate) const MEDIA_TYPE: &str = "application/grpc";
pub(crate) const STATUS: &str = "grpc-status";
const UNCOMPRESSED: &[u8] = &[0];

/// In the order of their numbers.
const NAMES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

/// Written as a name, such as `UNAVAILABLE`, or as its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GrpcStatus(pub(crate) u16);

impl GrpcStatus {
    pub const OK: Self = Self(0);

    pub(crate) fn among(headers: &HeaderMap) -> Option<Self> {
        headers.get(STATUS)?.to_str().ok()?.parse().ok().map(Self)
    }
}

impl fmt::Display for GrpcStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match NAMES.get(usize::from(self.0)) {
            Some(name) => f.write_str(name),
            None => self.0.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for GrpcStatus {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let Text(written) = Text::deserialize(input)?;
        let is_meant =
            |(number, name): &(u16, &str)| name.eq_ignore_ascii_case(&written) || written == number.to_string();
        let found = (0..).zip(NAMES).find(is_meant).map(|(number, _)| Self(number));
        found.ok_or_else(|| D::Error::custom("expected a gRPC status, such as OK or UNAVAILABLE, or a number up to 16"))
    }
}

impl schemars::JsonSchema for GrpcStatus {
    fn schema_name() -> Cow<'static, str> {
        "GrpcStatus".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let words = NAMES.into_iter().map(Value::from).chain((0..NAMES.len()).map(Value::from));
        schemars::json_schema!({"enum": Vec::from_iter(words)})
    }
}

/// gRPC-Web is another protocol, though its media type starts the same.
pub(crate) fn is_call(headers: &HeaderMap) -> bool {
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    media_type.is_some_and(|written| written.split('+').next() == Some(MEDIA_TYPE))
}

pub(crate) fn frame(message: &[u8]) -> Bytes {
    [UNCOMPRESSED, &(message.len() as u32).to_be_bytes(), message].concat().into()
}

/// All of them, without their frames. `None` for a body that is not a row of uncompressed messages.
pub(crate) fn messages(mut body: &[u8]) -> Option<Bytes> {
    let mut messages = Vec::new();
    while !body.is_empty() {
        let (length, rest) = body.strip_prefix(UNCOMPRESSED)?.split_first_chunk()?;
        let (message, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        messages.extend_from_slice(message);
        body = rest;
    }
    Some(messages.into())
}
