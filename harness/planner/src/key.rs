//! What one side of a proxy's config depends on, so that proxies that must get the same are planned once.

use std::sync::Arc;

use chainproof_mesh::attachment::{self, CreationOrder};
use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_resources::{ApplyTo, Context, Labels, Mode, Patch, Plugin, Resolution};

use crate::select::{self, InboundTraffic};

/// Within one mesh, proxies with equal keys have equal plans, under any coverage but [`crate::Coverage::Whole`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PlanKey {
    /// With only the labels that make a difference beyond the other fields.
    proxy: Proxy,
    has_workload: bool,
    /// The addresses in memory of the resources that reach it.
    resources: Vec<usize>,
    inbound: Option<InboundTraffic>,
    own_address: Option<std::net::IpAddr>,
}

fn identity<T>(resource: &T) -> usize {
    std::ptr::from_ref(resource).addr()
}

pub fn key(mesh: &Mesh, proxy: &Proxy) -> PlanKey {
    let workload = select::workload(mesh, proxy);
    let mut key = PlanKey {
        proxy: proxy.clone(),
        has_workload: workload.is_some(),
        resources: Vec::new(),
        inbound: None,
        own_address: None,
    };
    if !proxy.role.is_sidecar() {
        return key;
    }
    let (store, is_inbound) = (&mesh.store, proxy.role == Role::SidecarInbound);
    let sidecar = attachment::sidecar(mesh, proxy);
    // The inbound plan also answers for the patches that are for neither side.
    let mut patches = attachment::patches(mesh, proxy, CreationOrder::AsGiven);
    patches.retain(|patch| is_inbound || can_act_outbound(patch));
    let side = if is_inbound { Mode::Server } else { Mode::Client };
    let is_on_side =
        |plugin: &&Arc<Plugin>| plugin.traffic.is_empty() || plugin.traffic.iter().any(|t| t.mode.covers(side));
    let plugins = attachment::plugins(mesh, proxy, CreationOrder::AsGiven, None).into_iter().filter(is_on_side);
    key.resources.extend(patches.iter().map(|patch| identity(&**patch)));
    key.resources.extend(plugins.map(|plugin| identity(&**plugin)));
    key.resources.extend(attachment::policies(mesh, proxy, &store.telemetry, None).into_iter().map(identity));
    if is_inbound || mesh.registry.has_dynamic_dns {
        key.resources.extend(attachment::policies(mesh, proxy, &store.authorization, None).into_iter().map(identity));
        key.resources.extend(attachment::policies(mesh, proxy, &store.authentication, None).into_iter().map(identity));
    }
    let own_address = workload.and_then(|workload| workload.address);
    if is_inbound {
        let mut traffic = InboundTraffic::select(mesh, proxy, workload, sidecar);
        if !patches.iter().any(|patch| patch.matches.cluster.as_ref().is_some_and(|wanted| !wanted.service.is_empty()))
        {
            traffic.ports.values_mut().for_each(|port| port.hosts.clear());
        }
        key.own_address = own_address.filter(|_| traffic.ports.values().any(|port| !port.endpoint.is_empty()));
        (key.proxy.labels, key.inbound) = (Labels::new(), Some(traffic));
    } else {
        key.resources.extend(sidecar.map(identity));
        let is_an_endpoint = select::own_services(mesh, proxy).any(|service| service.resolution == Resolution::None);
        key.own_address = own_address.filter(|_| is_an_endpoint);
        key.proxy.labels = mesh.registry.telling_labels(&proxy.labels);
    }
    key
}

fn can_act_outbound(patch: &Patch) -> bool {
    [Context::Any, Context::SidecarOutbound].contains(&patch.matches.context)
        || patch.apply_to == ApplyTo::ExtensionConfig
}
