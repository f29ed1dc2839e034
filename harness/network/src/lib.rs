//! What lies between the proxies: DNS, Services, traffic capture and ztunnel. It is modelled from source, and does no I/O.
//!
//! A [`Network`] answers one question in three forms: where does this connection come next? It may start at an
//! application ([`Network::leave_pod`]), outside the cluster ([`Network::enter`]), or at a proxy's cluster
//! ([`Network::leave_proxy`]). The answer is a [`Leg`], which ends at an Envoy, at a server, or in a [`Refusal`].

mod alike;
mod capture;
mod dns;
mod entrance;
mod exit;
mod facts;
mod ingress;
mod leg;
mod network;
mod network_policies;
mod place;
mod pod;
mod refusal;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod walk;
pub mod ztunnel;

pub use alike::Clients;
pub use capture::is_about_capture;
pub use entrance::Entrance;
pub use exit::Exit;
pub use facts::{Facts, RequestHead};
pub use leg::{End, Leg, Preference, Server, Side, TlsUse, ZtunnelHop};
pub use network::{Network, ServedPort, UnknownWorkload};
pub use place::{Destination, Place};
pub use pod::{Dataplane, Pod};
pub use refusal::Refusal;
