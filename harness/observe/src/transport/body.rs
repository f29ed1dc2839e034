//! The body of a request or a response, read to its end.

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::{Body, Incoming};
use hyper::header::CONTENT_ENCODING;

use super::{grpc, gzip};
use crate::header_text;

/// What a body has beyond this is read and dropped.
pub(super) const KEPT_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Whole {
    pub data: Bytes,
    pub trailers: HeaderMap,
    /// Whether the stream was reset before its end.
    pub is_cut: bool,
}

/// As much as comes, even if the stream is then reset.
pub(crate) async fn read(body: Incoming) -> Whole {
    read_in_parts(body, || ()).await
}

/// The same, and tells of each part that is not the end of the body.
pub(crate) async fn read_in_parts(mut body: Incoming, on_part: impl Fn()) -> Whole {
    let mut kept = Vec::new();
    let mut trailers = HeaderMap::new();
    while let Some(frame) = body.frame().await {
        let Ok(frame) = frame else { return Whole { data: kept.into(), trailers, is_cut: true } };
        if frame.data_ref().is_some_and(|data| !data.is_empty()) && !body.is_end_stream() {
            on_part();
        }
        match frame.into_data() {
            Ok(data) => kept.extend_from_slice(&data[..data.len().min(KEPT_BYTES - kept.len())]),
            Err(other) => trailers = other.into_trailers().unwrap_or_default(),
        }
    }
    Whole { data: kept.into(), trailers, is_cut: false }
}

/// A body as its reader takes it: decompressed.
pub struct Content {
    pub data: Bytes,
    /// For gRPC, the same without the frames around its messages.
    pub messages: Option<Bytes>,
    /// Whether the body may go on beyond what was kept.
    pub is_cut: bool,
}

impl Content {
    pub fn as_it_came(body: &Bytes) -> Self {
        Self { data: body.clone(), messages: None, is_cut: body.len() >= KEPT_BYTES }
    }

    /// Fails with the cause if the body is not what its headers say, or has an encoding other than gzip.
    pub fn of(headers: &HeaderMap, body: &Bytes) -> Result<Self, String> {
        let raw = Self::as_it_came(body);
        match header_text(headers, CONTENT_ENCODING.as_str()).to_ascii_lowercase().as_str() {
            _ if body.is_empty() => Ok(raw),
            "" | "identity" if grpc::is_call(headers) => Ok(Self { messages: grpc::messages(body), ..raw }),
            "" | "identity" => Ok(raw),
            "gzip" | "x-gzip" => match gzip::decompress(body) {
                Ok(plain) => Ok(Self::as_it_came(&plain)),
                Err(cause) => Err(format!("its content-encoding is gzip, and it does not decompress ({cause})")),
            },
            other => Err(format!("its content-encoding is `{other}`, and only gzip can be read")),
        }
    }
}
