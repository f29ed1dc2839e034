//! One request over HTTP/2.

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};

use crate::transport::Stream;

pub struct Exchange {
    pub response: BoxFuture<'static, hyper::Result<Response<Incoming>>>,
    /// Must be polled for the response to come. Dropping it closes the connection.
    pub connection: BoxFuture<'static, ()>,
}

pub fn send(stream: Stream, request: Request<Full<Bytes>>) -> BoxFuture<'static, hyper::Result<Exchange>> {
    Box::pin(async {
        let (mut sender, connection) =
            hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
        let response = sender.send_request(request).boxed();
        // With no sender left, the connection would end before the response's body.
        Ok(Exchange { response, connection: connection.map(move |_| drop(sender)).boxed() })
    })
}
