//! What the client and the servers have in common: streams, TLS and certificates.

pub(crate) mod authority;
mod stream;
pub(crate) mod tls;

pub(crate) use stream::Stream;
