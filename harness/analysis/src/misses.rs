//! The finding for a patch that applies nowhere, and the edit that may mend it.

use std::sync::Arc;

use chainproof_mesh::Mesh;
use chainproof_planner::{Clause, Miss};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::{self, Layer, plugin_id};
use chainproof_resources::{ApplyTo, Context, Operation, Patch};
use chainproof_text::nearest;
use chainproof_xds::proto::{items, text};
use itertools::join;
use serde_json::Value;

use crate::outcomes::{cause, closest, field};

pub struct Judge<'a> {
    pub mesh: &'a Mesh,
    pub is_complete: bool,
    /// How far the resource's patches got, if none of them applied.
    pub furthest: Option<Clause>,
}

impl Judge<'_> {
    pub fn unapplied(&self, patch: &Patch, miss: &Miss) -> Option<Finding> {
        let finding = self.finding(patch, miss)?;
        if self.rests_on_guessed_namespace(miss) {
            return Some(
                Finding { advice: None, ..finding }
                    .noted()
                    .help("resources without a namespace are taken to be in another: say which with -n"),
            );
        }
        Some(finding)
    }

    fn finding(&self, patch: &Patch, miss: &Miss) -> Option<Finding> {
        let message = format!("{patch} does nothing: {}", cause(patch, miss));
        let at = |code: Code, pointer: &str| code.at(patch.locate(pointer), &message);
        let all_stop_here = self.furthest.is_some_and(|clause| clause <= miss.clause);
        let is_certain = miss.is_certain || self.is_complete;
        let is_legacy = |layer: Layer| layer.current_name(&miss.wanted).is_some();
        let pointer =
            field(miss.clause).map_or_else(String::new, |field| format!("/match/{}", field.replace('.', "/")));
        let no_match = at(Code::NoMatch, &pointer);
        Some(match miss.clause {
            // Other findings cover these.
            Clause::Dropped | Clause::Aborted => return None,
            Clause::FilterName if is_legacy(Layer::Network) => return None,
            Clause::Anchor if patch.apply_to.layer().is_some_and(is_legacy) || !is_certain => return None,
            Clause::NoObject if self.is_complete => no_match.help("select a proxy that has one, or remove the patch"),
            // Files hold one patch for each version or context on purpose, so only a resource that does nothing is worth a word.
            Clause::ProxyVersion if all_stop_here && patch.index == 0 => {
                no_match.noted().help("widen the pattern, or pass --proxy-version if the proxies run another version")
            }
            Clause::Context if patch.matches.context == Context::Waypoint => {
                let message = format!("{patch} does nothing: no object has the context WAYPOINT (S8)");
                Code::NoOp.at(patch.locate(&pointer), message).help("a waypoint's listeners count as SIDECAR_INBOUND")
            }
            Clause::Context if self.is_complete || (all_stop_here && picks_its_pods(patch)) => match closest(miss) {
                Some(context) => no_match.advise(
                    format!("write `context: {context}`"),
                    &patch.owner,
                    patch.pointer(&pointer),
                    context,
                ),
                None => no_match.help("remove the context"),
            },
            Clause::NoObject | Clause::ProxyVersion | Clause::Context => return None,
            Clause::Anchor => anchor_advice(at(Code::AnchorMissing, patch.anchor_pointer()), patch, miss),
            Clause::AnchorAddedLater => {
                run_later_advice(at(Code::AnchorAddedLater, patch.anchor_pointer()), patch, miss.culprit.as_ref()?)
            }
            Clause::NoConfig => {
                at(Code::MergeNoEffect, "/patch/operation").help("change the plugin or its EXTENSION_CONFIG instead")
            }
            Clause::NoOp => at(Code::NoOp, "/patch/operation").help("use another operation, or remove the patch"),
            _ if is_certain => self.match_advice(no_match, patch, miss, &pointer),
            // The mesh has more services than the input, but a name that is nearly one of the input's is a slip.
            Clause::ClusterService | Clause::Unrequested => {
                let completes =
                    |found: &&str| found.strip_prefix(&miss.wanted).is_some_and(|rest| rest.starts_with('.'));
                let found = || miss.found.iter().map(String::as_str).filter(|found| !found.starts_with("upstream"));
                let meant = found().find(completes).or_else(|| nearest(&miss.wanted, found()))?;
                let pointer = if miss.clause == Clause::Unrequested { "/patch/value/name" } else { &pointer };
                write(no_match, patch, pointer, meant)
            }
            _ => return None,
        })
    }

    /// Whether the proxy has what is wanted but for the namespace in its name, which was only a guess.
    fn rests_on_guessed_namespace(&self, miss: &Miss) -> bool {
        let guess = &self.mesh.default_namespace;
        let differs_only_there = |found: &String| {
            found.match_indices(guess.as_str()).any(|(start, _)| {
                let rest = miss.wanted.strip_prefix(&found[..start]);
                let other = rest.and_then(|rest| rest.strip_suffix(&found[start + guess.len()..]));
                other.is_some_and(|other| !other.is_empty() && !other.contains(['.', '/', '|']))
            })
        };
        let lacks_namespace = || {
            self.mesh
                .resources
                .iter()
                .any(|meta| meta.manifest.namespace.is_none() && meta.kind != chainproof_resources::Kind::Namespace)
        };
        self.mesh.is_namespace_guessed && miss.found.iter().any(differs_only_there) && lacks_namespace()
    }

    fn match_advice(&self, finding: Finding, patch: &Patch, miss: &Miss, pointer: &str) -> Finding {
        if let Some(adder) = self.adder_of(miss) {
            let message = format!(
                "{patch} does nothing: {adder} adds {}, and what a patch adds is never patched (P27)",
                miss.wanted
            );
            return Finding { message, ..finding }.help("make the change in the value of that ADD");
        }
        let services = miss.wanted.parse().map_or(&[][..], |port: u16| self.mesh.store.services_by_port.get(&port));
        let mut ports = services.iter().flat_map(|service| &service.ports);
        let target =
            ports.find(|port| port.number.to_string() == miss.wanted && miss.found.contains(&port.target.to_string()));
        let is_port = matches!(
            miss.clause,
            Clause::ListenerPort | Clause::DestinationPort | Clause::RoutePort | Clause::ClusterPort
        );
        let suggest = |help: String, value: &str| {
            let value = value.parse::<u16>().ok().filter(|_| is_port).map_or_else(|| value.into(), Value::from);
            finding.clone().advise(help, &patch.owner, patch.pointer(pointer), value)
        };
        match (miss.clause, target, closest(miss)) {
            (Clause::NoManager, ..) => finding.help("match a port that is declared as HTTP"),
            (Clause::ProxyMetadata, ..) => finding.help("pass the proxy's own with --metadata, or remove that field"),
            (Clause::Unrequested, ..) => finding.help("insert a filter of that name with `config_discovery`"),
            (_, Some(port), _) => {
                let help = format!(
                    "{} is the Service's port, and the proxy listens on its target port: write {}",
                    port.number, port.target
                );
                suggest(help, &port.target.to_string())
            }
            (Clause::RoutePort, _, Some(port)) => {
                suggest(format!("write {port}: on a gateway this is the port declared in the Gateway (P10)"), port)
            }
            (.., Some(nearest)) if miss.found.len() > 1 => {
                suggest(format!("write one of {}", join(miss.found.iter().take(8), ", ")), nearest)
            }
            (.., Some(only)) => suggest(format!("write {only}"), only),
            _ => finding.advise("remove that field from the match", &patch.owner, patch.pointer(pointer), ()),
        }
    }

    /// The patch that adds the listener, chain, virtual host or cluster of the name that is wanted.
    fn adder_of(&self, miss: &Miss) -> Option<&Arc<Patch>> {
        let object = match miss.clause {
            Clause::ListenerName => ApplyTo::Listener,
            Clause::ChainName => ApplyTo::FilterChain,
            Clause::VirtualHostName => ApplyTo::VirtualHost,
            Clause::ClusterName => ApplyTo::Cluster,
            _ => return None,
        };
        let has_chain = |patch: &Patch| {
            items(&patch.value["filter_chains"]).iter().any(|chain| text(&chain["name"]) == miss.wanted)
        };
        let patches = self.mesh.store.user_envoy_filters.iter().flat_map(|filter| &filter.patches);
        patches.filter(|patch| patch.operation == Operation::Add).find(|patch| {
            (patch.apply_to == object && patch.value_name() == miss.wanted)
                || (object == ApplyTo::FilterChain && has_chain(patch))
        })
    }
}

fn write(finding: Finding, patch: &Patch, pointer: &str, value: &str) -> Finding {
    finding.advise(format!("write {value}"), &patch.owner, patch.pointer(pointer), value)
}

fn picks_its_pods(patch: &Patch) -> bool {
    let spec = patch.owner.manifest.spec();
    spec.get("workloadSelector").is_some() || spec.get("targetRefs").is_some()
}

fn anchor_advice(finding: Finding, patch: &Patch, miss: &Miss) -> Finding {
    let found = || miss.found.iter().map(String::as_str);
    let same_plugin =
        |name: &&str| plugin_id(name).is_some_and(|id| id == plugin_id(&miss.wanted).unwrap_or(&miss.wanted));
    let misspelt = nearest(names::short(&miss.wanted), found().map(names::short));
    let is_misspelt = |name: &&str| Some(names::short(name)) == misspelt;
    let same_short_name = |name: &&str| names::short(name) == names::short(&miss.wanted);
    if let Some(name) =
        found().find(same_plugin).or_else(|| found().find(same_short_name)).or_else(|| found().find(is_misspelt))
    {
        return finding.advise(
            format!("the filter is called {name} here"),
            &patch.owner,
            patch.pointer(patch.anchor_pointer()),
            name,
        );
    }
    finding.help(match miss.wanted.as_str() {
        names::JWT_AUTHN => {
            "that filter exists only where a RequestAuthentication with a JWT rule attaches (B7)".to_owned()
        }
        names::RBAC => "that filter exists only where an AuthorizationPolicy attaches (B8)".to_owned(),
        names::EXT_AUTHZ => "that filter exists only where a CUSTOM AuthorizationPolicy attaches (B6)".to_owned(),
        _ => format!("pass the file that adds it too, or anchor on one of {}", join(found().take(12), ", ")),
    })
}

fn run_later_advice(finding: Finding, patch: &Patch, culprit: &Patch) -> Finding {
    if Arc::ptr_eq(&patch.owner, &culprit.owner) {
        return finding.help(format!("move it below patch {}", culprit.index + 1));
    }
    if patch.slot.is_some() {
        return finding.help("wasmPhase makes this resource run early (O2): move the patch to a resource without it");
    }
    let priority = culprit.owner.manifest.spec()["priority"].as_i64().unwrap_or(0) + 1;
    finding.advise(
        format!("give {} `priority: {priority}`", patch.owner),
        &patch.owner,
        "/spec/priority".to_owned(),
        priority,
    )
}
