//! What the upstream, or a service that a filter calls, is told to answer.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{BoxFuture, FutureExt};
use futures_util::stream::{self, StreamExt};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, StatusCode};

use crate::transport::grpc::{self, GrpcStatus};

pub(crate) type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// What the last chunk of an answer waits for.
pub(crate) type Hold = Option<BoxFuture<'static, ()>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    /// Default: 200.
    pub status: Option<u16>,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    /// In place of `body`.
    pub chunks: Vec<Chunk>,
    pub trailers: HeaderMap,
    /// For a gRPC call. Default: OK.
    pub grpc_status: Option<GrpcStatus>,
    pub delay: Duration,
    /// The server resets the connection, or the stream of HTTP/2, and gives no answer.
    pub reset: bool,
}

/// A part of a body, and how long the server waits before it sends that.
#[derive(Clone, Debug, PartialEq)]
pub struct Chunk {
    pub data: Bytes,
    pub delay: Duration,
}

async fn wait(delay: Duration) {
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
}

impl Answer {
    pub(crate) fn is_ok(&self) -> bool {
        self.status.is_none_or(|status| status == 200)
    }

    pub(crate) async fn wait(&self) {
        wait(self.delay).await;
    }

    pub(crate) fn into_response(self, mut hold: Hold) -> Response {
        let Self { status, headers, body, mut chunks, trailers, .. } = self;
        let mut response = Response::new(if chunks.is_empty() && trailers.is_empty() {
            Full::new(body.unwrap_or_default()).boxed_unsync()
        } else {
            chunks.extend(body.map(|data| Chunk { data, delay: Duration::ZERO }));
            let count = chunks.len();
            let data = stream::iter(chunks.into_iter().zip(1..)).then(move |(chunk, number)| {
                let hold = hold.take_if(|_| number == count && count > 1);
                chunk.frame(hold).boxed()
            });
            let trailers = (!trailers.is_empty()).then(|| Frame::trailers(trailers));
            StreamBody::new(data.chain(stream::iter(trailers)).map(Ok)).boxed_unsync()
        });
        *response.status_mut() = status.and_then(|status| StatusCode::from_u16(status).ok()).unwrap_or_default();
        *response.headers_mut() = headers;
        response
    }

    /// As a gRPC server gives it: with a message for the body or for each chunk, and else with an echo of the `call`.
    /// An answer that states what gRPC would add stays as it is.
    pub(crate) fn for_grpc(mut self, call: Bytes) -> Self {
        if !self.is_ok() || self.headers.contains_key(CONTENT_TYPE) || self.headers.contains_key(grpc::STATUS) {
            return self;
        }
        let status = self.grpc_status.unwrap_or_default();
        self.headers.insert(CONTENT_TYPE, HeaderValue::from_static(grpc::MEDIA_TYPE));
        self.trailers.entry(grpc::STATUS).or_insert(status.0.into());
        if self.body.is_some() || !self.chunks.is_empty() {
            for message in self.body.iter_mut().chain(self.chunks.iter_mut().map(|chunk| &mut chunk.data)) {
                *message = grpc::frame(message);
            }
        } else if status == GrpcStatus::OK {
            self.body = Some(call);
        } else {
            // A call that fails before any message has its trailers in its headers. Envoy retries only such a one.
            self.headers.extend(std::mem::take(&mut self.trailers));
        }
        self
    }
}

impl Chunk {
    async fn frame(self, hold: Hold) -> Frame<Bytes> {
        // hyper writes what it has only when the body keeps it waiting.
        tokio::task::yield_now().await;
        if let Some(hold) = hold {
            hold.await;
        }
        wait(self.delay).await;
        Frame::data(self.data)
    }
}

/// One answer for each attempt. The last also serves all later ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answers(pub Vec<Answer>);

impl Answers {
    /// For the attempt that has this many before it.
    pub(crate) fn after(&self, earlier: usize) -> Answer {
        self.0.get(earlier).or(self.0.last()).cloned().unwrap_or_default()
    }
}

impl From<Answer> for Answers {
    fn from(answer: Answer) -> Self {
        Self(vec![answer])
    }
}
