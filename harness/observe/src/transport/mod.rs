//! What the client and the servers have in common: streams, TLS, certificates, gRPC and WebSocket.

pub(crate) mod authority;
pub(crate) mod body;
pub(crate) mod grpc;
pub mod gzip;
pub(crate) mod opening;
pub(crate) mod proxy_header;
mod stream;
pub(crate) mod tls;
pub(crate) mod websocket;

pub(crate) use stream::Stream;
