//! What the client and the servers have in common: streams, TLS and certificates.

pub(crate) mod authority;
pub(crate) mod opening;
pub(crate) mod proxy_header;
mod stream;
pub(crate) mod tls;

pub(crate) use stream::Stream;
