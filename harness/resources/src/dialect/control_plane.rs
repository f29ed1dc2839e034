//! A dialect as it is set up, and the switches that set it up.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use chainproof_text::suggestion;
use itertools::join;

use super::{Dialect, Mixing};

macro_rules! switches {
    ($($switch:ident $name:literal $default:literal,)*) => {
        /// A control-plane setting that changes the chain.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Switch {
            $($switch,)*
        }

        /// Each switch, its name, and whether it is on in every dialect unless set.
        const SWITCHES: &[(Switch, &str, bool)] = &[$((Switch::$switch, $name, $default),)*];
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
    AlphaGatewayApi "PILOT_ENABLE_ALPHA_GATEWAY_API" false,
    StrictGatewayMerging "PILOT_ENABLE_STRICT_GATEWAY_MERGING" true,
    ScopeGatewayToNamespace "PILOT_SCOPE_GATEWAY_TO_NAMESPACE" false,
    OnDemandRoutes "global.onDemandRDS" false,
    ScopedRoutes "global.enableSRDS" false,
    ProxyProtocol "global.enableProxyProtocol" false,
    KubernetesSource "configSource.kubernetes" true,
}

impl Switch {
    pub fn name(self) -> &'static str {
        SWITCHES[self as usize].1
    }
}

impl FromStr for Switch {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let names = || SWITCHES.iter().map(|(_, name, _)| *name);
        let found = SWITCHES.iter().find(|(_, known, _)| *known == name).map(|(switch, ..)| *switch);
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

/// A dialect and how it is set up.
#[derive(Clone, Debug)]
pub struct ControlPlane {
    pub dialect: &'static Dialect,
    pub mixed_sort: bool,
    pub switches: BTreeMap<Switch, bool>,
}

impl ControlPlane {
    pub fn new(dialect: &'static Dialect) -> Self {
        Self { dialect, mixed_sort: true, switches: BTreeMap::new() }
    }

    pub fn mixing(&self) -> Mixing {
        match self.dialect.mixing {
            Mixing::Proposed if !self.mixed_sort => Mixing::None,
            mixing => mixing,
        }
    }

    pub fn is_on(&self, switch: Switch) -> bool {
        let everywhere = || SWITCHES.iter().any(|(known, _, on)| *known == switch && *on);
        self.switches
            .get(&switch)
            .copied()
            .unwrap_or_else(|| self.dialect.switches_on.contains(&switch) || everywhere())
    }

    pub fn has_scoped_routes(&self) -> bool {
        self.dialect.scoped_routes && self.is_on(Switch::ScopedRoutes)
    }
}

impl fmt::Display for ControlPlane {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let flag = if self.mixing() == self.dialect.mixing { "" } else { " with mixed sorting off" };
        write!(f, "{}{flag}", self.dialect.name)
    }
}
