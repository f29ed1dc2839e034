//! The settings of a control plane that change a chain.

use std::str::FromStr;

use chainproof_text::suggestion;
use itertools::join;

macro_rules! switches {
    ($($switch:ident $name:literal $default:literal,)*) => {
        /// A control-plane setting that changes the chain.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Switch {
            $($switch,)*
        }

        impl Switch {
            const ALL: &[Self] = &[$(Self::$switch,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$switch => $name,)*
                }
            }

            /// Whether it is on in every dialect, unless it is set.
            pub(super) fn is_on_everywhere(self) -> bool {
                match self {
                    $(Self::$switch => $default,)*
                }
            }
        }
    };
}

switches! {
    SelectorBasedGatewayPolicy "ENABLE_SELECTOR_BASED_K8S_GATEWAY_POLICY" true,
    MetadataExchange "PILOT_ENABLE_METADATA_EXCHANGE" false,
    MultipleCustomProviders "PILOT_ENABLE_MULTIPLE_CUSTOM_AUTHZ_PROVIDERS" false,
    InferenceExtension "ENABLE_GATEWAY_API_INFERENCE_EXTENSION" false,
    GrpcStats "ENABLE_GRPC_STATS_FILTER" false,
    AlpnFilter "PILOT_ENABLE_ALPN_FILTER" false,
    PersistentSession "PILOT_ENABLE_PERSISTENT_SESSION_FILTER" false,
    MongoFilter "PILOT_ENABLE_MONGO_FILTER" true,
    MysqlFilter "PILOT_ENABLE_MYSQL_FILTER" false,
    RedisFilter "PILOT_ENABLE_REDIS_FILTER" false,
    SidecarIngressTls "ENABLE_TLS_ON_SIDECAR_INGRESS" false,
    AlphaGatewayApi "PILOT_ENABLE_ALPHA_GATEWAY_API" false,
    StrictGatewayMerging "PILOT_ENABLE_STRICT_GATEWAY_MERGING" true,
    ScopeGatewayToNamespace "PILOT_SCOPE_GATEWAY_TO_NAMESPACE" false,
    RoutedClustersOnly "PILOT_FILTER_GATEWAY_CLUSTER_CONFIG" false,
    AllRegistryClusters "ENABLE_PUSH_ALL_MCP_CLUSTERS" true,
    OnDemandRoutes "global.onDemandRDS" false,
    ScopedRoutes "global.enableSRDS" false,
    ProxyProtocol "global.enableProxyProtocol" false,
    KubernetesSource "configSource.kubernetes" true,
}

/// Higress has one name in its chart, and another for pilot's variable.
const OTHER_NAMES: [(&str, Switch); 4] = [
    ("global.onlyPushRouteCluster", Switch::RoutedClustersOnly),
    ("global.enablePushAllMCPClusters", Switch::AllRegistryClusters),
    ("ON_DEMAND_RDS", Switch::OnDemandRoutes),
    ("ENBALE_SCOPED_RDS", Switch::ScopedRoutes),
];

impl FromStr for Switch {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let named = || Self::ALL.iter().map(|&switch| (switch.name(), switch)).chain(OTHER_NAMES);
        let names = || named().map(|(name, _)| name);
        let found = named().find_map(|(known, switch)| (known == name).then_some(switch));
        found.ok_or_else(|| match suggestion(name, names()) {
            hint if hint.is_empty() => format!("`{name}` is not a switch. The switches are {}", join(names(), ", ")),
            hint => format!("`{name}` is not a switch{hint}"),
        })
    }
}

/// Reads the ways in which people write a flag's value.
pub fn parse_flag(value: &str) -> Result<bool, String> {
    match value.to_ascii_lowercase().as_str() {
        "on" | "true" | "yes" | "1" => Ok(true),
        "off" | "false" | "no" | "0" => Ok(false),
        _ => Err(format!("`{value}` is neither on nor off")),
    }
}
