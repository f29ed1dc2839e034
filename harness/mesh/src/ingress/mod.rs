//! Ingresses, as the Gateways and VirtualServices that Higress's controller makes of them (H2 to H8).

mod actions;
mod annotations;
mod backends;
mod canary;
mod findings;
mod guards;
mod host;
mod matching;
mod reader;
mod servers;
mod spec;

use std::collections::BTreeMap;

use actions::Actions;
pub(crate) use annotations::{Annotations, is_addressed_to_higress};
use backends::Services;
use canary::Share;
use chainproof_resources::finding::Finding;
use chainproof_resources::{HttpRoute, Mention, VirtualService, Weighted};
use host::{Host, PathRoutes};
use reader::Reader;
pub(crate) use spec::Ingress;
use spec::{ANY_HOST, Backend};

use crate::Mesh;
use crate::routing::Translated;

struct Translator<'a> {
    services: &'a Services<'a>,
    hosts: BTreeMap<&'a str, Host>,
    findings: Vec<Finding>,
}

pub(crate) fn translate(mesh: &Mesh, mut ingresses: Vec<Ingress>) -> Translated {
    ingresses.sort_by_cached_key(|Ingress { meta, .. }| (meta.created, meta.namespace.clone(), meta.name.clone()));
    let services =
        Services::among(if ingresses.is_empty() { &[] } else { &mesh.resources }, &mesh.install.cluster_domain);
    let root = &mesh.root_namespace;
    let readers: Vec<_> = ingresses.iter().map(|ingress| Reader::new(ingress, &services, root)).collect();
    let (canaries, mains): (Vec<_>, Vec<_>) = readers.iter().partition(|reader| reader.canary.is_some());
    let (gateways, mut routes) = servers::gateways(&mains, &mesh.install.higress, root);

    let mut translator = Translator { services: &services, hosts: BTreeMap::new(), findings: Vec::new() };
    for reader in &mains {
        translator.add_paths(reader);
    }
    for reader in &canaries {
        translator.add_canary(reader);
    }
    let takes_any_host = gateways.iter().any(|gateway| gateway.servers[0].hosts == [ANY_HOST]);
    for reader in &mains {
        translator.add_default_backend(reader, takes_any_host);
    }

    let Translator { hosts, mut findings, .. } = translator;
    for (name, host) in hosts {
        let unrouted = servers::unrouted(&host.owner, name, root);
        routes.push(VirtualService { http: host.into_routes(name, mesh.install.higress.ports), ..unrouted });
    }
    for reader in &readers {
        findings.extend(findings::of_annotations(reader, mesh));
    }
    Translated { gateways, routes, findings }
}

impl<'a> Translator<'a> {
    fn ignore(&mut self, reader: &Reader, pointer: &str, cause: impl std::fmt::Display, help: &str) {
        self.findings.push(findings::no_route(&reader.ingress.meta, pointer, cause, help));
    }

    fn destinations(&mut self, reader: &Reader, backend: &Backend, pointer: &str) -> Option<Vec<Weighted>> {
        let mut resolved = reader.backends.resolve(backend);
        for to in resolved.iter_mut().flatten() {
            to.destination.mention = Some(Mention::new(&reader.ingress.meta, pointer));
        }
        resolved.inspect_err(|cause| self.ignore(reader, pointer, format!("{cause} (H7)"), "correct the backend")).ok()
    }

    fn add_paths(&mut self, reader: &Reader<'a>) {
        let meta = &reader.ingress.meta;
        let actions = Actions::read(&reader.annotations, self.services, &meta.namespace);
        let app_root = reader.annotations.either().text("app-root");
        for (name, path, pointer) in reader.ingress.paths() {
            let Some(destinations) = self.destinations(reader, &path.backend, &pointer) else { continue };
            let host = self.hosts.entry(name).or_insert_with(|| Host::new(meta));
            let claim = reader.matching.claim(path);
            host.app_root = app_root.clone().or(host.app_root.take());
            if let Some(holder) = host.holder_of(&claim) {
                let cause = format!("{} has the same host, path and conditions, and comes first (H5)", holder.owner);
                self.ignore(reader, &pointer, cause, "remove one of them, or make this Ingress a canary");
                continue;
            }
            let route = reader.backends.replacement(&path.backend).map_or(destinations, |fallback| vec![fallback]);
            host.add(PathRoutes {
                owner: meta.clone(),
                main: HttpRoute {
                    name: reader.route_name.clone(),
                    route,
                    ..actions.route(reader.matching.matches(&claim))
                },
                claim,
                weight_total: reader.backends.weight_total(),
                canaries: Vec::new(),
                error_pages: reader.error_pages(),
            });
        }
    }

    fn add_canary(&mut self, reader: &Reader<'a>) {
        let Some(canary) = &reader.canary else { return };
        for (name, path, pointer) in reader.ingress.paths() {
            let Some(mut route) = self.destinations(reader, &path.backend, &pointer) else { continue };
            let Some(held) = self.hosts.get_mut(name).and_then(|host| host.holder_of(&reader.matching.claim(path)))
            else {
                let cause = "it is a canary, and no other Ingress has the same host, path and conditions (H6)";
                self.ignore(
                    reader,
                    &pointer,
                    cause,
                    "give it the path, the pathType and the match annotations of the main one",
                );
                continue;
            };
            match &canary.share {
                Share::Marked(header, value) => {
                    let name = reader.route_name.clone();
                    held.canaries.push(HttpRoute { name, route, ..canary.copy(&held.main, header, value) });
                }
                Share::Weight { weight, total } => {
                    if held.weight_total == 0 {
                        held.weight_total = *total;
                    }
                    canary.join(&mut held.main, Weighted { weight: *weight, ..route.swap_remove(0) });
                }
            }
        }
    }

    /// Each host of the Ingress keeps its oldest default backend, and every other host gets the newest of all.
    fn add_default_backend(&mut self, reader: &Reader<'a>, serves_any_host: bool) {
        let Ingress { meta, spec } = reader.ingress;
        let pointer = "/spec/defaultBackend";
        let Some(backend) = &spec.default_backend else { return };
        let Some(route) = self.destinations(reader, backend, pointer) else { return };
        if spec.rules.is_empty() && !serves_any_host {
            let cause = "only a rule without a host has the gateway take requests for any host (H8)";
            return self.ignore(reader, pointer, cause, "add a rule with no host and the path /");
        }
        let route = HttpRoute { name: format!("{}-default", reader.route_name), route, ..HttpRoute::default() };
        for name in spec.rules.iter().map(|rule| rule.host()).chain(serves_any_host.then_some(ANY_HOST)) {
            let host = self.hosts.entry(name).or_insert_with(|| Host::new(meta));
            if name == ANY_HOST || host.default_route.is_none() {
                host.default_route = Some(route.clone());
            }
        }
    }
}
