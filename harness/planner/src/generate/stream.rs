//! Where a client's TCP proxy sends connections, and what the destination's rule adds to it (LS5).

use chainproof_resources::{Destination, DestinationRule, Duration, Service, ServicePort, VirtualService, Weighted};
use chainproof_xds::proto::{compact, text};
use serde_json::{Value, json};

use super::chain::to_cluster;
use super::clusters::StatWords;
use super::routes::tcp_target;
use crate::select::Selection;

/// The fields of a TCP proxy.
pub struct Forwarding {
    pub stat_prefix: String,
    pub target: Value,
}

impl Forwarding {
    /// To a subset of a service, with no route. `port` is the one that its statistics are named for.
    pub fn direct(selection: &Selection, service: &Service, subset: &str, port: &ServicePort, cluster: &str) -> Self {
        let mut target = to_cluster(cluster);
        if let Some(rule) = selection.destination_rule(service) {
            add_policy(&mut target, rule, subset);
        }
        let stat_prefix = stat_prefix(selection, service, subset, port).unwrap_or_else(|| cluster.to_owned());
        Self { stat_prefix, target }
    }

    /// As a rule of `source` says. The rule of the first destination counts for all.
    pub fn routed(
        selection: &Selection,
        source: &VirtualService,
        destinations: &[Weighted],
        port: &ServicePort,
        cluster: &dyn Fn(&Destination) -> String,
    ) -> Self {
        let mut target = tcp_target(destinations, cluster);
        let service = destinations.first().and_then(|first| selection.known_service(&first.destination.host));
        let (subset, stat_prefix) = match destinations {
            [only] => {
                let subset = only.destination.subset.as_str();
                let named = service.and_then(|service| stat_prefix(selection, service, subset, port));
                (subset, named.unwrap_or_else(|| text(&target["cluster"]).to_owned()))
            }
            _ => ("", format!("{}.{}", source.name, source.namespace)),
        };
        if let Some(rule) = service.and_then(|service| selection.destination_rule(service)) {
            add_policy(&mut target, rule, subset);
        }
        Self { stat_prefix, target }
    }
}

fn stat_prefix(selection: &Selection, service: &Service, subset: &str, port: &ServicePort) -> Option<String> {
    let words = StatWords { host: &service.host, service: Some(service), subset, port, target_port: 0 };
    words.name(&selection.mesh.config.outbound_cluster_stat_name)
}

/// The timers are the rule's general ones, whatever a port or a subset has.
pub fn add_policy(target: &mut Value, rule: &DestinationRule, subset: &str) {
    if let Some(pool) = rule.general_pool() {
        let timers = [
            ("idle_timeout", &pool.tcp.idle_timeout),
            ("max_downstream_connection_duration", &pool.tcp.max_connection_duration),
        ];
        for (field, timer) in timers {
            if let Some(length) = timer.as_ref().map(Duration::as_str) {
                target[field] = length.into();
            }
        }
    }
    if rule.hashes_source_address(subset) {
        target["hash_policy"] = json!([{"source_ip": {}}]);
    }
    if let Some(tunnel) = rule.tunnel(subset) {
        target["tunneling_config"] =
            compact(json!({"hostname": tunnel.authority(), "use_post": tunnel.protocol == "POST"}));
    }
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::Role;

    use super::*;
    use crate::testing::{mesh, mesh_settings, plan, proxy, resource};

    #[test]
    fn ls5_a_tcp_proxy_takes_settings_of_its_destination_s_rule() {
        const HASHED: &str = "trafficPolicy: {loadBalancer: {consistentHash: {useSourceIp: true}}}";
        const TUNNEL: &str = "trafficPolicy: {tunnel: {targetHost: b, targetPort: 1}}";
        let unhashed = "trafficPolicy: {loadBalancer: {simple: RANDOM}}";
        for (policy, of_subset, field, expected) in [
            ("trafficPolicy: {connectionPool: {tcp: {idleTimeout: 1m}}}", "", "idle_timeout", json!("60s")),
            (HASHED, "", "hash_policy", json!([{"source_ip": {}}])),
            (HASHED, unhashed, "hash_policy", Value::Null),
            (TUNNEL, "", "tunneling_config", Value::Null),
            (HASHED, TUNNEL, "tunneling_config", json!({"hostname": "b:1"})),
            (HASHED, "", "stat_prefix", json!("db.shop_v1_sql")),
        ] {
            let yaml = [
                mesh_settings("outboundClusterStatName: '%SERVICE%_%SUBSET_NAME%_%SERVICE_PORT_NAME%'"),
                resource("Service", "db", "ports: [{name: tcp, port: 9000}]"),
                resource("DestinationRule", "db", &format!("host: db, {policy}, subsets: [{{name: v1, {of_subset}}}]")),
                resource(
                    "Gateway",
                    "edge",
                    "servers: [{port: {number: 9000, name: sql, protocol: TCP}, hosts: ['*']}]",
                ),
                resource(
                    "VirtualService",
                    "db",
                    "hosts: ['*'], gateways: [edge], tcp: [{route: [{destination: {host: db, subset: v1}}]}]",
                ),
            ];
            let config = plan(&mesh("istio-1.30", &yaml.concat()), &proxy(Role::Gateway, "")).config;
            let tcp_proxy = config.listeners[0].chains[0].filters.last().unwrap();
            assert_eq!(tcp_proxy.config()[field], expected, "{policy}, {of_subset}");
        }
    }
}
