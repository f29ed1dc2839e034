//! What a cluster accepts: the dialects, the fields of each kind of resource, and admission.

pub mod admission;
pub mod closed;
pub mod dialect;
pub mod edit;
pub mod finding;
pub mod hosts;
mod id;
mod inputs;
mod kinds;
mod labels;
mod load_options;
mod meta;
pub mod names;
mod reading;
pub mod release;
pub mod schema;
mod template;

pub use hosts::{host_matches, qualified_host};
pub use id::ResourceId;
pub use inputs::{Inputs, Kind, Manifest, is_manifest};
pub use kinds::attachment::{Attachment, TargetKind, TargetRef};
pub use kinds::authorization::{
    Action, Attribute, AuthorizationPolicy, AuthorizationRule, Condition, parse_address_block, parse_boolean,
};
pub use kinds::destination_rule::{
    ClientTlsMode, ConnectionPool, DestinationRule, DestinationRules, PortPolicy, Subset,
};
pub use kinds::envoy_filter::{ApplyTo, Context, EnvoyFilter, Operation, Patch, RouteAction};
pub use kinds::gateway::{Gateway, GatewayService, Server, ServerTls, TlsMode};
pub use kinds::http_route::{
    CorsPolicy, DerivePort, DirectResponse, Duration, Fault, HeaderChanges, Headers, HttpMatch, HttpRoute, Mirror,
    Pattern, Percent, Redirect, RegexRewrite, Retries, Rewrite, StringMatch, UnmatchedPreflights, quote_regex,
};
pub use kinds::mesh_config::{MeshConfig, Normalization};
pub use kinds::patch_match::Match;
pub use kinds::plugin::{Code as PluginCode, FailStrategy, Mode, Plugin, TrafficSelector, Wasm, names as plugin_names};
pub use kinds::policy::{JwtRule, MtlsMode, PeerAuthentication, Policy, RequestAuthentication, Telemetry};
pub use kinds::port::{Protocol, ServicePort};
pub use kinds::providers::{AuthorizationService, ProviderFlaw, UnusableProvider};
pub use kinds::proxy_config::{ClientCertDetails, GatewayTopology, ProxyConfig};
pub use kinds::service::{Address, Endpoint, Resolution, Service, made_up_address};
pub use kinds::sidecar::{CaptureMode, OutboundMode, Sidecar, SidecarListener};
pub use kinds::virtual_service::{Destination, Semantics, StreamMatch, StreamRoute, VirtualService, Weighted};
pub use kinds::workload::{ProxyContainer, Workload};
pub use labels::{Labels, selects};
pub use load_options::LoadOptions;
pub use meta::{Created, Meta};
