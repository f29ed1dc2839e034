//! A patch that matches nothing, and the edit that may mend it.

use chainproof_mesh::Mesh;
use chainproof_planner::{Clause, Miss};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::Layer;
use chainproof_resources::{ApplyTo, Context, Meta, Operation, Patch};
use chainproof_text::nearest;
use chainproof_xds::proto::{items, text};
use itertools::Itertools;
use serde_json::Value;

use crate::lint::places::clause_pointer;
use crate::lint::rule::{Extent, Unapplied, users_patches};
use crate::outcomes::closest;

pub(super) fn unmatched(unapplied: &Unapplied) -> Option<Finding> {
    let Unapplied { patch, miss, .. } = unapplied;
    if belongs_to_another_rule(patch, miss) {
        return None;
    }
    let is_whole_cluster = unapplied.extent == Extent::WholeCluster;
    // Files hold one patch for each version or context on purpose, so only a resource that does nothing is reported.
    let whole_resource_stops_here = unapplied.furthest_of_resource.is_some_and(|clause| clause <= miss.clause);
    let pointer = clause_pointer(miss.clause);
    let finding = unapplied.finding(Code::NoMatch, &pointer);
    match miss.clause {
        Clause::NoObject if is_whole_cluster => Some(finding.help("select a proxy that has one, or remove the patch")),
        Clause::ProxyVersion if whole_resource_stops_here && patch.index == 0 => {
            Some(finding.noted().help("widen the pattern, or pass --proxy-version if the proxies run another version"))
        }
        Clause::Context if is_whole_cluster || (whole_resource_stops_here && picks_its_pods(patch)) => {
            let Some(context) = closest(miss) else { return Some(finding.help("remove the context")) };
            Some(finding.advise(format!("write `context: {context}`"), &patch.owner, patch.pointer(&pointer), context))
        }
        Clause::NoObject | Clause::ProxyVersion | Clause::Context => None,
        _ if unapplied.is_certain() => Some(with_advice(finding, unapplied, &pointer)),
        // The mesh has more than the input, but a name that is nearly one of the input's is a slip.
        Clause::ClusterService => as_slip(finding, unapplied, &pointer),
        Clause::Unrequested => as_slip(finding, unapplied, "/patch/value/name"),
        _ => None,
    }
}

fn belongs_to_another_rule(patch: &Patch, miss: &Miss) -> bool {
    match miss.clause {
        Clause::Dropped
        | Clause::Aborted
        | Clause::Anchor
        | Clause::AnchorAddedLater
        | Clause::NoConfig
        | Clause::NoOp => true,
        Clause::FilterName => Layer::Network.current_name(&miss.wanted).is_some(),
        Clause::Context => patch.matches.context == Context::Waypoint,
        _ => false,
    }
}

fn picks_its_pods(patch: &Patch) -> bool {
    let spec = patch.owner.manifest.spec();
    spec.get("workloadSelector").is_some() || spec.get("targetRefs").is_some()
}

/// `None` unless the wanted name is the start of one that the proxy has, or nearly the same.
fn as_slip(finding: Finding, Unapplied { patch, miss, .. }: &Unapplied, pointer: &str) -> Option<Finding> {
    let found = || miss.found.iter().map(String::as_str).filter(|found| !found.starts_with("upstream"));
    let completes = |found: &&str| found.strip_prefix(&miss.wanted).is_some_and(|rest| rest.starts_with('.'));
    let meant = found().find(completes).or_else(|| nearest(&miss.wanted, found()))?;
    Some(finding.advise(format!("write {meant}"), &patch.owner, patch.pointer(pointer), meant))
}

/// `pointer` leads from the patch to the field that does not match.
fn with_advice(finding: Finding, Unapplied { mesh, patch, miss, .. }: &Unapplied, pointer: &str) -> Finding {
    let wanted = &miss.wanted;
    if let Some(adder) = adder_of(mesh, miss) {
        let message =
            format!("{patch} does nothing: {adder} adds {wanted}, and what a patch adds is never patched (P27)");
        return Finding { message, ..finding }.help("make the change in the value of that ADD");
    }
    if let Some(routes) = routes_of_waypoint(mesh, miss) {
        let message = format!(
            "{patch} does nothing: {wanted} is built from {routes}, and a waypoint does not patch such routes (P27)"
        );
        return Finding { message, ..finding }.help("make the change in that resource, or in an HTTP filter");
    }
    match miss.clause {
        Clause::NoManager => finding.help("match a port that is declared as HTTP"),
        Clause::ProxyMetadata => finding.help("pass the proxy's own with --metadata, or remove that field"),
        Clause::Unrequested => finding.help("insert a filter of that name with `config_discovery`"),
        _ => {
            let (help, value) = replacement(mesh, miss);
            finding.advise(help, &patch.owner, patch.pointer(pointer), value)
        }
    }
}

/// The resource that gives a waypoint the route configuration of the name that is wanted.
fn routes_of_waypoint<'a>(mesh: &'a Mesh, miss: &Miss) -> Option<&'a Meta> {
    let ["inbound-vip", _port, _protocol, host] = miss.wanted.split('|').collect_array::<4>()? else { return None };
    let routes = mesh.store.mesh_routes_by_host.get(host).first();
    routes.filter(|_| miss.clause == Clause::RouteConfigurationName)?.meta.as_deref()
}

/// The help, and the value to write in place of the wanted one. A null removes the field.
fn replacement(mesh: &Mesh, miss: &Miss) -> (String, Value) {
    if let Some(target) = target_port(mesh, miss) {
        let help =
            format!("{} is the Service's port, and the proxy listens on its target port: write {target}", miss.wanted);
        return (help, as_written(miss.clause, &target));
    }
    let Some(closest) = closest(miss) else { return ("remove that field from the match".to_owned(), Value::Null) };
    let help = if miss.clause == Clause::RoutePort {
        format!("write {closest}: on a gateway this is the port declared in the Gateway (P10)")
    } else if miss.found.len() > 1 {
        format!("write one of {}", miss.found.iter().take(8).join(", "))
    } else {
        format!("write {closest}")
    };
    (help, as_written(miss.clause, closest))
}

/// The port that the proxy has, if the wanted one is a Service's port that leads to it.
fn target_port(mesh: &Mesh, miss: &Miss) -> Option<String> {
    let number: u16 = miss.wanted.parse().ok()?;
    let ports = mesh.store.services_by_port.get(&number).iter().flat_map(|service| &service.ports);
    let wanted_ports = ports.filter(|port| port.number.to_string() == miss.wanted);
    wanted_ports.map(|port| port.target.to_string()).find(|target| miss.found.contains(target))
}

/// A port is written as a number, and all else as text.
fn as_written(clause: Clause, value: &str) -> Value {
    let is_port =
        matches!(clause, Clause::ListenerPort | Clause::DestinationPort | Clause::RoutePort | Clause::ClusterPort);
    match value.parse::<u16>() {
        Ok(port) if is_port => port.into(),
        _ => value.into(),
    }
}

/// The patch that adds the listener, chain, virtual host or cluster of the name that is wanted.
fn adder_of<'a>(mesh: &'a Mesh, miss: &Miss) -> Option<&'a Patch> {
    let object = match miss.clause {
        Clause::ListenerName => ApplyTo::Listener,
        Clause::ChainName => ApplyTo::FilterChain,
        Clause::VirtualHostName => ApplyTo::VirtualHost,
        Clause::ClusterName => ApplyTo::Cluster,
        _ => return None,
    };
    let has_chain =
        |patch: &Patch| items(&patch.value["filter_chains"]).iter().any(|chain| text(&chain["name"]) == miss.wanted);
    users_patches(mesh).filter(|patch| patch.operation == Operation::Add).find(|patch| {
        (patch.apply_to == object && patch.value_name() == miss.wanted)
            || (object == ApplyTo::FilterChain && has_chain(patch))
    })
}
