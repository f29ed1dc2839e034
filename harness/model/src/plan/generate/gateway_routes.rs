//! A gateway's route configurations (L3, D11).

use std::collections::BTreeMap;

use serde_json::Value;

use super::routes::{http_routes, route_configuration, virtual_host};
use super::{ListenerSite, RouteSite, Routes};
use crate::manifest::{Context, VirtualService};
use crate::plan::select::{BoundServer, Knowledge, Selection};

struct Host<'a> {
    domain: &'a str,
    body: Value,
    knowledge: Knowledge,
}

/// The route configuration of one chain, and its name.
pub fn generate(selection: &Selection, listener: &ListenerSite, servers: &[BoundServer]) -> (String, Routes) {
    let mut site = site(listener, servers);
    let name = site.name.clone();
    let hosts = hosts(selection, servers);
    if selection.mesh.control_plane.has_scoped_routes() {
        let port = listener.port.unwrap_or_default();
        let scope = |Host { domain, body, knowledge }| {
            let site = RouteSite::new(format!("higress-rds-{port}.{domain}"), Context::Gateway, Vec::new(), knowledge);
            let body = route_configuration(&site.name, vec![body]);
            (site, body)
        };
        return (name.clone(), Routes::Scoped { name, scopes: hosts.into_iter().map(scope).collect() });
    }
    site.hosts = Knowledge::declared_if(hosts.iter().any(|host| host.knowledge == Knowledge::Declared));
    let body = route_configuration(&name, hosts.into_iter().map(|host| host.body).collect());
    (name, Routes::Plain(site, body))
}

fn site(listener: &ListenerSite, servers: &[BoundServer]) -> RouteSite {
    let first = &servers[0].server;
    let ports = servers.iter().map(|bound| bound.server.port).collect();
    let plain_name = format!("http.{}", listener.port.unwrap_or_default());
    let mut site = RouteSite::new(plain_name, Context::Gateway, ports, listener.knowledge);
    if first.tls.is_some() {
        site.name = format!("https.{}.{}.{}", first.port, first.port_name, first.gateway);
        if let Some((name, namespace)) = first.gateway.rsplit_once('.').filter(|_| first.bind.is_empty()) {
            (site.port_name, site.gateway) = (first.port_name.clone(), format!("{namespace}/{name}"));
        }
    }
    if !first.bind.is_empty() {
        site.name = format!("{}.{}", site.name, first.bind);
    }
    site
}

/// By domain, and the assumed ones last.
fn hosts<'a>(selection: &Selection, servers: &'a [BoundServer]) -> Vec<Host<'a>> {
    let mut routed: BTreeMap<(bool, &str), (u16, Vec<&VirtualService>)> = BTreeMap::new();
    for bound in servers {
        for routes in bound.http_routes() {
            for domain in &routes.hosts {
                let (_, sources) = routed.entry((routes.is_assumed, domain)).or_insert((bound.server.port, Vec::new()));
                if !sources.iter().any(|held| std::ptr::eq(*held, &*routes.source)) {
                    sources.push(&routes.source);
                }
            }
        }
    }
    let mut hosts = Vec::new();
    for ((is_assumed, domain), (port, sources)) in routed {
        let routes = http_routes(selection, &sources, port);
        let body = virtual_host(format!("{domain}:{port}"), vec![domain.to_owned()], routes);
        hosts.push(Host { domain, body, knowledge: Knowledge::declared_if(!is_assumed) });
    }
    hosts
}
