//! The first stage: what, of all the mesh, reaches one proxy.

mod built;
mod gateways;
mod inbound;
mod knowledge;
mod patches;
mod reach;
mod servers;
mod services;
mod waypoint;

use std::borrow::Cow;
use std::sync::Arc;

pub use built::{BuiltFilters, Position};
use chainproof_mesh::attachment::{self, CreationOrder};
use chainproof_mesh::{Mesh, Proxy, Role, Selectable};
use chainproof_resources::dialect::{Dialect, Switch};
use chainproof_resources::{
    Address, ApplyTo, DestinationRule, Kind, OutboundMode, Plugin, Policy, ProxyConfig, Service, Sidecar, Workload,
};
pub use gateways::{BoundRoutes, BoundServer, GatewayTraffic, ListenAddress, ServerGroup, Stream, gateway_servers};
pub use inbound::{InboundPort, InboundTraffic, Listening, mtls_policy, namespace_mtls, port_mtls, takes_tunnels};
pub use knowledge::Knowledge;
pub use patches::{Gate, Numbered, Patches, closed_gate};
pub use reach::{EgressPart, Reach};
pub use servers::{DropCause, Dropped, OnPort, TakenHosts, route_name};
pub use services::{own as own_services, target_port, workload};
pub use waypoint::WaypointTraffic;

use crate::{Assumption, Coverage, Detail, Options};

pub struct Selection<'a> {
    pub mesh: &'a Mesh,
    pub proxy: &'a Proxy,
    pub proxy_config: &'a ProxyConfig,
    /// The proxy's pod or template, if the input has it.
    pub workload: Option<&'a Workload>,
    /// Whether nothing may be assumed, even where the input is silent.
    pub is_literal: bool,
    /// Whether no listener and no route may be.
    pub keeps_listeners: bool,
    pub patches: Patches,
    /// Those that attach to the proxy itself, in their order within a slot.
    pub plugins: Vec<&'a Arc<Plugin>>,
    pub sidecar: Option<&'a Sidecar>,
    pub traffic: Traffic<'a>,
    /// Empty until the next stage.
    pub assumptions: Vec<Assumption>,
    /// Empty until chains are generated.
    pub policy_filters: BuiltFilters,
    creation_order: CreationOrder,
    detail: Detail,
}

/// What the proxy listens for, and where it can send it.
pub enum Traffic<'a> {
    Gateway(GatewayTraffic<'a>),
    /// A side that the plan does not cover is `None`.
    Sidecar {
        inbound: Option<InboundTraffic>,
        outbound: Option<Reach>,
    },
    Waypoint(WaypointTraffic),
}

pub fn select<'a>(mesh: &'a Mesh, proxy: &'a Proxy, options: Options) -> Selection<'a> {
    let Options { coverage, creation_order, detail, .. } = options;
    let patches = Patches::new(attachment::patches(mesh, proxy, creation_order), proxy);
    let plugins = attachment::plugins(mesh, proxy, creation_order, None);
    let workload = workload(mesh, proxy);
    let sidecar = attachment::sidecar(mesh, proxy);
    let interest = reach::Interest { patches: &patches, plugins: &plugins, options };
    let reach = || Reach::select(mesh, proxy, sidecar, &interest);
    let covers = |side| coverage == Coverage::Whole || proxy.role == side;
    let traffic = match proxy.role {
        Role::Gateway => Traffic::Gateway(GatewayTraffic::select(mesh, proxy, reach())),
        Role::Waypoint => Traffic::Waypoint(WaypointTraffic::select(mesh, proxy)),
        Role::SidecarInbound | Role::SidecarOutbound => Traffic::Sidecar {
            inbound: covers(Role::SidecarInbound).then(|| InboundTraffic::select(mesh, proxy, workload, sidecar)),
            outbound: covers(Role::SidecarOutbound).then(reach),
        },
    };
    let is_shown = workload.is_some() || is_deployed_and_shown(mesh, proxy);
    let is_literal = is_shown && (options.is_literal || options.connections.is_empty());
    let assumptions = Vec::new();
    Selection {
        mesh,
        proxy,
        proxy_config: mesh.proxy_config(proxy),
        workload,
        is_literal,
        keeps_listeners: is_literal || (is_shown && options.keeps_listeners),
        patches,
        plugins,
        sidecar,
        traffic,
        assumptions,
        policy_filters: BuiltFilters::default(),
        creation_order,
        detail,
    }
}

/// Whether the proxy is deployed for a Gateway that the input has with its Namespace, and so with all that uses it.
fn is_deployed_and_shown(mesh: &Mesh, proxy: &Proxy) -> bool {
    proxy.gateway_name().is_some_and(|name| mesh.api_gateway(&proxy.namespace, name).is_some())
        && mesh.resources_of(Kind::Namespace).any(|meta| meta.name == proxy.namespace)
}

impl<'a> Selection<'a> {
    /// The plugins of a chain. `service` is that of a waypoint's chain, to which more may attach.
    pub fn plugins_for(&self, service: Option<&Service>) -> Cow<'_, [&'a Arc<Plugin>]> {
        match service {
            Some(_) => attachment::plugins(self.mesh, self.proxy, self.creation_order, service).into(),
            None => self.plugins.as_slice().into(),
        }
    }

    /// The policies of one kind on a chain.
    pub fn policies_for<T>(&self, index: &'a Selectable<Policy<T>>, service: Option<&Service>) -> Vec<&'a Policy<T>> {
        attachment::policies(self.mesh, self.proxy, index, service)
    }

    pub fn destination_rule<'s>(&'s self, service: &'s Service) -> Option<&'s DestinationRule> {
        self.mesh.registry.destination_rules.find(service, &self.proxy.namespace, Some(&self.proxy.labels))
    }

    /// The service that a destination with this host leads to, on whatever port.
    pub fn known_service(&self, host: &str) -> Option<&Service> {
        let service = match &self.traffic {
            Traffic::Gateway(traffic) => traffic.reach.scope.service(host),
            Traffic::Sidecar { outbound, .. } => outbound.as_ref()?.scope.service(host),
            Traffic::Waypoint(_) => self.mesh.store.services_by_host.get(host).first(),
        };
        service.map(|service| &**service)
    }

    /// The address that this proxy knows a service by.
    pub fn address_of(&self, service: &Service) -> Address {
        let captures_dns = self.proxy.is_set("DNS_CAPTURE");
        service.address.seen(captures_dns || self.proxy.role == Role::Waypoint)
    }

    /// What happens to traffic for unknown hosts: the Sidecar decides, or else the mesh (SC14).
    pub fn outbound_mode(&self) -> OutboundMode {
        let own = self.sidecar.and_then(|sidecar| sidecar.outbound_policy.as_ref());
        match own.map_or(self.mesh.config.outbound_mode(), |policy| policy.mode) {
            OutboundMode::AllowAnyDynamicDns if !self.dialect().dynamic_dns_egress => OutboundMode::AllowAny,
            mode => mode,
        }
    }

    /// Whether chains may do without their logs, their tracing and their certificates.
    pub fn outlines_chains(&self) -> bool {
        let objects = [ApplyTo::Listener, ApplyTo::FilterChain, ApplyTo::NetworkFilter];
        self.detail == Detail::Outline && objects.iter().all(|&object| self.patches.to(object).next().is_none())
    }

    /// Whether the cluster of a service needs only its name.
    pub fn outlines_clusters(&self) -> bool {
        // The install's own patches fit any cluster, whatever it holds.
        self.detail == Detail::Outline && self.patches.to(ApplyTo::Cluster).all(|patch| patch.owner.is_installed())
    }

    pub fn is_on(&self, switch: Switch) -> bool {
        self.mesh.control_plane.is_on(switch)
    }

    pub fn dialect(&self) -> &'static Dialect {
        self.mesh.control_plane.dialect
    }
}
