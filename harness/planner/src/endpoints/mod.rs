//! The endpoints of clusters: what EDS answers, and what a cluster that resolves by DNS holds itself (EP1 to EP7).

mod locality;
mod member;
mod name;
mod priority;
#[cfg(test)]
mod tests;
mod tls_mode;
mod tunnel;

use std::cell::LazyCell;
use std::collections::HashSet;

use chainproof_mesh::{Backend, Scope};
use chainproof_resources::{DestinationRule, Labels, Service, ServicePort, Subset};
use chainproof_xds::proto::object;
use chainproof_xds::view::{Cluster, LoadAssignment};
use name::{EdsName, Purpose};
use serde_json::Value;

use crate::assume::UPSTREAM;
use crate::config::Config;
use crate::select::Selection;

/// One port of a service, or of one subset of it: what a cluster leads to.
#[derive(Clone, Copy)]
pub struct ServiceSubset<'a> {
    pub service: &'a Service,
    pub port: &'a ServicePort,
    pub rule: Option<&'a DestinationRule>,
    pub subset: Option<&'a Subset>,
}

impl ServiceSubset<'_> {
    fn labels(&self) -> &Labels {
        static NONE: Labels = Labels::new();
        self.subset.map_or(&NONE, |subset| &subset.labels)
    }
}

struct Answer {
    groups: Vec<Value>,
    /// Whether the cluster can have no endpoint besides these.
    is_whole: bool,
}

/// Answers each cluster that asks the control plane for its endpoints, be it generated or added by a patch.
pub fn serve(selection: &Selection, config: &mut Config) {
    let scope = LazyCell::new(|| selection.mesh.scope(&selection.proxy.namespace, selection.sidecar));
    let mut answered = HashSet::new();
    for cluster in config.clusters.iter().map(Cluster) {
        let Some(name) = cluster.eds_name() else { continue };
        let Answer { groups, is_whole } = answer(selection, &scope, name);
        let assignment = assignment(name, groups);
        if LoadAssignment(&assignment).is_empty() {
            if is_whole {
                config.empty_clusters.insert(cluster.name().to_owned());
            } else if !name.ends_with(UPSTREAM) {
                // The pod behind an assumed route goes without saying.
                config.clusters_with_assumed_pods.insert(cluster.name().to_owned());
            }
        }
        if answered.insert(name) {
            config.endpoints.push(assignment);
        }
    }
}

/// Whether a cluster that resolves by DNS has a name to look up.
pub fn exist(selection: &Selection, target: ServiceSubset) -> bool {
    backends(selection, target).next().is_some()
}

/// The `load_assignment` of such a cluster.
pub fn inline(selection: &Selection, cluster: &str, target: ServiceSubset) -> Value {
    assignment(cluster, groups(selection, target, Purpose::Outbound))
}

/// The control plane goes by the name alone. A subset that no rule has stands for the whole service.
fn answer(selection: &Selection, scope: &Scope, name: &str) -> Answer {
    let nothing = |is_whole| Answer { groups: Vec::new(), is_whole };
    let Some(name) = EdsName::parse(name) else { return nothing(true) };
    let Some(service) = scope.service(name.host) else { return nothing(false) };
    let Some(port) = service.port(name.port) else { return nothing(true) };
    if service.resolves_by_dns() {
        return nothing(false);
    }
    let rule = selection.destination_rule(service);
    let subset = rule.and_then(|rule| rule.subsets.iter().find(|subset| subset.name == name.subset));
    let target = ServiceSubset { service, port, rule, subset };
    if let Some(members) = member::through_waypoint(selection, target) {
        let groups = locality::group(members.into_iter());
        return Answer { groups: groups.iter().map(|group| group.to_json(selection)).collect(), is_whole: false };
    }
    Answer {
        groups: groups(selection, target, name.purpose),
        is_whole: selection.mesh.shows_all_backends(service, target.labels()),
    }
}

/// One `LocalityLbEndpoints` for each locality and priority.
fn groups(selection: &Selection, target: ServiceSubset, purpose: Purpose) -> Vec<Value> {
    let members = backends(selection, target).map(|backend| member::Member::new(selection, target, purpose, backend));
    let mut groups = locality::group(members);
    // A gateway that only passes TLS on can send it to none but sidecars.
    if purpose == Purpose::Passthrough {
        for group in &mut groups {
            group.members.retain(|member| member.tls_mode == Some(tls_mode::ISTIO_TLS));
        }
    }
    priority::rank(selection, target, &mut groups);
    groups.iter().map(|group| group.to_json(selection)).collect()
}

/// One that is draining stays only for the sessions that are bound to it.
fn backends<'a>(selection: &Selection<'a>, target: ServiceSubset) -> impl Iterator<Item = Backend<'a>> + use<'a> {
    let keeps_sessions = target.service.labels.get("istio.io/persistent-session").is_some_and(|name| !name.is_empty());
    let all = selection.mesh.backends(target.service, target.port, target.labels());
    all.into_iter().filter(move |backend| keeps_sessions || !member::is_draining(backend.endpoint))
}

fn assignment(name: &str, groups: Vec<Value>) -> Value {
    let mut assignment = object([("cluster_name", name.into())]);
    if !groups.is_empty() {
        assignment["endpoints"] = groups.into();
    }
    assignment
}
