//! What differs between control planes in the clusters that they make.

#[derive(Debug)]
pub struct Clusters {
    /// Circuit breakers count how much room is left (CL7).
    pub tracks_remaining: bool,
    /// The share of requests that a retry budget with no `percent` allows, in percent (CL7).
    pub retry_budget_percent: f64,
    /// A subset that has settings of its own still has a retry budget (CL7).
    pub subsets_keep_retry_budget: bool,
    /// The upgrade to HTTP/2 comes last, and replaces all that was set for the protocol before (CL8).
    pub upgrade_replaces_protocol: bool,
    /// The passthrough clusters keep the case of header names if the proxy is to (CL8).
    pub passthrough_keeps_header_case: bool,
    /// Every service has its unready endpoints too, so no cluster panics unless a rule says when (CL10).
    pub sends_unready_endpoints: bool,
    /// The mesh's `defaultTrafficPolicy` and `zoneAwareLbSetting` (CL3, CL10).
    pub mesh_wide_policies: bool,
    /// A namespace's annotation sets the traffic distribution of its services (CL10).
    pub namespace_distribution: bool,
    /// A ServiceEntry's annotation `istio.io/connect-strategy` (CL4).
    pub connect_strategy: bool,
    /// BackendTLSPolicy needs no alpha switch, and can be for one port or for a ServiceEntry (CL12).
    pub stable_backend_tls: bool,
    /// An annotation makes the control plane ignore a BackendTLSPolicy (CL12).
    pub ignorable_backend_tls: bool,
    /// A DestinationRule's settings go before those of a BackendTLSPolicy (CL12).
    pub rules_override_backend_tls: bool,
}

pub(super) const CLUSTERS_1_27: Clusters = Clusters {
    tracks_remaining: true,
    retry_budget_percent: 0.2,
    subsets_keep_retry_budget: false,
    upgrade_replaces_protocol: true,
    passthrough_keeps_header_case: false,
    sends_unready_endpoints: false,
    mesh_wide_policies: false,
    namespace_distribution: false,
    connect_strategy: false,
    stable_backend_tls: false,
    ignorable_backend_tls: false,
    rules_override_backend_tls: false,
};

pub(super) const CLUSTERS_1_28: Clusters = Clusters {
    retry_budget_percent: 20.0,
    upgrade_replaces_protocol: false,
    passthrough_keeps_header_case: true,
    stable_backend_tls: true,
    ..CLUSTERS_1_27
};

pub(super) const CLUSTERS_1_29: Clusters =
    Clusters { tracks_remaining: false, subsets_keep_retry_budget: true, ..CLUSTERS_1_28 };

pub(super) const CLUSTERS_1_30: Clusters =
    Clusters { namespace_distribution: true, connect_strategy: true, ignorable_backend_tls: true, ..CLUSTERS_1_29 };

pub(super) const CLUSTERS_1_31: Clusters = Clusters {
    sends_unready_endpoints: true,
    mesh_wide_policies: true,
    rules_override_backend_tls: true,
    ..CLUSTERS_1_30
};
