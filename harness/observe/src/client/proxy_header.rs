//! The PROXY protocol header (version 2), with which the client tells Envoy who it is and what it dialled.

use std::net::{IpAddr, SocketAddr};

use crate::instrument::headers::PRINCIPAL_TLV;

const SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
const VERSION_2_PROXY: u8 = 0x21;
const TCP_OVER_IPV4: u8 = 0x11;
const TCP_OVER_IPV6: u8 = 0x21;

pub(crate) fn encode(source: SocketAddr, destination: SocketAddr, principal: &str) -> Vec<u8> {
    let as_ipv6 = |address| match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
        IpAddr::V6(address) => address.octets(),
    };
    let (family, mut body) = match (source.ip(), destination.ip()) {
        (IpAddr::V4(from), IpAddr::V4(to)) => (TCP_OVER_IPV4, [from.octets(), to.octets()].concat()),
        (from, to) => (TCP_OVER_IPV6, [as_ipv6(from), as_ipv6(to)].concat()),
    };
    body.extend([source.port(), destination.port()].into_iter().flat_map(u16::to_be_bytes));
    body.push(PRINCIPAL_TLV);
    body.extend(with_length(principal.as_bytes()));
    [SIGNATURE, &[VERSION_2_PROXY, family], &with_length(&body)].concat()
}

/// An identity's parts are checked to be short, so the length fits.
fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}
