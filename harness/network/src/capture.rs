//! Which connections of a pod are redirected to its sidecar (NW2).

use std::net::{IpAddr, SocketAddr};

use chainproof_mesh::Proxy;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::CAPTURE_ANNOTATIONS;
use ipnet::IpNet;

use crate::{Dataplane, Pod};

/// The agent's status port, its health port and Envoy's metrics.
const PROXY_PORTS: [u16; 3] = [15020, 15021, 15090];

/// The annotations that this file acts on.
const MODELLED: [&str; 6] = [
    "includeInboundPorts",
    "excludeInboundPorts",
    "includeOutboundPorts",
    "excludeOutboundPorts",
    "includeOutboundIPRanges",
    "excludeOutboundIPRanges",
];

/// Whether a finding reports an annotation that a proxy's plan leaves out, but that a path follows.
pub fn is_about_capture(finding: &Finding) -> bool {
    let key = finding.part.as_ref().and_then(|part| part.pointer.split_once("/annotations/"));
    let key = key.map(|(_, escaped)| escaped.replace("~1", "/")).unwrap_or_default();
    finding.code == Code::NotModelled
        && key.strip_prefix(CAPTURE_ANNOTATIONS).is_some_and(|name| MODELLED.contains(&name))
}

/// The entries of one of the pod's annotations. `None` if it has no such annotation.
fn listed<'p>(pod: &'p Pod, name: &str) -> Option<Vec<&'p str>> {
    let written = pod.annotations.get(&format!("{CAPTURE_ANNOTATIONS}{name}"))?;
    Some(written.split(',').map(str::trim).collect())
}

fn has_port(entries: &[&str], port: u16) -> bool {
    entries.iter().any(|entry| entry.parse() == Ok(port))
}

fn has_address(entries: &[&str], address: IpAddr) -> bool {
    entries.iter().any(|entry| entry.parse::<IpNet>().is_ok_and(|range| range.contains(&address)))
}

impl Pod {
    /// The inbound side of its sidecar, if the connections to this port come to that.
    pub fn sidecar_on(&self, port: u16) -> Option<&Proxy> {
        match &self.dataplane {
            Dataplane::Sidecar { inbound, .. } if captures_inbound(self, inbound, port) => Some(inbound),
            _ => None,
        }
    }
}

/// Exclusions count only where all ports are included.
pub(crate) fn captures_inbound(pod: &Pod, proxy: &Proxy, port: u16) -> bool {
    if proxy.interception_mode() == "NONE" {
        return false;
    }
    match listed(pod, "includeInboundPorts") {
        Some(included) if included != ["*"] => has_port(&included, port),
        _ => !PROXY_PORTS.contains(&port) && !has_port(&listed(pod, "excludeInboundPorts").unwrap_or_default(), port),
    }
}

/// An exclusion goes before an inclusion.
pub(crate) fn captures_outbound(pod: &Pod, proxy: &Proxy, to: SocketAddr) -> bool {
    let entries = |name| listed(pod, name).unwrap_or_default();
    let is_excluded = has_port(&entries("excludeOutboundPorts"), to.port())
        || has_address(&entries("excludeOutboundIPRanges"), to.ip());
    let is_included = has_port(&entries("includeOutboundPorts"), to.port())
        || listed(pod, "includeOutboundIPRanges").is_none_or(|ranges| ranges == ["*"] || has_address(&ranges, to.ip()));
    proxy.interception_mode() != "NONE" && is_included && !is_excluded
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::testing::resource;

    use crate::testing::{deployment, first_leg, with_network};

    fn with(annotation: &str) -> String {
        deployment("shop/job", &format!("annotations: {{traffic.sidecar.istio.io/{annotation}}}"))
            + &resource(
                "Service",
                "shop/job",
                "selector: {app: job}, ports: [{name: a, port: 80}, {name: b, port: 15090}]",
            )
    }

    #[test]
    fn only_the_annotations_that_are_followed_do_not_count_against_a_path() {
        for (annotation, is_followed) in [("excludeOutboundPorts: '81'", true), ("excludeInterfaces: eth1", false)] {
            with_network("istio-1.30", &with(annotation), |network| {
                let left_out = network.mesh.findings.iter().filter(|finding| finding.code.leaves_out());
                assert_eq!(Vec::from_iter(left_out.map(super::is_about_capture)), [is_followed], "{annotation}");
            });
        }
    }

    #[test]
    fn annotations_say_what_leaves_by_the_sidecar() {
        for (annotation, is_captured) in [
            ("excludeOutboundPorts: '81, 80'", false),
            ("excludeOutboundPorts: '81'", true),
            ("excludeOutboundIPRanges: 198.51.100.0/24", false),
            ("excludeOutboundIPRanges: 10.0.0.0/8", true),
            ("includeOutboundIPRanges: 10.0.0.0/8", false),
            ("includeOutboundIPRanges: ''", false),
            ("includeOutboundIPRanges: '', traffic.sidecar.istio.io/includeOutboundPorts: '80'", true),
            ("includeOutboundIPRanges: '*'", true),
        ] {
            let leg = first_leg(&with(annotation), "shop/job", "198.51.100.9:80");
            assert_eq!(leg.contains("sidecar-outbound"), is_captured, "{annotation}: {leg}");
        }
    }

    #[test]
    fn annotations_say_what_comes_in_by_the_sidecar() {
        for (annotation, port, is_captured) in [
            ("excludeInboundPorts: '80'", 80, false),
            ("excludeInboundPorts: '81'", 80, true),
            ("excludeInboundPorts: '81'", 15090, false),
            ("includeInboundPorts: '81'", 80, false),
            ("includeInboundPorts: '81,80'", 80, true),
            ("includeInboundPorts: ''", 80, false),
        ] {
            let leg = first_leg(&with(annotation), "old/cron", &format!("job.shop:{port}"));
            assert_eq!(leg.contains("sidecar-inbound"), is_captured, "{annotation}: {leg}");
        }
    }
}
