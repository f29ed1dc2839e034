//! The scenario file, as written. docs/scenarios.md describes it for users.

use std::collections::BTreeMap;

use chainproof_envoy::Version;
use chainproof_mesh::Role;
use chainproof_observe::instrument::Behaviour;
use chainproof_observe::webhook::{Counts, Webhook};
use chainproof_observe::{ClientCertificate, GrpcStatus, HttpVersion, RedisSeed, ServerCertificate, Token, TokenKind};
use chainproof_planner::config::{Connection, Peer, Tls};
use chainproof_resources::dialect::parse_flag;
use chainproof_resources::finding::Code;
use chainproof_source::Text;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::dialects::DialectSet;
use crate::shapes::by_shape;
use crate::traffic::{Answers, Body, ExpectedBody, ExpectedHeaders, ExpectedRequests, Mirrors, Protocol, Shares};

/// The JSON Schema of scenario files.
pub fn schema() -> Value {
    schemars::schema_for!(ScenarioFile).into()
}

/// A value that is written as text and parsed, with the schema that editors get for it.
macro_rules! word {
    ($name:ident($inner:ty), $parse:expr, $schema:tt) => {
        #[derive(Clone, Copy)]
        pub struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                $parse(&Text::deserialize(input)?.0).map(Self).map_err(D::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

word!(Flag(bool), parse_flag, {"enum": [true, false, "on", "off", "true", "false", "yes", "no"]});
word!(FindingCode(Code), str::parse::<Code>, {"enum": Code::ALL.iter().map(|code| code.name()).collect::<Vec<_>>()});
word!(EnvoyVersion(Version), str::parse::<Version>, {"type": "string"});

/// Manifests, a proxy, requests, and what must be seen.
#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "chainproof scenario")]
pub struct ScenarioFile {
    /// The behaviour that the scenario shows.
    pub description: String,
    /// The ids of the ordering rules that it shows.
    pub rules: Vec<String>,
    /// It runs once for each. `istio`, `higress`, `all`, `istio-1.30+` and `istio-1.27..1.29` stand for several.
    pub dialects: DialectSet,
    /// The proposal's feature flag.
    pub mixed_sort: Option<Flag>,
    /// Control-plane switches.
    pub set: BTreeMap<String, Flag>,
    pub proxy: Proxy,
    /// Manifests, or paths relative to this file.
    #[schemars(with = "Vec<Value>")]
    pub resources: Vec<serde::de::IgnoredAny>,
    /// Filters to replace with a tracer.
    pub stand_ins: BTreeMap<String, Option<Behaviour>>,
    /// What runs for real: the Wasm module of a plugin, or the library of a Golang filter, by its name.
    pub modules: BTreeMap<String, String>,
    /// What the upstream answers. A list has one answer for each attempt. Default: 200, with no body.
    pub upstream: Option<Answers>,
    /// In place of that, what it answers by the service that the request goes to: its host, `host:port` or cluster.
    pub upstreams: BTreeMap<String, Answers>,
    /// What ext_authz and plugins' HTTP calls get, by the service's host, `host:port`, cluster or `*`.
    pub calls: BTreeMap<String, Answers>,
    pub redis: Option<RedisSeed>,
    /// Filters whose ECDS resource is not served.
    pub withhold: Option<Vec<Text>>,
    /// Default: one GET /.
    pub requests: Option<Vec<Request>>,
    /// Envoy must reject the config, with this text in its message.
    pub rejected: Option<String>,
    /// The listener must wait for this filter's ECDS resource.
    pub warming: Option<Text>,
    /// Findings that must be reported. An empty list means no error or warning.
    pub findings: Option<Vec<FindingCode>>,
    pub no_findings: Option<Vec<FindingCode>>,
    pub by_dialect: BTreeMap<String, Override>,
    pub steps: Vec<Step>,
    pub webhook: Option<Webhook>,
    pub webhook_counts: Option<Counts>,
    /// Older Envoys report a skip.
    pub min_envoy: Option<EnvoyVersion>,
    /// Why the scenario fails today. It must fail, and passing is reported.
    pub known_failure: Option<Text>,
}

/// The expectations of some dialects alone.
#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Override {
    pub requests: Option<Vec<Request>>,
    pub rejected: Option<String>,
    pub warming: Option<Text>,
    pub findings: Option<Vec<FindingCode>>,
    pub no_findings: Option<Vec<FindingCode>>,
    pub steps: Option<Vec<Step>>,
    pub known_failure: Option<Text>,
}

/// A change to the running Envoy.
#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    pub name: Option<Text>,
    #[schemars(with = "Vec<Value>")]
    pub apply: Vec<serde::de::IgnoredAny>,
    /// Kind/name or Kind/namespace/name.
    pub delete: Vec<String>,
    pub stand_ins: BTreeMap<String, Option<Behaviour>>,
    pub withhold: Option<Vec<Text>>,
    pub webhook: Option<Webhook>,
    /// Also sends the first request over and over during the change.
    pub concurrent: bool,
    pub listener: Option<ListenerUpdate>,
    pub requests: Option<Vec<Request>>,
    pub rejected: Option<String>,
    pub warming: Option<Text>,
    pub findings: Option<Vec<FindingCode>>,
    pub no_findings: Option<Vec<FindingCode>>,
    pub webhook_counts: Option<Counts>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ListenerUpdate {
    Kept,
    Replaced,
}

/// Serde cannot both flatten a struct and refuse unknown keys, so the connection's keys are added this way.
macro_rules! with_connection {
    ($(#[$attribute:meta])* $name:ident { $($fields:tt)* }) => {
        $(#[$attribute])*
        #[derive(Default, Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($fields)*
            pub port: Option<std::num::NonZeroU16>,
            pub protocol: Option<Protocol>,
            pub host: Option<String>,
            pub tls: Option<Tls>,
            pub sni: Option<String>,
            pub alpn: Option<Protocols>,
            /// What the client shows to a server that asks for a certificate.
            pub client_certificate: Option<ClientCertificate>,
            /// The client's workload identity and address.
            #[serde(default)]
            pub from: Peer,
        }

        impl $name {
            pub fn connection(&self) -> Connection {
                let alpn = self.alpn.as_ref().map(|protocols| match protocols {
                    Protocols::List(list) => list.clone(),
                    Protocols::Text(text) => text.split(',').map(|name| name.trim().to_owned()).collect(),
                });
                Connection {
                    port: self.port.map(u16::from),
                    protocol: self.protocol.map(Protocol::wire),
                    host: self.host.clone(),
                    tls: self.tls,
                    sni: self.sni.clone(),
                    alpn,
                    from: self.from.clone(),
                }
            }
        }
    };
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "a list of protocols")]
pub enum Protocols {
    List(Vec<String>),
    Text(String),
}

with_connection!(
    /// The proxy, and the default connection. What is left out is inferred.
    Proxy {
        /// `[NAMESPACE/]NAME` of a workload or a Gateway API Gateway among the resources.
        pub workload: Option<Text>,
        pub role: Option<Role>,
        /// The scenario must hold on every chain of every proxy that the other keys describe.
        pub each: bool,
        pub namespace: Option<Text>,
        pub labels: Option<BTreeMap<String, Text>>,
        pub metadata: BTreeMap<String, Text>,
        pub proxy_version: Option<Text>,
        pub root_namespace: Option<Text>,
    }
);

with_connection!(Request {
    pub name: Option<Text>,
    /// Who sends it to `url`, through every proxy on the way.
    pub client: Option<Clients>,
    /// http://, https://, grpc:// or tcp://, with a host as the client would resolve it.
    pub url: Option<String>,
    pub method: Option<String>,
    pub path: Option<String>,
    /// A list repeats the header.
    pub headers: BTreeMap<String, Texts>,
    pub body: Option<Body>,
    /// Compresses the body.
    pub gzip: bool,
    pub token: Option<WrittenToken>,
    /// What the server at the end of a path shows, if it is asked for TLS.
    pub server_certificate: ServerCertificate,
    pub upstream: Option<Answers>,
    pub upstreams: BTreeMap<String, Answers>,
    pub calls: BTreeMap<String, Answers>,
    pub expect: Expect,
});

/// Each name is `[NAMESPACE/]WORKLOAD`, `NAMESPACE/*`, `*` or `outside`.
#[derive(Clone, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "a client, a list of clients, or a map of `except` and `of`")]
pub enum Clients {
    Named(Texts),
    Difference(ClientsExcept),
}

#[derive(Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClientsExcept {
    pub except: Texts,
    /// Default: `*`, which is every application.
    pub of: Option<Texts>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "valid, expired, wrong-issuer, or a map of kind, issuer, subject and claims")]
pub enum WrittenToken {
    Kind(TokenKind),
    Full(Token),
}

#[derive(Clone, PartialEq, schemars::JsonSchema)]
#[schemars(untagged)]
pub enum Texts {
    List(Vec<Text>),
    One(Text),
}

by_shape!(Texts, "a text, or a list of texts. Put JSON in quotes", {list => List, text => One});

impl Default for Texts {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl Texts {
    pub fn all(&self) -> &[Text] {
        match self {
            Self::List(texts) => texts,
            Self::One(text) => std::slice::from_ref(text),
        }
    }
}

#[derive(Clone, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    /// Whether it came to a pod, or to a host outside. This and the next three need a `url`.
    pub reached: Option<bool>,
    /// All the workloads that serve it.
    pub served_by: Option<Texts>,
    /// Proxies that it passes in this order. Others may lie between.
    pub via: Option<Texts>,
    /// The proxy at which it ends, or one of a list.
    pub stopped_by: Option<Texts>,
    pub status: Option<u16>,
    /// All reached, in this relative order.
    pub order: Vec<Text>,
    /// All the HTTP filters reached, or all the network filters of a TCP chain.
    pub exact_order: Option<Vec<Text>>,
    pub exact_network_order: Option<Vec<Text>>,
    /// Not reached.
    pub absent: Vec<Text>,
    /// The filter whose reply the client got.
    pub answered_by: Option<Text>,
    pub response_order: Vec<Text>,
    pub response_absent: Vec<Text>,
    /// The request's body came to all these filters, in this relative order.
    pub body_order: Vec<Text>,
    /// It came to none of these filters.
    pub body_absent: Vec<Text>,
    /// As `body_order`, for the response's body.
    pub response_body_order: Vec<Text>,
    /// The response's body came to none of these filters.
    pub response_body_absent: Vec<Text>,
    pub filter_chain: Option<String>,
    pub route: Option<Text>,
    pub cluster: Option<String>,
    /// A null means absent, and a list is the lines of a repeated header.
    pub response_headers: ExpectedHeaders,
    pub upstream_headers: ExpectedHeaders,
    pub response_body: ExpectedBody,
    pub upstream_body: ExpectedBody,
    pub response_trailers: ExpectedHeaders,
    /// The version of HTTP between the client and the proxy.
    pub protocol: Option<HttpVersion>,
    pub upstream_protocol: Option<HttpVersion>,
    pub grpc_status: Option<GrpcStatus>,
    /// A WebSocket was opened, and its message came back.
    pub echoed: Option<bool>,
    /// How often the upstream got the request, or what it got each time.
    pub attempts: Option<ExpectedRequests>,
    /// The same for the calls that filters made, by service. `*` is every call.
    pub calls: Option<BTreeMap<String, ExpectedRequests>>,
    /// The client had a part of the body before the upstream sent the last of its `chunks`.
    pub streamed: Option<bool>,
    /// All the services that got a copy.
    pub mirrors: Option<Mirrors>,
    /// The percentage of such requests that each member of the split gets.
    pub shares: Option<Shares>,
    /// The strings that Redis holds afterwards, by key. A null means absent.
    pub redis: BTreeMap<String, Option<Text>>,
    /// Envoy closed the connection without a reply.
    pub closed: Option<bool>,
    /// A text from each Lua or Wasm error that Envoy must log. Any other error fails the request.
    pub errors: Vec<Text>,
}
