//! A sidecar's outbound listeners (L6, L7).

use std::collections::{BTreeMap, HashSet};
use std::net::IpAddr;

use serde_json::{Value, json};

use super::{PLAIN_HTTP, listener, socket_site};
use crate::config::{Chain, Listener, Role};
use crate::manifest::{Context, Protocol, Service, VirtualService};
use crate::names::VIRTUAL_OUTBOUND;
use crate::plan::Planner;
use crate::plan::chain::{Site, rds};
use crate::plan::clusters::{BLACK_HOLE, PASSTHROUGH};
use crate::plan::matching::{Knowledge, ListenerSite, RouteSite};
use crate::plan::patch::Built;
use crate::plan::routes::{catch_all, route_configuration, virtual_host};

const CAPTURE_PORT: u16 = 15001;
const ROLE: Role = Role::SidecarOutbound;
const CONTEXT: Context = Context::SidecarOutbound;

type Members<'s> = Vec<(&'s Service, Protocol)>;

pub(super) fn build(planner: &Planner) -> (Vec<Listener>, Vec<Value>) {
    let (services, sidecar, namespace) = (planner.visible_services(), planner.sidecar(), &planner.proxy.namespace);
    let mut declared: std::collections::BTreeSet<_> =
        services.iter().flat_map(|service| &service.ports).map(|port| port.number).collect();
    // A port that a Sidecar or `exportTo` hides is declared all the same.
    let dialled = planner.options.connections.iter().filter_map(|connection| connection.port);
    declared.extend(dialled.filter(|port| !planner.mesh.store.services_by_port.get(port).is_empty()));
    let assumed: Vec<_> = planner.gaps(ROLE, &declared, &[80]).iter().map(|gap| gap.service(namespace)).collect();

    let ports = services.iter().flat_map(|&service| service.ports.iter().map(move |port| (service, port)));
    let in_scope: Vec<_> =
        ports.filter(|(service, port)| sidecar.is_none_or(|s| s.admits(namespace, service, port.number))).collect();
    let mut sockets: BTreeMap<(u16, Option<IpAddr>), Members> = BTreeMap::new();
    for (service, port) in in_scope.iter().copied().chain(assumed.iter().map(|service| (service, &service.ports[0]))) {
        let address = service.address.filter(|_| !port.protocol.is_http());
        sockets.entry((port.number, address)).or_default().push((service, port.protocol));
    }
    let built =
        sockets.iter().map(|(&(port, address), members)| planner.outbound_listener(port, address, members)).collect();
    let mut listeners = planner.patch_listeners(built, Some(CONTEXT));

    let site = socket_site(VIRTUAL_OUTBOUND.to_owned(), CAPTURE_PORT, CONTEXT, Knowledge::Open);
    let black_hole =
        json!({"name": "virtualOutbound-blackhole", "filter_chain_match": {"destination_port": CAPTURE_PORT}});
    let chains =
        [(black_hole, BLACK_HOLE), (json!({"name": "virtualOutbound-catchall-tcp"}), planner.unknown_traffic())];
    let chains =
        chains.map(|(body, cluster)| planner.bare_chain(Site::new(&site, ROLE, body, 0, Protocol::Tcp), cluster));
    let mut capture = listener(&site, "0.0.0.0", chains.into());
    capture.listener.body["use_original_dst"] = true.into();
    listeners.extend(planner.patch_listeners(vec![capture], None));

    let clusters = planner.outbound_clusters(in_scope.into_iter().map(|(service, port)| (service, port.number)));
    (listeners, planner.patch_clusters(clusters, CONTEXT))
}

impl<'a> Planner<'a> {
    fn unknown_traffic(&self) -> &'static str {
        let is_closed =
            self.sidecar().and_then(|sidecar| sidecar.registry_only).unwrap_or(self.mesh.config.is_registry_only());
        if is_closed { BLACK_HOLE } else { PASSTHROUGH }
    }

    pub(super) fn mesh_routes(&self, service: &Service) -> Option<&'a VirtualService> {
        self.mesh.store.mesh_routes_by_host.get(&service.host).first().map(|routes| &**routes)
    }

    /// Where TCP traffic for a service goes.
    pub(super) fn tcp_destination(&self, service: &Service, port: u16) -> String {
        let route = self
            .mesh_routes(service)
            .and_then(|routes| routes.tcp.iter().chain(&routes.tls).find(|route| route.covers(port)));
        match route.and_then(|route| route.route.first()) {
            Some(to) => self.destination_cluster(&to.destination, port),
            None => self.cluster_for(&service.host, Some(port), "", port),
        }
    }

    fn outbound_listener(&self, port: u16, address: Option<IpAddr>, members: &Members) -> Built {
        let bind = address.map_or_else(|| "0.0.0.0".to_owned(), |address| address.to_string());
        let site = socket_site(format!("{bind}_{port}"), port, CONTEXT, Knowledge::Open);
        let has_dynamic_dns = |service: &Service| service.has_dynamic_dns && service.host.starts_with('*');
        let mut chains = Vec::new();
        let mut matches = HashSet::new();
        for &(service, protocol) in members.iter().filter(|(_, protocol)| !protocol.is_http()) {
            let sni =
                (address.is_none() && matches!(protocol, Protocol::Https | Protocol::Tls)).then_some(&service.host);
            if matches.insert(sni) {
                let body =
                    sni.map_or_else(|| json!({}), |host| json!({"filter_chain_match": {"server_names": [host]}}));
                let site =
                    Site { has_dynamic_dns: has_dynamic_dns(service), ..Site::new(&site, ROLE, body, port, protocol) };
                chains.push(self.tcp_chain(
                    site,
                    &format!("outbound|{port}||{}", service.host),
                    &self.tcp_destination(service, port),
                ));
            }
        }
        let http: Members = members
            .iter()
            .copied()
            .filter(|(_, protocol)| protocol.is_http() || *protocol == Protocol::Undeclared)
            .collect();
        if let Some(&(first, protocol)) = http.first() {
            let name = if address.is_some() { format!("{}:{port}", first.host) } else { port.to_string() };
            self.outbound_routes(&name, port, &http);
            let body = json!({"filter_chain_match": {"transport_protocol": "raw_buffer", "application_protocols": PLAIN_HTTP}});
            let has_dynamic_dns = http.iter().any(|(service, _)| has_dynamic_dns(service));
            chains.insert(
                0,
                self.http_chain(Site { has_dynamic_dns, ..Site::new(&site, ROLE, body, port, protocol) }, rds(&name)),
            );
        }
        if !matches.contains(&None) {
            chains.push(self.passthrough_chain(&site));
        }
        let mut built = listener(&site, &bind, chains);
        built.listener.body["bind_to_port"] = false.into();
        built
    }

    fn passthrough_chain(&self, listener: &ListenerSite) -> Chain {
        let site = Site::new(listener, ROLE, json!({"name": "PassthroughFilterChain"}), 0, Protocol::Tcp);
        Chain { is_default: true, ..self.bare_chain(site, self.unknown_traffic()) }
    }

    fn outbound_routes(&self, name: &str, port: u16, members: &Members) {
        let mut taken = HashSet::from(["*".to_owned()]);
        let mut hosts = Vec::new();
        for (service, _) in members {
            let mut domains = vec![service.host.clone()];
            if let Some(stem) = service.host.strip_suffix(".svc.cluster.local") {
                domains.extend((service.namespace == self.proxy.namespace).then(|| service.name.clone()));
                domains.extend([stem.to_owned(), format!("{stem}.svc")]);
            }
            domains.retain(|domain| taken.insert(domain.clone()));
            let mut routes = self.http_routes(self.mesh_routes(service).as_slice(), port);
            if routes.is_empty() {
                routes.push(catch_all("default", &self.cluster_for(&service.host, Some(port), "", port)));
            }
            hosts.extend(
                (!domains.is_empty()).then(|| virtual_host(format!("{}:{port}", service.host), domains, routes)),
            );
        }
        let (fallback, route) = match self.unknown_traffic() {
            PASSTHROUGH => ("allow_any", catch_all("allow_any", PASSTHROUGH)),
            _ => (
                "block_all",
                json!({"name": "block_all", "match": {"prefix": "/"}, "direct_response": {"status": 502}}),
            ),
        };
        hosts.push(virtual_host(fallback.to_owned(), vec!["*".to_owned()], vec![route]));
        let site = RouteSite::new(name.to_owned(), CONTEXT, name.parse().into_iter().collect(), Knowledge::Open);
        self.routes.borrow_mut().push(self.patch_routes(&site, route_configuration(name, hosts)));
    }
}
