//! Which clients must get the same answer from a service, so that one of them can be tried for all.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use chainproof_mesh::attachment::{self, CreationOrder};
use chainproof_mesh::{Mesh, Proxy, Scope};
use chainproof_planner::config::Peer;
use chainproof_resources::names::CAPTURE_ANNOTATIONS;
use chainproof_resources::{
    ApplyTo, Attribute, AuthorizationPolicy, Context, Labels, Patch, Plugin, Protocol, Resolution, ResourceId, Service,
    selects,
};
use chainproof_xds::proto::take;
use itertools::Itertools;

use crate::{Dataplane, Facts, Network, Pod};

/// The mesh's applications, sorted by how their connections leave the pod.
pub struct Clients<'m> {
    mesh: &'m Mesh,
    /// By namespace and name.
    pub pods: Vec<Arc<Pod>>,
    groups: Vec<Group>,
}

struct Group {
    /// Equal for the groups that differ only in their scope.
    way_out: usize,
    /// `None` without a sidecar.
    scope: Option<Sight>,
    /// Places in `pods`.
    members: Vec<usize>,
}

/// What a sidecar is told of the mesh's services.
struct Sight {
    scope: Arc<Scope>,
    /// The protocols of its services on each port. They decide what listens there for other hosts too.
    protocols: HashMap<u16, BTreeSet<Protocol>>,
}

/// All that shapes a pod's outbound traffic, but for its scope and its identity.
#[derive(PartialEq, Eq, Hash)]
struct WayOut {
    dataplane: Discriminant<Dataplane>,
    capture: Labels,
    /// Its namespace is blank, and it has only the labels and the metadata that count.
    proxy: Option<Proxy>,
    proxy_config: Option<String>,
    /// What its Sidecar says beside the hosts, and what each patch does, as JSON.
    settings: Vec<String>,
    plugins: Vec<ResourceId>,
}

/// What a scope says of one port of one service.
#[derive(PartialEq, Eq, Hash)]
struct View<'a> {
    is_visible: bool,
    protocols: Option<&'a BTreeSet<Protocol>>,
    destination_rule: Option<[&'a str; 2]>,
    /// Routes can lead anywhere, so with any, only the very same scope is alike.
    routed_in: Option<*const Scope>,
}

impl<'m> Clients<'m> {
    /// `runs` says whether a plugin's own code will run. Any other is a tracer, which tells no clients apart.
    pub fn of(network: &Network<'m>, runs: impl Fn(&Plugin) -> bool) -> Self {
        let mesh = network.mesh;
        let pods = network.pods().filter(|pod| pod.has_application()).cloned().collect_vec();
        let mut ways_out = HashMap::new();
        let mut key_of = |pod: &Pod| {
            let next = ways_out.len();
            let way_out = *ways_out.entry(WayOut::of(mesh, pod, &runs)).or_insert(next);
            (way_out, scope_of(mesh, pod).as_ref().map(Arc::as_ptr))
        };
        let keys = pods.iter().map(|pod| key_of(pod)).collect_vec();
        let group = |members: Vec<usize>| Group {
            way_out: keys[members[0]].0,
            scope: scope_of(mesh, &pods[members[0]]).map(Sight::of),
            members,
        };
        let groups = partition(0..pods.len(), |&client| keys[client]).into_iter().map(group).collect();
        Self { mesh, pods, groups }
    }

    /// The sets of clients whose connections to this port leave their pods alike, as places in `pods`.
    pub fn towards(&self, service: &Service, port: u16) -> Vec<Vec<usize>> {
        let merged = partition(&self.groups, |group| (group.way_out, self.view(group, service, port)));
        let sets = merged.iter().map(|groups| groups.iter().flat_map(|group| &group.members).copied().sorted());
        // A sidecar has no listener for its own pod of a headless Service (SC7).
        let is_own = |&client: &usize| {
            let pod = &self.pods[client];
            service.resolution == Resolution::None
                && pod.namespace == service.namespace
                && selects(&service.selector, &pod.labels)
        };
        sets.flat_map(|set| partition(set, is_own)).collect()
    }

    fn view<'a>(&'a self, group: &'a Group, service: &'a Service, port: u16) -> Option<View<'a>> {
        let Sight { scope, protocols } = group.scope.as_ref()?;
        let pod = &self.pods[group.members[0]];
        let rule = self.mesh.registry.destination_rules.find(service, &pod.namespace, Some(&pod.labels));
        let is_visible = scope.egress.iter().any(|egress| egress.service_on(&service.host, port).is_some());
        let is_routed = scope.egress.iter().any(|egress| !egress.routes_near(&service.host).is_empty());
        Some(View {
            is_visible,
            protocols: protocols.get(&port),
            destination_rule: rule.map(|rule| [rule.namespace.as_str(), rule.name.as_str()]),
            routed_in: (is_routed || scope.egress.len() > 1).then_some(Arc::as_ptr(scope)),
        })
    }

    /// For each condition of the policies on who the client is, whether this one meets it. Clients that agree in
    /// all of them are the same to those policies.
    pub fn standing(&self, client: usize, policies: &[&AuthorizationPolicy]) -> Vec<bool> {
        let pod = &self.pods[client];
        let peer: Peer = pod.peer();
        let mut standing = Vec::new();
        // Envoy takes a principal in any of these domains for one in the mesh's own (AZ4).
        for trust_domain in self.mesh.config.trust_domains().chain(["cluster.local"]).unique() {
            let facts = Facts { client: &peer, trust_domain, destination: (pod.address, 0).into(), request: None };
            for policy in policies {
                let rules = policy.spec.rules.iter();
                for condition in rules.flat_map(|rule| rule.sources.iter().chain(&rule.when)).flatten() {
                    let namespace = &policy.meta.namespace;
                    standing.extend(match condition.attribute {
                        // Inside the mesh, that is the client's own address.
                        Attribute::RemoteIp => facts.meet(&condition.about(Attribute::SourceIp), namespace),
                        Attribute::DestinationIp => None,
                        _ => facts.meet(condition, namespace),
                    });
                }
            }
        }
        standing
    }
}

/// The items with equal keys together, in the order of each set's first.
fn partition<T, K: Eq + Hash>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut places = HashMap::new();
    let mut sets: Vec<Vec<T>> = Vec::new();
    for item in items {
        let place = *places.entry(key(&item)).or_insert(sets.len());
        sets.resize_with(sets.len().max(place + 1), Vec::new);
        sets[place].push(item);
    }
    sets
}

fn scope_of(mesh: &Mesh, pod: &Pod) -> Option<Arc<Scope>> {
    let Dataplane::Sidecar { outbound, .. } = &pod.dataplane else { return None };
    Some(mesh.scope(&pod.namespace, attachment::sidecar(mesh, outbound)))
}

impl Sight {
    fn of(scope: Arc<Scope>) -> Self {
        let mut protocols = HashMap::<_, BTreeSet<_>>::new();
        for port in scope.services().iter().flat_map(|service| service.stream_ports()) {
            protocols.entry(port.number).or_default().insert(port.protocol);
        }
        Self { scope, protocols }
    }
}

impl WayOut {
    fn of(mesh: &Mesh, pod: &Pod, runs: &impl Fn(&Plugin) -> bool) -> Self {
        let capture = pod.annotations.clone().into_iter().filter(|(key, _)| key.starts_with(CAPTURE_ANNOTATIONS));
        let mut way = Self {
            dataplane: discriminant(&pod.dataplane),
            capture: capture.collect(),
            proxy: None,
            proxy_config: None,
            settings: Vec::new(),
            plugins: Vec::new(),
        };
        let Dataplane::Sidecar { outbound, .. } = &pod.dataplane else { return way };
        let patches = attachment::patches(mesh, outbound, CreationOrder::AsGiven);
        let patches = patches
            .iter()
            .filter(|patch| [Context::Any, Context::SidecarOutbound].contains(&patch.matches.context))
            .collect_vec();
        let is_asked_for = |key: &str| patches.iter().any(|patch| patch.matches.proxy.metadata.contains_key(key));
        let mut proxy = Proxy {
            namespace: String::new(),
            labels: mesh.registry.telling_labels(&pod.labels),
            ..(**outbound).clone()
        };
        proxy
            .metadata
            .retain(|key, _| is_asked_for(key) || !(key == "NAMESPACE" || Proxy::IDENTITY.contains(&key.as_str())));
        way.proxy = Some(proxy);
        way.proxy_config = mesh.proxy_config_annotation(outbound).map(str::to_owned);

        let sidecar = attachment::sidecar(mesh, outbound).map(|sidecar| sidecar.meta.manifest.spec());
        way.settings
            .extend(sidecar.map(|spec| format!("{} {}", spec["outboundTrafficPolicy"], spec["egress"][0]["port"])));
        way.settings.extend(patches.into_iter().map(|patch| effect_of(patch)));
        let plugins = attachment::plugins(mesh, outbound, CreationOrder::AsGiven, None).into_iter();
        let acting = plugins.filter(|plugin| runs(plugin));
        way.plugins = acting.map(|plugin| plugin.meta.id()).collect();
        way
    }
}

/// A patch as it is written. The name that it gives a new filter changes no request.
fn effect_of(patch: &Patch) -> String {
    let mut written = patch.owner.manifest.spec()["configPatches"][patch.index].clone();
    if patch.apply_to == ApplyTo::HttpFilter
        && patch.value.get("typed_config").is_some()
        && let Some(value) = written.pointer_mut("/patch/value")
    {
        take(value, "name");
    }
    written.to_string()
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::testing::resource;

    use super::*;
    use crate::testing::{with_network, workload};

    /// The sets of clients towards shop/cart, among those with sidecars.
    fn sets(more: &str) -> Vec<String> {
        with_network("istio-1.30", &(workload("far/api") + more), |network| {
            let clients = Clients::of(network, |_| false);
            let cart = &network.mesh.store.services_by_host.get("cart.shop.svc.cluster.local")[0];
            let names = |set: Vec<usize>| set.into_iter().map(|client| &clients.pods[client].id).join(" ");
            clients
                .towards(cart, 80)
                .into_iter()
                .map(names)
                .filter(|set| !set.contains("pay") && !set.contains("old"))
                .collect()
        })
    }

    #[test]
    fn clients_are_apart_only_if_their_config_for_the_service_differs() {
        let lua = |id: &str, script: &str| {
            let name = id.replace('/', "-");
            let value = format!(
                "{{name: {name}, typed_config: {{'@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua, inline_code: {script}}}}}"
            );
            let patch = format!("{{applyTo: HTTP_FILTER, patch: {{operation: INSERT_FIRST, value: {value}}}}}");
            resource("EnvoyFilter", id, &format!("configPatches: [{patch}]"))
        };
        let by_label =
            "hosts: [cart], http: [{match: [{sourceLabels: {app: web}}], route: [{destination: {host: cart}}]}]";
        let together = vec!["far/api shop/cart shop/web"];
        let by_namespace = vec!["far/api", "shop/cart shop/web"];
        for (more, expected) in [
            (String::new(), &together),
            (resource("WasmPlugin", "far/p", "url: 'oci://example.com/p'"), &together),
            (lua("far/a", "same") + &lua("shop/b", "same"), &together),
            (lua("far/a", "one") + &lua("shop/b", "other"), &by_namespace),
            (resource("DestinationRule", "far/r", "host: files.old.svc.cluster.local"), &together),
            (resource("DestinationRule", "far/r", "host: cart.shop.svc.cluster.local"), &by_namespace),
            (resource("Sidecar", "far/s", "egress: [{hosts: ['./*']}]"), &by_namespace),
            (resource("VirtualService", "shop/v", by_label), &vec!["far/api shop/cart", "shop/web"]),
        ] {
            assert_eq!(&sets(&more), expected, "{more}");
        }
    }
}
