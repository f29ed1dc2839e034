//! Route resources as VirtualServices: one for each listener and host, shared by the routes that meet there (G9, G10).

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use chainproof_resources::finding::Finding;
use chainproof_resources::hosts::{narrower, overlaps};
use chainproof_resources::{HttpMatch, HttpRoute, Kind, Meta, Semantics, StreamMatch, StreamRoute, VirtualService};

use super::attachment::{Binding, Parents, bind};
use super::cluster::{Cluster, GENERATED};
use super::flaw::Flaw;
use super::rules::{Conversion, rank};
use super::spec::RouteSpec;

/// A route's rules for one listener and host.
enum Piece {
    /// Those of a TCPRoute or a TLSRoute, which stand alone.
    Stream(VirtualService),
    Http(MergeKey, VirtualService),
}

/// HTTP rules with equal keys end up in one VirtualService.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MergeKey {
    /// Older releases merge GRPCRoutes only with each other, and after the HTTPRoutes.
    is_grpc_apart: bool,
    /// That of the result.
    name: String,
}

pub(super) fn translate(cluster: &Cluster, parents: &Parents, findings: &mut Vec<Finding>) -> Vec<VirtualService> {
    let mut translated = Vec::new();
    let mut to_merge: BTreeMap<MergeKey, Vec<VirtualService>> = BTreeMap::new();
    for (meta, spec) in &cluster.written.routes {
        let mut flaws = Vec::new();
        for piece in translate_route(cluster, parents, meta, spec, &mut flaws) {
            match piece {
                Piece::Stream(routes) => translated.push(routes),
                Piece::Http(key, routes) => to_merge.entry(key).or_default().push(routes),
            }
        }
        findings.extend(flaws.into_iter().map(|flaw| flaw.finding(meta)));
    }
    let mut names = HashSet::new();
    for merged in to_merge.into_iter().filter_map(|(key, members)| merge(key.name, members)) {
        if names.insert((merged.namespace.clone(), merged.name.clone())) {
            translated.push(merged);
        } else if let Some(meta) = &merged.meta {
            let cause =
                format!("it is ignored for {}, which an HTTPRoute of its namespace has too (G9)", merged.hosts[0]);
            findings.push(Flaw::new("/kind", cause, "give it a host of its own").finding(meta));
        }
    }
    translated
}
fn translate_route(
    cluster: &Cluster,
    parents: &Parents,
    meta: &Arc<Meta>,
    spec: &RouteSpec,
    flaws: &mut Vec<Flaw>,
) -> Vec<Piece> {
    let is_stable = match meta.kind {
        Kind::TlsRoute => cluster.routing().stable_tls_routes,
        Kind::TcpRoute => cluster.routing().stable_tcp_routes,
        _ => true,
    };
    if !is_stable && !cluster.has_alpha_api() {
        flaws.push(Flaw::needs_alpha_api("/kind", "this kind"));
        return Vec::new();
    }
    let mut bindings = Vec::new();
    for index in 0..spec.parent_refs.len() {
        match bind(cluster, parents, meta, spec, index) {
            Ok(found) => bindings.extend(found),
            Err(flaw) => flaws.push(flaw),
        }
    }
    bindings.sort_by_key(|binding| binding.gateway().to_owned());
    let mut convert = |needs_grants: bool| {
        let is_needed = bindings.iter().any(|binding| binding.parent.is_some() == needs_grants);
        if is_needed { template(cluster, meta, spec, needs_grants, flaws) } else { None }
    };
    // A route needs ReferenceGrants on a gateway, and none in the mesh.
    let for_gateways = convert(true);
    let for_mesh = convert(false);

    let mut pieces = Vec::new();
    for binding in &bindings {
        let template = if binding.parent.is_some() { &for_gateways } else { &for_mesh };
        let Some(template) = template else { continue };
        for host in &binding.hosts {
            let routes = VirtualService {
                hosts: vec![host.clone()],
                gateways: vec![binding.gateway().to_owned()],
                ..template.clone()
            };
            pieces.push(piece(cluster, meta, spec, binding, routes, pieces.len()));
        }
    }
    pieces
}

/// Names the route's VirtualService for one host, which is its `number`th, and limits it to the binding's port.
fn piece(
    cluster: &Cluster,
    meta: &Meta,
    spec: &RouteSpec,
    binding: &Binding,
    mut routes: VirtualService,
    number: usize,
) -> Piece {
    let number = number.to_string();
    match meta.kind {
        Kind::TcpRoute => {
            routes.name = cluster.generated_name(&[&meta.name, "tcp", &number, GENERATED]);
            set_match(&mut routes.tcp, StreamMatch { port: binding.port, ..StreamMatch::default() });
            Piece::Stream(routes)
        }
        Kind::TlsRoute => {
            routes.name = cluster.generated_name(&[&meta.name, "tls", &number, GENERATED]);
            let sni_hosts = server_names(binding, spec, &routes.hosts[0]);
            set_match(&mut routes.tls, StreamMatch { port: binding.port, sni_hosts, ..StreamMatch::default() });
            Piece::Stream(routes)
        }
        _ => {
            routes.name = cluster.generated_name(&[&meta.name, &number, GENERATED]);
            if let Some(port) = binding.port {
                limit_to_port(&mut routes.http, port);
            }
            let key = MergeKey {
                is_grpc_apart: meta.kind == Kind::GrpcRoute && !cluster.routing().grpc_routes_merge_with_http,
                name: binding.merged_name(&meta.namespace, &routes.hosts[0]),
            };
            Piece::Http(key, routes)
        }
    }
}

/// The route's rules, for no host yet. `None` if it has none, or is malformed.
fn template(
    cluster: &Cluster,
    meta: &Arc<Meta>,
    spec: &RouteSpec,
    needs_grants: bool,
    flaws: &mut Vec<Flaw>,
) -> Option<VirtualService> {
    let mut conversion =
        Conversion { cluster, route: meta, needs_grants, flaws: Vec::new(), uses_inference_pool: false };
    let mut routes = VirtualService::new(meta, Semantics::GatewayApi);
    let outcome = match meta.kind {
        Kind::TcpRoute => conversion.stream_rules(spec).map(|rules| routes.tcp = rules),
        Kind::TlsRoute => conversion.stream_rules(spec).map(|rules| routes.tls = rules),
        _ => conversion.http_rules(spec).map(|rules| routes.http = rules),
    };
    routes.uses_inference_pool = conversion.uses_inference_pool;
    flaws.extend(conversion.flaws.into_iter().chain(outcome.err()));
    (routes.http.len() + routes.tcp.len() + routes.tls.len() > 0).then_some(routes)
}

impl Binding<'_> {
    fn gateway(&self) -> &str {
        self.parent.map_or(VirtualService::MESH, |parent| &parent.name)
    }

    /// In the mesh, only routes of one namespace are merged.
    fn merged_name(&self, namespace: &str, host: &str) -> String {
        match (self.parent, self.port) {
            (Some(parent), _) => format!("{}~{host}", parent.name.replace('/', "~")),
            (None, Some(port)) => format!("{namespace}~{port}~{host}"),
            (None, None) => format!("{namespace}~{host}"),
        }
    }
}

/// The server names that a TLSRoute matches, in its VirtualService for `host`.
fn server_names(binding: &Binding, spec: &RouteSpec, host: &str) -> Vec<String> {
    match (binding.parent, &spec.hostnames[..]) {
        (Some(parent), _) => {
            binding.hosts.iter().filter_map(|name| narrower(name, parent.hostname())).map(str::to_owned).collect()
        }
        (None, []) => vec![host.to_owned()],
        (None, [only]) => vec![only.clone()],
        (None, several) => several.iter().filter(|name| overlaps(name, host)).cloned().collect(),
    }
}

fn set_match(rules: &mut [StreamRoute], entry: StreamMatch) {
    if entry.port.is_some() || !entry.sni_hosts.is_empty() {
        for rule in rules {
            rule.r#match = vec![entry.clone()];
        }
    }
}

fn limit_to_port(rules: &mut [HttpRoute], port: u16) {
    for rule in rules {
        let entry = rule.r#match.pop().unwrap_or_default();
        rule.r#match = vec![HttpMatch { port: Some(port), ..entry }];
    }
}

/// The result belongs to the oldest member.
fn merge(name: String, mut members: Vec<VirtualService>) -> Option<VirtualService> {
    members.sort_by_cached_key(|member| (member.created(), member.namespace.clone(), member.name.clone()));
    let mut merged = members.into_iter().reduce(|mut merged, member| {
        merged.http.extend(member.http);
        merged.uses_inference_pool |= member.uses_inference_pool;
        merged
    })?;
    rank(&mut merged.http);
    Some(VirtualService { name, ..merged })
}
