//! The words that a patch chooses among: what it applies to, what it does, and where.

use std::fmt;
use std::sync::LazyLock;

use chainproof_xds::proto;
use heck::ToShoutySnakeCase;
use serde::Deserialize;

use crate::names::Layer;

/// An enum that is read and printed as Istio's API spells it, such as `HTTP_FILTER`.
macro_rules! api_enum {
    ($(#[$attribute:meta])* $name:ident { $($(#[$on_variant:meta])* $variant:ident),* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        pub enum $name {
            $($(#[$on_variant])* $variant),*
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                // A patch's context is spelt out on each object that it misses.
                static NAMES: LazyLock<Vec<String>> =
                    LazyLock::new(|| vec![$(stringify!($variant).to_shouty_snake_case()),*]);
                f.write_str(&NAMES[*self as usize])
            }
        }
    };
}

api_enum!(ApplyTo {
    #[default]
    Invalid,
    Listener,
    FilterChain,
    NetworkFilter,
    HttpFilter,
    RouteConfiguration,
    VirtualHost,
    HttpRoute,
    Cluster,
    ExtensionConfig,
    Bootstrap,
    ListenerFilter
});
api_enum!(Operation {
    #[default]
    Invalid,
    Merge,
    Add,
    Remove,
    InsertBefore,
    InsertAfter,
    InsertFirst,
    Replace,
    MergeAndReplaceList
});
api_enum!(Context {
    #[default]
    Any,
    SidecarInbound,
    SidecarOutbound,
    Gateway,
    Waypoint
});
api_enum!(RouteAction {
    #[default]
    Any,
    Route,
    Redirect,
    DirectResponse
});
api_enum!(FilterClass {
    #[default]
    Unspecified,
    Authn,
    Authz,
    Stats
});

impl ApplyTo {
    /// The message that a patch's value must be.
    pub fn message(self) -> &'static str {
        match self {
            Self::Listener => proto::LISTENER,
            Self::FilterChain => proto::FILTER_CHAIN,
            Self::NetworkFilter => "envoy.config.listener.v3.Filter",
            Self::ListenerFilter => "envoy.config.listener.v3.ListenerFilter",
            Self::HttpFilter => "envoy.extensions.filters.network.http_connection_manager.v3.HttpFilter",
            Self::RouteConfiguration => proto::ROUTE_CONFIGURATION,
            Self::VirtualHost => "envoy.config.route.v3.VirtualHost",
            Self::HttpRoute => "envoy.config.route.v3.Route",
            Self::Cluster => proto::CLUSTER,
            Self::ExtensionConfig => proto::EXTENSION_CONFIG,
            Self::Bootstrap => "envoy.config.bootstrap.v3.Bootstrap",
            Self::Invalid => "google.protobuf.Struct",
        }
    }

    pub fn layer(self) -> Option<Layer> {
        match self {
            Self::ListenerFilter => Some(Layer::Listener),
            Self::NetworkFilter => Some(Layer::Network),
            Self::HttpFilter => Some(Layer::Http),
            _ => None,
        }
    }
}

impl Operation {
    pub fn inserts(self) -> bool {
        matches!(self, Self::Add | Self::InsertBefore | Self::InsertAfter | Self::InsertFirst)
    }
}
