//! The servers of a gateway that serve nothing, going by the input alone.

use std::borrow::Cow;

use chainproof_mesh::{Mesh, Proxy};
use chainproof_resources::hosts::HostIndex;
use chainproof_resources::{Server, TlsMode};

use crate::select::{BoundServer, Dropped, ServerGroup, Traffic, select};
use crate::{Coverage, Options};

#[derive(Default)]
pub struct Serving<'a> {
    pub dropped: Vec<Dropped<'a>>,
    pub unrouted: Vec<Unrouted<'a>>,
}

/// A server with hosts that no route takes.
pub struct Unrouted<'a> {
    pub server: &'a Server,
    pub hosts: Vec<&'a str>,
    /// Whether it reads requests, and so can answer them. Any other has no chain at all (R12).
    pub is_http: bool,
}

impl<'a> Serving<'a> {
    /// Empty unless the proxy is a gateway.
    pub fn of(mesh: &'a Mesh, proxy: &'a Proxy) -> Self {
        let options = Options { coverage: Coverage::Distinct, ..Options::default() };
        let Traffic::Gateway(mut traffic) = select(mesh, proxy, options).traffic else { return Self::default() };
        let mut dropped = std::mem::take(&mut traffic.dropped);
        // A listener is there once for each Service of its Gateway, and one of those may have its port.
        dropped.retain(|Dropped { server, cause }| {
            !matches!(cause, crate::DropCause::NotInService)
                || traffic.servers().all(|bound| bound.server.gateway != server.gateway)
        });
        let chains = traffic.listeners.values().flatten().flat_map(ServerGroup::by_chain);
        Self { dropped, unrouted: chains.flat_map(unrouted).collect() }
    }
}

/// The servers of a chain share their routes.
fn unrouted<'a>(chain: &[BoundServer<'a>]) -> Vec<Unrouted<'a>> {
    let mut routed = HostIndex::default();
    let reading = chain.iter().filter(|bound| bound.is_http());
    for host in reading.flat_map(BoundServer::http_routes).flat_map(|routes| &routes.hosts) {
        routed.add(host, ());
    }
    let mut unrouted = Vec::new();
    for bound in chain {
        let Cow::Borrowed(server) = bound.server else { continue };
        let is_http = bound.is_http();
        let is_served = if is_http {
            server.protocol.is_http() && server.redirects_to_https()
        } else {
            server.tls_mode() == Some(TlsMode::AutoPassthrough) || !bound.streams().is_empty()
        };
        let hosts = server.scoped_hosts().map(|(_, host)| host);
        let hosts: Vec<_> = hosts.filter(|host| routed.overlapping(&host.to_ascii_lowercase()).is_empty()).collect();
        if !is_served && !hosts.is_empty() {
            unrouted.push(Unrouted { server, hosts, is_http });
        }
    }
    unrouted
}
