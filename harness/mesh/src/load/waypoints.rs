//! Which waypoint a service or a pod uses, and whether that waypoint takes it (WP2).

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use chainproof_resources::dialect::parse_flag;
use chainproof_resources::names::{GATEWAY_NAME_LABEL, HBONE_PORT, USE_WAYPOINT_LABEL};
use chainproof_resources::{Kind, LabelSelector, Labels, Meta, Service};
use chainproof_xds::proto::items;
use itertools::Itertools;
use serde::Deserialize;

use crate::Mesh;
use crate::waypoints::{Addressed, Key, Waypoints, is_of_waypoint};

impl Waypoints {
    pub(super) fn new(mesh: &Mesh) -> Self {
        let users = Users::new(mesh);
        let mut waypoints = Self::default();
        for service in &mesh.store.services {
            waypoints.add_service(&users, service);
        }
        for pod in mesh.store.all_workloads.iter().filter(|pod| !pod.is_implied()) {
            waypoints.add_pod(&users, &pod.namespace, &pod.labels, pod.pod_address());
        }
        let of_services = mesh.store.services.iter().flat_map(|service| &service.endpoints).map(|one| &**one);
        let listed = of_services.filter(|endpoint| endpoint.resource().is_none() && endpoint.pod().is_none());
        for entry in mesh.store.workload_entries.values().sorted_by_key(|entry| &entry.address).chain(listed) {
            if let Ok(address) = entry.address.parse() {
                waypoints.add_pod(&users, &entry.namespace, &entry.labels, address);
            }
        }
        waypoints
    }

    /// A waypoint's own Service uses none.
    fn add_service(&mut self, users: &Users, service: &Arc<Service>) {
        if is_of_waypoint(&service.labels) {
            return;
        }
        let Some(key) = users.waypoint(Addressed::Service, &service.namespace, &service.labels) else { return };
        let choice = users.nearest("istio.io/ingress-use-waypoint", &service.namespace, &service.labels);
        if choice.is_some_and(|(value, _)| parse_flag(value) == Ok(true))
            && let Some(own) = own_service(users.mesh, &key)
        {
            self.for_gateways.insert((service.namespace.clone(), service.host.clone()), own.clone());
        }
        self.services.add(key, service.clone());
    }

    /// Nor does the pod of any Gateway.
    fn add_pod(&mut self, users: &Users, namespace: &str, labels: &Labels, address: IpAddr) {
        let gateway = labels.get(GATEWAY_NAME_LABEL).and_then(|name| users.mesh.api_gateway(namespace, name));
        if let Some(key) = users.waypoint(Addressed::Pod, namespace, labels).filter(|_| gateway.is_none()) {
            self.pods.add(key, address);
        }
    }
}

fn own_service<'a>(mesh: &'a Mesh, (namespace, name): &Key) -> Option<&'a Arc<Service>> {
    let pod = mesh.deployed_pod(namespace, name)?;
    mesh.store.services_by_host.get(&mesh.install.cluster_domain.service_host(&pod.name, namespace)).first()
}

/// Reads the labels with which services and pods choose a waypoint.
struct Users<'a> {
    mesh: &'a Mesh,
    namespaces: HashMap<&'a str, &'a Labels>,
}

impl<'a> Users<'a> {
    fn new(mesh: &'a Mesh) -> Self {
        let written = mesh.resources_of(Kind::Namespace);
        Self { mesh, namespaces: written.map(|meta| (meta.name.as_str(), &meta.manifest.labels)).collect() }
    }

    /// A label of the user's own, or else of its Namespace, with the labels that it is among.
    fn nearest<'s>(&'s self, key: &str, namespace: &str, own: &'s Labels) -> Option<(&'s str, &'s Labels)> {
        let mut nearest_first = [Some(own), self.namespaces.get(namespace).copied()].into_iter().flatten();
        nearest_first.find_map(|labels| Some((labels.get(key)?.as_str(), labels)))
    }

    /// The one that is named, if it takes this user.
    fn waypoint(&self, addressed: Addressed, namespace: &str, own: &Labels) -> Option<Key> {
        let (name, labels) = self.nearest(USE_WAYPOINT_LABEL, namespace, own).filter(|(name, _)| *name != "none")?;
        let home = labels.get("istio.io/use-waypoint-namespace").map_or(namespace, String::as_str);
        let takes = |gateway: &Meta| self.mesh.is_waypoint_for(gateway, addressed) && self.lets_in(gateway, namespace);
        self.mesh.api_gateway(home, name).is_none_or(takes).then(|| (home.to_owned(), name.to_owned()))
    }

    /// By the `allowedRoutes` of its tunnel's listener. A selector counts for the waypoint's own namespace too.
    fn lets_in(&self, waypoint: &Meta, namespace: &str) -> bool {
        let mut listeners = items(&waypoint.manifest.spec()["listeners"]).iter();
        let tunnel = listeners.find(|listener| listener["protocol"] == "HBONE" && listener["port"] == HBONE_PORT);
        let allowed = tunnel.map(|listener| &listener["allowedRoutes"]["namespaces"]);
        match allowed {
            Some(allowed) if allowed["from"] == "All" => true,
            Some(allowed) if allowed["from"] == "Selector" => {
                let labels = self.namespaces.get(namespace).copied();
                let selector = LabelSelector::deserialize(&allowed["selector"]);
                selector.is_ok_and(|selector| selector.can_match_namespace(namespace, labels))
            }
            _ => waypoint.namespace == namespace,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::mesh;

    /// A service and a pod in `shop`, which names the waypoint `way` of `home`.
    fn users(home: &str, labels: &str, allowed: &str) -> (usize, usize) {
        let yaml = format!(
            "{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, labels: {{team: a, \
               istio.io/use-waypoint: way, istio.io/use-waypoint-namespace: {home}}}}}}}\n---\n\
             {{apiVersion: v1, kind: Service, metadata: {{name: cart}}, spec: {{ports: [{{port: 80}}]}}}}\n---\n\
             {{apiVersion: v1, kind: Pod, metadata: {{name: cart}}, spec: {{containers: [{{name: app}}]}}}}\n---\n\
             {{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, \
               metadata: {{name: way, namespace: {home}, labels: {{{labels}}}}}, \
               spec: {{gatewayClassName: istio-waypoint, listeners: [{{name: mesh, port: 15008, protocol: HBONE, \
               allowedRoutes: {{namespaces: {{{allowed}}}}}}}]}}}}\n"
        );
        let waypoints = mesh("istio-1.30", &yaml).waypoints;
        (waypoints.services(home, "way").len(), waypoints.pods(home, "way").len())
    }

    #[test]
    fn wp2_a_waypoint_takes_the_traffic_that_it_is_for_from_the_namespaces_that_it_allows() {
        let named = |names: &str| {
            let requirement = format!("{{key: kubernetes.io/metadata.name, operator: In, values: [{names}]}}");
            format!("from: Selector, selector: {{matchExpressions: [{requirement}]}}")
        };
        for (home, labels, allowed, expected) in [
            ("shop", "", "", (1, 0)),
            ("shop", "istio.io/waypoint-for: all", "", (1, 1)),
            ("shop", "istio.io/waypoint-for: workload", "", (0, 1)),
            ("shop", "istio.io/waypoint-for: none", "", (0, 0)),
            ("shop", "", &named("pay"), (0, 0)),
            ("infra", "", "", (0, 0)),
            ("infra", "", "from: All", (1, 0)),
            ("infra", "", "from: Selector", (0, 0)),
            ("infra", "", "from: Selector, selector: {matchLabels: {team: a}}", (1, 0)),
            ("infra", "", &named("shop, pay"), (1, 0)),
            ("infra", "", &named("pay"), (0, 0)),
        ] {
            assert_eq!(users(home, labels, allowed), expected, "{home}, {labels}, {allowed}");
        }
    }
}
