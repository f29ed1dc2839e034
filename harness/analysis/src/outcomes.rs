//! Puts what became of a patch into words.

use chainproof_planner::{Clause, Miss, NoOp, PatchOutcome};
use chainproof_resources::{ApplyTo, Patch};
use chainproof_xds::proto::text;
use itertools::join;

/// The field of the match block that a clause compares.
pub(crate) fn match_field(clause: Clause) -> Option<&'static str> {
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

/// Of the values that the proxy has, the one that is most like the wanted one.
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
            let socket = text(&patch.value["transport_socket"]["name"]);
            format!("the cluster has socket matches, and none is named {socket} (P30)")
        }
        NoOp::BootstrapUnread { dialect } => format!("{dialect} does not read BOOTSTRAP patches (P21)"),
    }
}

pub(crate) fn why_missed(patch: &Patch, miss: &Miss) -> String {
    let wanted = &miss.wanted;
    if let Some(field) = match_field(miss.clause) {
        return match closest(miss) {
            Some(closest) => format!("`{field}` is {wanted}, and the nearest that the proxy has is {closest}"),
            None => format!("`{field}` is {wanted}, and nothing that the rest of the match picks has one"),
        };
    }
    let culprit = miss.culprit.as_ref().map(ToString::to_string).unwrap_or_default();
    match miss.clause {
        Clause::Dropped => format!("it is dropped while loading: {wanted}"),
        Clause::NoObject => format!("the proxy has no {wanted} that patches reach"),
        Clause::NoManager => "no chain that it matches has a connection manager (P8)".to_owned(),
        Clause::Unrequested => format!("no filter asks ECDS for {wanted} (P20)"),
        Clause::Anchor => format!("its anchor {wanted} is not in the chain (P22)"),
        Clause::AnchorAddedLater => format!("its anchor {wanted} is added only later, by {culprit} (P22)"),
        Clause::NoConfig => format!("{wanted} has no `typed_config` to merge into (P29)"),
        Clause::Aborted => format!("{culprit} aborted the patching first (P31)"),
        _ => miss.no_op.as_ref().map_or_else(|| wanted.clone(), |no_op| no_op_cause(patch, no_op)),
    }
}

/// One sentence: where it applied, or why it did not.
pub fn describe(outcome: &PatchOutcome) -> String {
    if let Some(mismatch) = &outcome.aborts {
        return format!("aborts the patching: it {mismatch} (P31)");
    }
    if let Some(miss) = &outcome.miss
        && !outcome.is_applied()
    {
        let caveat = if !miss.is_certain && match_field(miss.clause).is_some() {
            ". The input does not declare all that the proxy has, so it may apply in a cluster"
        } else {
            ""
        };
        return format!("not applied: {}{caveat}", why_missed(&outcome.patch, miss));
    }
    match outcome.targets.as_slice() {
        [first, second, rest @ ..] if rest.len() > 1 => format!("applied to {first}; {second}; and others"),
        targets => format!("applied to {}", join(targets, "; ")),
    }
}
