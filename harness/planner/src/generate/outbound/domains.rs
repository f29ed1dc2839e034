//! The names by which a sidecar's application can call a service (SC12).

use std::net::IpAddr;

use chainproof_mesh::Proxy;
use chainproof_resources::{Address, Resolution, Service};

pub struct Domain {
    pub name: String,
    /// A shortened name, which gives way to a service that has it as its full name.
    pub is_alternative: bool,
}

pub fn of_service(service: &Service, address: Address, proxy: &Proxy) -> Vec<Domain> {
    let mut domains = Vec::with_capacity(6);
    for host in [&service.host].into_iter().chain(&service.aliases) {
        domains.push(Domain { name: bracketed(host), is_alternative: false });
        domains.extend(alternatives(host, proxy).into_iter().map(|name| Domain { name, is_alternative: true }));
    }
    let plain = |name| Domain { name, is_alternative: false };
    if service.resolution == Resolution::None && service.is_kubernetes() {
        let of_pods: Vec<_> = domains.iter().map(|domain| plain(format!("*.{}", domain.name))).collect();
        domains.extend(of_pods);
    }
    match address {
        Address::Ip(address) => domains.push(plain(bracketed(&address.to_string()))),
        Address::Range(address, length) => domains.push(plain(bracketed(&format!("{address}/{length}")))),
        Address::None | Address::Allocated(_) => {}
    }
    domains
}

/// The absolute name, and what cluster DNS completes to the host for the proxy's pod.
pub fn alternatives(host: &str, proxy: &Proxy) -> Vec<String> {
    let mut names = Vec::new();
    if host.parse::<IpAddr>().is_err() {
        names.push(format!("{host}."));
    }
    if let Some(stem) = proxy.cluster_domain.stem(host)
        && let Some((name, home)) = stem.split_once('.')
    {
        if home == proxy.namespace {
            names.extend([name.to_owned(), format!("{stem}.svc"), stem.to_owned()]);
        } else {
            names.extend([stem.to_owned(), format!("{stem}.svc")]);
        }
    }
    names
}

/// An IPv6 address as a Host header has it.
pub fn bracketed(host: &str) -> String {
    if host.contains(':') { format!("[{host}]") } else { host.to_owned() }
}
