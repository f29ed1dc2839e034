//! What a cluster accepts, one resource at a time.
//!
//! | Module | Job |
//! |---|---|
//! | `kind` | the table of kinds: start here to add one |
//! | `input` | the objects in the user's files, as [`Inputs`] and [`Manifest`]s |
//! | `schema` | what each kind must look like, as data |
//! | [`admission`] | what the API server and the webhook say about one resource |
//! | `fields` | the types that the kinds are read as |
//! | [`closed`] | reports all that those types do not read |
//! | [`dialect`] | how control planes differ |

pub mod admission;
pub mod closed;
mod cluster_domain;
pub mod dialect;
pub mod edit;
mod fields;
pub mod finding;
pub mod hosts;
mod id;
mod input;
mod istioctl;
mod kind;
mod labels;
mod meta;
pub mod names;
mod reading;
mod refusal;
mod scalars;
mod schema;

pub use cluster_domain::ClusterDomain;
pub use fields::attachment::{Attachment, Mode, TargetKind, TargetRef};
pub use fields::attribute::Attribute;
pub use fields::authorization::{Action, AuthorizationPolicy, AuthorizationRule, Condition};
pub use fields::backend_tls::{BackendTarget, BackendTlsPolicy};
pub use fields::connection_settings::ConnectionSettings;
pub use fields::destination::{Destination, Mention};
pub use fields::destination_rule::balancing::{
    Balancing, ConsistentHash, Distribution, Failover, LoadBalancer, LocalityBalancing, ZoneBalancing,
};
pub use fields::destination_rule::client_tls::{ClientTls, ClientTlsMode};
pub use fields::destination_rule::index::DestinationRules;
pub use fields::destination_rule::policy::{DefaultTrafficPolicy, PortPolicy, ProxyHeader, ProxyHeaderVersion};
pub use fields::destination_rule::pool::{
    ConnectionPool, Http2Upgrade, HttpPool, OutlierDetection, RetryBudget, TcpKeepalive,
};
pub use fields::destination_rule::{DestinationRule, Subset};
pub use fields::dialling::{Dialling, InboundPools, TrafficDistribution};
pub use fields::endpoint::{Endpoint, EndpointSource};
pub use fields::endpoint_slice::EndpointSlice;
pub use fields::envoy_filter::{EnvoyFilter, Patch};
pub use fields::gateway::{Gateway, GatewayService, Server};
pub use fields::http_route::{
    CorsPolicy, DerivePort, DirectResponse, Duration, Fault, HeaderChanges, Headers, HttpMatch, HttpRoute, Mirror,
    Pattern, Percent, Redirect, RegexRewrite, Retries, Rewrite, StringMatch, UnmatchedPreflights, Weighted,
};
pub use fields::locality::{LOCALITY_LABELS, Locality};
pub use fields::made_up::made_up_address;
pub use fields::mesh_config::{MeshConfig, Normalization};
pub use fields::mesh_tls::MeshTls;
pub use fields::patch_enums::{ApplyTo, Context, Operation, RouteAction};
pub use fields::patch_match::Match;
pub use fields::plugin::{FailStrategy, Plugin, PluginCode, TrafficSelector, Wasm};
pub use fields::policy::{JwtRule, MtlsMode, Named, PeerAuthentication, Policy, RequestAuthentication};
pub use fields::port::ServicePort;
pub use fields::protocol::Protocol;
pub use fields::providers::{AuthorizationService, Provider, ProviderFlaw, UnusableProvider};
pub use fields::proxy_config::{GatewayTopology, ProxyConfig};
pub use fields::proxy_headers::{ClientCertDetails, ProxyHeaders};
pub use fields::proxy_variables::ProxyVariables;
pub use fields::server_tls::{ServerTls, ServerTlsVersion, TlsMode};
pub use fields::service::{Address, Resolution, Service};
pub use fields::sidecar::{CaptureMode, OutboundMode, Sidecar, SidecarListener};
pub use fields::telemetry::Telemetry;
pub use fields::virtual_service::{Semantics, StreamMatch, StreamRoute, VirtualService};
pub use fields::workload::{ProxyContainer, Workload, proxy_variables_in, variables_in};
pub use fields::{collectors, telemetry};
pub use hosts::host_matches;
pub use id::{PatchId, ResourceId};
pub use input::{Created, Inputs, Manifest, NetworkPolicy, is_manifest, may_bear_on_mesh};
pub use kind::{Kind, OptionalCrd, Reader};
pub use labels::{LabelSelector, Labels, is_added_label, labels_in, selects, written_labels};
pub use meta::Meta;
pub use refusal::Refusal;
pub use scalars::{parse_address_block, parse_boolean, quote_regex};
pub use schema::{is_lower_case_label, is_regex};
