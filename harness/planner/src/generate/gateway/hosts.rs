//! A gateway's virtual hosts (R10).

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use chainproof_resources::{Server, VirtualService};
use serde_json::Value;

use crate::generate::clusters::destination_cluster;
use crate::generate::routes::{RouteScope, affinity, catch_alls_last, http_routes, virtual_host};
use crate::select::{BoundServer, Knowledge, Selection};

/// The servers that share a connection manager, and so a route configuration.
pub(super) struct HttpChain<'a> {
    pub route_name: String,
    /// The pod's.
    pub port: u16,
    pub servers: &'a [BoundServer<'a>],
}

/// A virtual host whose routes are not copied in yet.
#[derive(Clone)]
pub(super) struct Host {
    name: String,
    pub domains: Vec<String>,
    /// Positions among the translations.
    sources: Vec<usize>,
    requires_tls: bool,
    session: Option<Value>,
    pub knowledge: Knowledge,
}

/// The virtual hosts of one route configuration.
pub(super) struct Hosts {
    pub hosts: Vec<Host>,
    /// The routes of each VirtualService, for each Gateway that it attaches to.
    translations: Vec<Vec<Value>>,
    counts_attempts: bool,
}

fn translate(selection: &Selection, server: &Server, source: &VirtualService) -> Vec<Value> {
    let scope = RouteScope {
        selection,
        labels: &selection.proxy.labels,
        gateway: &server.gateway,
        port: server.port,
        is_tls: server.tls.is_some(),
        cluster: &|to| destination_cluster(selection, to, server.port),
    };
    http_routes(source, &scope)
}

/// A host has that of the service of its own name, if its first VirtualService leads there (LS8).
fn session(selection: &Selection, domain: &str, source: &VirtualService) -> Option<Value> {
    let session = affinity::session(selection, selection.known_service(domain)?)?;
    source.destinations().any(|to| to.host == domain).then_some(session)
}

impl Host {
    /// The domain that it is named for.
    pub fn domain(&self) -> &str {
        &self.domains[0]
    }

    fn new(domain: &str, port: u16, knowledge: Knowledge) -> Self {
        let name = format!("{domain}:{port}");
        let domains = vec![domain.to_owned()];
        Self { name, domains, sources: Vec::new(), requires_tls: false, session: None, knowledge }
    }
}

impl Hosts {
    pub fn gather(selection: &Selection, servers: &[&BoundServer]) -> Self {
        let mut hosts = BTreeMap::new();
        let mut translations = Vec::new();
        let mut positions = HashMap::new();
        for BoundServer { server, routes: attached } in servers {
            for bound in attached {
                // Generated and assumed VirtualServices have no id of their own, so the shared value tells them apart.
                let key = (&server.gateway, Arc::as_ptr(&bound.source));
                if let Entry::Vacant(untranslated) = positions.entry(key) {
                    let routes = translate(selection, server, &bound.source);
                    if routes.is_empty() {
                        continue;
                    }
                    untranslated.insert(translations.len());
                    translations.push(routes);
                }
                for domain in &bound.hosts {
                    let new = || Host {
                        session: session(selection, domain, &bound.source),
                        ..Host::new(domain, server.port, Knowledge::declared_if(!bound.is_assumed))
                    };
                    let host = hosts.entry(domain.clone()).or_insert_with(new);
                    host.sources.push(positions[&key]);
                    host.requires_tls |= server.redirects_to_https();
                }
            }
            if server.redirects_to_https() {
                // Here a host keeps its namespace prefix, so no request can match it.
                for domain in server.hosts.iter().map(|host| host.to_ascii_lowercase()) {
                    let new = Host::new(&domain, server.port, Knowledge::Declared);
                    hosts.entry(domain).or_insert(new).requires_tls = true;
                }
            }
        }
        let mut hosts: Vec<_> = hosts.into_values().collect();
        if hosts.is_empty() {
            // It answers everything with 404.
            let port = servers[0].server.port;
            hosts.push(Host { name: format!("blackhole:{port}"), ..Host::new("*", port, Knowledge::Declared) });
        }
        Self { hosts, translations, counts_attempts: !selection.proxy_config.proxy_headers.attempt_count.disabled }
    }

    /// Hosts with the very same routes become one, named for the most specific.
    pub fn collapsed(mut self) -> Vec<Value> {
        let mut hosts = std::mem::take(&mut self.hosts);
        hosts.sort_by_key(|host| (host.domain().starts_with('*'), Reverse(host.domain().len())));
        let mut kept: Vec<Host> = Vec::new();
        // For each list of routes, the last kept host that has it.
        let mut latest: HashMap<Vec<usize>, usize> = HashMap::new();
        for host in hosts {
            let may_join =
                |other: &Host| host.knowledge == Knowledge::Declared && other.requires_tls == host.requires_tls;
            match latest.get(&host.sources) {
                Some(&position) if may_join(&kept[position]) => kept[position].domains.extend(host.domains),
                _ => {
                    latest.insert(host.sources.clone(), kept.len());
                    kept.push(host);
                }
            }
        }
        kept.sort_by_cached_key(|host| (host.knowledge == Knowledge::Assumed, host.name.clone()));
        kept.into_iter().map(|host| self.body(host)).collect()
    }

    pub fn body(&self, host: Host) -> Value {
        let mut routes: Vec<_> = host.sources.iter().flat_map(|&source| &self.translations[source]).cloned().collect();
        catch_alls_last(&mut routes);
        let mut body = virtual_host(host.name, host.domains, routes);
        if self.counts_attempts && (host.requires_tls || !host.sources.is_empty()) {
            body["include_request_attempt_count"] = true.into();
        }
        affinity::add_session(&mut body, host.session);
        if host.requires_tls {
            body["require_tls"] = "ALL".into();
        }
        body
    }
}
