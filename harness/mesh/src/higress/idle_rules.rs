//! Finds the names in a plugin's rules that no request can have (H1).

use std::collections::{BTreeMap, BTreeSet};

use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Kind, Plugin, PluginCode, VirtualService};
use chainproof_text::nearest;
use chainproof_xds::proto::{self, items, text};

use super::rules::{NamePattern, PluginRules};
use crate::Mesh;

/// What the gateways' requests can be known by.
#[derive(Default)]
struct Names<'a> {
    routes: BTreeSet<&'a str>,
    hosts: BTreeSet<&'a str>,
    /// With their ports. `None` stands for a port that the input leaves open.
    services: BTreeMap<&'a str, Vec<Option<u16>>>,
}

/// An input with no routes at all says nothing about the names, so it gets no finding.
pub fn idle_rules(mesh: &Mesh, all_routes: &[VirtualService]) -> Vec<Finding> {
    let ruled = Vec::from_iter(mesh.store.user_plugins.iter().filter_map(|plugin| Some((plugin, rules_of(plugin)?))));
    if ruled.is_empty() || !mesh.control_plane.dialect.fork.wasm_host {
        return Vec::new();
    }
    let names = Names::in_use(mesh, all_routes);
    if names.hosts.is_empty() {
        return Vec::new();
    }
    ruled.iter().flat_map(|(plugin, rules)| names.findings(plugin, rules)).collect()
}

fn rules_of(plugin: &Plugin) -> Option<PluginRules> {
    let PluginCode::Wasm(wasm) = &plugin.code else { return None };
    Some(PluginRules::of_settings(wasm.plugin_config.as_ref()?)?.numbered_as_in(&plugin.meta))
}

impl<'a> Names<'a> {
    fn in_use(mesh: &'a Mesh, all_routes: &'a [VirtualService]) -> Self {
        let mut names = Self::default();
        for routes in all_routes.iter().filter(|routes| routes.gateways.iter().any(|to| to != VirtualService::MESH)) {
            names.routes.extend(routes.http.iter().map(|route| route.name.as_str()));
            names.hosts.extend(routes.hosts.iter().map(String::as_str));
            for destination in routes.destinations() {
                names.services.entry(&destination.host).or_default().push(destination.port_number());
            }
        }
        let filters = mesh.resources_of(Kind::EnvoyFilter).filter(|meta| !meta.is_installed());
        let patches = filters.flat_map(|meta| items(&meta.manifest.spec()["configPatches"]));
        for patch in patches.filter(|patch| ["HTTP_ROUTE", "VIRTUAL_HOST"].contains(&text(&patch["applyTo"]))) {
            let value = &patch["patch"]["value"];
            names.hosts.extend(items(&value["domains"]).iter().map(text));
            for route in items(&value["routes"]).iter().chain([value]) {
                names.routes.extend(route["name"].as_str());
                let cluster = proto::find_within(route, &|message| message["cluster"].as_str());
                names.services.extend(cluster.and_then(|name| name.rsplit('|').next()).map(|host| (host, vec![None])));
            }
        }
        names
    }

    fn has_route(&self, pattern: &NamePattern) -> bool {
        match pattern {
            NamePattern::Whole(name) => self.routes.contains(name.as_str()),
            _ => self.routes.iter().any(|route| pattern.fits(route)),
        }
    }

    fn has_host(&self, pattern: &NamePattern) -> bool {
        let is_listed = matches!(pattern, NamePattern::Whole(host) if self.hosts.contains(host.as_str()));
        is_listed || self.hosts.iter().any(|host| pattern.meets(host))
    }

    fn has_service(&self, service: &str) -> bool {
        let (host, port) = service.rsplit_once(':').map_or((service, None), |(host, port)| (host, port.parse().ok()));
        self.services.get(host).is_some_and(|ports| port.is_none() || ports.contains(&port) || ports.contains(&None))
    }

    fn findings(&self, plugin: &Plugin, rules: &PluginRules) -> Vec<Finding> {
        let meta = &plugin.meta;
        let mut findings = Vec::new();
        for rule in &rules.rules {
            let mut report = |key: &str, noun: &str, name: String, known: Vec<&str>| {
                let pointer = match meta.manifest.spec().get("pluginConfig") {
                    Some(_) => format!("/spec/pluginConfig/_rules_/{}", rule.index),
                    None => format!("/spec/matchRules/{}/{key}", rule.index),
                };
                let message =
                    format!("a rule of {meta} names the {noun} `{name}`, which no gateway of the input serves (H1)");
                let help = meant(&name, &known).map_or_else(
                    || format!("correct the name, or add the {noun}'s manifest to the input"),
                    |meant| format!("did you mean `{meant}`?"),
                );
                findings.push(Code::RuleMatchesNothing.at(meta.locate(&pointer), message).help(help));
            };
            for route in rule.routes.iter().filter(|route| !self.has_route(route)) {
                report("ingress", "route", route.to_string(), Vec::from_iter(self.routes.iter().copied()));
            }
            for domain in rule.domains.iter().filter(|domain| !self.has_host(domain)) {
                report("domain", "host", domain.to_string(), Vec::from_iter(self.hosts.iter().copied()));
            }
            for service in rule.services.iter().filter(|service| !self.has_service(service)) {
                report("service", "service", service.clone(), Vec::from_iter(self.services.keys().copied()));
            }
        }
        findings
    }
}

/// The usual slips are a namespace too many or too few, a short host name, and a wrong port.
fn meant<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let last_part = |name: &str| name.rsplit('/').next().map(str::to_owned);
    let host = name.split(':').next().unwrap_or(name);
    let is_longer_form =
        |other: &str| other.strip_prefix(host).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let related = known.iter().copied().find(|other| last_part(other) == last_part(name) || is_longer_form(other));
    related.or_else(|| nearest(name, known.iter().copied()))
}
