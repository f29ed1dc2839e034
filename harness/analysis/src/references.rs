//! Findings about what resources refer to: workloads, targets and providers.

use std::collections::HashSet;
use std::sync::Arc;

use chainproof_mesh::attachment::attached;
use chainproof_mesh::attachment::attaches;
use chainproof_mesh::inventory::{Hints, Inventory, NoProxy, Unreached};
use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_planner::Plan;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Action, Attachment, Kind, Labels, Meta, Mode, Plugin, Workload, selects};
use chainproof_source::Location;
use chainproof_source::pointer::escape;
use chainproof_text::nearest;
use itertools::{Itertools, join};

use crate::survey::{Survey, identity};

fn pairs(labels: &Labels) -> String {
    join(labels.iter().map(|(key, value)| format!("{key}={value}")), ", ")
}

fn selector_pointer(meta: &Meta) -> &'static str {
    if meta.kind == Kind::EnvoyFilter { "/spec/workloadSelector/labels" } else { "/spec/selector/matchLabels" }
}

fn target_pointer(meta: &Meta, index: usize) -> String {
    let is_list = meta.manifest.spec().get("targetRefs").is_some();
    if is_list { format!("/spec/targetRefs/{index}/name") } else { "/spec/targetRef/name".to_owned() }
}

/// Its selector or its first target, and without those its name.
fn attachment_place(meta: &Meta) -> Location {
    let mut pointers = [selector_pointer(meta).to_owned(), target_pointer(meta, 0)].into_iter();
    let written = pointers.find(|pointer| meta.document().value().pointer(pointer).is_some());
    meta.locate(written.as_deref().unwrap_or("/metadata/name"))
}

fn describe(pod: &Workload) -> String {
    match &pod.meta {
        Some(meta) => meta.to_string(),
        None => format!("the pods in {}", pod.namespace),
    }
}

/// The resources that are on no proxy of the whole input.
pub(crate) fn findings(mesh: &Mesh, inventory: &Inventory, survey: &Survey) -> Vec<Finding> {
    let mut findings: Vec<_> = inventory.unreached.iter().map(|(meta, cause)| unreached(mesh, meta, cause)).collect();
    let explained: HashSet<_> = inventory.unreached.iter().map(|(meta, _)| identity(meta)).collect();
    let is_unexplained = |meta: &Arc<Meta>| !explained.contains(&identity(meta));
    let unplaced = mesh.store.user_plugins.iter().filter(|plugin| !survey.placed_plugins.contains(&identity(plugin)));
    let unplaced = unplaced.filter(|plugin| is_unexplained(&plugin.meta));
    findings.extend(unplaced.filter_map(|plugin| unplaced_plugin(mesh, inventory, plugin)));
    for filter in mesh.store.user_envoy_filters.iter().filter(|filter| filter.refusal.is_none()) {
        if is_unexplained(&filter.meta) && filter.patches.first().is_some_and(|patch| !survey.has_outcome(patch)) {
            findings.push(unattached(&filter.meta, &filter.attachment));
        }
    }
    findings
}

fn unreached(mesh: &Mesh, meta: &Meta, cause: &Unreached) -> Finding {
    let at_selector =
        |cause: String| Code::NoMatch.at(attachment_place(meta), format!("{meta} reaches no proxy: {cause}"));
    match cause {
        Unreached::NoProxy(pod, why) => {
            let (cause, help) = match why {
                NoProxy::Ambient => {
                    ("are in ambient mode", "a waypoint takes a resource only through `targetRefs` (S4)")
                }
                NoProxy::OptedOut => ("have injection turned off", "turn injection on, or select other pods"),
                NoProxy::HostNetwork => ("use the host's network", "Istio injects no such pod: select others"),
                NoProxy::NotInjected => {
                    ("are not labelled for injection", "label the namespace `istio-injection: enabled`")
                }
            };
            let pods = pod.meta.as_ref().map_or_else(|| describe(pod), |owner| format!("the pods of {owner}"));
            at_selector(format!("{pods} {cause}, so they have no sidecar")).help(help)
        }
        Unreached::OtherNamespace(pod) => {
            let finding = at_selector(format!("its selector picks only {}, in another namespace (S1)", describe(pod)));
            let is_unwritten = |meta: &Meta| meta.manifest.namespace.is_none();
            if mesh.is_namespace_guessed && (is_unwritten(meta) || pod.meta.as_deref().is_some_and(is_unwritten)) {
                return finding.noted().help("one of the two has no namespace: say with -n where it is applied");
            }
            finding.help(format!("move it to the namespace {}", pod.namespace))
        }
        Unreached::NoWorkload { selector, .. } if selector.is_empty() => at_selector(format!(
            "the input has no proxy of the kind that it is for in the namespace {}",
            meta.namespace
        ))
        .help(format!("move it to the proxy's namespace, or to {} (S1)", mesh.root_namespace)),
        Unreached::NoWorkload { selector, nearest } => {
            let finding = at_selector(format!("no workload in the input has the labels {} (S2)", pairs(selector)));
            let Some(pod) = nearest else { return finding.help("correct the labels, or pass the workload's file too") };
            let wrong: Vec<_> = selector.iter().filter(|(key, value)| pod.labels.get(*key) != Some(value)).collect();
            let path = |key: &str| format!("{}/{}", selector_pointer(meta), escape(key));
            match wrong[..] {
                [(key, value)]
                    if pod.labels.get(key).is_some_and(|held| chainproof_text::nearest(value, [&**held]).is_some()) =>
                {
                    let held = pod.labels[key].as_str();
                    finding.advise(format!("write `{key}: {held}`, as {} has it", describe(pod)), meta, path(key), held)
                }
                [(key, _)] if selector.len() > 1 && !pod.labels.contains_key(key) => {
                    finding.advise(format!("remove `{key}`, which {} lacks", describe(pod)), meta, path(key), ())
                }
                _ => finding.help(format!(
                    "the nearest is {}, with {}. If the workload is elsewhere, pass its file too",
                    describe(pod),
                    pairs(&pod.labels)
                )),
            }
        }
        Unreached::NoTarget { index, target, others } => {
            let (path, kind) = (target_pointer(meta, *index), &target.kind);
            let message =
                format!("{meta} targets the {kind} {}, which the input lacks in {} (S5)", target.name, meta.namespace);
            let finding = Code::NoMatch.at(meta.locate(&path), message);
            match nearest(&target.name, others.iter().map(String::as_str).filter(|name| !name.contains('/'))) {
                Some(meant) => finding.advise(format!("write {meant}"), meta, path, meant),
                None if others.is_empty() => finding.help("a target must be in the resource's own namespace"),
                None => finding.help(format!(
                    "a target must be in the same namespace. The input has {}",
                    join(others.iter().take(8), ", ")
                )),
            }
        }
        Unreached::NoWaypoint { index, target } => {
            let message = format!(
                "{meta} targets the {} {}, which works only through a waypoint, and it has none (S5)",
                target.kind, target.name
            );
            Code::NoMatch
                .at(meta.locate(&target_pointer(meta, *index)), message)
                .help("give it a waypoint with `istio.io/use-waypoint`, or select a gateway or a sidecar instead")
        }
    }
}

/// It finds its pods or its target, and the rules of attachment still keep it off them.
fn unattached(meta: &Meta, attachment: &Attachment) -> Finding {
    let (cause, help) = match attachment.targets.is_empty() {
        true => ("the proxies that it picks take resources only through `targetRefs` (S4)", "target their Gateway"),
        false => ("no proxy takes it through these targets (S5, S6)", "target a Gateway in its own namespace"),
    };
    Code::NoMatch.at(attachment_place(meta), format!("{meta} reaches no proxy: {cause}")).help(help)
}

/// `None` where a Service that the input lacks could give it a chain.
fn unplaced_plugin(mesh: &Mesh, inventory: &Inventory, plugin: &Plugin) -> Option<Finding> {
    let Plugin { meta, attachment, traffic, .. } = plugin;
    let is_in_scope = |proxy: &&Proxy| proxy.namespace == meta.namespace || meta.namespace == mesh.root_namespace;
    let proxies = inventory.members.iter().map(|member| &member.proxy).filter(is_in_scope);
    let roles = proxies
        .filter(|proxy| attaches(mesh, proxy, meta, attachment, None))
        .map(|proxy| proxy.role)
        .sorted()
        .dedup()
        .collect_vec();
    let has_side = |side| traffic.is_empty() || traffic.iter().any(|on| on.mode.covers(side));
    let targets_service = attachment.targets.iter().any(|target| target.kind.starts_with("Service"));
    let has_open_ports = targets_service || (roles.contains(&Role::SidecarOutbound) && has_side(Mode::Client));
    if has_open_ports && !inventory.is_complete {
        return None;
    }
    if roles.is_empty() && !targets_service {
        return Some(unattached(meta, attachment));
    }
    let is_only = |role| roles.iter().all(|held| *held == role);
    let finding = |cause: &str| Code::NoMatch.at(meta.locate("/spec/match"), format!("{meta} is in no chain: {cause}"));
    Some(if is_only(Role::Waypoint) && !has_side(Mode::Server) {
        finding("its `mode` is CLIENT, and a waypoint counts as a SERVER (S10)").help("change the mode, or remove it")
    } else if !targets_service && is_only(Role::Gateway) && !has_side(Mode::Client) {
        finding("its `mode` is SERVER, and a gateway counts as a CLIENT (S10)").help("change the mode, or remove it")
    } else if traffic.iter().any(|on| !on.ports.is_empty()) {
        finding("none of its proxies has a chain for those ports that takes it (S11)")
            .help("on a gateway and an inbound sidecar, the number is the pod's port, not the Service's")
    } else {
        finding("its proxies have no chain that takes a plugin of its type (S9)")
            .help("check its `type`, and the ports' protocols")
    })
}

/// CUSTOM policies whose provider is missing from a mesh config that the input does have.
pub(crate) fn providers(mesh: &Mesh) -> Vec<Finding> {
    let custom = mesh.store.authorization.values().filter(|policy| policy.spec.action == Action::Custom);
    let unusable =
        custom.filter_map(|policy| Some((&policy.meta, mesh.authorization_service(&policy.spec.provider).err()?)));
    let finding = |(meta, cause): (&Arc<Meta>, _)| {
        let message = format!("{meta} denies all that it matches: {cause} (B6)");
        let finding = Code::UnknownProvider.at(meta.locate("/spec/provider/name"), message);
        match mesh.config.is_given {
            true => finding.help("name one of the mesh config's `extensionProviders`, or mend that entry"),
            false => finding.noted().help("pass the mesh's ConfigMap or IstioOperator too, and its provider is used"),
        }
    };
    unusable.map(finding).collect()
}

/// Resources that select some, but not all, of the workloads that the proxy's labels could stand for.
pub(crate) fn partial_labels(mesh: &Mesh, proxy: &Proxy) -> Vec<Finding> {
    let neighbours = mesh.store.workloads.get(&proxy.namespace).iter().filter(|_| !proxy.labels.is_empty());
    let fuller: Vec<_> = neighbours.filter(|pod| !pod.is_implied() && selects(&proxy.labels, &pod.labels)).collect();
    if fuller.iter().any(|pod| pod.labels == proxy.labels) {
        return Vec::new();
    }
    let own = attached(mesh, proxy).count();
    let gets_more =
        |pod: &&Arc<Workload>| attached(mesh, &Proxy { labels: pod.labels.clone(), ..proxy.clone() }).count() != own;
    let finding = |pod: &Arc<Workload>| {
        let meta = pod.meta.as_ref()?;
        let message =
            format!("the labels given fit several workloads, and {meta} gets resources that this answer leaves out");
        Some(
            Code::AmbiguousProxy
                .at(meta.locate("/metadata/name"), message)
                .help(format!("name it with --workload {}/{}", pod.namespace, pod.name)),
        )
    };
    fuller.into_iter().filter(gets_more).filter_map(finding).collect()
}

/// What a reader of one proxy's answer should know about how that proxy was picked.
pub fn about_choice(mesh: &Mesh, hints: &Hints, inventory: &Inventory, proxy: &Proxy) -> Vec<Finding> {
    let mut findings = partial_labels(mesh, proxy);
    if !hints.name_a_proxy() {
        findings.extend(inventory.unreached.iter().map(|(meta, cause)| unreached(mesh, meta, cause)));
    }
    crate::silence(mesh, &mut findings);
    findings
}

/// The plugins that attach to the proxy and are in none of its chains, by the name of their resource.
pub fn left_out(mesh: &Mesh, proxy: &Proxy, plan: &Plan) -> Vec<String> {
    let placed: HashSet<_> =
        plan.config.filters().filter_map(|(_, filter)| filter.origin.source.resource()).map(identity).collect();
    let unplaced = attached(mesh, proxy).plugins.into_iter().filter(|plugin| !placed.contains(&identity(&plugin.meta)));
    unplaced.map(|plugin| plugin.meta.to_string()).collect()
}
