//! Findings that show in the finished chains.

use std::collections::HashSet;
use std::sync::Arc;

use chainproof_mesh::Mesh;
use chainproof_planner::Plan;
use chainproof_planner::config::{Chain, Config, Filter, Listener, Reason, Source};
use chainproof_resources::dialect::Mixing;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::short;
use chainproof_resources::{Meta, Operation};
use chainproof_source::Location;

/// The network filters of a chain, and its HTTP filters if it has a connection manager.
fn lists(chain: &Chain) -> impl Iterator<Item = &[Filter]> {
    std::iter::once(&chain.filters[..]).chain(chain.manager().map(|manager| &manager.http[..]))
}

fn chains(config: &Config) -> impl Iterator<Item = &Chain> {
    config.listeners.iter().flat_map(|listener| &listener.chains)
}

/// The terminal filter, and those behind it.
fn past_terminal(filters: &[Filter]) -> Option<(&Filter, &[Filter])> {
    filters[filters.iter().position(Filter::is_terminal)?..].split_first()
}

/// Whether Envoy refuses the listener for the order of its filters (P23).
pub fn predicts_rejection(listener: &Listener) -> bool {
    listener
        .chains
        .iter()
        .flat_map(lists)
        .any(|filters| past_terminal(filters).is_none_or(|(_, behind)| !behind.is_empty()))
}

pub(crate) fn place(filter: &Filter) -> Option<Location> {
    match &filter.origin.source {
        Source::Patch(patch) if !patch.owner.is_installed() => Some(patch.locate("/patch/operation")),
        source => source.resource().filter(|_| source.is_users()).map(|meta| meta.locate("/metadata/name")),
    }
}

pub(crate) fn findings(mesh: &Mesh, plan: &Plan) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (terminal, behind) in chains(&plan.config).flat_map(lists).filter_map(past_terminal) {
        for filter in behind {
            let rule = if matches!(filter.origin.reason, Reason::NoSlot(_)) { "M7" } else { "P23" };
            let message = format!(
                "{} lands behind {}, so Envoy rejects the whole listener ({rule})",
                filter.name(),
                short(terminal.name())
            );
            let help = match (place(filter), rule) {
                (None, _) => "put the terminal filter last".to_owned(),
                (_, "M7") => format!(
                    "it finds no slot on this chain: drop `wasmPhase`, and use INSERT_BEFORE {}",
                    terminal.name()
                ),
                _ if mesh.control_plane.mixing() != Mixing::None
                    && terminal.name() == chainproof_resources::names::ROUTER =>
                {
                    format!("give the resource a `wasmPhase`, or use INSERT_BEFORE {}", terminal.name())
                }
                _ => format!("use INSERT_BEFORE with the anchor {}", terminal.name()),
            };
            findings.extend(
                place(filter).or_else(|| place(terminal)).map(|at| Code::AfterTerminal.at(at, message).help(help)),
            );
        }
    }
    findings.extend(missing_terminal(plan));
    findings.extend(missing_names(&plan.config));
    findings.extend(plan.config.listeners.iter().filter_map(second_proxy_header));
    let answered: HashSet<_> =
        plan.config.extensions.iter().map(|extension| chainproof_xds::proto::text(&extension["name"])).collect();
    for (_, filter) in
        plan.config.filters().filter(|(_, filter)| filter.is_discovered() && !answered.contains(filter.name()))
    {
        let discovery = &filter.body["config_discovery"];
        if discovery["config_source"].get("ads").is_some() && discovery["apply_default_config_without_warming"] != true
        {
            let message =
                format!("nothing serves the config of {}, so its listener waits for it (P20, W8)", filter.name());
            let help = match filter.origin.source {
                Source::Plugin(_) => "move the plugin to the proxy's namespace or the root namespace",
                _ => "add an EXTENSION_CONFIG patch with this name, or pass the file that has one",
            };
            findings.extend(place(filter).map(|at| Code::EcdsMissing.at(at, message).help(help)));
        }
    }
    findings
}

fn missing_names(config: &Config) -> impl Iterator<Item = Finding> {
    config.filters_of_every_layer().filter(|filter| filter.name().is_empty()).filter_map(place).map(|at| {
        Code::MissingName
            .at(at, "this patch leaves a filter with no name, so Envoy rejects the whole listener")
            .help("add `name` to the filter in `value`")
    })
}

/// Each PROXY protocol filter takes a header of its own, and a load balancer sends one (R13).
fn second_proxy_header(listener: &Listener) -> Option<Finding> {
    let readers: Vec<_> = listener
        .listener_filters
        .iter()
        .filter(|filter| filter.config_type() == chainproof_resources::names::PROXY_PROTOCOL_TYPE)
        .collect();
    readers.iter().skip(1).find(|later| later.config()["allow_requests_without_proxy_protocol"] != true)?;
    let at = readers.iter().rev().find_map(|filter| place(filter))?;
    let message = "a listener has the PROXY protocol filter twice, so it drops connections that send one header (R13)";
    Some(
        Code::ProxyProtocolTwice
            .at(at, message)
            .help("keep either this patch, or the other one or `gatewayTopology.proxyProtocol`"),
    )
}

fn missing_terminal(plan: &Plan) -> Option<Finding> {
    // A filter of a type that is not known here may be a terminal one.
    let is_open = |filters: &[Filter]| {
        past_terminal(filters).is_none()
            && filters.last().is_none_or(|last| {
                chainproof_xds::proto::descriptor(last.config_type()).is_some() || !last.origin.source.is_users()
            })
    };
    let is_emptied = plan.config.listeners.iter().any(|listener| listener.chains.is_empty());
    if !is_emptied && !chains(&plan.config).flat_map(lists).any(is_open) {
        return None;
    }
    let takes_terminal =
        |anchor: &str| ["router", "tcp_proxy", "http_connection_manager"].iter().any(|name| anchor.ends_with(name));
    let applied = plan.outcomes.iter().filter(|outcome| outcome.is_applied()).map(|outcome| &outcome.patch);
    let patch = applied.rev().find(|p| {
        matches!(p.operation, Operation::Remove | Operation::Replace) && p.anchor().is_some_and(takes_terminal)
    })?;
    let message = format!("{patch} leaves a chain with no terminal filter, so Envoy rejects the whole listener (P23)");
    Some(
        Code::MissingTerminal
            .at(patch.locate("/patch/operation"), message)
            .help("ADD the terminal filter back in a later patch"),
    )
}

/// Compares a plan with the one that the opposite order of creation gives.
pub(crate) fn creation_order(plan: &Plan, reversed: &Plan) -> Vec<Finding> {
    fn users(chain: &Chain) -> Vec<(&Filter, &Arc<Meta>)> {
        let filters = chain.all_filters().map(|(_, filter)| filter).filter(|filter| filter.origin.source.is_users());
        filters.filter_map(|filter| Some((filter, filter.origin.source.resource()?))).collect()
    }
    let is_same =
        |a: &(&Filter, &Arc<Meta>), b: &(&Filter, &Arc<Meta>)| a.0.name() == b.0.name() && Arc::ptr_eq(a.1, b.1);
    let mut findings = Vec::new();
    for (given, other) in chains(&plan.config).zip(chains(&reversed.config)) {
        let (mut given, mut other) = (users(given), users(other));
        let only_in = |these: &[_], those: &[_]| {
            these.iter().filter(|this| !those.iter().any(|that| is_same(this, that))).copied().collect::<Vec<_>>()
        };
        let fickle = [only_in(&given, &other), only_in(&other, &given)].concat();
        for (filter, meta) in &fickle {
            let message = format!(
                "whether {} is in the chain depends on which EnvoyFilter was created first (O1)",
                filter.name()
            );
            let help = "give the EnvoyFilters different values of `priority`: the lower one is patched in first";
            findings.push(Code::OrderDependsOnCreation.at(meta.locate("/metadata/name"), message).help(help));
        }
        [&mut given, &mut other]
            .into_iter()
            .for_each(|list| list.retain(|entry| !fickle.iter().any(|gone| is_same(entry, gone))));
        let position = |entry| other.iter().position(|held| is_same(entry, held));
        let swapped = given
            .windows(2)
            .filter(|pair| !Arc::ptr_eq(pair[0].1, pair[1].1) && position(&pair[0]) > position(&pair[1]));
        findings.extend(swapped.filter_map(|pair| tie(plan, pair[0].0, pair[1].0)));
    }
    findings
}

/// The help keeps the order that the files give now.
fn tie(plan: &Plan, first: &Filter, second: &Filter) -> Option<Finding> {
    let (rule, meta, field, value) = match (&first.origin.source, &second.origin.source) {
        (Source::Plugin(plugin), Source::Plugin(_)) => {
            ("O5", &plugin.meta, "priority", plugin.priority.map_or(0, |priority| i64::from(priority) + 1))
        }
        (Source::Patch(patch), Source::Patch(_)) if first.origin.slot.is_some() && second.origin.slot.is_some() => {
            ("M3", &patch.owner, "wasmPriority", i64::from(patch.slot?.priority) + 1)
        }
        (Source::Patch(a), Source::Patch(b)) => {
            let mut patches = plan.outcomes.iter().map(|outcome| &outcome.patch);
            let later = &patches.rfind(|patch| Arc::ptr_eq(patch, a) || Arc::ptr_eq(patch, b))?.owner;
            ("O1", later, "priority", later.manifest.spec()["priority"].as_i64().unwrap_or(0) + 1)
        }
        // One is anchored on a filter that moves, and that has its own finding.
        _ => return None,
    };
    let [a, b] = [first, second].map(|filter| match first.name() == second.name() {
        true => format!("the {} of {}", short(filter.name()), filter.origin.source),
        false => short(filter.name()).to_owned(),
    });
    let message = format!("{a} runs before {b} only because of when and under what names they were created ({rule})");
    Some(Code::OrderDependsOnCreation.at(meta.locate("/metadata/name"), message).advise(
        format!("to keep this order, give {meta} `{field}: {value}`"),
        meta,
        format!("/spec/{field}"),
        value,
    ))
}
