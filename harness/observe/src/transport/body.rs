//! The body of a request or a response, read to its end.

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::Incoming;

/// What a body has beyond this is read and dropped.
const KEPT_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Whole {
    pub data: Bytes,
    pub trailers: HeaderMap,
}

/// As much as comes, even if the stream is then reset.
pub(crate) async fn read(mut body: Incoming) -> Whole {
    let mut kept = Vec::new();
    let mut trailers = HeaderMap::new();
    while let Some(Ok(frame)) = body.frame().await {
        match frame.into_data() {
            Ok(data) => kept.extend_from_slice(&data[..data.len().min(KEPT_BYTES - kept.len())]),
            Err(other) => trailers = other.into_trailers().unwrap_or_default(),
        }
    }
    Whole { data: kept.into(), trailers }
}
