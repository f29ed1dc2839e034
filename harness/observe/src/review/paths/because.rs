//! The edits behind a change to a path. They are found by their resources, and never by their words.

use chainproof_analysis::diff::{Bearing, Cause, OldAndNew, PodPair, Verb};
use chainproof_mesh::{Mesh, attachment};
use chainproof_network::Refusal;
use chainproof_network::ztunnel::{self, Enforced};
use chainproof_resources::{Kind, ResourceId};
use itertools::Itertools;

use super::change::{same_hop, turning_hop};
use super::targets::{Callers, Target};
use crate::path::{Ending, Hop, Obstacle, Probe};

/// The edited resources that stop the request on either side. Failing those, the ones that it meets, and failing
/// those too, the edits for which its path was tried. An edit that changes no config gives way to one that does.
pub(super) fn of(
    meshes: OldAndNew<&Mesh>,
    bearing: &Bearing,
    target: &Target,
    probes: OldAndNew<&Probe>,
) -> Vec<Cause> {
    let tried_for = target.concerns.iter().flat_map(|concern| &concern.causes).sorted().dedup().collect_vec();
    let is_at_work = |cause: &Cause| {
        cause.id.as_ref().is_none_or(|id| !bearing.idle.contains(id)) || tried_for.iter().any(|own| own.id == cause.id)
    };
    // A resource's first edited line need not be the one that changes a config on this path.
    let at_its_line = |cause: Cause| {
        let lines = tried_for.iter().filter(|own| own.id == cause.id && own.field.is_some());
        lines.exactly_one().map_or(cause.clone(), |&own| own.clone())
    };
    let journeys = probes.map(|probe| &probe.journey);
    let whys = meshes.with(journeys, |mesh, journey| journey.why(mesh)).each().flatten().collect_vec();
    let blamed = whys.iter().flat_map(|why| why.because.clone()).chain(missing_service(target, probes));
    let blamed = bearing.edited.among(blamed);
    let blamed = blamed.into_iter().filter(is_at_work).map(at_its_line).collect_vec();
    if !blamed.is_empty() {
        return blamed;
    }
    let turn = turning_hop(journeys);
    let is_denial = whys.iter().any(|why| why.kind == Obstacle::Denial);
    let met = meshes.with(journeys, |mesh, journey| {
        let own_turn = turn.and_then(|turn| same_hop(journey, turn));
        let mut resources = Vec::from_iter(own_turn.into_iter().flat_map(|hop| filters_of(mesh, hop, is_denial)));
        resources.extend(journey.hops.iter().flat_map(|hop| routing_of(mesh, hop, is_denial)));
        resources
    });
    let mut causes =
        bearing.edited.among(met.each().flatten()).into_iter().filter(is_at_work).map(at_its_line).collect_vec();
    causes.extend(behind_pods(bearing, probes));
    if causes.is_empty() {
        causes.extend(tried_for.into_iter().cloned());
    }
    causes.into_iter().sorted().dedup_by(|a, b| a.resource == b.resource).collect()
}

/// The Service that the path is for, if one side lacks it or its port. What became of its pods then does not matter.
fn missing_service(target: &Target, probes: OldAndNew<&Probe>) -> Option<ResourceId> {
    let Callers::Mesh { service } = &target.callers else { return None };
    let is_missing = probes.each().any(|probe| {
        matches!(probe.journey.ending, Ending::Refused(Refusal::UnknownName { .. } | Refusal::NoSuchPort { .. }))
    });
    is_missing.then(|| ResourceId::new(Kind::Service, &service.old.namespace, &service.old.name))
}

/// The edits that add or delete a pod on either way, or that make it another to the network.
fn behind_pods(bearing: &Bearing, probes: OldAndNew<&Probe>) -> Vec<Cause> {
    let pods = probes.each().flat_map(|probe| probe.journey.pods()).collect_vec();
    let mut causes = bearing.edited.among(pods.iter().filter_map(|pod| Some(pod.resource.as_ref()?.id())));
    causes.retain(|cause| cause.edit != Some(Verb::Changed));
    let is_on_way = |pair: &&PodPair| pods.iter().any(|pod| pod.id == pair.old.id || pod.id == pair.new.id);
    causes.extend(bearing.pods.iter().filter(is_on_way).flat_map(|pair| bearing.edited.behind_pod(pair)));
    causes
}

/// The user's filters that the request came to, and for a denial, the hop's policies.
fn filters_of(mesh: &Mesh, hop: &Hop, is_denial: bool) -> Vec<ResourceId> {
    let mut resources = Enforced::peer_authentications(mesh, &hop.pod);
    let Some(passage) = &hop.envoy else {
        resources.extend(ztunnel::policies(mesh, &hop.pod).iter().map(|policy| policy.meta.id()));
        return resources;
    };
    if is_denial {
        resources.extend(passage.policies(mesh, &mesh.store.authorization).iter().map(|policy| policy.meta.id()));
        resources.extend(passage.policies(mesh, &mesh.store.authentication).iter().map(|policy| policy.meta.id()));
    }
    let filters = passage.chain().into_iter().flat_map(|chain| chain.all_filters()).map(|(_, filter)| filter);
    let met = filters
        .filter(|filter| passage.seen.network.iter().chain(&passage.seen.http).any(|name| name == filter.name()));
    let sources = met.map(|filter| &filter.origin.source).filter(|source| source.class() != "policy");
    resources.extend(sources.filter_map(|source| Some(source.resource()?.id())));
    resources
}

/// What decides where a hop sends the request, and with which TLS.
fn routing_of(mesh: &Mesh, hop: &Hop, is_denial: bool) -> Vec<ResourceId> {
    let Some(passage) = &hop.envoy else { return Vec::new() };
    let host = passage.destination.place.name();
    let mut resources = Vec::from_iter(attachment::sidecar(mesh, &passage.proxy).map(|sidecar| sidecar.meta.id()));
    let rule = passage.destination_rule(mesh);
    resources.extend(rule.map(|rule| ResourceId::new(Kind::DestinationRule, &rule.namespace, &rule.name)));
    let routes = mesh.store.mesh_routes_by_host.get(host).iter();
    resources.extend(routes.filter_map(|routes| Some(routes.meta.as_ref()?.id())));
    if !is_denial {
        let services = mesh.store.services_by_host.get(passage.seen.cluster.rsplit('|').next().unwrap_or(host)).iter();
        resources.extend(services.map(|service| ResourceId::new(Kind::Service, &service.namespace, &service.name)));
    }
    resources
}
