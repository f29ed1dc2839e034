//! What one side of a proxy's config depends on, so that proxies that must get the same are planned once.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use chainproof_mesh::attachment::{self, CreationOrder};
use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_resources::{
    Action, ApplyTo, Context, DestinationRule, Mode, Patch, Plugin, Resolution, ResourceId, Service, SidecarListener,
    Workload,
};
use itertools::Itertools;
use serde_json::Value;

use crate::select::{self, InboundTraffic};

/// Within one mesh, proxies with equal keys have equal plans, under any coverage but [`crate::Coverage::Whole`].
/// They may differ only in their [`chainproof_mesh::telemetry::TraceNames`], which every workload has of its own, and
/// in the names of their own services, where those serve telemetry alone.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PlanKey {
    /// With only the labels and the metadata that make a difference beyond the other fields.
    proxy: Proxy,
    proxy_config: Option<String>,
    has_workload: bool,
    /// The EnvoyFilters, plugins, policies and Sidecar that reach this side, each kind in the order that it applies.
    resources: Vec<ResourceId>,
    /// The AuthorizationPolicies that the proxy decides on by itself. They are not among `resources`.
    local_policies: Vec<ResourceId>,
    /// Their actions, each of which gets one filter.
    actions: BTreeSet<Action>,
    inbound: Option<InboundTraffic>,
    /// Whether a patch or a rule treats one of its own services differently from others.
    singles_out_services: bool,
    own_address: Option<IpAddr>,
}

pub fn key(mesh: &Mesh, proxy: &Proxy) -> PlanKey {
    exact_key(mesh, proxy).without_service_names()
}

/// The keys of one proxy before and after an edit.
#[derive(PartialEq, Eq, Hash)]
pub struct EditKey {
    old: PlanKey,
    new: PlanKey,
}

/// If the edit changes the proxy's own services, their names count.
pub fn key_across(old: &Mesh, was: &Proxy, new: &Mesh, now: &Proxy) -> EditKey {
    let old = exact_key(old, was);
    let new = exact_key(new, now);
    if old.service_names().eq(new.service_names()) {
        EditKey { old: old.without_service_names(), new: new.without_service_names() }
    } else {
        EditKey { old, new }
    }
}

/// Within one mesh, sidecars with equal outlooks get the same config for a host before any patch, if they import the
/// same for it and it is special to the namespace of neither.
#[derive(PartialEq, Eq, Hash)]
pub struct Outlook {
    key: PlanKey,
    /// Without their hosts.
    egress: Vec<SidecarListener>,
    /// As written.
    outbound_policy: Value,
}

pub fn outlook(mesh: &Mesh, proxy: &Proxy) -> Outlook {
    let mut key = exact_key(mesh, proxy);
    key.forget_identity(&[]);
    key.proxy.namespace.clear();
    key.proxy.metadata.remove("NAMESPACE");
    key.resources.clear();
    key.local_policies.clear();
    key.actions.clear();
    key.own_address = None;
    let sidecar = attachment::sidecar(mesh, proxy);
    let listeners = sidecar.iter().flat_map(|sidecar| &sidecar.egress);
    let policy = sidecar.map(|sidecar| sidecar.meta.manifest.spec()["outboundTrafficPolicy"].clone());
    Outlook {
        key,
        egress: listeners.map(|listener| SidecarListener { hosts: Vec::new(), ..listener.clone() }).collect(),
        outbound_policy: policy.unwrap_or_default(),
    }
}

fn exact_key(mesh: &Mesh, proxy: &Proxy) -> PlanKey {
    let workload = select::workload(mesh, proxy);
    let mut key = PlanKey {
        proxy: proxy.clone(),
        proxy_config: mesh.proxy_config_annotation(proxy).map(str::to_owned),
        has_workload: workload.is_some(),
        resources: Vec::new(),
        local_policies: Vec::new(),
        actions: BTreeSet::new(),
        inbound: None,
        singles_out_services: false,
        own_address: None,
    };
    match proxy.role {
        Role::SidecarInbound => key.describe_inbound(mesh, proxy, workload),
        Role::SidecarOutbound => key.describe_outbound(mesh, proxy, workload),
        Role::Gateway | Role::Waypoint => {}
    }
    key
}

impl PlanKey {
    /// Plans with equal such keys may also differ in the rules of their `rbac` filters.
    pub fn without_rules(self) -> Self {
        Self { local_policies: Vec::new(), ..self }
    }

    fn service_names(&self) -> impl Iterator<Item = &Vec<String>> {
        self.inbound.iter().flat_map(|traffic| traffic.ports.values()).map(|port| &port.hosts)
    }

    fn without_service_names(mut self) -> Self {
        if let Some(traffic) = self.inbound.as_mut().filter(|_| !self.singles_out_services) {
            for port in traffic.ports.values_mut() {
                port.hosts.clear();
            }
        }
        self
    }

    fn describe_inbound(&mut self, mesh: &Mesh, proxy: &Proxy, workload: Option<&Workload>) {
        // The inbound plan also answers for the patches that are for neither side, so all of them count.
        let patches = attachment::patches(mesh, proxy, CreationOrder::AsGiven);
        self.add_envoy_filters(patches.iter().map(|patch| &**patch));
        self.forget_identity(&patches);
        self.add_plugins_and_telemetry(mesh, proxy, Mode::Server);
        self.add_security_policies(mesh, proxy);

        let sidecar = attachment::sidecar(mesh, proxy);
        self.resources.extend(sidecar.map(|sidecar| sidecar.meta.id()));
        let traffic = InboundTraffic::select(mesh, proxy, workload, sidecar);
        if select::takes_tunnels(mesh, proxy) || traffic.ports.values().any(|port| !port.endpoint.is_empty()) {
            self.own_address = workload.and_then(|workload| workload.address);
        }
        self.inbound = Some(traffic);
        self.singles_out_services = patches.iter().any(|patch| matches_a_service(patch))
            || select::own_services(mesh, proxy).any(|service| shapes_inbound_cluster(mesh, proxy, service));
        self.proxy.labels.clear();
    }

    fn describe_outbound(&mut self, mesh: &Mesh, proxy: &Proxy, workload: Option<&Workload>) {
        let patches = attachment::patches(mesh, proxy, CreationOrder::AsGiven);
        self.add_envoy_filters(patches.iter().map(|patch| &**patch).filter(|patch| can_act_outbound(patch)));
        self.forget_identity(&patches);
        self.add_plugins_and_telemetry(mesh, proxy, Mode::Client);
        // Only a forward proxy's chain takes policies on this side (B19).
        if mesh.registry.has_dynamic_dns {
            self.add_security_policies(mesh, proxy);
        }
        self.resources.extend(attachment::sidecar(mesh, proxy).map(|sidecar| sidecar.meta.id()));

        // A headless service has a listener for each of its pods but this one (SC7).
        if select::own_services(mesh, proxy).any(|service| service.resolution == Resolution::None) {
            self.own_address = workload.map(Workload::pod_address);
        }
        self.proxy.labels = mesh.registry.telling_labels(&proxy.labels);
    }

    /// Which workload a sidecar belongs to matters only if a patch asks.
    fn forget_identity(&mut self, patches: &[Arc<Patch>]) {
        for key in Proxy::IDENTITY {
            if patches.iter().all(|patch| !patch.matches.proxy.metadata.contains_key(key)) {
                self.proxy.metadata.remove(key);
            }
        }
    }

    /// An EnvoyFilter attaches with all of its patches, so its id stands for them.
    fn add_envoy_filters<'a>(&mut self, patches: impl Iterator<Item = &'a Patch>) {
        self.resources.extend(patches.map(|patch| patch.owner.id()).dedup());
    }

    fn add_plugins_and_telemetry(&mut self, mesh: &Mesh, proxy: &Proxy, side: Mode) {
        for plugin in attachment::plugins(mesh, proxy, CreationOrder::AsGiven, None) {
            if can_act_on(plugin, side) {
                self.resources.push(plugin.meta.id());
            }
        }
        let telemetry = attachment::policies(mesh, proxy, &mesh.store.telemetry, None);
        self.resources.extend(telemetry.iter().map(|policy| policy.meta.id()));
    }

    fn add_security_policies(&mut self, mesh: &Mesh, proxy: &Proxy) {
        for policy in attachment::policies(mesh, proxy, &mesh.store.authorization, None) {
            if policy.spec.action == Action::Custom {
                self.resources.push(policy.meta.id());
            } else {
                self.local_policies.push(policy.meta.id());
                self.actions.insert(policy.spec.action);
            }
        }
        let authentication = attachment::policies(mesh, proxy, &mesh.store.authentication, None);
        self.resources.extend(authentication.iter().map(|policy| policy.meta.id()));
    }
}

/// Only such a patch can tell which hosts an inbound cluster serves (P11).
fn matches_a_service(patch: &Patch) -> bool {
    patch.matches.cluster.as_ref().is_some_and(|cluster| !cluster.service.is_empty())
}

/// Whether it gives the cluster to its pod more than its name (CL13).
fn shapes_inbound_cluster(mesh: &Mesh, proxy: &Proxy, service: &Service) -> bool {
    let rule = mesh.registry.destination_rules.find(service, &proxy.namespace, None);
    !service.is_kubernetes() || rule.is_some_and(DestinationRule::has_traffic_policy)
}

fn can_act_on(plugin: &Plugin, side: Mode) -> bool {
    plugin.traffic.is_empty() || plugin.traffic.iter().any(|selector| selector.mode.covers(side))
}

fn can_act_outbound(patch: &Patch) -> bool {
    [Context::Any, Context::SidecarOutbound].contains(&patch.matches.context)
        || patch.apply_to == ApplyTo::ExtensionConfig
}
