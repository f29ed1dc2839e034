//! Puts what became of a patch into words, and into findings.

use chainproof_mesh::Mesh;
use chainproof_planner::{Clause, Miss, NoOp, PatchOutcome};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{ApplyTo, Operation, Patch};
use chainproof_source::Location;
use heck::ToLowerCamelCase;
use itertools::join;

use crate::misses::Judge;

/// The field of the match block that a clause compares.
pub(crate) fn field(clause: Clause) -> Option<&'static str> {
    Some(match clause {
        Clause::ProxyVersion => "proxy.proxyVersion",
        Clause::ProxyMetadata => "proxy.metadata",
        Clause::Context => "context",
        Clause::ListenerName => "listener.name",
        Clause::ListenerPort => "listener.portNumber",
        Clause::ChainName => "listener.filterChain.name",
        Clause::DestinationPort => "listener.filterChain.destinationPort",
        Clause::Sni => "listener.filterChain.sni",
        Clause::TransportProtocol => "listener.filterChain.transportProtocol",
        Clause::ApplicationProtocols => "listener.filterChain.applicationProtocols",
        Clause::FilterName => "listener.filterChain.filter.name",
        Clause::RouteConfigurationName => "routeConfiguration.name",
        Clause::RoutePort => "routeConfiguration.portNumber",
        Clause::RoutePortName => "routeConfiguration.portName",
        Clause::RouteGateway => "routeConfiguration.gateway",
        Clause::VirtualHostName => "routeConfiguration.vhost.name",
        Clause::Domain => "routeConfiguration.vhost.domainName",
        Clause::RouteName => "routeConfiguration.vhost.route.name",
        Clause::RouteAction => "routeConfiguration.vhost.route.action",
        Clause::ClusterName => "cluster.name",
        Clause::ClusterService => "cluster.service",
        Clause::ClusterPort => "cluster.portNumber",
        Clause::ClusterSubset => "cluster.subset",
        _ => return None,
    })
}

pub(crate) fn closest(miss: &Miss) -> Option<&str> {
    miss.found.iter().min_by_key(|found| strsim::damerau_levenshtein(&miss.wanted, found)).map(String::as_str)
}

fn no_op_cause(patch: &Patch, no_op: &NoOp) -> String {
    let object = patch.apply_to;
    let rule = match object {
        ApplyTo::ListenerFilter => "P13",
        ApplyTo::Listener => "P14",
        ApplyTo::FilterChain => "P15",
        ApplyTo::RouteConfiguration => "P16",
        ApplyTo::HttpRoute => "P18",
        ApplyTo::Cluster => "P19",
        ApplyTo::ExtensionConfig => "P20",
        _ => "P12",
    };
    match no_op {
        NoOp::Unsupported => format!("{} is not an operation of {object} ({rule})", patch.written_operation),
        NoOp::NeedsAnchor => format!("{} on {object} needs an anchor ({rule})", patch.operation),
        NoOp::NameTaken => {
            format!("the chain already has a filter named {}, so a phased ADD is skipped (M7)", patch.value_name())
        }
        NoOp::NoSocketMatch => {
            let socket = chainproof_xds::proto::text(&patch.value["transport_socket"]["name"]);
            format!("the cluster has socket matches, and none is named {socket} (P30)")
        }
        NoOp::BootstrapUnread { dialect } => format!("{dialect} does not read BOOTSTRAP patches (P21)"),
    }
}

pub(crate) fn cause(patch: &Patch, miss: &Miss) -> String {
    let (wanted, culprit) = (&miss.wanted, miss.culprit.as_ref().map(ToString::to_string).unwrap_or_default());
    match (miss.clause, field(miss.clause), closest(miss)) {
        (_, Some(field), Some(closest)) => {
            format!("`{field}` is {wanted}, and the nearest that the proxy has is {closest}")
        }
        (_, Some(field), None) => {
            format!("`{field}` is {wanted}, and nothing that the rest of the match picks has one")
        }
        (Clause::Dropped, ..) => format!("it is dropped while loading: {wanted}"),
        (Clause::NoObject, ..) => format!("the proxy has no {wanted} that patches reach"),
        (Clause::NoManager, ..) => "no chain that it matches has a connection manager (P8)".to_owned(),
        (Clause::Unrequested, ..) => format!("no filter asks ECDS for {wanted} (P20)"),
        (Clause::Anchor, ..) => format!("its anchor {wanted} is not in the chain (P22)"),
        (Clause::AnchorAddedLater, ..) => format!("its anchor {wanted} is added only later, by {culprit} (P22)"),
        (Clause::NoConfig, ..) => format!("{wanted} has no `typed_config` to merge into (P29)"),
        (Clause::Aborted, ..) => format!("{culprit} aborted the patching first (P31)"),
        _ => miss.no_op.as_ref().map_or_else(|| wanted.clone(), |no_op| no_op_cause(patch, no_op)),
    }
}

/// One sentence: where it applied, or why it did not.
pub fn describe(outcome: &PatchOutcome) -> String {
    match (&outcome.aborts, &outcome.miss, outcome.targets.as_slice()) {
        (Some(mismatch), ..) => format!("aborts the patching: it {mismatch} (P31)"),
        (_, Some(miss), []) if !miss.is_certain && field(miss.clause).is_some() => {
            format!(
                "not applied: {}. The input does not declare all that the proxy has, so it may apply in a cluster",
                cause(&outcome.patch, miss)
            )
        }
        (_, Some(miss), []) => format!("not applied: {}", cause(&outcome.patch, miss)),
        (.., [first, second, rest @ ..]) if rest.len() > 1 => format!("applied to {first}; {second}; and others"),
        (.., targets) => format!("applied to {}", join(targets, "; ")),
    }
}

/// The findings for the patches of one resource. With `is_complete`, the input is all that the cluster holds.
pub(crate) fn findings(mesh: &Mesh, outcomes: &[&PatchOutcome], is_complete: bool) -> Vec<Finding> {
    let stopped_at = |outcome: &&PatchOutcome| Some(outcome.miss.as_ref().filter(|_| !outcome.is_applied())?.clause);
    let furthest = outcomes.iter().map(stopped_at).collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
    let judge = Judge { mesh, is_complete, furthest };
    outcomes.iter().flat_map(|outcome| of_patch(&judge, outcome)).collect()
}

fn of_patch(judge: &Judge, outcome: &PatchOutcome) -> Vec<Finding> {
    let patch = &outcome.patch;
    if let Some(mismatch) = &outcome.aborts {
        let message = format!("{patch} {mismatch}, which aborts all further patching of these listeners (P31)");
        let help = match patch.anchor() {
            None => "name the one filter that it is meant for, as `subFilter` or `filter`",
            Some(_) => "use the same `@type` as the target. A TypedStruct merges only with a TypedStruct",
        };
        return vec![Code::MergeAborts.at(patch.locate("/patch/operation"), message).help(help)];
    }
    match &outcome.miss {
        _ if outcome.is_applied() => lost_in_merge(outcome),
        Some(miss) => Vec::from_iter(judge.unapplied(patch, miss)),
        None => Vec::new(),
    }
}

/// Where a field of the value is written, in either spelling.
pub(crate) fn locate_field(patch: &Patch, path: &str) -> Location {
    let (document, mut pointer) = (patch.owner.document().value(), patch.pointer("/patch/value"));
    for step in path.split('.') {
        let spellings = [step.to_owned(), step.to_lower_camel_case()].map(|step| format!("{pointer}/{step}"));
        pointer = spellings.into_iter().find(|spelling| document.pointer(spelling).is_some()).unwrap_or(pointer);
    }
    patch.owner.locate(&pointer)
}

/// The zeros of the enums that a control plane sets to something else.
const ENUM_ZEROS: [&str; 6] =
    ["ROUND_ROBIN", "STATIC", "SANITIZE", "OVERWRITE", "AUTO", "IMPLEMENTATION_SPECIFIC_DEFAULT"];

fn lost_in_merge(outcome: &PatchOutcome) -> Vec<Finding> {
    let patch = &outcome.patch;
    if patch.operation != Operation::Merge {
        return Vec::new();
    }
    let is_filter = patch.apply_to.layer().is_some();
    let instead = if matches!(patch.apply_to, ApplyTo::HttpFilter | ApplyTo::VirtualHost) {
        "REPLACE the whole value instead"
    } else {
        "set it through the mesh config or another resource"
    };
    let mut findings = Vec::new();
    for lost in &outcome.lost {
        let (at, field) = (
            locate_field(patch, &format!("{}{}", if is_filter { "typed_config." } else { "" }, lost.field)),
            &lost.field,
        );
        findings.push(match &lost.kept {
            serde_json::Value::Null => Code::MergeNoEffect
                .at(at, format!("`{field}` is ignored beside `transport_socket` (P30)"))
                .help("move it to a patch of its own"),
            kept => Code::MergeNoEffect
                .at(at, format!("`{field}` stays {kept}: MERGE cannot write a false or a zero over it (P28)"))
                .help(instead),
        });
    }
    // Inside a list, a map or a nested config, a zero is part of a value that is added whole.
    let is_whole = |step: &str| step.parse::<usize>().is_ok() || step.to_lower_camel_case().starts_with("typed");
    for pointer in
        patch.zeros.iter().filter(|pointer| !pointer.split('/').skip(1 + usize::from(is_filter)).any(is_whole))
    {
        let pointer = patch.pointer(&format!("/patch/value{pointer}"));
        let is_meant = |zero: &serde_json::Value| zero.as_str().is_none_or(|name| ENUM_ZEROS.contains(&name));
        if patch.owner.document().value().pointer(&pointer).is_some_and(is_meant) {
            let message = format!(
                "`{}` changes nothing: MERGE reads a false or a zero as unset (P28)",
                pointer.rsplit('/').next().unwrap_or_default()
            );
            findings.push(
                Code::MergeNoEffect
                    .at(patch.owner.locate(&pointer), message)
                    .help(format!("if it is set elsewhere, {instead}. Otherwise remove it")),
            );
        }
    }
    let unused = patch
        .value
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(field, _)| is_filter && !["name", "typed_config"].contains(&field.as_str()));
    findings.extend(unused.map(|(field, _)| {
        let message = format!("`{field}` is ignored: MERGE uses only a filter's `name` and `typed_config` (P29)");
        Code::MergeNoEffect.at(locate_field(patch, field), message).help("REPLACE the filter instead")
    }));
    findings
}
