//! The `match` block of a patch. An empty or zero field imposes no condition.

use serde::Deserialize;

use crate::{Context, Labels, RouteAction};

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Match {
    pub context: Context,
    pub proxy: ProxyMatch,
    pub listener: Option<ListenerMatch>,
    pub route_configuration: Option<RouteConfigurationMatch>,
    pub cluster: Option<ClusterMatch>,
    pub waypoint: Option<WaypointMatch>,
}

/// Only admission looks at it (S8).
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WaypointMatch {
    pub port_number: Option<u32>,
    pub filter: Option<FilterMatch>,
    pub route: Option<SubFilterMatch>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProxyMatch {
    pub proxy_version: String,
    pub metadata: Labels,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListenerMatch {
    pub name: String,
    pub port_number: u32,
    pub port_name: String,
    pub listener_filter: String,
    pub filter_chain: ChainMatch,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ChainMatch {
    pub name: String,
    pub sni: String,
    pub transport_protocol: String,
    pub application_protocols: String,
    pub destination_port: u32,
    pub filter: Option<FilterMatch>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FilterMatch {
    pub name: String,
    pub sub_filter: Option<SubFilterMatch>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct SubFilterMatch {
    pub name: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteConfigurationMatch {
    pub name: String,
    pub port_number: u32,
    pub port_name: String,
    pub gateway: String,
    pub vhost: VirtualHostMatch,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VirtualHostMatch {
    pub name: String,
    pub domain_name: String,
    pub route: Option<RouteMatch>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct RouteMatch {
    pub name: String,
    pub action: RouteAction,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterMatch {
    pub name: String,
    pub port_number: u32,
    pub service: String,
    pub subset: String,
}

impl Match {
    pub fn filter(&self) -> Option<&FilterMatch> {
        self.listener.as_ref()?.filter_chain.filter.as_ref()
    }
}
