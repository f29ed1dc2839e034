//! Every kind of resource that chainproof knows, each in one row.
//!
//! To add a kind, add its row, its shape in `schema/`, and the type that it is read as in `fields/`. If that type is
//! new, give it a [`Reader`]: the compiler then asks the mesh where to keep it.

mod definition;

use chainproof_xds::proto::text;
pub use definition::OptionalCrd;
pub(crate) use definition::{Definition, api_of};
use serde_json::Value;

use crate::dialect::Dialect;
use crate::schema::{
    api_routes, backend_tls, common, destination_rule, envelope, gateway_api, higress, ingress, listeners, plugins,
    security, services, telemetry, virtual_service,
};

/// What a kind is read as. Kinds that mean the same to the mesh share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    EnvoyFilter,
    Plugin,
    Gateway,
    VirtualService,
    DestinationRule,
    BackendTls,
    Service,
    WorkloadEntry,
    WorkloadGroup,
    EndpointSlice,
    Sidecar,
    ProxyConfig,
    AuthorizationPolicy,
    RequestAuthentication,
    PeerAuthentication,
    Telemetry,
    GatewayApi,
    Ingress,
    /// A pod, or a controller with a template for pods.
    Workload,
    /// Higress's controller makes Istio's resources of it.
    HigressController,
    /// It describes the install or a namespace, and is looked up by those that need it.
    Setting,
}

macro_rules! kinds {
    ($($kind:ident as $reader:ident: $definition:expr,)*) => {
        /// The kinds that bear on a filter chain.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Kind {
            $($kind,)*
        }

        static PLANNED: &[Definition] = &[$($definition,)*];

        impl Kind {
            pub(crate) const ALL: &[Self] = &[$(Self::$kind,)*];

            pub fn reader(self) -> Reader {
                match self {
                    $(Self::$kind => Reader::$reader,)*
                }
            }
        }
    };
}

kinds! {
    EnvoyFilter as EnvoyFilter: networking("EnvoyFilter").versions(&["v1alpha3"]).spec(&common::ENVOY_FILTER),
    WasmPlugin as Plugin: extension("WasmPlugin").spec(&plugins::WASM_PLUGIN).rule("V12"),
    HigressPlugin as Plugin: Definition::new("extensions.higress.io", "WasmPlugin", &["v1alpha1"])
        .spec(&plugins::HIGRESS_PLUGIN).rule("V16").only_with(HIGRESS_PLUGIN_CRD),
    TrafficExtension as Plugin: extension("TrafficExtension")
        .spec(&plugins::TRAFFIC_EXTENSION).rule("V15").only_with(TRAFFIC_EXTENSION_CRD),

    Gateway as Gateway: networking("Gateway").spec(&listeners::GATEWAY).names(&envelope::GATEWAY_NAME),
    VirtualService as VirtualService: networking("VirtualService").spec(&virtual_service::VIRTUAL_SERVICE),
    DestinationRule as DestinationRule: networking("DestinationRule").spec(&destination_rule::DESTINATION_RULE),
    ServiceEntry as Service: networking("ServiceEntry").spec(&services::SERVICE_ENTRY),
    WorkloadEntry as WorkloadEntry: networking("WorkloadEntry").spec(&services::WORKLOAD_ENTRY),
    WorkloadGroup as WorkloadGroup: networking("WorkloadGroup").spec(&services::WORKLOAD_GROUP),
    Sidecar as Sidecar: networking("Sidecar").spec(&listeners::SIDECAR),
    ProxyConfig as ProxyConfig: networking("ProxyConfig").versions(&["v1beta1"]).spec(&telemetry::PROXY_CONFIG),

    AuthorizationPolicy as AuthorizationPolicy: policy("AuthorizationPolicy").spec(&security::AUTHORIZATION_POLICY),
    RequestAuthentication as RequestAuthentication: policy("RequestAuthentication")
        .spec(&security::REQUEST_AUTHENTICATION),
    PeerAuthentication as PeerAuthentication: policy("PeerAuthentication").spec(&security::PEER_AUTHENTICATION),
    Telemetry as Telemetry: Definition::new("telemetry.istio.io", "Telemetry", &["v1", "v1alpha1"])
        .spec(&telemetry::TELEMETRY),

    ApiGateway as GatewayApi: api("Gateway", &["v1", "v1beta1"]).spec(&gateway_api::GATEWAY),
    HttpRoute as GatewayApi: api("HTTPRoute", &["v1", "v1beta1"]).spec(&api_routes::HTTP_ROUTE),
    GrpcRoute as GatewayApi: api("GRPCRoute", &["v1"]).spec(&api_routes::GRPC_ROUTE),
    TlsRoute as GatewayApi: api("TLSRoute", &["v1", "v1alpha2", "v1alpha3"]).spec(&api_routes::TLS_ROUTE),
    TcpRoute as GatewayApi: api("TCPRoute", &["v1alpha2", "v1"]).spec(&api_routes::TCP_ROUTE),
    ListenerSet as GatewayApi: api("ListenerSet", &["v1"]).spec(&gateway_api::LISTENER_SET),
    GatewayClass as GatewayApi: api("GatewayClass", &["v1", "v1beta1"]).spec(&gateway_api::GATEWAY_CLASS),
    ReferenceGrant as GatewayApi: api("ReferenceGrant", &["v1beta1", "v1"]).spec(&gateway_api::REFERENCE_GRANT),
    BackendTlsPolicy as BackendTls: api("BackendTLSPolicy", &["v1", "v1alpha3"]).spec(&backend_tls::BACKEND_TLS_POLICY),

    Ingress as Ingress: Definition::new("networking.k8s.io", "Ingress", &["v1"]).spec(&ingress::INGRESS),
    McpBridge as HigressController: higress_networking("McpBridge").spec(&higress::MCP_BRIDGE),
    Http2Rpc as HigressController: higress_networking("Http2Rpc").spec(&higress::HTTP_TO_RPC),

    IstioOperator as Setting: Definition::unchecked("install.istio.io", "IstioOperator"),
    HigressValues as Setting: Definition::unchecked("helm.higress.io", "HigressValues"),
    Service as Service: built_in("Service").spec(&services::SERVICE).names(&envelope::LABEL_NAME),
    EndpointSlice as EndpointSlice: Definition::unchecked("discovery.k8s.io", "EndpointSlice"),
    Endpoints as EndpointSlice: Definition::unchecked("", "Endpoints"),
    ConfigMap as Setting: built_in("ConfigMap").envelope(&envelope::CONFIG_MAP),
    Secret as Setting: Definition::unchecked("", "Secret"),
    Namespace as Setting: built_in("Namespace").names(&envelope::LABEL_NAME),

    Pod as Workload: built_in("Pod").envelope(&envelope::POD),
    Deployment as Workload: controller("apps", "Deployment"),
    StatefulSet as Workload: controller("apps", "StatefulSet"),
    DaemonSet as Workload: controller("apps", "DaemonSet"),
    Job as Workload: controller("batch", "Job"),
    CronJob as Workload: controller("batch", "CronJob").envelope(&envelope::CRON_JOB),
    Rollout as Workload: Definition::unchecked("argoproj.io", "Rollout"),
}

/// Kinds that have a schema and no reader. To plan one, move its row to the table above.
static UNPLANNED: &[Definition] = &[controller("apps", "ReplicaSet")];

const GATEWAY_API: &str = "gateway.networking.k8s.io";

const HIGRESS_PLUGIN_CRD: OptionalCrd = OptionalCrd {
    is_installed: |dialect| dialect.controller_plugins,
    name: "Higress kinds",
    help: "use extensions.istio.io's WasmPlugin",
};

const HIGRESS_NETWORKING_CRDS: OptionalCrd = OptionalCrd {
    is_installed: |dialect| dialect.ingress_controller,
    name: "Higress kinds",
    help: "use a Higress dialect",
};

const TRAFFIC_EXTENSION_CRD: OptionalCrd = OptionalCrd {
    is_installed: |dialect| dialect.traffic_extensions,
    name: "TrafficExtension",
    help: "use a WasmPlugin",
};

const fn built_in(kind: &'static str) -> Definition {
    Definition::new("", kind, &["v1"])
}

const fn controller(group: &'static str, kind: &'static str) -> Definition {
    Definition::new(group, kind, &["v1"]).envelope(&envelope::CONTROLLER)
}

const fn networking(kind: &'static str) -> Definition {
    Definition::new("networking.istio.io", kind, &["v1", "v1beta1", "v1alpha3"])
}

const fn policy(kind: &'static str) -> Definition {
    Definition::new("security.istio.io", kind, &["v1", "v1beta1"])
}

const fn extension(kind: &'static str) -> Definition {
    Definition::new("extensions.istio.io", kind, &["v1alpha1"])
}

const fn api(kind: &'static str, versions: &'static [&'static str]) -> Definition {
    Definition::new(GATEWAY_API, kind, versions)
}

const fn higress_networking(kind: &'static str) -> Definition {
    Definition::new("networking.higress.io", kind, &["v1"]).only_with(HIGRESS_NETWORKING_CRDS)
}

impl Kind {
    fn definition(self) -> &'static Definition {
        &PLANNED[self as usize]
    }

    /// As it is written after `kind:`. Two groups may have a kind of one name.
    pub fn name(self) -> &'static str {
        self.definition().kind
    }

    /// Its API group, which is empty for Kubernetes's core kinds.
    pub fn group(self) -> &'static str {
        self.definition().group
    }

    /// Whether resources of this kind add filters.
    pub fn adds_filters(self) -> bool {
        matches!(self.reader(), Reader::EnvoyFilter | Reader::Plugin)
    }

    pub fn is_workload(self) -> bool {
        self.reader() == Reader::Workload
    }

    pub fn is_gateway_api(self) -> bool {
        self.reader() == Reader::GatewayApi
    }

    /// The CRD that this kind needs, if the dialect does not install it (D2).
    pub fn missing_crd(self, dialect: &Dialect) -> Option<OptionalCrd> {
        self.definition().optional_crd.filter(|crd| !(crd.is_installed)(dialect))
    }
}

impl Definition {
    pub fn with_schemas() -> impl Iterator<Item = &'static Self> {
        PLANNED.iter().chain(UNPLANNED).filter(|definition| definition.has_schema())
    }

    /// The definition to hold an object against. `None` if its kind has no schema here.
    pub fn of(object: &Value) -> Option<&'static Self> {
        let group = api_of(object).group;
        let kind = text(&object["kind"]);
        Self::with_schemas().find(|definition| definition.kind == kind && definition.group == group)
    }

    /// The kind of the object's name, if the object's group is a slip for that kind's, or one that the kind has left.
    pub fn meant_by(object: &Value) -> Option<&'static Self> {
        let written = api_of(object).group;
        let kind = text(&object["kind"]);
        let is_slip_for = |own: &str| match written {
            "" => own.ends_with("istio.io") || own == GATEWAY_API,
            "extensions" => true,
            _ => {
                written.ends_with("istio.io") || (!own.is_empty() && chainproof_text::nearest(written, [own]).is_some())
            }
        };
        Self::with_schemas()
            .find(|definition| definition.kind == kind && definition.group != written && is_slip_for(definition.group))
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn no_kind_has_two_rows() {
        let rows = PLANNED.iter().chain(UNPLANNED).map(|definition| (definition.group, definition.kind));
        assert_eq!(rows.duplicates().next(), None);
    }

    #[test]
    fn d2_a_dialect_lacks_the_crds_of_other_control_planes() {
        for (dialect, lacking) in [
            ("istio-1.29", vec![Kind::HigressPlugin, Kind::TrafficExtension, Kind::McpBridge, Kind::Http2Rpc]),
            ("istio-1.30", vec![Kind::HigressPlugin, Kind::McpBridge, Kind::Http2Rpc]),
            ("higress-2.2", vec![Kind::TrafficExtension]),
        ] {
            let dialect = Dialect::named(dialect).unwrap();
            let found = Kind::ALL.iter().copied().filter(|kind| kind.missing_crd(dialect).is_some());
            assert_eq!(found.collect_vec(), lacking, "{}", dialect.name);
        }
    }
}
