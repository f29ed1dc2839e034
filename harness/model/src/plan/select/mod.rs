//! The first stage: what, of all the mesh, reaches one proxy.

mod attachment;
mod gateways;
mod patches;
mod servers;
mod services;

use std::borrow::Cow;
use std::sync::Arc;

pub use attachment::{CreationOrder, attaches};
pub use gateways::{BoundRoutes, BoundServer, GatewayTraffic, ServerGroup, Stream};
pub use patches::{Gate, Numbered, Patches, closed_gate};
pub use servers::{TakenHosts, route_name};
pub use services::{InboundPort, SidecarTraffic, WaypointTraffic};

use super::{Assumption, Options, Proxy};
use crate::config::Role;
use crate::dialect::{Dialect, Switch};
use crate::manifest::{Index, Mesh, Plugin, Policy, Service, Sidecar};

pub struct Selection<'a> {
    pub mesh: &'a Mesh,
    pub proxy: &'a Proxy,
    pub patches: Patches,
    /// Those that attach to the proxy itself, in their order within a slot.
    pub plugins: Vec<&'a Arc<Plugin>>,
    pub sidecar: Option<&'a Sidecar>,
    pub traffic: Traffic<'a>,
    /// Empty until the next stage.
    pub assumptions: Vec<Assumption>,
    creation_order: CreationOrder,
}

/// What the proxy listens for, and where it can send it.
pub enum Traffic<'a> {
    Gateway(GatewayTraffic<'a>),
    Sidecar(SidecarTraffic),
    Waypoint(WaypointTraffic),
}

/// How far the input tells which objects of a kind there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Knowledge {
    /// The input declares them.
    Declared,
    /// There is one for each service in the mesh, and the input has only some of those.
    Open,
    Assumed,
}

impl Knowledge {
    pub fn declared_if(is_declared: bool) -> Self {
        if is_declared { Self::Declared } else { Self::Assumed }
    }
}

pub fn select<'a>(mesh: &'a Mesh, proxy: &'a Proxy, options: Options) -> Selection<'a> {
    let Options { coverage, creation_order, .. } = options;
    let patches = Patches::new(attachment::patches(mesh, proxy, creation_order), proxy);
    let sidecar = attachment::sidecar(mesh, proxy);
    let visible = || services::visible(mesh, proxy, &patches, coverage);
    let traffic = match proxy.role {
        Role::Gateway => Traffic::Gateway(GatewayTraffic::select(mesh, proxy, visible())),
        Role::Waypoint => Traffic::Waypoint(WaypointTraffic::select(mesh, proxy)),
        Role::SidecarInbound | Role::SidecarOutbound => {
            Traffic::Sidecar(SidecarTraffic::select(mesh, proxy, sidecar, visible()))
        }
    };
    let plugins = attachment::plugins(mesh, proxy, creation_order, None);
    Selection { mesh, proxy, patches, plugins, sidecar, traffic, assumptions: Vec::new(), creation_order }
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
    pub fn policies_for<T>(
        &self,
        index: &'a Index<String, Arc<Policy<T>>>,
        service: Option<&Service>,
    ) -> Vec<&'a Policy<T>> {
        attachment::policies(self.mesh, self.proxy, index, service)
    }

    pub fn is_on(&self, switch: Switch) -> bool {
        self.mesh.control_plane.is_on(switch)
    }

    pub fn dialect(&self) -> &'static Dialect {
        self.mesh.control_plane.dialect
    }
}

/// What attaches to a proxy, without the cost of a plan.
pub struct Attached<'a> {
    pub patches: Vec<Arc<crate::manifest::Patch>>,
    pub plugins: Vec<&'a Arc<Plugin>>,
    /// How many AuthorizationPolicies and RequestAuthentications.
    pub policies: usize,
}

pub fn attached<'a>(mesh: &'a Mesh, proxy: &Proxy) -> Attached<'a> {
    let (store, order) = (&mesh.store, CreationOrder::AsGiven);
    let authorization = attachment::policies(mesh, proxy, &store.authorization, None);
    Attached {
        patches: attachment::patches(mesh, proxy, order),
        plugins: attachment::plugins(mesh, proxy, order, None),
        policies: authorization.len() + attachment::policies(mesh, proxy, &store.authentication, None).len(),
    }
}
