//! The clients and fake services that few runs need: TLS, HTTP/2, webhooks and the gRPC fakes.
//!
//! Their libraries are mostly generic, and so are compiled into the crate that uses them. The release profile leaves
//! this one unoptimised, and each public function gives a boxed future or stream so that the code stays here.

pub mod authority;
pub mod fakes;
pub mod http2;
pub mod tls;
pub mod webhook;

use tokio::io::{AsyncRead, AsyncWrite};

pub trait Duplex: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Duplex for T {}

/// A connection, with or without TLS.
pub type Stream = Box<dyn Duplex>;
