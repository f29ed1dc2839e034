//! Two Gateways end TLS with one certificate. A browser then uses one connection for the hosts of both, and the server
//! that it came to has no route for the other's.

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::{Gateway, Kind, Server, selects};
use itertools::Itertools;

use crate::lint::rule::Rule;

/// How many servers with one certificate are compared, so that many of them take linear time.
const MOST_COMPARED: usize = 64;

pub(super) struct SharedCertificate;

impl Rule for SharedCertificate {
    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let mut holders = Vec::new();
        for gateway in mesh.store.gateways.iter().filter(|it| it.meta.kind == Kind::Gateway && !it.meta.is_installed())
        {
            for (index, server) in gateway.servers.iter().enumerate() {
                holders.extend(certificate(server).map(|name| ((name, server.port), Holder { gateway, index })));
            }
        }
        let mut findings = Vec::new();
        for holders in holders.into_iter().into_group_map().into_values() {
            for Holder { gateway, index } in &holders {
                let meta = &gateway.meta;
                let others = holders.iter().take(MOST_COMPARED).map(|other| other.gateway);
                let mut on_its_pods = others.filter(|other| selects(&gateway.selector, &other.selector));
                let Some(other) = on_its_pods.find(|other| other.meta.id() != meta.id()) else { continue };
                let message = format!(
                    "{meta} has the certificate of {}, so a browser that keeps its connection to the one gets 404 \
                    for the hosts of the other",
                    other.meta
                );
                let finding = Code::SharedCertificate.at(meta.locate(&format!("/spec/servers/{index}/tls")), message);
                let finding = finding.help("list all the certificate's hosts in one server");
                findings.push(finding.istioctl(Istioctl::GatewayDuplicateCertificate));
            }
        }
        findings
    }
}

struct Holder<'a> {
    gateway: &'a Gateway,
    /// The place of its server.
    index: usize,
}

/// The name of its Secret or its file.
fn certificate(server: &Server) -> Option<&String> {
    let tls = server.tls.as_ref().filter(|_| server.serves_http())?;
    [&tls.credential_name, &tls.server_certificate].into_iter().find(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lint::testing::Expected::{Nothing, TwiceIfPedantic};
    use crate::lint::testing::{check, gateway};

    #[test]
    fn two_gateways_on_one_proxy_share_a_certificate() {
        let secure = |name: &str, secret: &str| {
            let tls = format!("tls: {{mode: SIMPLE, credentialName: {secret}}}");
            gateway(
                name,
                &format!("{{port: {{number: 443, name: https, protocol: HTTPS}}, hosts: [{name}.com], {tls}}}"),
            )
        };
        for (other, expected) in [
            (secure("b", "site"), TwiceIfPedantic("[IST0138]")),
            (secure("b", "own"), Nothing),
            (secure("b", "site").replace("ingressgateway", "inner"), Nothing),
        ] {
            check(Code::SharedCertificate, &(secure("a", "site") + &other), expected);
        }
    }
}
