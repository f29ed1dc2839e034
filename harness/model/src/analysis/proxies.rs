//! Infers the proxies that a set of manifests is meant for.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::config::Role;
use crate::manifest::{
    Attachment, Context, Kind, Labels, Mesh, Meta, Mode, TargetKind, higress_gateway_labels, selects,
};
use crate::names::GATEWAY_NAME_LABEL;
use crate::plan::{Proxy, attaches};

/// What the user said about the proxy.
#[derive(Clone, Default)]
pub struct Hints {
    pub role: Option<Role>,
    pub namespace: Option<String>,
    pub labels: Option<Labels>,
    pub metadata: Labels,
    pub version: Option<String>,
}

impl Hints {
    /// Whether they single out one proxy.
    pub fn name_a_proxy(&self) -> bool {
        self.role.is_some() || self.labels.is_some()
    }

    /// The parts that are left to inference.
    pub fn unstated(&self) -> Vec<&'static str> {
        let parts =
            [("role", self.role.is_none()), ("namespace", self.namespace.is_none()), ("labels", self.labels.is_none())];
        parts.into_iter().filter(|(_, is_unstated)| *is_unstated).map(|(part, _)| part).collect()
    }
}

/// How many of the other namespaces' Gateways a guess looks at, so that a large mesh takes linear time.
const GUESSES: usize = 8;

type Place = (Role, String, Labels);

/// Each resource that adds filters, with the roles that it names. `None` is a role left open.
fn requests(mesh: &Mesh) -> impl Iterator<Item = (&Meta, &Attachment, BTreeSet<Option<Role>>)> {
    let filters = mesh.store.user_envoy_filters.iter().filter(|filter| filter.refusal.is_none()).map(|filter| {
        let role = |context| match context {
            Context::Gateway => Some(Role::Gateway),
            Context::SidecarInbound => Some(Role::SidecarInbound),
            Context::SidecarOutbound => Some(Role::SidecarOutbound),
            Context::Any | Context::Waypoint => None,
        };
        let mut roles: BTreeSet<_> = filter.patches.iter().map(|patch| role(patch.matches.context)).collect();
        if roles.len() > 1 {
            roles.remove(&None);
        }
        (&*filter.meta, &filter.attachment, roles)
    });
    let plugins = mesh.store.user_plugins.iter().map(|plugin| {
        let is_server_only =
            !plugin.traffic.is_empty() && plugin.traffic.iter().all(|entry| entry.mode == Mode::Server);
        (&*plugin.meta, &plugin.attachment, BTreeSet::from([is_server_only.then_some(Role::SidecarInbound)]))
    });
    filters.chain(plugins)
}

/// Every proxy that some EnvoyFilter or plugin asks for. A sidecar appears once for each side that is named.
pub fn addressed(mesh: &Mesh, hints: &Hints) -> BTreeSet<Proxy> {
    let mut asked = BTreeSet::new();
    let mut places = BTreeSet::new();
    for (meta, attachment, roles) in requests(mesh) {
        if !attachment.targets.is_empty() {
            places.extend(targeted(mesh, meta, attachment));
            continue;
        }
        let namespace =
            hints.namespace.as_ref().filter(|_| meta.namespace == mesh.root_namespace).unwrap_or(&meta.namespace);
        asked.extend(roles.into_iter().map(|role| (namespace, &attachment.selector, role)));
    }
    for &(namespace, selector, role) in &asked {
        let mut found = selected(mesh, namespace, selector, role.or(hints.role));
        // A pod that is only assumed takes its role from the resources that name one.
        let roles = [Role::Gateway, Role::SidecarInbound, Role::SidecarOutbound];
        if role.is_none() && roles.into_iter().any(|named| asked.contains(&(namespace, selector, Some(named)))) {
            found.retain(|(_, _, labels)| labels != selector);
        }
        places.extend(found);
    }
    places.into_iter().map(|place| complete(mesh, hints, place)).collect()
}

/// The one proxy that the most resources reach, within what the hints allow.
pub fn infer(mesh: &Mesh, hints: &Hints) -> Proxy {
    let namespace = hints.namespace.as_ref().unwrap_or(&mesh.default_namespace);
    let mut candidates = Vec::from_iter(if hints.labels.is_some() && hints.role.is_some() {
        BTreeSet::new()
    } else {
        addressed(mesh, hints)
    });
    let open = selected(mesh, namespace, hints.labels.as_ref().unwrap_or(&Labels::new()), hints.role);
    candidates.extend(open.into_iter().map(|place| complete(mesh, hints, place)));
    let reach = |proxy: &Proxy| {
        let namespaces = BTreeSet::from([&proxy.namespace, &mesh.root_namespace]);
        let filters = namespaces.iter().flat_map(|namespace| mesh.store.envoy_filters.get(*namespace));
        let filters = filters.filter(|f| !f.meta.is_installed() && attaches(mesh, proxy, &f.meta, &f.attachment, None));
        let patches = filters.flat_map(|filter| &filter.patches);
        let plugins = namespaces.iter().flat_map(|namespace| mesh.store.plugins.get(*namespace));
        let plugins = plugins.filter(|plugin| attaches(mesh, proxy, &plugin.meta, &plugin.attachment, None));
        patches.filter(|patch| [Context::Any, proxy.role.context()].contains(&patch.matches.context)).count()
            + plugins.count()
    };
    let obey = |proxy: Proxy| {
        let fits = hints.role.is_none_or(|role| role == proxy.role);
        let labels = hints.labels.clone().unwrap_or(proxy.labels);
        let place = (hints.role.unwrap_or(proxy.role), hints.namespace.clone().unwrap_or(proxy.namespace), labels);
        (fits, complete(mesh, hints, place))
    };
    let best = candidates.into_iter().map(obey).min_by_key(|(fits, proxy)| Reverse((*fits, reach(proxy))));
    best.map_or_else(|| complete(mesh, hints, (Role::Gateway, namespace.clone(), Labels::new())), |(_, proxy)| proxy)
}

fn complete(mesh: &Mesh, hints: &Hints, (role, namespace, given): Place) -> Proxy {
    let dialect = mesh.control_plane.dialect;
    let mut labels = if dialect.bundled_gateway && role == Role::Gateway {
        higress_gateway_labels(&mesh.root_namespace)
    } else {
        Labels::new()
    };
    labels.extend(given);
    if role == Role::Waypoint && !labels.contains_key(GATEWAY_NAME_LABEL) {
        let mut own =
            mesh.store.gateways_by_namespace.get(&namespace).iter().filter(|gateway| is_waypoint(&gateway.meta));
        labels.insert(
            GATEWAY_NAME_LABEL.to_owned(),
            own.next().map_or("waypoint", |gateway| &gateway.meta.name).to_owned(),
        );
    }
    let version = hints.version.clone().or_else(|| hints.metadata.get("ISTIO_VERSION").cloned());
    let version = version.unwrap_or_else(|| dialect.proxy_version.to_owned());
    let mut metadata =
        Labels::from([("ISTIO_VERSION".to_owned(), version.clone()), ("NAMESPACE".to_owned(), namespace.clone())]);
    metadata.extend(hints.metadata.clone());
    Proxy { role, namespace, labels, metadata, version }
}

fn is_waypoint(meta: &Meta) -> bool {
    meta.kind == Kind::ApiGateway
        && meta.manifest.spec()["gatewayClassName"].as_str().is_some_and(|class| class.contains("waypoint"))
}

fn targeted(mesh: &Mesh, meta: &Meta, attachment: &Attachment) -> Vec<Place> {
    let place = |role, namespace: &str, name: &str| {
        (role, namespace.to_owned(), Labels::from([(GATEWAY_NAME_LABEL.to_owned(), name.to_owned())]))
    };
    let mut places = Vec::new();
    for target in &attachment.targets {
        let mut declared = mesh.store.gateways_by_namespace.get(&meta.namespace).iter().map(|gateway| &gateway.meta);
        match target.target_kind() {
            Some(TargetKind::Gateway) => {
                let gateway = declared.find(|gateway| gateway.kind == Kind::ApiGateway && gateway.name == target.name);
                let is_waypoint = gateway.map_or(target.name.contains("waypoint"), |gateway| is_waypoint(gateway));
                places.push(place(
                    if is_waypoint { Role::Waypoint } else { Role::Gateway },
                    &meta.namespace,
                    &target.name,
                ));
            }
            Some(TargetKind::GatewayClass) => {
                let waypoint =
                    mesh.store.gateways.iter().map(|gateway| &gateway.meta).find(|gateway| is_waypoint(gateway));
                places.push(waypoint.map_or_else(
                    || place(Role::Waypoint, &meta.namespace, "waypoint"),
                    |w| place(Role::Waypoint, &w.namespace, &w.name),
                ));
            }
            _ => {
                let service = mesh
                    .store
                    .services_by_namespace
                    .get(&meta.namespace)
                    .iter()
                    .find(|service| service.name == target.name);
                let label = |key: &str| service?.labels.get(key).map(String::as_str);
                let name = label("istio.io/use-waypoint")
                    .or_else(|| Some(&declared.find(|gateway| is_waypoint(gateway))?.name));
                places.push(place(
                    Role::Waypoint,
                    label("istio.io/use-waypoint-namespace").unwrap_or(&meta.namespace),
                    name.unwrap_or("waypoint"),
                ));
            }
        }
    }
    places
}

/// The pods that a selector picks: those in the input, or else one with just those labels.
fn selected(mesh: &Mesh, namespace: &str, selector: &Labels, role: Option<Role>) -> Vec<Place> {
    let (store, is_root) = (&mesh.store, namespace == mesh.root_namespace);
    let known = match selector.clone().pop_first() {
        Some(label) if is_root => store.workloads_by_label.get(&label),
        _ => store.workloads.get(namespace),
    };
    let mut pods: Vec<_> = known
        .iter()
        .filter(|pod| selects(selector, &pod.labels))
        .map(|pod| (pod.namespace.clone(), pod.labels.clone()))
        .collect();
    if is_root && selector.is_empty() {
        pods.extend(
            store.services.iter().filter(|s| !s.selector.is_empty()).map(|s| (s.namespace.clone(), s.selector.clone())),
        );
    }
    let own_gateways = store.gateways_by_namespace.get(namespace);
    let gateways = match own_gateways {
        _ if is_root => &store.gateways[..],
        // A Gateway need not be in its pods' namespace.
        [] if role == Some(Role::Gateway) && pods.is_empty() => &store.gateways[..store.gateways.len().min(GUESSES)],
        own => own,
    };
    let mut seen = BTreeSet::new();
    for gateway in gateways.iter().filter(|gateway| !is_waypoint(&gateway.meta) && selects(selector, &gateway.selector))
    {
        let home = if gateway.meta.kind == Kind::ApiGateway { &gateway.meta.namespace } else { namespace };
        if (is_root || home == namespace) && !gateway.selector.is_empty() && seen.insert((home, &gateway.selector)) {
            pods.push((home.to_owned(), gateway.selector.clone()));
        }
    }
    let is_declared_gateway = |(namespace, labels): &(String, Labels)| store.has_gateway_selecting(namespace, labels);
    let looks_like_gateway = |pod: &(String, Labels)| {
        let says_so = |(key, value): (&String, &String)| {
            key == GATEWAY_NAME_LABEL || key == "higress" || value.contains("gateway")
        };
        mesh.control_plane.dialect.bundled_gateway || is_declared_gateway(pod) || pod.1.iter().any(says_so)
    };
    // A selector that picks a declared gateway means that gateway, even if its patches name another context.
    let is_certain = !selector.is_empty() && !pods.is_empty() && pods.iter().all(is_declared_gateway);
    if is_certain {
        return pods.into_iter().map(|(namespace, labels)| (Role::Gateway, namespace, labels)).collect();
    }
    if selector.is_empty() {
        pods.retain(|pod| {
            role.is_none_or(|role| {
                (role == Role::Gateway) == looks_like_gateway(pod) || mesh.control_plane.dialect.bundled_gateway
            })
        });
    }
    if pods.is_empty() || role == Some(Role::Waypoint) {
        pods = vec![(namespace.to_owned(), selector.clone())];
    }
    let serves_any_pod = store.gateways.iter().take(GUESSES).any(|gateway| gateway.selector.is_empty());
    let usual = |pod: &(String, Labels)| {
        let is_bare = pod.1.is_empty() && (serves_any_pod || is_root);
        if is_bare || looks_like_gateway(pod) { Role::Gateway } else { Role::SidecarInbound }
    };
    pods.into_iter().map(|pod| (role.unwrap_or_else(|| usual(&pod)), pod.0, pod.1)).collect()
}
