//! The PROXY protocol header (version 2), with which the client tells Envoy who it is and what it dialled, and a
//! hop's Envoy tells the harness which cluster it connects for.

use std::io;
use std::net::{IpAddr, SocketAddr};

use bytes::Buf;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::instrument::headers::{CLUSTER_TLV, PRINCIPAL_TLV, TICKET_TLV};

pub(crate) const SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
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
    body.push(TICKET_TLV);
    body.extend(with_length(source.port().to_string().as_bytes()));
    [SIGNATURE, &[VERSION_2_PROXY, family], &with_length(&body)].concat()
}

/// An identity's parts are checked to be short, so the length fits.
fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

/// What a hop's Envoy says of a connection that it makes for a client's.
#[derive(Debug, PartialEq)]
pub(crate) struct Forwarded {
    /// The client's port.
    pub ticket: u16,
    pub cluster: String,
}

/// Takes one header off the stream. `None` for a connection that has no client, such as a plugin's own call.
pub(crate) async fn read(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<Forwarded>> {
    let mut head = [0; SIGNATURE.len() + 2];
    stream.read_exact(&mut head).await?;
    let mut body = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut body).await?;
    Ok(decode(head[SIGNATURE.len() + 1], &body))
}

fn decode(family: u8, body: &[u8]) -> Option<Forwarded> {
    let mut rest = body.get(if family == TCP_OVER_IPV4 { 2 * 4 } else { 2 * 16 }..)?;
    let ticket = rest.try_get_u16().ok()?;
    let _destination_port = rest.try_get_u16().ok()?;
    loop {
        let kind = rest.try_get_u8().ok()?;
        let length = rest.try_get_u16().ok()?;
        let (value, after) = rest.split_at_checked(length.into())?;
        if kind == CLUSTER_TLV {
            return Some(Forwarded { ticket, cluster: String::from_utf8_lossy(value).into_owned() });
        }
        rest = after;
    }
}
