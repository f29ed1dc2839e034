//! Which of the clusters that a plan lacks could come from files outside the input (CL6).

use std::collections::{BTreeSet, HashSet};

use chainproof_mesh::{Mesh, Topic};
use chainproof_resources::Service;
use chainproof_xds::calls::{BOOTSTRAP_CLUSTERS, called_clusters};
use chainproof_xds::config::without_repeats;
use chainproof_xds::view::Cluster;

use super::UPSTREAM;
use crate::Assumption;
use crate::config::Config;
use crate::select::Selection;

/// The name of a cluster that the control plane makes for a service.
pub struct ServiceCluster<'a> {
    pub port: u16,
    pub subset: &'a str,
    pub host: &'a str,
}

impl<'a> ServiceCluster<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (port, subset, host) = match name.splitn(4, '|').collect::<Vec<_>>()[..] {
            ["outbound", port, subset, host] => (port, subset, host),
            ["inbound-vip", port, protocol, host] => {
                (port, protocol.split_once('/').map_or("", |(_, subset)| subset), host)
            }
            _ => return None,
        };
        Some(Self { port: port.parse().ok()?, subset, host })
    }

    /// Whether the input is silent on its service. The upstream of an assumed route is in no input.
    pub fn has_unknown_service(&self, mesh: &Mesh) -> bool {
        self.host == UPSTREAM || !mesh.speaks_of(Topic::Host(self.host))
    }
}

/// Each cluster that a user's filter calls and the config lacks is either assumed, or noted in it as missing.
pub fn settle_calls(selection: &Selection, config: &mut Config) -> Vec<Assumption> {
    let of_users = config.filters().map(|(_, filter)| filter).filter(|filter| filter.origin.source.is_users());
    let callers = without_repeats(of_users).map(|filter| filter.config()).chain(&config.extensions);
    let mut lacking: BTreeSet<_> = callers.flat_map(called_clusters).collect();
    if lacking.is_empty() {
        return Vec::new();
    }
    let held = config.clusters.iter().map(|cluster| Cluster(cluster).name());
    let held: HashSet<_> = held.chain(BOOTSTRAP_CLUSTERS).collect();
    lacking.retain(|name| !held.contains(name));

    let (assumed, missing): (Vec<_>, Vec<_>) = lacking
        .into_iter()
        .map(str::to_owned)
        .partition(|name| !selection.is_literal && may_exist(selection.mesh, name));
    config.missing_clusters.extend(missing);
    assumed.into_iter().map(|name| Assumption::CalledCluster { name }).collect()
}

fn may_exist(mesh: &Mesh, cluster: &str) -> bool {
    match ServiceCluster::parse(cluster) {
        Some(of_service) => of_service.has_unknown_service(mesh),
        None => {
            // A service's name or host is often mistaken for that of its cluster.
            let is_meant = |service: &Service| service.name == cluster || service.host == cluster;
            !mesh.speaks_of(Topic::AddedClusters) && !mesh.store.services.iter().any(|service| is_meant(service))
        }
    }
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::Role;

    use super::*;
    use crate::testing::{mesh, plan, proxy, resource};

    #[test]
    fn a_called_cluster_is_assumed_only_where_the_input_is_silent_on_it() {
        #[derive(Debug, PartialEq)]
        enum Fate {
            Held,
            Assumed,
            Missing,
        }
        let service = resource("Service", "shop/login", "ports: [{name: grpc, port: 80}]");
        let added = "{applyTo: CLUSTER, patch: {operation: ADD, value: {name: auth}}}";
        let added = resource("EnvoyFilter", "added", &format!("configPatches: [{added}]"));
        for (cluster, more, expected) in [
            ("outbound|80||login.shop.svc.cluster.local", "", Fate::Assumed),
            ("outbound|80||login.shop.svc.cluster.local", &service, Fate::Held),
            ("outbound|81||login.shop.svc.cluster.local", &service, Fate::Missing),
            ("outbound|80||logon.shop.svc.cluster.local", &service, Fate::Missing),
            ("outbound|80||login.pay.svc.cluster.local", &service, Fate::Assumed),
            ("login.shop.svc.cluster.local", &service, Fate::Missing),
            ("login", &service, Fate::Missing),
            ("auth", &service, Fate::Assumed),
            ("auth", &added, Fate::Held),
            ("authz", &added, Fate::Missing),
            ("xds-grpc", &added, Fate::Held),
        ] {
            let config = format!(
                "{{'@type': type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz, \
                 grpc_service: {{envoy_grpc: {{cluster_name: '{cluster}'}}}}}}"
            );
            let value = format!("{{name: login, typed_config: {config}}}");
            let patch = format!("{{applyTo: HTTP_FILTER, patch: {{operation: INSERT_FIRST, value: {value}}}}}");
            let caller = resource("EnvoyFilter", "caller", &format!("configPatches: [{patch}]"));
            let plan = plan(&mesh("istio-1.30", &(caller + more)), &proxy(Role::Gateway, ""));
            let fate = if plan.assumptions.contains(&Assumption::CalledCluster { name: cluster.to_owned() }) {
                Fate::Assumed
            } else if plan.config.missing_clusters.contains(cluster) {
                Fate::Missing
            } else {
                Fate::Held
            };
            assert_eq!(fate, expected, "{cluster} {more}");
        }
    }
}
