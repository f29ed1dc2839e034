//! Puts what became of a patch into words, and into findings.

use chainproof_source::Location;
use chainproof_text::{join, nearest};
use heck::ToLowerCamelCase;

use crate::finding::{Code, Finding, Severity};
use crate::manifest::{ApplyTo, Mesh, Operation, Patch};
use crate::names::{self, Layer, plugin_id};
use crate::plan::{Clause, Miss, NoOp, PatchOutcome};

/// The field of the match block that a clause compares.
fn field(clause: Clause) -> Option<&'static str> {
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

fn closest(miss: &Miss) -> Option<&str> {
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

fn cause(patch: &Patch, miss: &Miss) -> String {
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

/// `siblings` are the outcomes of all the patches of the same resource.
pub(super) fn findings(mesh: &Mesh, outcome: &PatchOutcome, siblings: &[&PatchOutcome]) -> Vec<Finding> {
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
        Some(miss) => Vec::from_iter(unapplied(mesh, patch, miss, siblings)),
        None => Vec::new(),
    }
}

fn unapplied(mesh: &Mesh, patch: &Patch, miss: &Miss, siblings: &[&PatchOutcome]) -> Option<Finding> {
    let message = format!("{patch} does nothing: {}", cause(patch, miss));
    let all_stop_here = siblings
        .iter()
        .all(|sibling| !sibling.is_applied() && sibling.miss.as_ref().is_some_and(|m| m.clause <= miss.clause));
    let is_legacy = |layer: Layer| layer.current_name(&miss.wanted).is_some();
    let pointer = field(miss.clause).map_or_else(String::new, |field| format!("/match/{}", field.replace('.', "/")));
    let no_match = |help: String| Some(Code::NoMatch.at(patch.locate(&pointer), &message).help(help));
    match miss.clause {
        // Other findings cover these.
        Clause::Dropped | Clause::Aborted | Clause::NoObject => None,
        Clause::FilterName if is_legacy(Layer::Network) => None,
        Clause::Anchor if patch.apply_to.layer().is_some_and(is_legacy) || !miss.is_certain => None,
        // Files hold one patch for each version or context on purpose, so only a resource that does nothing is worth a word.
        Clause::ProxyVersion if all_stop_here && patch.index == 0 => {
            let finding =
                no_match("widen the pattern, or pass --proxy-version if the proxies run another version".to_owned())?;
            Some(Finding { severity: Severity::Note, ..finding })
        }
        Clause::Context if patch.matches.context == crate::manifest::Context::Waypoint => {
            let message = format!("{patch} does nothing: no object has the context WAYPOINT (S8)");
            Some(Code::NoOp.at(patch.locate(&pointer), message).help("a waypoint's listeners count as SIDECAR_INBOUND"))
        }
        Clause::Context if all_stop_here && picks_its_pods(patch) => {
            no_match(format!("write `context: {}`", closest(miss)?))
        }
        Clause::ProxyVersion | Clause::Context => None,
        Clause::Anchor => {
            Some(Code::AnchorMissing.at(patch.locate(patch.anchor_pointer()), message).help(anchor_help(miss)))
        }
        Clause::AnchorAddedLater => Some(
            Code::AnchorAddedLater
                .at(patch.locate(patch.anchor_pointer()), message)
                .help(run_later_help(patch, miss.culprit.as_ref()?)),
        ),
        Clause::NoConfig => Some(
            Code::MergeNoEffect
                .at(patch.locate("/patch/operation"), message)
                .help("change the plugin or its EXTENSION_CONFIG instead"),
        ),
        Clause::NoOp => Some(
            Code::NoOp.at(patch.locate("/patch/operation"), message).help("use another operation, or remove the patch"),
        ),
        _ if miss.is_certain => no_match(match_help(mesh, miss)),
        // The mesh has more services than the input, but a name that is nearly one of the input's is a slip.
        Clause::ClusterService | Clause::Unrequested => {
            let completes = |found: &&str| found.strip_prefix(&miss.wanted).is_some_and(|rest| rest.starts_with('.'));
            let found = || miss.found.iter().map(String::as_str).filter(|found| !found.starts_with("upstream"));
            no_match(format!("write {}", found().find(completes).or_else(|| nearest(&miss.wanted, found()))?))
        }
        _ => None,
    }
}

fn picks_its_pods(patch: &Patch) -> bool {
    let spec = patch.owner.manifest.spec();
    spec.get("workloadSelector").is_some() || spec.get("targetRefs").is_some()
}

fn match_help(mesh: &Mesh, miss: &Miss) -> String {
    let services = miss.wanted.parse().map_or(&[][..], |port: u16| mesh.store.services_by_port.get(&port));
    let mut ports = services.iter().flat_map(|service| &service.ports);
    let target =
        ports.find(|port| port.number.to_string() == miss.wanted && miss.found.contains(&port.target.to_string()));
    match (miss.clause, target, closest(miss)) {
        (_, Some(port), _) => format!(
            "{} is the Service's port, and the proxy listens on its target port: write {}",
            port.number, port.target
        ),
        (Clause::RoutePort, _, Some(port)) => {
            format!("write {port}: on a gateway this is the port declared in the Gateway (P10)")
        }
        (Clause::NoManager, ..) => "match a port that is declared as HTTP".to_owned(),
        (.., Some(_)) if miss.found.len() > 1 => format!("write one of {}", join(miss.found.iter().take(8), ", ")),
        (.., Some(only)) => format!("write {only}"),
        _ => "remove that field from the match".to_owned(),
    }
}

fn anchor_help(miss: &Miss) -> String {
    let found = || miss.found.iter().map(String::as_str);
    let same_plugin =
        |name: &&str| plugin_id(name).is_some_and(|id| id == plugin_id(&miss.wanted).unwrap_or(&miss.wanted));
    let misspelt = nearest(names::short(&miss.wanted), found().map(names::short));
    let is_misspelt = |name: &&str| Some(names::short(name)) == misspelt;
    let same_short_name = |name: &&str| names::short(name) == names::short(&miss.wanted);
    if let Some(name) =
        found().find(same_plugin).or_else(|| found().find(same_short_name)).or_else(|| found().find(is_misspelt))
    {
        return format!("the filter is called {name} here");
    }
    match miss.wanted.as_str() {
        names::JWT_AUTHN => {
            "that filter exists only where a RequestAuthentication with a JWT rule attaches (B7)".to_owned()
        }
        names::RBAC => "that filter exists only where an AuthorizationPolicy attaches (B8)".to_owned(),
        names::EXT_AUTHZ => "that filter exists only where a CUSTOM AuthorizationPolicy attaches (B6)".to_owned(),
        _ => format!("pass the file that adds it too, or anchor on one of {}", join(found().take(12), ", ")),
    }
}

fn run_later_help(patch: &Patch, culprit: &Patch) -> String {
    let priority = culprit.owner.manifest.spec()["priority"].as_i64().unwrap_or(0);
    match () {
        () if std::sync::Arc::ptr_eq(&patch.owner, &culprit.owner) => {
            format!("move it below patch {}", culprit.index + 1)
        }
        () if patch.slot.is_some() => {
            "wasmPhase makes this resource run early (O2): move the patch to a resource without it".to_owned()
        }
        () => format!("give {} `priority: {}`", patch.owner, priority + 1),
    }
}

/// Where a field of the value is written, in either spelling.
fn locate_field(patch: &Patch, path: &str) -> Location {
    let (document, mut pointer) = (patch.owner.document().value(), patch.pointer("/patch/value"));
    for step in path.split('.') {
        let spellings = [step.to_owned(), step.to_lower_camel_case()].map(|step| format!("{pointer}/{step}"));
        pointer = spellings.into_iter().find(|spelling| document.pointer(spelling).is_some()).unwrap_or(pointer);
    }
    patch.owner.locate(&pointer)
}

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
        if patch.owner.document().value().pointer(&pointer).is_some_and(|zero| !zero.is_string()) {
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
