//! Ingresses, as the Gateways and VirtualServices that Higress's controller makes of them (H2 to H8).

mod actions;
mod annotations;
mod backends;
mod canary;
mod guards;
mod host;
mod matching;
mod servers;
mod spec;

use std::collections::BTreeMap;

use actions::Actions;
pub(crate) use annotations::Annotations;
use backends::{Backends, Services};
use canary::{Canary, Share};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{HttpRoute, Kind, Meta, VirtualService, Weighted};
use host::{Host, PathRoutes};
use matching::Matching;
pub(crate) use spec::Ingress;
use spec::{ANY_HOST, Backend};

use crate::Mesh;
use crate::routing::Translated;

/// An Ingress with those of its annotations that every step needs.
struct Reader<'a> {
    ingress: &'a Ingress,
    annotations: Annotations<'a>,
    backends: Backends<'a>,
    matching: Matching,
    canary: Option<Canary>,
    route_name: String,
}

struct Translator<'a> {
    services: &'a Services<'a>,
    hosts: BTreeMap<&'a str, Host>,
    findings: Vec<Finding>,
}

/// Whether it is an Ingress of a class that Higress is installed for.
pub(crate) fn is_served(meta: &Meta) -> bool {
    let annotated = meta.manifest.annotations.get("kubernetes.io/ingress.class").map(String::as_str);
    let class = annotated.or(meta.manifest.spec()["ingressClassName"].as_str());
    meta.kind == Kind::Ingress && class.is_none_or(|class| ["higress", "nginx"].contains(&class))
}

pub(crate) fn translate(mesh: &Mesh, mut ingresses: Vec<Ingress>) -> Translated {
    ingresses.sort_by_cached_key(|Ingress { meta, .. }| (meta.created, meta.namespace.clone(), meta.name.clone()));
    let services = Services::among(if ingresses.is_empty() { &[] } else { &mesh.resources });
    let root = &mesh.root_namespace;
    let readers: Vec<_> = ingresses.iter().map(|ingress| Reader::new(ingress, &services, root)).collect();
    let (canaries, mains): (Vec<_>, Vec<_>) = readers.iter().partition(|reader| reader.canary.is_some());
    let (gateways, mut routes) = servers::gateways(&mains, root);

    let mut translator = Translator { services: &services, hosts: BTreeMap::new(), findings: Vec::new() };
    mains.iter().for_each(|reader| translator.add_paths(reader));
    canaries.iter().for_each(|reader| translator.add_canary(reader));
    let takes_any_host = gateways.iter().any(|gateway| gateway.servers[0].hosts == [ANY_HOST]);
    mains.iter().for_each(|reader| translator.add_default_backend(reader, takes_any_host));

    let Translator { hosts, mut findings, .. } = translator;
    for (name, host) in hosts {
        let unrouted = servers::unrouted(&host.owner, name, root);
        routes.push(VirtualService { http: host.into_routes(name), ..unrouted });
    }
    readers.iter().for_each(|reader| findings.extend(reader.findings(mesh)));
    Translated { gateways, routes, findings }
}

impl<'a> Reader<'a> {
    fn new(ingress: &'a Ingress, services: &'a Services<'a>, root_namespace: &str) -> Self {
        let (meta, annotations) = (&ingress.meta, Annotations::of(&ingress.meta));
        let is_local = meta.namespace == root_namespace;
        Self {
            ingress,
            backends: Backends::read(&annotations, services, &meta.namespace, root_namespace),
            matching: Matching::read(&annotations),
            canary: Canary::read(&annotations),
            route_name: if is_local { meta.name.clone() } else { format!("{}/{}", meta.namespace, meta.name) },
            annotations,
        }
    }

    /// The `namespace/name` and the destination of the Service for `custom-http-errors`.
    fn error_pages(&self) -> Option<(String, Weighted)> {
        let service = self.backends.fallback.as_ref()?;
        self.annotations.either().text("custom-http-errors")?;
        Some((format!("{}/{}", service.namespace, service.name), service.destination()))
    }

    fn findings(&self, mesh: &Mesh) -> Vec<Finding> {
        let (annotations, meta) = (&self.annotations, &self.ingress.meta);
        let mut findings = Vec::new();
        let mut left_out = |name, what: &str| {
            findings.push(Code::NotModelled.at(annotations.locate(name), format!("`{name}` of {meta}: {what}")));
        };
        if self.backends.fallback.is_some() {
            let taken =
                "a Service is taken to have healthy pods, unless the input has the default backend and lacks it";
            left_out("default-backend", &format!("the health of pods is not modelled, so {taken} (H7)"));
        }
        if self.error_pages().is_some() {
            let what = "the error page's route is built, but stock Envoy cannot send a failed request on to it (H7)";
            left_out("custom-http-errors", what);
        }
        let has_policies = || mesh.resources.iter().any(|meta| meta.kind == Kind::AuthorizationPolicy);
        if annotations.either().has(guards::ALLOW_LIST) && has_policies() {
            let what = "on its routes Higress joins the allow list with AuthorizationPolicies, which is not modelled";
            left_out(guards::ALLOW_LIST, what);
        }
        if annotations.own().text("rpc-destination-name").is_some() {
            left_out("rpc-destination-name", "the Dubbo transcoder's config for the route is not modelled (C5)");
        }
        if annotations.either().text("auth-type").is_some() {
            annotations.either().text("auth-secret");
            annotations.either().text("auth-secret-type");
            annotations.either().text("auth-realm");
            let message = format!("the basic-auth annotations of {meta} add no filter since Higress 2.0 (C5)");
            findings.push(
                Code::ResourceIgnored
                    .at(meta.locate("/metadata/annotations"), message)
                    .help("use the basic-auth plugin"),
            );
        }
        findings.extend(annotations.findings());
        findings
    }
}

impl<'a> Translator<'a> {
    fn ignore(&mut self, reader: &Reader, pointer: &str, cause: impl std::fmt::Display, help: &str) {
        let meta = &reader.ingress.meta;
        let message = format!("Higress makes no route of this part of {meta}: {cause}");
        self.findings.push(Code::ResourceIgnored.at(meta.locate(pointer), message).help(help));
    }

    fn destinations(&mut self, reader: &Reader, backend: &Backend, pointer: &str) -> Option<Vec<Weighted>> {
        let resolved = reader.backends.resolve(backend);
        resolved.inspect_err(|cause| self.ignore(reader, pointer, format!("{cause} (H7)"), "correct the backend")).ok()
    }

    fn add_paths(&mut self, reader: &Reader<'a>) {
        let meta = &reader.ingress.meta;
        let actions = Actions::read(&reader.annotations, self.services, &meta.namespace);
        let app_root = reader.annotations.either().text("app-root");
        for (name, path, pointer) in reader.ingress.paths() {
            let Some(destinations) = self.destinations(reader, &path.backend, &pointer) else { continue };
            let (host, claim) =
                (self.hosts.entry(name).or_insert_with(|| Host::new(meta)), reader.matching.claim(path));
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
                    held.weight_total = if held.weight_total == 0 { *total } else { held.weight_total };
                    canary.join(&mut held.main, Weighted { weight: *weight, ..route.swap_remove(0) });
                }
            }
        }
    }

    /// Each host of the Ingress keeps its oldest default backend, and every other host gets the newest of all.
    fn add_default_backend(&mut self, reader: &Reader<'a>, serves_any_host: bool) {
        let (Ingress { meta, spec }, pointer) = (reader.ingress, "/spec/defaultBackend");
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
