//! A waypoint's listeners (L8).

use chainproof_xds::proto::{any, object};
use serde_json::{Map, Value, json};

use super::{listener, original_destination, socket_site, tls_socket};
use crate::config::{Chain, Filter, Listener, Role};
use crate::manifest::{Context, Protocol, Service, ServicePort};
use crate::names::{HTTP_INSPECTOR_TYPE, STRING_VALUE_TYPE, WAYPOINT_MAIN};
use crate::plan::Planner;
use crate::plan::builtin::{built_in, listener_filter, peer_metadata, router};
use crate::plan::chain::{Site, manager, tcp_proxy};
use crate::plan::clusters::plain_cluster;
use crate::plan::matching::{Knowledge, ListenerSite, RouteSite};
use crate::plan::patch::Built;
use crate::plan::routes::{catch_all, route_configuration, virtual_host};

const CONTEXT: Context = Context::SidecarInbound;
const ORIGINATE: &str = "connect_originate";

pub(super) fn build(planner: &Planner) -> (Vec<Listener>, Vec<Value>) {
    let proxy = planner.proxy;
    let key = format!("{}/{}", proxy.namespace, proxy.gateway_name().unwrap_or_default());
    let mut services: Vec<&Service> =
        planner.mesh.store.services_by_waypoint.get(&key).iter().map(|service| &**service).collect();
    // The label is often on a Namespace that the input lacks.
    if services.is_empty() {
        services =
            planner.mesh.store.services_by_namespace.get(&proxy.namespace).iter().map(|service| &**service).collect();
        services.retain(|service| !service.labels.contains_key("istio.io/use-waypoint"));
        services
            .iter()
            .take(1)
            .for_each(|_| planner.fill(format!("the services of {} as those that use the waypoint", proxy.namespace)));
    }
    let knowledge = if services.is_empty() { Knowledge::Filled } else { Knowledge::Declared };
    let declared = services.iter().flat_map(|service| &service.ports).map(|port| port.number).collect();
    let assumed: Vec<_> =
        planner.gaps(Role::Waypoint, &declared, &[80]).iter().map(|gap| gap.service(&proxy.namespace)).collect();
    services.extend(&assumed);

    let internal = |name: &str| ListenerSite { name: name.to_owned(), port: None, context: CONTEXT, knowledge };
    let originate = Chain::new(json!({}), vec![tcp_proxy(ORIGINATE, ORIGINATE, "L8")]);
    let built = vec![
        connect_terminate(knowledge),
        planner.main_internal(&internal(WAYPOINT_MAIN), &services),
        listener(&internal(ORIGINATE), "", vec![originate]),
    ];
    let listeners = planner.patch_listeners(built, Some(CONTEXT));
    let fixed = [WAYPOINT_MAIN, "encap", ORIGINATE].map(|name| plain_cluster(name, "STATIC", knowledge));
    // Inbound clusters are not patched (P27).
    let generated = planner.outbound_clusters([]).into_iter().chain(fixed).map(|cluster| cluster.body);
    (listeners, generated.chain(planner.patch_clusters(Vec::new(), Context::SidecarOutbound)).collect())
}

fn connect_authority(layer: &str) -> Filter {
    let config = any(&format!("envoy.extensions.filters.{layer}.set_filter_state.v3.Config"), json!({}));
    built_in("connect_authority", config, &["L8"], "keeps the address that the tunnel is for")
}

fn connect_terminate(knowledge: Knowledge) -> Built {
    let site = socket_site("connect_terminate".to_owned(), 15008, CONTEXT, knowledge);
    let host = virtual_host("default".to_owned(), vec!["*".to_owned()], vec![catch_all("default", WAYPOINT_MAIN)]);
    let mut manager =
        manager(&site, Role::Waypoint, object([("route_config", route_configuration("default", vec![host]))]));
    manager.http =
        vec![peer_metadata("waypoint_downstream_peer_metadata", &["L8"]), connect_authority("http"), router()];
    listener(
        &site,
        "0.0.0.0",
        vec![Chain::new(json!({"name": "default", "transport_socket": tls_socket(true, true)}), vec![manager])],
    )
}

fn input(name: &str) -> Value {
    json!({"name": name, "typed_config": any(&format!("envoy.extensions.matching.common_inputs.network.v3.{name}"), json!({}))})
}

fn to_chain(name: &str) -> Value {
    json!({"action": {"name": name, "typed_config": any(STRING_VALUE_TYPE, json!({"value": name}))}})
}

fn by_protocol(http: &str, tcp: &str) -> Value {
    let map = json!({"'http/1.1'": to_chain(http), "'h2c'": to_chain(http)});
    json!({"matcher": {"matcher_tree": {"input": input("ApplicationProtocolInput"), "exact_match_map": {"map": map}}, "on_no_match": to_chain(tcp)}})
}

impl Planner<'_> {
    fn main_internal(&self, site: &ListenerSite, services: &[&Service]) -> Built {
        let mut chains = Vec::new();
        let mut ranges: Vec<Value> = Vec::new();
        for service in services.iter().filter(|service| !service.ports.is_empty()) {
            let mut by_port = Map::new();
            for port in &service.ports {
                let [http, tcp] =
                    ["http", "tcp"].map(|kind| format!("inbound-vip|{}|{kind}|{}", port.number, service.host));
                let (is_http, is_sniffed) = (port.protocol.is_http(), port.protocol == Protocol::Undeclared);
                let choice =
                    if is_sniffed { by_protocol(&http, &tcp) } else { to_chain(if is_http { &http } else { &tcp }) };
                by_port.insert(port.number.to_string(), choice);
                if is_http || is_sniffed {
                    chains.push(self.waypoint_http_chain(site, &http, Some((service, port))));
                }
                if !is_http {
                    let site = Site { service: Some(service), ..waypoint_site(site, &tcp, port.number, port.protocol) };
                    chains.push(self.tcp_chain(
                        Site { has_network_exchange: true, ..site },
                        &tcp,
                        &self.tcp_destination(service, port.number),
                    ));
                }
            }
            let address = service.virtual_address();
            let range =
                json!({"address_prefix": address.to_string(), "prefix_len": if address.is_ipv4() { 32 } else { 128 }});
            let ports =
                json!({"matcher_tree": {"input": input("DestinationPortInput"), "exact_match_map": {"map": by_port}}});
            ranges.push(json!({"ranges": [range], "on_match": {"matcher": ports}}));
        }
        let tcp = Site { has_network_exchange: true, ..waypoint_site(site, "direct-tcp", 0, Protocol::Tcp) };
        for mut chain in [self.tcp_chain(tcp, "encap", "encap"), self.waypoint_http_chain(site, "direct-http", None)] {
            chain.filters.insert(0, connect_authority("network"));
            chains.push(chain);
        }
        let mut built = listener(site, "", chains);
        let addresses = json!({"name": "ip", "typed_config": any("xds.type.matcher.v3.IPMatcher", json!({"range_matchers": ranges}))});
        built.listener.body["filter_chain_matcher"] = json!({
            "matcher_tree": {"input": input("DestinationIPInput"), "custom_match": addresses},
            "on_no_match": by_protocol("direct-http", "direct-tcp"),
        });
        built.listener.listener_filters =
            vec![original_destination(), listener_filter("http_inspector", HTTP_INSPECTOR_TYPE)];
        built
    }

    fn waypoint_http_chain(
        &self,
        listener: &ListenerSite,
        name: &str,
        target: Option<(&Service, &ServicePort)>,
    ) -> Chain {
        let (service, number) = (target.map(|(service, _)| service), target.map_or(0, |(_, port)| port.number));
        let written = self.http_routes(service.and_then(|service| self.mesh_routes(service)).as_slice(), number);
        let configuration = |routes| {
            route_configuration(
                name,
                vec![virtual_host(format!("inbound|http|{number}"), vec!["*".to_owned()], routes)],
            )
        };
        // Route patches skip what a VirtualService gives (P27).
        let routes = if written.is_empty() {
            let cluster = service.map_or_else(
                || "encap".to_owned(),
                |service| self.cluster_for(&service.host, Some(number), "", number),
            );
            let site = RouteSite::new(name.to_owned(), CONTEXT, Vec::new(), listener.knowledge);
            self.patch_routes(&site, configuration(vec![catch_all("default", &cluster)]))
        } else {
            configuration(written)
        };
        let site = Site {
            service,
            has_network_plugins: false,
            has_dynamic_dns: service.is_some_and(|service| service.host.starts_with('*')),
            ..waypoint_site(listener, name, 0, target.map_or(Protocol::Http, |(_, port)| port.protocol))
        };
        self.http_chain(site, object([("route_config", routes)]))
    }
}

fn waypoint_site<'s>(listener: &'s ListenerSite, name: &str, plugin_port: u16, protocol: Protocol) -> Site<'s> {
    Site::new(listener, Role::Waypoint, json!({"name": name}), plugin_port, protocol)
}
