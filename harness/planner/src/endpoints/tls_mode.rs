//! The TLS mode by which an endpoint says that it takes the mesh's mTLS (EP5).

pub const ISTIO_TLS: &str = "istio";
