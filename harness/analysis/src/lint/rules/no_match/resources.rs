//! A resource that is on no proxy of the whole input, and why.

use std::collections::{BTreeSet, HashSet};

use chainproof_mesh::attachment::attaches;
use chainproof_mesh::inventory::{Inventory, NoProxy, Unreached};
use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::names::GATEWAY_NAME_LABEL;
use chainproof_resources::{Attachment, Kind, Labels, Meta, Mode, Plugin, TargetRef, Workload, written_labels};
use chainproof_source::pointer::escape;
use chainproof_text::nearest;
use itertools::Itertools;

use crate::lint::places::{selector_pointer, target_pointer};
use crate::lint::pods::spelt;
use crate::lint::usage::Usage;

/// For a resource whose selector or target finds no proxy.
pub(super) fn unreached(mesh: &Mesh, meta: &Meta, cause: &Unreached) -> Finding {
    let finding = match cause {
        Unreached::NoProxy(pod, why) => pods_without_sidecar(meta, pod, why),
        Unreached::OtherNamespace(pod) => pods_in_other_namespace(mesh, meta, pod),
        Unreached::GatewayElsewhere(home) => {
            let cause = format!("it is in the namespace {}, and the gateway is in {home} (S1)", meta.namespace);
            let finding =
                Code::NoMatch.at(meta.locate("/metadata/namespace"), format!("{meta} reaches no proxy: {cause}"));
            if meta.manifest.namespace.is_none() && mesh.is_namespace_guessed {
                finding.noted().help("it has no namespace: say with -n where it is applied")
            } else {
                finding.help(format!("move it to the namespace {home}"))
            }
        }
        Unreached::NoWorkload { selector, .. } if selector.is_empty() => {
            let cause =
                format!("the input has no proxy of the kind that it is for in the namespace {}", meta.namespace);
            let help = format!("move it to the proxy's namespace, or to {} (S1)", mesh.root_namespace);
            reaches_no_proxy(meta, &cause).help(help)
        }
        Unreached::NoWorkload { selector, nearest } => no_such_labels(meta, selector, nearest.as_deref()),
        Unreached::NoTarget { index, target, others } => {
            no_such_target(meta, *index, target, &others.iter().map(String::as_str).collect_vec())
        }
        Unreached::NoWaypoint { index, target } => {
            let message = format!(
                "{meta} targets the {} {}, which works only through a waypoint, and it has none (S5)",
                target.kind, target.name
            );
            let help = "give it a waypoint with `istio.io/use-waypoint`, or select a gateway or a sidecar instead";
            Code::NoMatch.at(meta.locate(&target_pointer(meta, *index)), message).help(help)
        }
        Unreached::WaypointRefuses { index, target, waypoint } => {
            let message = format!(
                "{meta} reaches no proxy: the waypoint {waypoint} does not take the {} {}, so requests pass it by (WP2)",
                target.kind, target.name
            );
            let help = "set its `istio.io/waypoint-for` to service or all, and have its listener allow the namespace";
            Code::NoMatch.at(meta.locate(&target_pointer(meta, *index)), message).help(help)
        }
        Unreached::Unlabelled { index, target } => {
            let message = format!(
                "{meta} targets the Gateway {}, whose pods lack the label {GATEWAY_NAME_LABEL} and so ignore it (S3)",
                target.name
            );
            let help = "give the pods that label, or pick them with a selector";
            Code::NoMatch.at(meta.locate(&target_pointer(meta, *index)), message).help(help)
        }
    };
    let picks_nothing =
        matches!(cause, Unreached::NoWorkload { .. } | Unreached::OtherNamespace(_) | Unreached::GatewayElsewhere(_));
    finding.istioctl(match meta.kind {
        Kind::AuthorizationPolicy if picks_nothing || matches!(cause, Unreached::NoProxy(..)) => {
            Some(Istioctl::NoMatchingWorkloadsFound)
        }
        Kind::Telemetry if picks_nothing => Some(Istioctl::ReferencedResourceNotFound),
        _ => None,
    })
}

fn pods_without_sidecar(meta: &Meta, pod: &Workload, why: &NoProxy) -> Finding {
    let (cause, help) = match why {
        NoProxy::Ambient => ("are in ambient mode", "a waypoint takes a resource only through `targetRefs` (S4)"),
        NoProxy::OptedOut => ("have injection turned off", "turn injection on, or select other pods"),
        NoProxy::HostNetwork => ("use the host's network", "Istio injects no such pod: select others"),
        NoProxy::NoEnvoy => ("are a part of the mesh itself", "select other pods"),
        NoProxy::ProxylessGrpc => ("use gRPC without a proxy", "select other pods"),
        NoProxy::NotInjected => ("are not labelled for injection", "label the namespace `istio-injection: enabled`"),
    };
    let pods = pod.meta.as_ref().map_or_else(|| describe(pod), |owner| format!("the pods of {owner}"));
    reaches_no_proxy(meta, &format!("{pods} {cause}, so they have no sidecar")).help(help)
}

fn pods_in_other_namespace(mesh: &Mesh, meta: &Meta, pod: &Workload) -> Finding {
    let finding =
        reaches_no_proxy(meta, &format!("its selector picks only {}, in another namespace (S1)", describe(pod)));
    let lacks_namespace = |meta: &Meta| meta.manifest.namespace.is_none();
    if mesh.is_namespace_guessed && (lacks_namespace(meta) || pod.meta.as_deref().is_some_and(lacks_namespace)) {
        finding.noted().help("one of the two has no namespace: say with -n where it is applied")
    } else {
        finding.help(format!("move it to the namespace {}", pod.namespace))
    }
}

fn no_such_labels(meta: &Meta, selector: &Labels, nearest_pod: Option<&Workload>) -> Finding {
    let cause = format!("no workload in the input has the labels {} (S2)", spelt(selector));
    let finding = reaches_no_proxy(meta, &cause);
    let Some(pod) = nearest_pod else { return finding.help("correct the labels, or pass the workload's file too") };
    let workload = describe(pod);
    let unmatched: Vec<_> = selector.iter().filter(|(key, value)| pod.labels.get(*key) != Some(value)).collect();
    if let [(key, wanted)] = unmatched[..] {
        let pointer = format!("{}/{}", selector_pointer(meta), escape(key));
        match pod.labels.get(key).map(String::as_str) {
            Some(held) if nearest(wanted, [held]).is_some() => {
                return finding.advise(format!("write `{key}: {held}`, as {workload} has it"), meta, pointer, held);
            }
            None if selector.len() > 1 => {
                return finding.advise(format!("remove `{key}`, which {workload} lacks"), meta, pointer, ());
            }
            _ => {}
        }
    }
    let labels = spelt(&written_labels(&pod.labels));
    finding.help(format!("the nearest is {workload}, with {labels}. If the workload is elsewhere, pass its file too"))
}

/// `others` are the input's objects of the target's kind. Those of other namespaces have a slash in their names.
fn no_such_target(meta: &Meta, index: usize, target: &TargetRef, others: &[&str]) -> Finding {
    let pointer = target_pointer(meta, index);
    let message =
        format!("{meta} targets the {} {}, which the input lacks in {} (S5)", target.kind, target.name, meta.namespace);
    let finding = Code::NoMatch.at(meta.locate(&pointer), message);
    match nearest(&target.name, others.iter().copied().filter(|name| !name.contains('/'))) {
        Some(meant) => finding.advise(format!("write {meant}"), meta, pointer, meant),
        None if others.is_empty() => finding.help("a target must be in the resource's own namespace"),
        None => {
            let some = others.iter().take(8).join(", ");
            finding.help(format!("a target must be in the same namespace. The input has {some}"))
        }
    }
}

/// Where the install has one gateway, the resources for which a second had to be assumed.
pub(super) fn beside_bundled_gateway(mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
    if !mesh.control_plane.dialect.bundled_gateway {
        return Vec::new();
    }
    let root = &mesh.root_namespace;
    let assumed = inventory.members.iter().filter(|member| member.is_assumed && member.proxy.role == Role::Gateway);
    let mut namespaces: HashSet<_> = assumed.map(|member| &member.proxy.namespace).collect();
    namespaces.retain(|namespace| *namespace != root && mesh.store.gateways_by_namespace.get(*namespace).is_empty());
    let resources = mesh.resources.iter().filter(|meta| [Kind::EnvoyFilter, Kind::WasmPlugin].contains(&meta.kind));
    let note = |meta: &Meta| {
        let message =
            format!("{meta} reaches only a gateway in {}, and the input shows none there (S1)", meta.namespace);
        let help =
            format!("move it to the namespace {root}, or pass --root-namespace if Higress is installed elsewhere");
        Code::NoMatch.at(meta.locate("/metadata/namespace"), message).noted().help(help)
    };
    resources.filter(|meta| namespaces.contains(&meta.namespace)).map(|meta| note(meta)).collect()
}

/// The plugins and EnvoyFilters that find their pods or their target, and that still no plan has.
pub(super) fn unused(mesh: &Mesh, inventory: &Inventory, usage: &Usage) -> Vec<Finding> {
    let unreached: HashSet<_> = inventory.unreached.iter().map(|(meta, _)| meta.id()).collect();
    let mut findings = Vec::new();
    for plugin in &mesh.store.user_plugins {
        if !usage.places(plugin) && !unreached.contains(&plugin.meta.id()) {
            findings.extend(unplaced_plugin(mesh, inventory, plugin));
        }
    }
    for filter in mesh.store.user_envoy_filters.iter().filter(|filter| filter.refusal.is_none()) {
        let is_unused = filter.patches.first().is_some_and(|patch| usage.outcome_of(patch).is_none());
        if is_unused && !unreached.contains(&filter.meta.id()) {
            findings.push(unattached(&filter.meta, &filter.attachment));
        }
    }
    findings
}

/// The rules of attachment keep it off the proxies that it picks.
fn unattached(meta: &Meta, attachment: &Attachment) -> Finding {
    if attachment.targets.is_empty() {
        reaches_no_proxy(meta, "the proxies that it picks take resources only through `targetRefs` (S4)")
            .help("target their Gateway")
    } else {
        reaches_no_proxy(meta, "no proxy takes it through these targets (S5, S6)")
            .help("target a Gateway in its own namespace")
    }
}

/// `None` where a Service that the input lacks could give it a chain.
fn unplaced_plugin(mesh: &Mesh, inventory: &Inventory, plugin: &Plugin) -> Option<Finding> {
    let Plugin { meta, attachment, traffic, .. } = plugin;
    let is_in_scope = |proxy: &&Proxy| proxy.namespace == meta.namespace || meta.namespace == mesh.root_namespace;
    let proxies = inventory.members.iter().map(|member| &member.proxy).filter(is_in_scope);
    let roles: BTreeSet<_> =
        proxies.filter(|proxy| attaches(mesh, proxy, meta, attachment, None)).map(|proxy| proxy.role).collect();
    let has_side = |side| traffic.is_empty() || traffic.iter().any(|selector| selector.mode.covers(side));
    let targets_service = attachment.targets.iter().any(|target| target.kind.starts_with("Service"));
    let depends_on_services = targets_service || (roles.contains(&Role::SidecarOutbound) && has_side(Mode::Client));
    if depends_on_services && !inventory.is_complete {
        return None;
    }
    if roles.is_empty() && !targets_service {
        return Some(unattached(meta, attachment));
    }
    let is_only_on = |only| roles.iter().all(|role| *role == only);
    let finding = |cause: &str| Code::NoMatch.at(meta.locate("/spec/match"), format!("{meta} is in no chain: {cause}"));
    Some(if is_only_on(Role::Waypoint) && !has_side(Mode::Server) {
        finding("its `mode` is CLIENT, and a waypoint counts as a SERVER (S10)").help("change the mode, or remove it")
    } else if !targets_service && is_only_on(Role::Gateway) && !has_side(Mode::Client) {
        finding("its `mode` is SERVER, and a gateway counts as a CLIENT (S10)").help("change the mode, or remove it")
    } else if traffic.iter().any(|selector| !selector.ports.is_empty()) {
        finding("none of its proxies has a chain for those ports that takes it (S11)")
            .help("on a gateway and an inbound sidecar, the number is the pod's port, not the Service's")
    } else {
        finding("its proxies have no chain that takes a plugin of its type (S9)")
            .help("check its `type`, and the ports' protocols")
    })
}

/// It points at the selector or the first target, and without those at the name.
fn reaches_no_proxy(meta: &Meta, cause: &str) -> Finding {
    let mut pointers = [selector_pointer(meta).to_owned(), target_pointer(meta, 0)].into_iter();
    let written = pointers.find(|pointer| meta.document().value().pointer(pointer).is_some());
    let at = meta.locate(written.as_deref().unwrap_or("/metadata/name"));
    Code::NoMatch.at(at, format!("{meta} reaches no proxy: {cause}"))
}

fn describe(pod: &Workload) -> String {
    match &pod.meta {
        Some(meta) => meta.to_string(),
        None => format!("the pods in {}", pod.namespace),
    }
}
